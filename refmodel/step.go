package refmodel

import (
	"fmt"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// StepKind is a kind of hidden step.
type StepKind uint8

// The hidden steps. The specs use the same names.
const (
	Copy     StepKind = iota // the source buffer is read for the last time
	Arrive                   // the message needs its sender no more
	Process                  // the live peer takes it in
	Claim                    // it takes a receive, or a slice of one, at any stage before its match
	Match                    // a processed message is tied to the receive that it claimed
	Place                    // its bytes land, and its entry is ready
	Lose                     // it will never be received
	Retire                   // a multi-receive buffer stops taking messages
	Withdraw                 // a receive is canceled or flushed
)

func (k StepKind) String() string {
	names := [...]string{"Copy", "Arrive", "Process", "Claim", "Match", "Place", "Lose", "Retire", "Withdraw"}
	if int(k) >= len(names) {
		return fmt.Sprintf("StepKind(%d)", uint8(k))
	}
	return names[k]
}

// Step is progress that a provider makes between calls.
type Step struct {
	Kind StepKind
	// Endpoint is the receiving endpoint.
	Endpoint ofi.Addr
	// Msg names the message, except in Retire and Withdraw.
	Msg history.MsgID
	// Context names the receive in Claim, Place, Retire and Withdraw.
	Context ofi.Context
	// Offset is where the slice starts, in Claim and Place on a multi-receive buffer.
	Offset int

	at int
	move
}

// move is a hidden step inside one endpoint.
type move struct {
	kind     StepKind
	message  int
	receive  int
	offsets  span
	truncate bool
}

// Steps returns the hidden steps that the provider may take. A claim on a
// multi-receive buffer appears once for each offset that [Profile.MaxGap] allows.
func (s State) Steps() []Step {
	var steps []Step
	for at, e := range s.endpoints {
		for i := range e.inbox {
			steps = s.appendMessageSteps(steps, spot{at, i})
		}
		for i, r := range e.receives {
			step := Step{Endpoint: e.name, Context: r.context, at: at, move: move{receive: i}}
			if _, ok := s.retirement(e, i); ok {
				steps = append(steps, step.as(Retire))
			}
			if s.canWithdraw(e, r) {
				steps = append(steps, step.as(Withdraw))
			}
		}
	}
	return steps
}

func (step Step) as(kind StepKind) Step {
	step.Kind, step.kind = kind, kind
	return step
}

func (s State) appendMessageSteps(steps []Step, p spot) []Step {
	e, m := s.endpoints[p.at], s.message(p)
	step := Step{Endpoint: e.name, Msg: m.id, at: p.at, move: move{message: p.index}}
	if m.stage < e.ceiling(m) {
		climb := step.as([...]StepKind{Copy, Arrive, Process, Match, Place}[m.stage])
		if climb.Kind == Place {
			r := e.receives[e.holderOf(m)]
			climb.Context, climb.Offset = r.context, r.offsetOf(m)
		}
		steps = append(steps, climb)
	}
	if s.canLose(e, m) {
		steps = append(steps, step.as(Lose))
	}
	if !m.waiting() || !e.takesSteps() {
		return steps
	}
	if step.receive = e.nextReceive(p.index); step.receive < 0 {
		return steps
	}
	r := e.receives[step.receive]
	step.Context = r.context
	for _, step.truncate = range [...]bool{false, true} {
		offsets := s.claimOffsets(m, r, step.truncate)
		for step.Offset = offsets.lo; step.Offset <= offsets.hi; step.Offset++ {
			step.offsets = span{step.Offset, step.Offset}
			steps = append(steps, step.as(Claim))
		}
	}
	return steps
}

// Take returns the state after a step, which must be one of s.Steps().
func (s State) Take(step Step) State {
	d := s.draft()
	d.take(step.at, step.move)
	return d.State
}

func (d *draft) take(at int, mv move) {
	switch p := (spot{at, mv.message}); mv.kind {
	case Claim:
		d.claim(at, mv)
	case Lose:
		d.lose(p)
	case Retire:
		minEnd, _ := d.retirement(d.endpoints[at], mv.receive)
		r := d.editReceive(at, mv.receive)
		r.status, r.layout = retired, new(*r.layout)
		if r.layout.end(d.profile.MaxGap).lo < minEnd {
			r.layout.minEnd = minEnd
		}
	case Withdraw:
		d.editReceive(at, mv.receive).status = withdrawn
	default:
		d.editMessage(p).stage++
	}
}

// ceiling returns the highest stage that m can reach without a claim or a call.
func (e *endpoint) ceiling(m *message) stage {
	switch {
	case m.is(lost) && !m.is(outstanding):
		return posted // nobody could tell
	case m.is(lost) || !e.takesSteps():
		return arrived
	case m.holder == 0:
		return processed
	}
	return placed
}

// claimOffsets returns where m can start in r, if it is to be truncated or to fit.
func (s State) claimOffsets(m *message, r *receive, cut bool) span {
	switch {
	case r.layout != nil:
		return r.layout.nextOffsets(m.length, cut, s.profile.MaxGap)
	case cut == (m.length > r.length):
		return span{0, 0}
	}
	return span{1, 0}
}

func (r *receive) offsetOf(m *message) int {
	if r.layout == nil {
		return 0
	}
	return r.layout.slices[m.slot-r.layout.folded].offset.lo
}

func (d *draft) claim(at int, mv move) {
	r, m := d.editReceive(at, mv.receive), d.editMessage(spot{at, mv.message})
	e := d.endpoints[at]
	if d.profile.OrderedEntries {
		lo, hi := e.from(m.from)
		for _, other := range e.inbox[lo:hi] {
			if other.holder != 0 {
				m.turn = max(m.turn, other.turn+1)
			}
		}
	}
	m.holder = r.serial
	m.flags &^= idled
	if mv.truncate {
		m.flags |= truncated
		d.editLink(d.indexOf(m.from), e.name).truncated = true
	} else if r.persistent {
		m.flags |= durable
		m.holderContext = r.context
	}
	if r.layout == nil {
		r.status = taken
		return
	}
	occupies := m.length
	if mv.truncate && !d.profile.FullDetails {
		occupies = 0 // until its entry says how much was kept
	}
	l := *r.layout
	m.slot = l.count()
	l.slices = inserted(l.slices, len(l.slices), slice{offset: mv.offsets, length: occupies})
	r.layout = &l
}

func (s State) canLose(e *endpoint, m *message) bool {
	if m.is(lost) || m.stage >= placed || !e.takesSteps() {
		return false
	}
	if m.stage == matched {
		return !s.profile.FlushOnBreak && s.flushes(e)
	}
	return m.is(losable) || s.lostByFailure(e, m)
}

// lostByFailure reports whether something other than cancel can explain the loss of m.
func (s State) lostByFailure(e *endpoint, m *message) bool {
	return s.flushes(e) || m.stage < arrived && s.named(m.from).gone()
}

func (d *draft) lose(p spot) {
	m, e := d.editMessage(p), d.endpoints[p.at]
	if m.is(outstanding) && !d.lostByFailure(e, m) {
		m.flags |= mustFail
	}
	if m.is(canceled) && d.profile.DrainingClose {
		d.editLink(d.indexOf(m.from), e.name).dropped = true
	}
	if !m.is(canceled) && e.peer != "" {
		e.streamCut = true
	}
	m.flags = m.flags&^(durable|idled) | lost
}

func (s State) canWithdraw(e *endpoint, r *receive) bool {
	return r.status == accepting && (r.canceled || s.flushes(e))
}

// retirement reports whether multi-receive buffer i may stop taking messages,
// and how far its slices must reach for that to be so.
func (s State) retirement(e *endpoint, i int) (minEnd int, ok bool) {
	r, gap := e.receives[i], s.profile.MaxGap
	switch {
	case r.layout == nil || r.status != accepting:
		return 0, false
	case !s.profile.ReleaseWhenFull || r.layout.lawless:
		return 0, true
	}
	wanted := max(e.config.MinMultiRecv, 1)
	if !r.layout.used() {
		return 0, r.length < wanted
	}
	for k, m := range e.inbox {
		if m.length > wanted && m.waiting() && e.nextReceive(k) == i {
			wanted = m.length
		}
	}
	minEnd = r.length - gap - wanted + 1
	return minEnd, r.layout.end(gap).hi >= minEnd
}
