package linearizability

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"html"
	"maps"
	"math"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/refmodel"
)

// Operations returns a history as input for [Model]: one operation for each
// [refmodel.Action], which is its Input.
func Operations(h *history.History) ([]porcupine.Operation, error) {
	if err := h.Validate(); err != nil {
		return nil, err
	}
	var operations []porcupine.Operation
	clients, numbered := map[[2]string]int{}, slices.Clone(h.Calls)
	for i := range numbered {
		call := &numbered[i]
		client := [2]string{string(call.Endpoint), call.Thread}
		if _, known := clients[client]; !known {
			clients[client] = len(clients)
		}
		op := porcupine.Operation{ClientId: clients[client], Call: call.Start, Return: call.End}
		if call.Line = cmp.Or(call.Line, i+2); !h.Timed {
			op.Call, op.Return = 2*int64(i), 2*int64(i)
		}
		if call.Unreturned {
			op.Return = math.MaxInt64
		}
		for part := range refmodel.Parts(call) {
			op.Input = refmodel.Action{Call: call, Part: part}
			operations = append(operations, op)
		}
	}
	return operations, nil
}

// Model returns the contract as a model for porcupine, to use with your own
// tooling. Each Input is a [refmodel.Action], which holds the result too, and
// Output is unused. A misuse is not linearizable.
//
// It has none of the reductions of [Check], so keep histories to some hundreds
// of calls, and give porcupine a timeout. Bytes, words and counters are judged as by
// [Check]: by the calls' own times or, if they have none, in porcupine's order.
func Model(profile refmodel.Profile) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return newBelief([]refmodel.State{refmodel.Initial(profile)}, nil) },
		Step: func(state, input, _ any) (bool, any) {
			action, ok := input.(refmodel.Action)
			if !ok {
				return false, state
			}
			before := state.(*belief)
			next := before.after(action)
			if next == nil {
				return false, state
			}
			next.trail = before.trail.then(action)
			return next.trail.legal(profile), next
		},
		Equal: func(a, b any) bool { return a.(*belief).equal(b.(*belief)) },
		Hash:  func(state any) uint64 { return state.(*belief).hash ^ state.(*belief).trail.key() },
		DescribeOperation: func(input, _ any) string {
			action, ok := input.(refmodel.Action)
			if !ok {
				return "not an Action"
			}
			// Porcupine puts this into its page as it is.
			return html.EscapeString(fmt.Sprintf("line %d: %s %v", action.Call.Line, action.Call.Endpoint, action.Call.Op))
		},
		DescribeState: func(state any) string { return fmt.Sprintf("%d possible states", len(state.(*belief).states)) },
	}
}

// belief is the set of states that the model can be in.
type belief struct {
	states map[string]refmodel.State
	// reading gives the next part of each call that is partly done.
	reading map[*history.Call]int
	hash    uint64
	trail   *trail
}

var beliefSeed = maphash.MakeSeed()

func newBelief(states []refmodel.State, reading map[*history.Call]int) *belief {
	b := &belief{states: map[string]refmodel.State{}, reading: reading}
	for _, s := range states {
		b.states[string(s.AppendKey(nil))] = s
	}
	for key := range b.states {
		b.hash += maphash.String(beliefSeed, key)
	}
	return b
}

func (b *belief) equal(other *belief) bool {
	return b.hash == other.hash && b.trail.equal(other.trail) && maps.EqualFunc(b.states, other.states, refmodel.State.Equal)
}

func (b *belief) after(a refmodel.Action) *belief {
	const unlimited = 1 << 24
	if b.reading[a.Call] != a.Part {
		return nil
	}
	var next []refmodel.State
	for s := range maps.Values(b.states) {
		next = slices.Concat(next, s.Explain(a, unlimited, nil).Next)
	}
	if len(next) == 0 {
		return nil
	}
	reading := map[*history.Call]int{a.Call: a.Part + 1}
	for call, part := range b.reading {
		if call != a.Call {
			reading[call] = part
		}
	}
	if a.Part+1 == refmodel.Parts(a.Call) {
		delete(reading, a.Call)
	}
	return newBelief(next, reading)
}
