package sim

import (
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// stepOnce takes one of the hidden steps that are due, and reports whether there was one.
func (p *Provider) stepOnce() bool {
	p.seekClaim()
	return p.moving.draw(p.random, func(t transfer) bool {
		steps := t.dueSteps()
		if len(steps) > 0 {
			p.take(oneOf(p.random, steps...))
		}
		return len(steps) > 0
	})
}

func (p *Provider) runToRest() {
	for moved := true; moved; {
		moved = p.stepOnce()
	}
}

// drift takes a few hidden steps, or none.
func (p *Provider) drift() {
	for moved := true; moved; {
		moved = p.chance(p.habits.advance) && p.stepOnce()
	}
}

// driveUntil takes hidden steps until ready holds, and reports whether it does.
func (p *Provider) driveUntil(ready func() bool) bool {
	for !ready() {
		if !p.stepOnce() {
			return false
		}
		p.drift()
	}
	return true
}

// offer appends the step if the contract allows it.
func (p *Provider) offer(steps []contract.Step, step contract.Step) []contract.Step {
	if p.state.Can(step) {
		return append(steps, step)
	}
	return steps
}

func (m *message) dueSteps() (steps []contract.Step) {
	if !m.live() || m.row().Stage >= contract.Placed {
		return nil
	}
	p := m.owner.Provider
	if m.fragile {
		steps = p.offer(steps, contract.Step{Kind: contract.Lose, Message: m.handle})
	}
	if m.blocked() {
		return steps
	}
	if !m.awaitsReceive() {
		steps = p.offer(steps, contract.Step{Kind: m.row().Stage.Rise(), Message: m.handle})
	}
	if !m.waiting() {
		return steps
	}
	r, earlier := m.prospect()
	if r == nil || earlier != nil {
		return steps
	}
	if m.rejectedBy(r) {
		return append(steps, contract.Step{Kind: contract.Reject, Message: m.handle}) // the contract is not asked: see New
	}
	if !r.spent() {
		offset := r.drawOffset(m)
		steps = p.offer(steps, contract.Step{
			Kind: contract.Claim, Message: m.handle, Receive: r.handle, Offsets: contract.Span{Lo: offset, Hi: offset},
		})
	}
	if r.retires(len(m.data)) {
		steps = p.offer(steps, contract.Step{Kind: contract.Retire, Receive: r.handle})
	}
	return steps
}

func (m *message) rejectedBy(r *receive) bool {
	return m.rejectable && m.row().Is(contract.Outstanding) && r.row().TooShortFor(m.row())
}

func (r *receive) dueSteps() (steps []contract.Step) {
	if !r.live() {
		return nil
	}
	if r.retires(0) {
		steps = r.owner.offer(steps, contract.Step{Kind: contract.Retire, Receive: r.handle})
	}
	return r.owner.offer(steps, contract.Step{Kind: contract.Withdraw, Receive: r.handle})
}

// spent reports whether a multi-receive buffer has too little room to go on.
func (r *receive) spent() bool { return r.used && r.room < max(r.owner.config.MinMultiRecv, 1) }

// retires reports whether this seed would release r if its next message had this length.
func (r *receive) retires(length int) bool {
	e := r.owner
	short := r.room-e.habits.maxGap < max(e.config.MinMultiRecv, length, 1)
	return r.Multi && (r.used || length > len(r.buf)) && (r.spent() || r.movesOn && short)
}

// drawOffset picks where m starts in r. It keeps gaps from defeating the minimum:
// an application that sets it to its longest message never sees a truncation.
func (r *receive) drawOffset(m *message) int {
	e := r.owner
	lo, hi := e.state.Offsets(m.row(), r.row(), false).Lo, e.state.Offsets(m.row(), r.row(), true).Hi
	reserve := e.config.MinMultiRecv
	if !r.used {
		reserve = max(reserve, len(m.data))
	}
	hi = max(lo, min(hi, len(r.buf)-reserve))
	return lo + e.random.IntN(hi-lo+1)
}

// take makes a step in the contract, and does to the buffers what it stands for.
func (p *Provider) take(step contract.Step) {
	p.state.Take(step)
	p.announce()
	if step.Receive != 0 {
		p.receive(step.Receive).review()
	}
	if step.Message == 0 {
		return
	}
	m := p.message(step.Message)
	switch step.Kind {
	case contract.Claim:
		r := p.receive(step.Receive)
		r.used, r.room = true, max(len(r.buf)-step.Offsets.Lo-len(m.data), 0)
	case contract.Match:
		m.matched = true
	case contract.Place:
		m.to.place(m)
	}
	m.review()
	m.reviewEnds()
}

func (e *endpoint) place(m *message) {
	r, offset, truncated := e.receive(m.row().Holder), e.state.Offset(m.row()), m.row().Is(contract.Truncated)
	copy(r.buf[offset:], m.data)
	switch {
	case !truncated && r.Persistent:
		e.persist(m, r, offset)
	case truncated && e.habits.truncationBreaks && e.config.Type == ofi.Connected:
		e.breakConnection()
	}
}

// reviewEnds frees all the posts at either end of m, once, when an overrun has disabled that.
func (m *message) reviewEnds() {
	for _, e := range [...]*endpoint{m.owner, m.to} {
		if s := e.state; !e.disabled && e.row().Disabled() {
			e.disabled = true
			reviewAll(e.transfers(s.Inbox(e.name), s.Outbox(e.name), s.Receives(e.name)))
		}
	}
}
