package sim

import (
	"slices"

	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// stepOnce takes one of the hidden steps that are due, and reports whether there was one.
func (p *Provider) stepOnce() bool {
	if !p.atRest && !p.takeOne(p.due) {
		p.atRest = true
	}
	return !p.atRest
}

func (p *Provider) runToRest() {
	for !p.atRest {
		p.stepOnce()
	}
}

// drift takes a few hidden steps, or none.
func (p *Provider) drift() {
	for !p.atRest && p.chance(p.habits.advance) {
		p.stepOnce()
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

// takeOne takes a random step among those wanted, and reports whether there was one.
func (p *Provider) takeOne(wanted func(*refmodel.Step) bool) bool {
	steps := p.state.Steps()
	// A claim is listed once for each offset, and must not crowd out the rest.
	var choices [][]refmodel.Step
	kept := steps[:0]
	for i := range steps {
		step := &steps[i]
		if !wanted(step) {
			continue
		}
		first := len(kept)
		if last := len(choices) - 1; last >= 0 && sameClaim(&choices[last][0], step) {
			first -= len(choices[last])
			choices = choices[:last]
		}
		kept = append(kept, *step)
		choices = append(choices, kept[first:])
	}
	if len(choices) == 0 {
		return false
	}
	p.take(oneOf(p.random, oneOf(p.random, choices...)...))
	return true
}

func sameClaim(a, b *refmodel.Step) bool {
	return a.Kind == refmodel.Claim && b.Kind == refmodel.Claim && a.Msg == b.Msg
}

// due reports whether this seed will take the step sooner or later. A step
// that is not due is one that no rule demands, even by idle.
func (p *Provider) due(step *refmodel.Step) bool {
	m := p.messages[step.Msg]
	switch step.Kind {
	case refmodel.Copy, refmodel.Arrive, refmodel.Process:
		return !m.awaitsReceive() && !m.blocked()
	case refmodel.Claim:
		return !m.blocked() && m.to.mayStartAt(m.to.receives[step.Context], step.Offset, len(m.data))
	case refmodel.Lose:
		return m.fragile
	case refmodel.Retire:
		e := p.endpoints[step.Endpoint]
		r := e.receives[step.Context]
		return r.used && (r.movesOn || e.spent(r))
	default:
		return true
	}
}

// awaitsReceive reports whether m is in a rendezvous that nothing has ended yet.
func (m *message) awaitsReceive() bool {
	return m.held && !m.claimed && !m.lost && !m.canceled && !m.from.gone && !m.from.broken()
}

// blocked reports whether m is stuck behind an earlier message of its sender.
func (m *message) blocked() bool {
	if !m.to.habits.headOfLine || m.arrived || m.claimed || m.lost {
		return false
	}
	first := slices.IndexFunc(m.to.unmatched, func(other *message) bool { return other.from == m.from && !other.claimed })
	return m.to.unmatched[first] != m
}

// spent reports whether a multi-receive buffer has too little room to go on.
func (e *endpoint) spent(r *receive) bool { return len(r.buf)-r.end < max(e.config.MinMultiRecv, 1) }

// mayStartAt keeps gaps from defeating the minimum: an application that sets it
// to its longest message never sees a truncation.
func (e *endpoint) mayStartAt(r *receive, offset, length int) bool {
	room := len(r.buf) - offset
	if !r.used {
		return offset == 0 || room >= max(length, e.config.MinMultiRecv)
	}
	return !e.spent(r) && room >= e.config.MinMultiRecv
}

// take makes a step in the model, and does to the buffers what it stands for.
func (p *Provider) take(step refmodel.Step) {
	p.state = p.state.Take(step)
	p.announce()
	switch m := p.messages[step.Msg]; step.Kind {
	case refmodel.Copy:
		m.copy()
	case refmodel.Arrive:
		m.arrived = true
	case refmodel.Claim:
		r := m.to.receives[step.Context]
		m.claimed, m.truncated, r.used = true, step.Offset+len(m.data) > len(r.buf), true
		r.end, r.unread = min(step.Offset+len(m.data), len(r.buf)), append(r.unread, m)
	case refmodel.Match:
		m.matched = true
		m.update()
	case refmodel.Place:
		m.to.place(m, m.to.receives[step.Context], step.Offset)
	case refmodel.Lose:
		m.lost = true
		m.update()
	}
}

func (e *endpoint) place(m *message, r *receive, offset int) {
	delete(e.messages, m.id)
	copy(r.buf[offset:], m.data)
	switch {
	case !m.truncated && r.Persistent:
		e.persist(m, r, offset)
	case m.truncated && e.habits.truncationBreaks && e.config.Type == ofi.Connected:
		e.breakConnection()
	}
}
