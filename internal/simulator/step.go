package simulator

import (
	"slices"

	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// stepOnce takes one of the hidden steps that are due, and reports whether there was one.
func (p *Provider) stepOnce() bool {
	if p.steered() {
		return p.askStep()
	}
	return p.stepSoon() || p.stepLate()
}

// stepSoon is stepOnce for the steps that do not lag.
func (p *Provider) stepSoon() bool {
	p.seekClaim()
	return p.moving.draw(p.random, func(t transfer) bool {
		steps := t.dueSteps()
		if own := t.common(); own.late && slices.ContainsFunc(steps, own.lags) {
			p.lagging.add(&own.lagging)
			steps = slices.DeleteFunc(steps, own.lags)
		}
		return p.takeOneOf(steps)
	})
}

func (p *Provider) stepLate() bool {
	return p.lagging.draw(p.random, func(t transfer) bool { return p.takeOneOf(t.dueSteps()) })
}

// lags reports whether a step is one that a late post puts off.
func (p *post) lags(step onesided.Step) bool {
	if step.Kind == onesided.Inner {
		return p.call.Op.OneSided() && step.Inner.Kind >= contract.Land
	}
	return true
}

func (p *Provider) takeOneOf(steps []onesided.Step) bool {
	if len(steps) > 0 {
		p.take(oneOf(p.random, steps...))
	}
	return len(steps) > 0
}

func (p *Provider) runToRest() {
	for moved := true; moved; {
		moved = p.stepOnce()
	}
}

// catchUp is the odds that a call which has nothing else to do takes a step that lags.
const catchUp odds = 0.1

// drift takes a few hidden steps, or none.
func (p *Provider) drift() {
	for moved := true; moved; {
		moved = p.chance(p.habits.advance) && (p.stepSoon() || len(p.lagging) > 0 && p.chance(catchUp) && p.stepLate())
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
func (p *Provider) offer(steps []onesided.Step, inner contract.Step) []onesided.Step {
	if step := (onesided.Step{Inner: inner}); p.model.Can(step) {
		return append(steps, step)
	}
	return steps
}

// offerIf is offer for a step of the post that only some providers take.
func (p *post) offerIf(steps []onesided.Step, kind contract.StepKind, f *fate, topic Topic) []onesided.Step {
	if step := (onesided.Step{Inner: contract.Step{Kind: kind, Message: p.handle}}); *f != no && p.owner.model.Can(step) && p.fated(f, topic) {
		return append(steps, step)
	}
	return steps
}

func (m *message) dueSteps() []onesided.Step {
	steps := m.dueCounts()
	if m.tracked() && m.live() {
		m.awaitsPlacing()
	}
	if !m.live() || m.row().Stage >= contract.Placed {
		return steps
	}
	p := m.owner.Provider
	if steps = m.offerIf(steps, contract.Lose, &m.fragile, Lose); m.blocked() {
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
		return append(steps, onesided.Step{Inner: contract.Step{Kind: contract.Reject, Message: m.handle}}) // the contract is not asked: see New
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
	return !m.counted && m.row().Is(contract.Outstanding) && r.row().TooShortFor(m.row()) && m.fated(&m.rejectable, Reject)
}

func (r *receive) dueSteps() []onesided.Step {
	steps := r.dueCounts()
	if !r.live() {
		return steps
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
	return r.Multi && (r.used || length > len(r.buf)) && (r.spent() || short && r.fated(&r.movesOn, MoveOn))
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
	return lo + e.upTo(Gap, hi-lo)
}

// take makes a step in the contract, and does to the buffers what it stands for.
func (p *Provider) take(step onesided.Step) {
	t, _ := p.model.Transfer(step.Transfer).Note.(transfer)
	switch step.Kind {
	case onesided.Inner:
		t, _ = p.state.Post(step.Inner.Message).Note.(transfer)
	case onesided.Write, onesided.Fetch, onesided.Act:
		t.(*access).move(step)
	case onesided.Count:
		t.common().counted = true
		fallthrough
	default:
		p.count(step)
	}
	p.report(t, step)
	p.model.Take(step)
	p.announce()
	if step.Inner.Receive != 0 {
		p.receive(step.Inner.Receive).review()
	}
	switch t := t.(type) {
	case *message:
		t.took(step.Inner)
	case *access:
		if step.Inner.Kind == contract.Deny {
			t.deny()
		} else {
			t.review()
		}
	case *receive:
		t.review()
	}
}

// took draws the consequences of a step, which is zero for a count.
func (m *message) took(step contract.Step) {
	p := m.owner.Provider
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
	case truncated && e.config.Type == ofi.Connected && e.fated(&e.habits.truncationBreaks, Break):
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
