package refmodel

import (
	"bytes"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/contract"
)

// State is one state of the whole system. It is immutable, and safe for
// concurrent use; each successor is a copy. Start from [Initial].
type State struct {
	_    [0]func() // == would compare addresses; use Equal
	core *contract.State
}

// Initial returns the state with no endpoints.
func Initial(p Profile) State {
	return State{core: contract.New(contract.Profile(p), &calls.Names{}, false)}
}

// Misuse returns the rules that the application broke on the way to s.
func (s State) Misuse() []Rule { return rulesIn(s.core.Misuse()) }

// AppendKey appends a compact encoding of s. States of one profile that have
// one key have the same futures. The bytes may change between releases.
func (s State) AppendKey(b []byte) []byte { return s.core.AppendKey(b, &contract.Lens{Spelled: true}) }

// Equal reports whether two states have the same key.
func (s State) Equal(other State) bool { return bytes.Equal(s.AppendKey(nil), other.AppendKey(nil)) }

// Apply returns the states that a call, with its result, can lead to when the
// provider takes no hidden step. If there are none, the breach says why. A call
// that misuses the API is applied, and shows in [State.Misuse].
//
// There are several states only when the call is ambiguous, as when contexts repeat.
func (s State) Apply(call *history.Call) ([]State, *Breach) {
	view, actions := s.split(call)
	states := []State{{core: view}}
	for i := range actions {
		var next stateSet
		for _, from := range states {
			for a := range from.core.Readings(&actions[i]) {
				next.addSuccessors(from.core, a)
			}
		}
		if next.states == nil {
			return nil, public(states[0].refusal(&actions[i]), call)
		}
		states = next.states
	}
	return states, nil
}

// refusal tells the likeliest reason why an action is illegal as things stand.
func (s State) refusal(a *calls.Action) *contract.Breach {
	a = slices.Collect(s.core.Readings(a))[0]
	subjects := slices.AppendSeq(slices.Collect(s.core.Subjects(a)), s.core.WrongSubjects(a))
	var best contract.Subject
	for i, about := range subjects {
		if i == 0 || s.core.Judge(a, about).Likelier(s.core.Judge(a, best)) {
			best = about
		}
	}
	return contract.Gravest(s.core.Breaches(a, best))
}

// Answers returns the call once for each result that [State.Apply] accepts now.
// The call's own result is ignored.
//
// Answers are in their fullest form. A read returns one entry or none, with
// every field that a provider can give; a truncation keeps all that fits; a
// credits call answers for one queue, up to its size. What a closed endpoint has left in a queue is not offered.
func (s State) Answers(call history.Call) []history.Call {
	view, actions := s.split(question(call))
	return answered(call, view.Answers(actions[0]), view.Names)
}

// split returns the actions of a call, and a view of the state that knows their names.
func (s State) split(call *history.Call) (*contract.State, []calls.Action) {
	view := *s.core
	view.Names = view.Names.Clone()
	return &view, tape.Split(nil, call, view.Names)
}

// stateSet collects states that differ.
type stateSet struct {
	states []State
	keys   map[string]bool
}

func (set *stateSet) addSuccessors(from *contract.State, a *calls.Action) {
	for about := range from.Subjects(a) {
		if from.Judge(a, about)&^contract.Misuses == 0 {
			to := from.Clone(false)
			to.Apply(a, about, contract.Misuses)
			set.add(State{core: to})
		}
	}
}

func (set *stateSet) add(s State) {
	if len(set.states) == 1 && set.keys == nil {
		set.keys = map[string]bool{string(set.states[0].AppendKey(nil)): true}
	}
	if set.keys != nil {
		key := string(s.AppendKey(nil))
		if set.keys[key] {
			return
		}
		set.keys[key] = true
	}
	set.states = append(set.states, s)
}
