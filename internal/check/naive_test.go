package check_test

import (
	"maps"
	"math"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/refmodel"
)

// naiveVerdict judges with plain porcupine over the closure of all hidden
// steps. It shares nothing with the checker but the contract. It gives Unknown
// if the closure grows beyond maxStates.
func naiveVerdict(h *history.History, profile refmodel.Profile, maxStates int) check.Verdict {
	verdict := check.Violation
	for _, excused := range []contract.RuleSet{contract.Misuses, 0} {
		n := naive{excused: excused, maxStates: maxStates}
		legal := porcupine.CheckOperations(n.model(profile), n.operations(h))
		switch {
		case n.overflowed:
			return check.Unknown
		case !legal:
			return verdict
		case !n.misused:
			return check.OK
		}
		verdict = check.Misuse
	}
	return check.OK
}

type naive struct {
	names               calls.Names
	excused             contract.RuleSet
	maxStates           int
	overflowed, misused bool
}

type naiveState struct {
	states map[string]*contract.State
	parts  map[int]int32 // how many parts of each call are done
}

type naiveInput struct {
	*calls.Action
	index int
}

func (n *naive) operations(h *history.History) (operations []porcupine.Operation) {
	for i := range h.Calls {
		for _, a := range tape.Split(nil, &h.Calls[i], &n.names) {
			if !h.Timed {
				if a.Start = int64(i); !a.Is(calls.Unreturned) {
					a.End = a.Start
				}
			}
			operations = append(operations, porcupine.Operation{Input: naiveInput{&a, i}, Call: a.Start, Return: a.End})
		}
	}
	return operations
}

func (n *naive) model(profile refmodel.Profile) porcupine.Model {
	return porcupine.Model{
		Init: func() any {
			return naiveState{map[string]*contract.State{"": contract.New(contract.Profile(profile), &n.names, true)}, map[int]int32{}}
		},
		Step: func(state, input, _ any) (bool, any) {
			before, in := state.(naiveState), input.(naiveInput)
			if before.parts[in.index] != in.Part || n.overflowed {
				return false, state
			}
			after := naiveState{map[string]*contract.State{}, maps.Clone(before.parts)}
			after.parts[in.index]++
			for _, s := range before.states {
				if in.Is(calls.Unreturned) {
					n.addClosure(after.states, s)
				}
				for a := range s.Readings(in.Action) {
					for _, about := range slices.Collect(s.Subjects(a)) {
						mark := s.Mark()
						if broken, _ := s.Apply(a, about, n.excused); broken&^n.excused == 0 {
							n.misused = n.misused || broken != 0
							n.addClosure(after.states, s)
						}
						s.Undo(&mark)
					}
				}
			}
			return len(after.states) > 0, after
		},
		Equal: func(a, b any) bool {
			return maps.EqualFunc(a.(naiveState).states, b.(naiveState).states, func(_, _ *contract.State) bool { return true })
		},
	}
}

// addClosure adds s, and all that hidden steps lead to from there.
func (n *naive) addClosure(all map[string]*contract.State, s *contract.State) {
	key := s.AppendKey(make([]byte, 0, 256), &contract.Lens{})
	if n.overflowed = n.overflowed || len(all) > n.maxStates; n.overflowed || all[string(key)] != nil {
		return
	}
	all[string(key)] = s.Clone(true)
	for _, step := range s.Steps(nil) {
		mark := s.Mark()
		s.Take(step)
		n.addClosure(all, s)
		s.Undo(&mark)
	}
}

// naiveAnswers returns every result that a call can have, with no misuse, after calls that do not overlap.
func naiveAnswers(past []history.Call, call history.Call, profile refmodel.Profile) (answers []history.Call) {
	n := naive{maxStates: math.MaxInt}
	model := n.model(profile)
	state := model.Init()
	for _, op := range n.operations(&history.History{Calls: past}) {
		_, state = model.Step(state, op.Input, nil)
	}
	call.Result, call.Unreturned, call.Entries, call.Events, call.Found = 0, false, nil, nil, nil
	question := tape.Split(nil, &call, &n.names)[0]
	for _, s := range state.(naiveState).states {
		for _, answer := range s.Answers(question) {
			if slices.ContainsFunc(slices.Collect(s.Subjects(&answer)), func(about contract.Subject) bool { return s.Judge(&answer, about) == 0 }) {
				answers = append(answers, tape.Join([]calls.Action{answer}, &n.names))
			}
		}
	}
	return answers
}
