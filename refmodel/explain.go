package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Outcome is the answer of [State.Explain].
type Outcome struct {
	Next []State
	// Complete says that no successor was left out to meet the limit.
	Complete bool
	// Misuse is set if some explanation has the application break a rule.
	// That one is among Next only if the action excuses the rule.
	Misuse *Breach
}

// Explain returns states that hidden steps and then the action can lead to,
// stopping once it has limit of them. It is the building block of a checker;
// for a sequence of calls, [Oracle] is simpler.
//
// Explain takes only the steps that the action needs, or would disable. Its
// states are thus far fewer than those of [State.Steps] and [State.Apply], yet
// between them they have the same futures. They may leave offsets undecided,
// so pass them only to Explain and [Diagnose].
func (s State) Explain(a Action, sight Foresight, limit int) Outcome {
	x := newSearch(a, sight, limit)
	x.explain(s)
	return Outcome{Next: x.next, Complete: !x.cut, Misuse: x.misused}
}

// Diagnose says why [State.Explain] finds no successor from any of the states,
// or returns nil if it finds one.
func Diagnose(states []State, a Action) *Breach {
	const enough = 64 // states to hear out: more rarely tell a better story
	var best *Breach
	for _, s := range states[:min(len(states), enough)] {
		x := newSearch(a, nil, 1)
		x.tells, x.breach = true, best
		if x.explain(s); len(x.next) > 0 {
			return nil
		}
		best = x.breach
	}
	if best == nil {
		return tell(CallResult, "%v's %v has no explanation.", a.Call.Endpoint, a.Call.Op)
	}
	return best
}

// search is a judge that may take hidden steps first.
type search struct {
	judge
	sight  Foresight
	limit  int
	budget int  // hidden steps left to try
	cut    bool // the limit or the budget was reached
}

func newSearch(a Action, sight Foresight, limit int) *search {
	return &search{judge: judge{Action: a, lazy: true}, sight: sight, limit: limit, budget: 8192 + 64*limit}
}

func (x *search) done() bool {
	x.cut = x.cut || len(x.next) >= x.limit || x.budget <= 0
	return x.cut
}

func (x *search) spend() bool {
	x.budget--
	return !x.done()
}

func (x *search) explain(s State) {
	budget := x.budget
	x.attempt(s)
	// An entry that took no search as it stood gains nothing from a break.
	open := len(x.next) == 0 || len(x.Call.Entries) > 0 && (x.budget < budget || x.Call.Entries[x.Part].Err != ofi.OK)
	if open && !s.profile.TruncationIsHarmless {
		x.breakByTruncation(s, 0, false)
	}
	if len(x.next) == 0 && (x.tells || len(x.Excused) > 0) {
		x.apply(s)
	}
	if len(x.next) == 0 && x.Overruled {
		x.overrule(s)
	}
}

// attempt takes the hidden steps that bear on the action, then applies it.
func (x *search) attempt(s State) {
	c := x.Call
	at := s.indexOf(c.Endpoint)
	switch {
	case c.Op == history.Idle:
		x.quiesce(s)
	case at >= 0 && c.Op == history.Recover:
		x.placeAll(s, at, func(m *message) bool { return m.stage < placed && slices.Contains(c.Recovered, m.id) })
	case at < 0 || s.endpoints[at].life != live || c.Result != ofi.OK && !hasOwnRefusal(c):
		x.apply(s)
	case c.Op == history.Read && len(c.Entries) > 0 && !c.Unreturned:
		x.explainEntry(s, at, &c.Entries[x.Part])
	case c.Op == history.Events && len(c.Events) > 0:
		x.explainEvent(s, at, c.Events[x.Part])
	case c.Op == history.Peek && !c.Unreturned:
		x.explainPeek(s, at)
	case c.Op == history.Cancel && s.profile.PromptCancel:
		x.fillFirst(s, at, func(r *receive) bool { return r.context == c.Context })
	case c.Op == history.Shutdown:
		x.endSends(s, s.outstandingSends(c.Endpoint), func(s State) { x.fillFirst(s, at, func(*receive) bool { return true }) })
	case c.Op == history.Close && c.Result == ofi.OK && !c.Unreturned:
		x.explainClose(s, s.endpoints[at])
	case c.Op == history.Touch:
		x.apply(s.raiseSends(c.Endpoint, copied, func(m *message) bool { return m.is(quiet) && m.context == c.Context }))
		x.apply(s)
	default:
		x.apply(s)
	}
}

