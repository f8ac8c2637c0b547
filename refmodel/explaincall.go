package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

func (x *search) explainEvent(s State, at int, event ofi.Event) {
	if event.Kind == ofi.EventEnd {
		x.placeAll(s, at, (*message).holdsUpEnd)
		return
	}
	if x.apply(s); len(x.next) == 0 && event.Kind == ofi.EventError {
		x.truncateAny(s, x.Call.Endpoint, x.apply)
	}
}

func (x *search) explainPeek(s State, at int) {
	filter, found := filterOf(x.Call), x.Call.Found
	if x.Call.Result != ofi.OK || found == nil {
		x.pursue(s, at, -1, func(p *plan) {
			if i := p.e.mustBeFound(&filter); i >= 0 {
				p.wantGone(i)
			} else {
				x.apply(p.State)
			}
		})
		return
	}
	for i, m := range s.endpoints[at].inbox {
		if x.done() || !m.answersPeek(&filter, found) {
			continue
		}
		x.pursue(s, at, -1, func(p *plan) {
			switch k := p.e.earlierMessage(i, &filter); {
			case !p.e.inbox[i].waiting():
			case k >= 0:
				p.wantGone(k)
			default:
				x.apply(p.State)
			}
		})
	}
}

// fillFirst applies an action that withdraws the picked receives, after every
// choice of which messages claimed them in time.
func (x *search) fillFirst(s State, at int, pick func(*receive) bool) {
	x.pursue(s, at, -1, func(p *plan) {
		open := func(r *receive) bool { return r.status == accepting && pick(r) }
		// A cancel may hit any one of several receives, or a send, and so spare this one.
		certain := x.Call.Op == history.Shutdown
		tooEarly := slices.ContainsFunc(p.e.receives, func(r *receive) bool { return open(r) && x.sight.awaited(r) })
		if !tooEarly {
			x.apply(p.State)
		}
		for ri, r := range p.e.receives {
			if open(r) {
				p.wantFilled(ri)
			}
		}
		if tooEarly && !certain && !x.done() {
			x.apply(p.State)
		}
	})
}

func (s State) outstandingSends(sender ofi.Addr) []spot {
	var spots []spot
	for p, m := range s.sentBy(sender) {
		if m.is(outstanding) {
			spots = append(spots, p)
		}
	}
	return spots
}

// endSends calls then after every choice of which sends reach their level in time.
func (x *search) endSends(s State, sends []spot, then func(State)) {
	if len(sends) == 0 {
		then(s)
		return
	}
	rest := func(s State) { x.endSends(s, sends[1:], then) }
	p := sends[0]
	need := min(s.profile.stageFor(s.message(p).level), placed)
	if need < matched || s.message(p).stage >= need {
		// These stages forbid nothing on a broken connection, so there is no choice to make.
		rest(s.raised(p, need))
		return
	}
	x.reach(s, p, need, rest)
	if x.spend() {
		rest(s)
	}
	if s.message(p).waiting() && x.spend() {
		// A claim that truncates it is a cause to fail, even if the message is then lost.
		x.claimed(s, p, func(s State) {
			if s.message(p).is(truncated) {
				rest(s)
			}
		})
	}
}

func (x *search) explainClose(s State, e *endpoint) {
	switch {
	case e.connectionless() && s.profile.DrainingClose:
		x.apply(s.raiseSends(e.name, arrived, func(*message) bool { return true }))
	case !e.connectionless() && s.profile.PendingSends && !s.broken(e):
		x.endSends(s, s.outstandingSends(e.name), x.apply)
	default:
		x.apply(s)
	}
}

// quiesce loses what would otherwise be overdue, settles the fate of messages
// to gone peers as far as idle demands, and applies it.
func (x *search) quiesce(s State) {
	d := s.draft()
	for at, e := range s.endpoints {
		if e.life != live || !s.owesEntries(e) {
			continue
		}
		for i, m := range e.inbox {
			if s.canLose(e, m) && d.overdue(d.endpoints[at], i) != nil {
				d.lose(spot{at, i})
			}
		}
	}
	x.settleLimbo(d.State, spot{})
}

func (x *search) settleLimbo(s State, from spot) {
	for p := from; p.at < len(s.endpoints); p = (spot{p.at + 1, 0}) {
		e := s.endpoints[p.at]
		for ; e.gone() && p.index < len(e.inbox); p.index++ {
			m, need := e.inbox[p.index], posted
			if s.owesQuietError(e, m) && s.owesEntries(s.named(m.from)) {
				need = s.profile.stageFor(m.level)
			}
			if s.owesLateError(e, m) {
				need = max(need, matched)
			}
			if need == posted {
				continue
			}
			reached := false
			x.reach(s, p, need, func(s State) {
				reached = true
				x.settleLimbo(s, spot{p.at, p.index + 1})
			})
			if reached {
				return
			}
		}
	}
	x.apply(s)
}
