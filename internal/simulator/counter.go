package simulator

import (
	"context"
	"errors"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// counter keeps numbers of its own, since the contract's are unknown after a set that raced with a count.
type counter struct {
	owner *endpoint
	name  string
	ofi.Count
	shown uint64 // the errors that the application can know of
}

func (e *endpoint) newCounter(name string) *counter {
	c := &counter{owner: e, name: name}
	e.counters[e.model.CounterOf(c.call(calls.Count))] = c
	return c
}

func (e *endpoint) Counter(kind ofi.CountKind) ofi.Counter {
	if int(kind) >= len(e.counting) || e.counting[kind] == nil {
		return nil
	}
	return e.counting[kind]
}

func (c *counter) call(op calls.Op) *calls.Action {
	call := c.owner.call(op)
	call.OneSided = &calls.OneSided{Counter: c.name}
	return call
}

func (c *counter) Read() (count ofi.Count, err error) {
	err = c.owner.do(func() error {
		count, c.shown = c.Count, c.Errors
		return nil
	})
	return count, err
}

func (c *counter) Wait(ctx context.Context, threshold uint64) error {
	e := c.owner
	return e.do(func() error {
		var known uint64 // the errors that do not end the wait
		if c.shown > 0 && e.fated(&e.habits.ignoresOldErrors, OldErrors) {
			known = c.shown
		}
		err := e.await(ctx, func() bool { return c.Value >= threshold || c.Errors > known })
		if errors.Is(err, errProbed) {
			return err
		}
		if c.shown = c.Errors; err != nil {
			return err
		}
		if c.Value < threshold {
			return ofi.ErrIO
		}
		return nil
	})
}

func (c *counter) Add(n ofi.Count) error {
	return c.change(calls.CountAdd, n, func() {
		c.Value, c.Errors = c.Value+n.Value, c.Errors+n.Errors
		// This provider shows an add at once.
		model := c.owner.model
		for _, step := range model.Adds(nil, model.CounterOf(c.call(calls.Count))) {
			model.Take(step)
		}
	})
}

func (c *counter) Set(n ofi.Count) error {
	return c.change(calls.CountSet, n, func() { c.Count, c.shown = n, n.Errors })
}

func (c *counter) change(op calls.Op, n ofi.Count, effect func()) error {
	return c.owner.do(func() error {
		call := c.call(op)
		call.OneSided.Value, call.OneSided.Errors = ofi.Some(n.Value), ofi.Some(n.Errors)
		c.owner.act(call, contract.Subject{})
		effect()
		return nil
	})
}

// count moves the counter of a step, just before the contract takes it.
func (p *Provider) count(step onesided.Step) {
	if c := p.counters[p.model.CounterIn(step)]; step.Failed {
		c.Errors++
	} else {
		c.Value++
	}
}

// dueCounts returns the counts of a post that this seed will make sooner or later.
func (p *post) dueCounts() []onesided.Step {
	if !p.tracked() {
		return nil
	}
	e := p.owner
	p.awaitAhead()
	return slices.DeleteFunc(e.model.Counts(nil, p.transfer), func(step onesided.Step) bool {
		return e.model.Optional(step) && !e.fated(&e.habits.countsAll, CountAll) || step.Kind == onesided.Count && p.withholdsCount()
	})
}

// withholdsCount keeps a count from telling what no entry would, or what a truncation could yet undo.
func (p *post) withholdsCount() bool {
	if !p.live() || p.record().Reported() {
		return false
	}
	e := p.owner
	unsure := e.profile.TruncationFailsSend && p.call.Level >= ofi.LevelDelivery && p.row().Waiting() && !e.state.HasCause(p.row())
	return unsure || e.transfer(p.handle).withholds()
}

// countSpare counts the peek or the release that has just been, if the seed likes.
func (e *endpoint) countSpare() {
	step := onesided.Step{Kind: onesided.CountSpare, Counter: e.model.CounterAt(e.name, ofi.CountRecv)}
	if e.model.Can(step) && e.fated(&e.habits.countsAll, CountAll) {
		e.take(step)
	}
}
