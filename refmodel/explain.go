package refmodel

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/internal/hint"
)

// Action is the atomic part of a call: one entry of a read, one event, or else the whole call.
type Action struct {
	Call *history.Call
	// Part is the index of the entry or event.
	Part int
}

// Parts returns how many actions make up the call.
func Parts(call *history.Call) int {
	return max(1, len(call.Entries), len(call.Events))
}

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
// so pass them only to Explain and [Diagnose]. Pass nil for the hints.
//
// Of a put, a get or an atomic it judges only the entries. Bytes, order and
// counters are for [State.Apply] and [Oracle].
func (s State) Explain(a Action, limit int, _ *hint.Hints) (outcome Outcome) {
	p, op := s.planner(a)
	p.Excused, p.Budget = contract.Misuses, 8192+64*min(limit, 1<<24)
	var next stateSet
	var misuse *plan.Move
	start := p.At()
	full := p.Explain(op, func(m *plan.Move) bool {
		if m.Broken != 0 {
			misuse = m
			return false
		}
		next.add(State{model: onesided.Wrap(p.State.Clone(false))})
		return len(next.states) >= limit
	})
	if p.Goto(start); misuse != nil {
		outcome.Misuse = public(p.Breaches(misuse)[0], a.Call)
	}
	outcome.Next, outcome.Complete = next.states, !full && !p.Cut
	return outcome
}

// Diagnose says why [State.Explain] finds no successor from any of the states,
// or returns nil if it finds one. Pass nil for the hints.
func Diagnose(states []State, a Action, _ *hint.Hints) *Breach {
	const enough = 64 // states to hear out: more rarely tell a better story
	best, story := contract.AllRules, &contract.Breach{Rule: contract.CallResult, Story: "the call has no state to start from."}
	for _, s := range states[:min(len(states), enough)] {
		p, op := s.planner(a)
		switch move, breaches := p.Diagnose(op); {
		case move != nil && move.Broken == 0:
			return nil
		case move != nil && move.Broken.Likelier(best):
			best, story = move.Broken, contract.Gravest(breaches)
		}
	}
	return public(story, a.Call)
}

func (s State) planner(a Action) (*plan.Planner, *infer.Op) {
	view, actions := s.split(a.Call)
	return plan.New(view.Core.Clone(true), func() bool { return false }), infer.NewOp(&actions[a.Part])
}
