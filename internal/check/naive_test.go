package check_test

import (
	"maps"
	"math"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/refmodel"
)

// naiveVerdict judges with plain porcupine over the closure of all hidden
// steps. It shares nothing with the checker but the model's guards. It gives Unknown
// if the closure grows beyond maxStates.
func naiveVerdict(h *history.History, profile refmodel.Profile, maxStates int) check.Verdict {
	verdict := check.Violation
	for _, misuseAllowed := range []bool{true, false} {
		n := naive{misuseAllowed: misuseAllowed, maxStates: maxStates}
		legal := porcupine.CheckOperations(n.model(profile), naiveOperations(h))
		switch {
		case n.overflowed:
			return check.Unknown
		case !legal:
			return verdict
		}
		verdict = check.Misuse
	}
	return check.OK
}

type naive struct {
	misuseAllowed, overflowed bool
	maxStates                 int
}

type naiveState struct {
	states map[string]refmodel.State
	parts  map[int]int // how many parts of each call are done
}

type naiveInput struct {
	call        history.Call // with one entry or event at most
	index, part int
}

func naiveOperations(h *history.History) []porcupine.Operation {
	var operations []porcupine.Operation
	for i, c := range h.Calls {
		start, end := c.Start, c.End
		if !h.Timed {
			start, end = int64(i), int64(i)
		}
		if c.Unreturned {
			end = math.MaxInt64
		}
		for part := range refmodel.Parts(&c) {
			one := c
			if len(c.Entries) > 0 {
				one.Entries = c.Entries[part : part+1]
			}
			if len(c.Events) > 0 {
				one.Events = c.Events[part : part+1]
			}
			operations = append(operations, porcupine.Operation{Input: &naiveInput{one, i, part}, Call: start, Return: end})
		}
	}
	return operations
}

func (n *naive) model(profile refmodel.Profile) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return naiveState{n.closure([]refmodel.State{refmodel.Initial(profile)}), map[int]int{}} },
		Step: func(state, input, _ any) (bool, any) {
			before, in := state.(naiveState), input.(*naiveInput)
			if before.parts[in.index] != in.part || n.overflowed {
				return false, state
			}
			var next []refmodel.State
			for _, s := range before.states {
				after, _ := s.Apply(&in.call)
				if next = append(next, after...); in.call.Unreturned {
					next = append(next, s)
				}
			}
			next = slices.DeleteFunc(next, func(s refmodel.State) bool { return !n.misuseAllowed && s.Misuse() != nil })
			parts := maps.Clone(before.parts)
			parts[in.index]++
			return len(next) > 0, naiveState{n.closure(next), parts}
		},
		Equal: func(a, b any) bool {
			return maps.EqualFunc(a.(naiveState).states, b.(naiveState).states, func(_, _ refmodel.State) bool { return true })
		},
	}
}

func (n *naive) closure(todo []refmodel.State) map[string]refmodel.State {
	all := map[string]refmodel.State{}
	var key []byte
	for len(todo) > 0 && !n.overflowed {
		s := todo[len(todo)-1]
		todo, key = todo[:len(todo)-1], s.AppendKey(key[:0])
		if _, known := all[string(key)]; known {
			continue
		}
		all[string(key)], n.overflowed = s, len(all) > n.maxStates
		for _, step := range s.Steps() {
			todo = append(todo, s.Take(step))
		}
	}
	return all
}

// naiveStates returns every state after calls that do not overlap and misuse nothing.
func naiveStates(calls []history.Call, profile refmodel.Profile) map[string]refmodel.State {
	model := (&naive{maxStates: math.MaxInt}).model(profile)
	state := model.Init()
	for _, op := range naiveOperations(&history.History{Calls: calls}) {
		_, state = model.Step(state, op.Input, nil)
	}
	return state.(naiveState).states
}
