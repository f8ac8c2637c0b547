// Package replay checks a witness: that its moves are the history's actions, each
// once and in an order that keeps real time, and a run of the contract.
//
// It trusts nothing that the search inferred, and has a state of its own with none
// of the search's short cuts: every claim has one offset, and an endpoint takes no
// step once it has gone. These are the very steps that are compared with TLC.
package replay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/notes"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
)

// verifier takes a witness a part at a time. A search decides some things late, so
// it holds back the moves that those may yet change.
type verifier struct {
	state   *contract.State
	latest  int64 // the latest Start so far
	count   int
	watcher notes.Watcher

	held       []*plan.Move
	departures map[calls.Name]*plan.Move // among them
	offsets    map[*calls.Action]int     // for those of their claims that had several
}

// add takes the next moves, which it may change, and holds back at most so many.
func (r *verifier) add(moves []*plan.Move, patience int) error {
	for _, m := range moves {
		if err := r.hold(m); err != nil {
			return err
		}
	}
	n := 0
	for ; n < len(r.held) && (len(r.held)-n > patience || !r.undecided(r.held[n])); n++ {
		if err := r.verify(r.held[n]); err != nil {
			return fmt.Errorf("line %d: %w", r.held[n].Op.Line, err)
		}
	}
	r.held = slices.Delete(r.held, 0, n)
	return nil
}

// finish takes the offsets that were still open, and the number of actions in the history.
func (r *verifier) finish(settled []contract.Settled, actions int) error {
	r.settle(settled)
	if err := r.add(nil, 0); err != nil {
		return err
	}
	if r.count != actions {
		return fmt.Errorf("the witness has %d of the %d actions", r.count, actions)
	}
	return nil
}

func (r *verifier) hold(m *plan.Move) error {
	kept := m.Steps[:0]
	for _, step := range m.Steps {
		if departure := r.departures[step.At]; !step.Late {
			kept = append(kept, step)
		} else if departure != nil {
			departure.Steps = append(departure.Steps, step)
		} else {
			return errors.New("a hidden step was decided too late")
		}
	}
	if m.Steps = kept; m.Departs {
		r.departures[m.Op.Endpoint] = m
	}
	r.settle(m.Settled)
	r.held = append(r.held, m)
	return nil
}

func (r *verifier) settle(settled []contract.Settled) {
	for _, s := range settled {
		r.offsets[s.Send] = s.Offset
	}
}

func (r *verifier) undecided(m *plan.Move) bool {
	return m.Departs || slices.ContainsFunc(m.Steps, func(step plan.Step) bool {
		if step.Offsets.Lo == step.Offsets.Hi {
			return false
		}
		_, settled := r.offsets[&step.Message.Action]
		return !settled
	})
}

func (r *verifier) verify(m *plan.Move) error {
	o := m.Op
	switch r.latest = max(r.latest, o.Start); {
	case o.Verified:
		return errors.New("it is in the witness twice")
	case o.End < r.latest || o.Previous != nil && !o.Previous.Verified:
		return errors.New("it is out of order")
	case m.Skipped && !o.Is(calls.Unreturned):
		return errors.New("it is skipped, but returned")
	}
	if r.count, o.Verified = r.count+1, true; m.Departs {
		delete(r.departures, o.Endpoint)
	}
	for _, step := range m.Steps {
		if !r.take(step) {
			return errors.New("a hidden step before it is not enabled")
		}
	}
	if m.Skipped {
		return nil
	}
	about := contract.Subject{Message: r.handle(m.Message), Receive: r.handle(m.Receive), QuietTo: m.QuietTo}
	r.watcher.Action(r.state, m.Action(), about, o.Excused != 0)
	excused := o.Excused
	if excused.Has(contract.Release) && o.Is(calls.HasOffset) {
		excused |= 1 << contract.Slices // the search blames the release that moved the slice; here it has only one offset, the wrong one
	}
	if excused.Has(contract.AccessError) && o.IsEntry() {
		excused |= 1 << contract.PutLevel // here a transfer is lost as its target goes, and with it the reason why it could not land
	}
	broken, made := r.state.Apply(m.Action(), about, excused)
	for rule := range (broken &^ excused).All() {
		return fmt.Errorf("it breaks %v", rule)
	}
	if made != 0 {
		o.Replayed = made
		r.state.Annotate(made, o)
	}
	return nil
}

func (r *verifier) handle(post *infer.Op) contract.Handle {
	if post == nil || !r.state.Holds(post.Replayed, &post.Action) {
		return 0
	}
	return post.Replayed
}

func (r *verifier) take(planned plan.Step) bool {
	step := contract.Step{Kind: planned.Kind, Message: r.handle(planned.Message), Receive: r.handle(planned.Receive), Offsets: planned.Offsets}
	if (step.Message == 0) != (planned.Message == nil) || (step.Receive == 0) != (planned.Receive == nil) {
		return false
	}
	if stage, climbs := planned.Stage(); climbs {
		return r.state.Climb(step.Message, stage)
	}
	if step.Offsets.Lo != step.Offsets.Hi {
		offset := max(step.Offsets.Lo, r.offsets[&planned.Message.Action])
		delete(r.offsets, &planned.Message.Action)
		step.Offsets = contract.Span{Lo: offset, Hi: offset}
	}
	if !r.state.Can(step) {
		return false
	}
	r.watcher.Step(r.state, step)
	r.state.Take(step)
	return true
}
