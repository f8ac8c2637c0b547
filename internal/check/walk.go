package check

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/check/replay"
	"github.com/ofispec/ofispec/internal/contract"
)

// walk is one pass over a tape. It follows a single run of the contract, in the order of the schedule.
type walk struct {
	*Options
	*plan.Planner
	Report
	cruise
	tape     *tape.Tape
	schedule *infer.Schedule
	replay   *replay.Replay
	again    bool // an earlier pass has failed

	recent []*infer.Op // that are not committed, by ID
	ahead  []*infer.Op // scheduled and not yet tried
	// deferred holds those that were illegal when their turn came and still have time, by deadline.
	deferred []*infer.Op

	note func(Report)
	// decidedInHalves reports whether judging unrelated endpoints apart has made this walk needless.
	decidedInHalves func() bool
	undecided       bool // it has stopped, but a longer window might get further
	unwaived        int
	rescans         int
}

func newWalk(t *tape.Tape, opts *Options, stop func() bool) *walk {
	return &walk{
		Options: opts, tape: t, Planner: plan.New(contract.New(opts.Profile, t.Names(), true), stop),
		schedule: infer.NewSchedule(&opts.Profile, t.Names(), 2*opts.Window, stop), replay: replay.Start(opts.Profile, t.Names()),
	}
}

func (w *walk) run(actions tape.Actions) error {
	defer func() {
		for m := w.At(); m.Parent != nil; m = m.Parent {
			w.count(m.Op)
		}
		if len(w.deferred) > 0 && w.deferred[0].Part > 0 {
			w.Checked-- // that call is only partly judged
		}
	}()
	for ops, err := range infer.Ops(actions) {
		if err != nil {
			return err
		}
		for _, o := range ops {
			if w.recent = append(w.recent, o); w.line == 0 {
				w.line = o.Line
			}
			if w.schedule.Add(o) && !w.follow(w.schedule.Next(false), false) || w.interrupted() {
				return nil
			}
		}
	}
	if w.follow(w.schedule.Next(true), true) && w.finish() && w.commit(w.Len()) {
		if w.finished = w.heed(w.replay.Finish(w.State.TakeSettled(true), w.tape.Len())); w.finished {
			w.Notes = w.replay.Notes()
		}
	}
	return nil
}

// lastPass reports whether the window holds the whole tape, so that no effort is to be spared.
func (w *walk) lastPass() bool { return w.again && w.Window >= w.tape.Len() }

func (w *walk) interrupted() bool {
	if w.Stopped == "" && w.Stop() {
		w.Stopped = "interrupted"
	}
	return w.Stopped != ""
}

// follow takes scheduled ops into the run, and reports whether it could.
func (w *walk) follow(ops []*infer.Op, last bool) bool {
	if w.ahead = append(w.ahead, ops...); w.cruising {
		w.cruiseOn(last)
	}
	for len(w.ahead) > 0 && !w.cruising {
		o := w.ahead[0]
		switch {
		case w.interrupted():
			return false
		case o.Done:
		case len(w.deferred) > 0 && w.deferred[0].End < o.Start:
			w.meetDeadline()
			continue
		case w.try(o, plan.Guess):
			w.retry()
		default:
			i, _ := slices.BinarySearchFunc(w.deferred, o, infer.ByDeadline)
			w.deferred = slices.Insert(w.deferred, i, o)
		}
		if w.ahead[0], w.ahead, w.line, o.Tried = nil, w.ahead[1:], o.Line, true; w.Len() > 2*w.Window {
			w.commit(w.Len() - w.Window)
		}
		if w.calm++; len(w.deferred) > 0 || !plan.Plain(o) {
			w.calm = 0
		} else if w.calm > 4*w.Window && !last && !w.again {
			w.startCruising()
		}
	}
	return !w.interrupted()
}

// try takes the first way that it finds to explain an op.
func (w *walk) try(o *infer.Op, sight plan.Sight) bool {
	w.Sight, w.Excused, w.Greedy, w.Planner.Budget = sight, 0, true, 8192+4*w.State.Size()
	return (o.Previous == nil || o.Previous.Done) && w.Explain(o, func(*plan.Move) bool { return true })
}

// retry gives the most urgent of the deferred ops another turn.
func (w *walk) retry() {
	const few = 16
	for i := 0; i < min(few, len(w.deferred)); i++ {
		if w.try(w.deferred[i], plan.Guess) {
			w.undefer(i)
			i = -1
		}
	}
}

func (w *walk) undefer(i int) {
	copy(w.deferred[1:], w.deferred[:i])
	w.deferred[0], w.deferred = nil, w.deferred[1:]
}

// meetDeadline gets the most urgent op into the run, or has it excused, or stops the walk.
func (w *walk) meetDeadline() {
	o := w.deferred[0]
	w.line = o.Line
	taken := w.try(o, plan.Guess)
	if !taken && w.findCause(o) {
		return
	}
	if taken || w.try(o, plan.Facts) {
		w.undefer(0)
		w.retry()
	} else {
		w.resolve(o)
	}
}

// finish meets the deadlines that are left at the end.
func (w *walk) finish() bool {
	for w.follow(nil, true) && len(w.deferred) > 0 && !w.interrupted() {
		w.meetDeadline()
	}
	return w.Stopped == ""
}

// due returns the ops outside the present run that can take effect before the target must.
func (w *walk) due(target *infer.Op) (ops []*infer.Op) {
	for _, o := range w.recent {
		if o.Start > target.End {
			break
		}
		if !o.Done {
			ops = append(ops, o)
		}
	}
	return ops
}

// resume goes on from a run that a search has found. The ops that it has left out get their turn again.
func (w *walk) resume(run *plan.Move, searched []*infer.Op) {
	w.Goto(run)
	left := slices.DeleteFunc(searched, func(o *infer.Op) bool { return o.Done || !o.Tried })
	for _, o := range left {
		o.Tried = false
	}
	slices.SortFunc(left, infer.BySchedule)
	w.ahead, w.deferred = append(left, w.ahead...), nil
}

// commit hands the oldest moves to the replay, and forgets them.
func (w *walk) commit(n int) bool {
	moves := w.Commit(n)
	for _, m := range moves {
		w.count(m.Op)
	}
	w.forget(n)
	return w.heed(w.replay.Add(moves, 4*w.schedule.Lookahead()))
}

// forget drops the ops that have just been committed, which are all near the front.
func (w *walk) forget(committed int) {
	if w.note(w.Report); w.Progress != nil && !w.Stop() {
		w.Progress(w.Checked)
	}
	end := 0
	for left := committed; left > 0; end++ {
		if w.recent[end].Committed {
			left--
		}
	}
	kept := slices.DeleteFunc(w.recent[:end], func(o *infer.Op) bool { return o.Committed })
	copy(w.recent[committed:], kept)
	w.recent = infer.DropFirst(w.recent, committed)
}

func (w *walk) count(o *infer.Op) {
	if o.Part == 0 {
		w.Checked++
	}
}

// heed stops the walk if the replay has refused its witness. With a short window,
// that happens when a hidden step is decided too late. Otherwise it is a bug here.
func (w *walk) heed(err error) bool {
	if err != nil {
		w.Stopped, w.undecided = "the run that was found does not replay ("+err.Error()+")", true
	}
	return err == nil
}
