package translate

import (
	"fmt"
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// A reader gives the steps of one process in order of place.
type reader struct {
	world *world
	*process
	pull func() (hook.Record, error, bool)
	stop func()
	err  error

	// late holds the records that a later one in the log may still precede.
	late    byTime[hook.Record]
	latest  int64
	now     int64 // the place of the record in hand
	drained bool

	control, ready []*step
	// posts holds those that await an entry, by id.
	posts map[uint64]*post
	// strangers holds the contexts of the transmit posts that are not judged, with the kinds of entry that they may give.
	strangers map[queued]hook.Flags
	// kinds holds the contexts of the one-sided posts that are, likewise.
	kinds map[queued]entryKinds
	// regions holds those that are open in the history, and described the same by descriptor.
	regions   map[hook.Object]*hook.Region
	described map[descriptor][]*hook.Region
	lastCount int64 // the place of the latest call on a counter
	// vain holds the refused posts and failed peeks since the last call that moved anything.
	vain []*step
}

type queued struct {
	queue   *queue
	context uint64
}

func newReader(w *world, p *process) *reader {
	r := &reader{
		world: w, process: p, control: w.controlSteps(p), posts: map[uint64]*post{}, strangers: map[queued]hook.Flags{},
		kinds: map[queued]entryKinds{}, regions: map[hook.Object]*hook.Region{}, described: map[descriptor][]*hook.Region{},
	}
	r.pull, r.stop = iter.Pull2(p.Records)
	return r
}

// streams reports whether the second pass has a use for a record. An empty read says nothing that the contract could refute.
func streams(record hook.Record) bool {
	switch r := record.(type) {
	case *hook.Post, *hook.Cancel, *hook.Event, *hook.Touch, *hook.Region, *hook.Look, *hook.Count:
		return true
	case *hook.Read:
		return len(r.Entries) > 0
	}
	f := record.Base().Function
	return f == hook.FiShutdown || f == hook.FiClose
}

// head returns the next step, or nil.
func (r *reader) head() *step {
	for more := true; more && len(r.ready) == 0; {
		more = r.readAhead()
	}
	if len(r.control) > 0 && (len(r.ready) == 0 || r.control[0].at <= r.ready[0].at) {
		return r.control[0]
	} else if len(r.ready) > 0 {
		return r.ready[0]
	}
	return nil
}

// advance drops the step that head gave.
func (r *reader) advance() {
	from := &r.ready
	if len(r.control) > 0 && r.head() == r.control[0] {
		from = &r.control
	}
	(*from)[0], *from = nil, (*from)[1:]
}

// readAhead makes the steps of one more record, and reports whether it could.
func (r *reader) readAhead() bool {
	for !r.drained {
		if !r.late.empty() {
			if at, _ := r.late.first(); at <= r.latest-r.lateness {
				break
			}
		}
		record, err, ok := r.pull()
		if err != nil {
			r.err = fmt.Errorf("%s: %w", r.Name, err)
		}
		if r.drained = !ok || err != nil; !r.drained && r.keeps(record.Base()) && streams(record) {
			r.latest = max(r.latest, place(record))
			r.late.push(place(record), record)
		}
	}
	if r.late.empty() {
		return r.flushQuestions()
	}
	r.interpret(r.late.pop())
	return true
}

func (r *reader) interpret(record hook.Record) {
	r.now = place(record)
	switch record := record.(type) {
	case *hook.Post:
		r.post(record)
	case *hook.Read:
		r.read(record)
	case *hook.Touch:
		if p := r.posts[record.Post]; p != nil && p.step != nil && !r.mayHaveCounted(p) {
			r.touch(p, r.now)
		}
	case *hook.Cancel:
		r.cancel(record)
	case *hook.Event:
		r.event(record)
	case *hook.Region:
		r.register(record)
	case *hook.Look:
		r.look(record)
	case *hook.Count:
		r.count(record)
	case *hook.Call:
		if record.Function == hook.FiShutdown {
			r.shutdown(record)
		} else {
			r.deregister(record)
		}
	}
}

func (r *reader) emit(s *step) { r.ready = append(r.ready, s) }

func (r *reader) step(op calls.Op, e *endpoint, c *hook.Call) *step {
	s := r.world.step(r.process, op, e, c)
	if s.Result != ofi.OK && s.Result != ofi.ErrAgain && e != nil && e.connected() {
		s.departures = append(s.departures, e.peer)
	}
	return s
}

// cancel keeps only one that was accepted. Providers differ in what they return for a miss, which has no effect.
func (r *reader) cancel(c *hook.Cancel) {
	if e := r.handles[c.Object].endpoint(); e != nil && c.Err() == 0 {
		s := r.step(calls.Cancel, e, &c.Call)
		s.Context = ofi.Context(c.Context)
		r.emit(s)
	}
}

func (r *reader) shutdown(c *hook.Call) {
	if e := r.handles[c.Object].endpoint(); e != nil && e.peer != nil && e.deaf == "" {
		e.shut = true
		r.emit(r.step(calls.Shutdown, e, c))
	}
}

func (r *reader) event(event *hook.Event) {
	switch e := r.handles[event.Subject].endpoint(); {
	case event.Kind == 0:
		r.world.omit(event.Function.String(), uncovered)
	case event.Kind == hook.EventShutdown && e != nil && e.peer != nil && e.deaf == "":
		s := r.step(calls.Events, e, &event.Call)
		s.at, s.Events, s.departures = place(event), []ofi.Event{{Kind: ofi.EventShutdown}}, []*endpoint{e.peer}
		r.emit(s)
	}
}
