package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/hint"
	"github.com/ofispec/ofispec/ofi"
)

// Outcome is the answer of [State.Explain].
type Outcome struct {
	Next []State
	// Complete says that no successor was left out to meet the limit.
	Complete bool
	// Misuse is set if some explanation has the application break a rule.
	// That one is not among Next.
	Misuse *Breach
}

// Explain returns states that hidden steps and then the action can lead to,
// stopping once it has limit of them. It is the building block of a checker;
// for a sequence of calls, [Oracle] is simpler.
//
// Explain takes only the steps that the action needs, or would disable. Its
// states are thus far fewer than those of [State.Steps] and [State.Apply], yet
// between them they have the same futures. They may leave offsets undecided,
// so pass them only to Explain and [Diagnose]. Hints are for package
// linearizability; pass nil.
func (s State) Explain(a Action, limit int, hints *hint.Hints) Outcome {
	x := newSearch(a, limit, hints)
	x.explain(s)
	return Outcome{Next: x.next, Complete: !x.cut, Misuse: x.misused}
}

// Diagnose says why [State.Explain] finds no successor from any of the states,
// or returns nil if it finds one.
func Diagnose(states []State, a Action, hints *hint.Hints) *Breach {
	const enough = 64 // states to hear out: more rarely tell a better story
	var best *Breach
	for _, s := range states[:min(len(states), enough)] {
		x := newSearch(a, 1, hints)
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
	sight  foresight
	limit  int
	budget int  // hidden steps left to try
	cut    bool // the limit or the budget was reached
}

func newSearch(a Action, limit int, hints *hint.Hints) *search {
	x := &search{judge: judge{Action: a, lazy: true}, limit: limit, budget: 8192 + 64*min(limit, 1<<24)}
	if hints != nil {
		x.Hints, x.sight = *hints, hints.Fates
	}
	return x
}

func (x *search) done() bool {
	x.cut = x.cut || len(x.next) >= x.limit || x.budget <= 0
	return x.cut
}

func (x *search) spend() bool {
	if x.budget--; x.Stop != nil && x.Stop() {
		x.budget = 0
	}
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
	if len(x.next) == 0 && (x.tells || x.Excused != 0) {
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