// raised returns s with the message at p as near to the stage as it can climb unaided.
func (s State) raised(p spot, to stage) State {
	m := s.message(p)
	if to = min(to, s.endpoints[p.at].ceiling(m)); m.stage >= to {
		return s
	}
	d := s.draft()
	d.editMessage(p).stage = to
	return d.State
}

func (s State) raiseSends(sender ofi.Addr, to stage, pick func(*message) bool) State {
	for p, m := range s.sentBy(sender) {
		if pick(m) {
			s = s.raised(p, to)
		}
	}
	return s
}

// reach calls then for each least advanced state in which the message at p is at the stage.
func (x *search) reach(s State, p spot, need stage, then func(State)) {
	climb := func(s State) {
		if s = s.raised(p, need); s.message(p).stage >= need {
			then(s)
		}
	}
	if need < matched || need > placed || !s.message(p).waiting() {
		climb(s)
		return
	}
	x.claimed(s, p, climb)
}

// claimed calls then for each least advanced state in which the waiting message at p has a receive.
func (x *search) claimed(s State, p spot, then func(State)) {
	x.pursue(s, p.at, -1, func(pl *plan) {
		if m := pl.e.inbox[p.index]; m.waiting() {
			pl.wantClaimed(p.index)
		} else if m.holder != 0 {
			then(pl.State)
		}
	})
}

// placeAll places each picked message of an inbox, then applies the action.
func (x *search) placeAll(s State, at int, pick func(*message) bool) {
	i := slices.IndexFunc(s.endpoints[at].inbox, pick)
	if i < 0 {
		x.apply(s)
		return
	}
	reached := false
	x.reach(s, spot{at, i}, placed, func(s State) {
		reached = true
		x.placeAll(s, at, pick)
	})
	if !reached {
		x.apply(s)
	}
}

func (x *search) explainEvent(s State, at int, event ofi.Event) {
	if event.Kind == ofi.EventEnd {
		x.placeAll(s, at, (*message).holdsUpEnd)
		return
	}
	if x.apply(s); len(x.next) == 0 && event.Kind == ofi.EventError {
		x.truncateAny(s, x.Call.Endpoint, x.apply)
	}
}

// truncateAny calls then for the states in which one more of the sender's messages is truncated.
func (x *search) truncateAny(s State, sender ofi.Addr, then func(State)) {
	for p, m := range s.sentBy(sender) {
		mayCut := func(r *receive) bool {
			return r.accepts(m) && x.sight.allows(m, r) && (r.layout != nil || m.length > r.length)
		}
		if x.done() || !m.waiting() || !slices.ContainsFunc(s.endpoints[p.at].receives, mayCut) {
			continue
		}
		x.claimed(s, p, func(s State) {
			if s.message(p).is(truncated) {
				then(s)
			}
		})
	}
}

// breakByTruncation attempts the action again after truncations have broken
// connections, from endpoint index first on.
func (x *search) breakByTruncation(s State, first int, brokeAny bool) {
	c := x.Call
	for at := first; at < len(s.endpoints) && !x.done(); at++ {
		e := s.endpoints[at]
		concerned := c.Op == history.Idle || e.name == c.Endpoint || e.peer == c.Endpoint
		if concerned && e.peer != "" && !s.brokenByTruncation(e) {
			x.truncateAny(s, e.name, func(s State) { x.breakByTruncation(s, at+1, true) })
		}
	}
	if brokeAny && !x.done() {
		x.attempt(s)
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
