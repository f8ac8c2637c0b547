package simulator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// The tests of package sim ask these of a seeded provider, to see that it has lost no freedom.

// Overlooked has the contract list every step and entry that it allows, and
// returns one that the provider cannot draw though no habit of the seed forbids it.
func (p *Provider) Overlooked() error {
	for _, step := range p.model.Steps(nil) {
		if !p.shunsStep(step) && !p.canDraw(step) {
			return fmt.Errorf("overlooked the step %+v", step)
		}
	}
	for _, e := range p.opened {
		var offered []entry
		for _, t := range e.ready {
			offered = append(offered, t.value.entries()...)
		}
		for _, read := range p.state.Answers(*e.call(calls.Read)) {
			if read.IsEntry() && !e.shunsEntry(&read) && !slices.ContainsFunc(offered, func(x entry) bool { return x.Action == read }) {
				return fmt.Errorf("overlooked the entry %+v", read)
			}
		}
	}
	return nil
}

// Rest settles the provider, and returns a step that is left though no habit of the seed forbids it.
func (p *Provider) Rest() error {
	p.Settle()
	for _, step := range p.model.Steps(nil) {
		if !p.shunsStep(step) {
			return fmt.Errorf("came to rest before the step %+v", step)
		}
	}
	return nil
}

// Idle returns why the model would not take the present for an idle.
func (p *Provider) Idle() error {
	if idle := (&calls.Action{Op: calls.Idle}); !p.legal(idle, contract.Subject{}) {
		return errors.New(contract.Gravest(p.model.Breaches(idle, contract.Subject{})).Story)
	}
	return nil
}

func (p *Provider) shunsStep(step onesided.Step) bool {
	t, _ := p.model.Transfer(step.Transfer).Note.(transfer)
	switch step.Kind {
	case onesided.Inner:
		if a, ok := p.state.Post(step.Inner.Message).Note.(*access); ok {
			return a.shuns(step.Inner.Kind)
		}
		return p.shunsInner(step.Inner)
	case onesided.Write, onesided.Fetch, onesided.Act:
		return true // which bytes it offers is drawn anew each time, and Idle finds a transfer that is stuck
	case onesided.Count:
		return t.common().withholdsCount()
	}
	return p.model.Optional(step) && (p.habits.countsAll == no || step.Kind == onesided.CountSpare)
}

func (a *access) shuns(kind contract.StepKind) bool {
	switch {
	case kind == contract.Lose:
		return a.fragile == no
	case !a.inFlight():
		return false
	}
	return a.blocked() || kind == contract.Deny && a.picky == no
}

func (p *Provider) shunsInner(step contract.Step) bool {
	switch step.Kind {
	case contract.Copy, contract.Arrive, contract.Process:
		return p.message(step.Message).awaitsReceive() || p.message(step.Message).blocked()
	case contract.Claim:
		m, r := p.message(step.Message), p.receive(step.Receive)
		return m.blocked() || r.spent() || m.rejectedBy(r)
	case contract.Lose:
		return p.message(step.Message).fragile == no
	case contract.Retire:
		r := p.receive(step.Receive)
		// An overrun, a message that is blocked or one that is to be rejected may be the only cause.
		otherCause := p.habits.headOfLine == yes || !p.profile.ReleaseWhenFull && !r.retires(0) || !p.profile.TruncationIsHarmless
		return !r.spent() && (!r.used || r.movesOn == no || otherCause)
	}
	return false
}

func (p *Provider) canDraw(step onesided.Step) bool {
	offers := func(t transfer) bool {
		return slices.ContainsFunc(t.dueSteps(), func(due onesided.Step) bool {
			due.Inner.Offsets = step.Inner.Offsets
			return due == step
		})
	}
	leadsTo := func(t *ticket[transfer]) bool {
		r, ok := t.value.(*receive)
		if !ok {
			return t.value.nextClaim() != nil && offers(t.value.nextClaim())
		}
		for sender := range r.owner.senders(r.call) {
			if m := r.owner.firstFit(r.call, sender); m != nil && offers(m) {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(slices.Concat(p.moving, p.lagging), func(t *ticket[transfer]) bool { return offers(t.value) }) || slices.ContainsFunc(p.seeking, leadsTo)
}

func (e *endpoint) shunsEntry(read *calls.Action) bool {
	for about := range e.state.Subjects(read) {
		if !e.legal(read, about) {
			continue
		}
		if calls.Transmits(read.Kind) || read.Kind == ofi.EntryNotice {
			t := e.transfer(about.Message).(sent)
			o := t.leaving()
			if read.Kind == ofi.EntryNotice {
				return o.drops() && e.broken()
			}
			return t.withholds() || o.quiet && read.Err == ofi.OK || read.Err == ofi.ErrDenied && !o.row().Is(contract.Denied)
		}
		r := e.receive(about.Receive)
		underOthers := slices.ContainsFunc(slices.Collect(e.state.Held(r.handle)), func(h contract.Handle) bool { return h != about.Message })
		return r.dropped() || read.Releases() && underOthers
	}
	return true // the core alone allows it
}
