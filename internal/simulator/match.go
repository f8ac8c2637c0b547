package simulator

import (
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
)

// One claim can enable any number of others, so the provider does not try to
// follow which. A post stays in the seeking pool until nothing fits it. So of a
// message and a receive that fit, the younger is always there, and leads to a claim.

// seekClaim puts a message that can claim a receive among the moving, if there is one.
func (p *Provider) seekClaim() {
	p.seeking.draw(p.random, func(t transfer) bool {
		m := t.nextClaim()
		if m != nil {
			p.moving.add(&m.moving)
		}
		return m != nil
	})
}

func (m *message) nextClaim() *message {
	if !m.waiting() || m.blocked() {
		return nil
	}
	for {
		r, earlier := m.prospect()
		switch {
		case r == nil:
			return nil
		case earlier != nil:
			m = earlier
		case r.spent() && !r.owner.state.Can(contract.Step{Kind: contract.Retire, Receive: r.handle}):
			r.stalls = true
			return nil
		default:
			return m
		}
	}
}

// prospect returns the oldest receive that accepts m, if any, and the earlier
// message that it must take first, if any.
func (m *message) prospect() (r *receive, earlier *message) {
	p := m.owner.Provider
	h := p.state.OldestReceive(m.row(), 0, 0)
	if h == 0 {
		return nil, nil
	}
	r = p.receive(h)
	if h := p.state.EarlierMessage(m.row(), r.call); h != 0 {
		earlier = p.message(h)
	}
	return r, earlier
}

func (r *receive) nextClaim() *message {
	if !r.accepting() {
		return nil
	}
	for sender := range r.owner.senders(r.call) {
		if m := r.owner.firstFit(r.call, sender); m != nil && !m.blocked() {
			return m.nextClaim()
		}
	}
	return nil
}

// senders yields the source that a filter names, or else each that has a message waiting.
func (e *endpoint) senders(filter *calls.Action) iter.Seq[calls.Name] {
	return func(yield func(calls.Name) bool) {
		if filter.Peer != calls.Nobody {
			yield(filter.Peer)
			return
		}
		leaders := e.leaders.rotated(e.random)
		if e.steered() {
			leaders = slices.Values(oldestFirst(e.leaders))
		}
		for m := range leaders {
			if !yield(m.owner.name) {
				return
			}
		}
	}
}

// firstFit returns the message that a filter would get from one sender, or nil.
func (e *endpoint) firstFit(filter *calls.Action, sender calls.Name) *message {
	for h := range e.state.Candidates(filter, sender) {
		if e.state.Post(h).Call.Fits(filter) {
			return e.message(h)
		}
	}
	return nil
}

// reviewLeader keeps the oldest waiting message from m's sender among its receiver's leaders.
func (m *message) reviewLeader() {
	to := m.to
	if !m.waiting() {
		to.leaders.remove(&m.leading)
	}
	if h := to.state.FirstWaiting(to.name, m.owner.name); h != 0 && !to.message(h).leading.inPool() {
		first := to.message(h)
		to.leaders.add(&first.leading)
		first.review() // it is blocked no more
	}
}

// blocked reports whether m is stuck behind an earlier message of its sender.
func (m *message) blocked() bool {
	behind := !m.flushed && m.waiting() && m.row().Stage < contract.Arrived && !m.leading.inPool()
	return behind && m.to.fated(&m.to.habits.headOfLine, HeadOfLine)
}

// awaitsReceive reports whether m is in a rendezvous that nothing has ended yet.
func (m *message) awaitsReceive() bool {
	if m.held == no || m.flushed || !m.waiting() || m.row().Is(contract.Canceled) || m.owner.gone() || m.owner.broken() {
		return false
	}
	// While a receive is there, a rendezvous is only an early claim, so a driver is not asked.
	matters := m.held == yes || m.row().Stage < contract.Arrived && m.owner.state.OldestReceive(m.row(), 0, 0) == 0
	return matters && m.fated(&m.held, Rendezvous)
}
