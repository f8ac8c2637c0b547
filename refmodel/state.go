package refmodel

import (
	"bytes"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
)

// State is one state of the whole system. It is immutable, and safe for
// concurrent use; each successor is a copy. Start from [Initial].
type State struct {
	_     [0]func() // == would compare addresses; use Equal
	model *onesided.State
}

// Initial returns the state with no endpoints.
func Initial(p Profile) State {
	return State{model: onesided.New(contract.Profile(p), &calls.Names{}, false)}
}

// Misuse returns the rules that the application broke on the way to s.
func (s State) Misuse() []Rule { return rulesIn(s.model.Misuse()) }

// AppendKey appends a compact encoding of s. States of one profile that have
// one key have the same futures. The bytes may change between releases.
func (s State) AppendKey(b []byte) []byte { return s.model.AppendKey(b, &contract.Lens{Spelled: true}) }

// Equal reports whether two states have the same key.
func (s State) Equal(other State) bool { return bytes.Equal(s.AppendKey(nil), other.AppendKey(nil)) }

// Apply returns the states that a call, with its result, can lead to when the
// provider takes no hidden step. If there are none, the breach says why. A call
// that misuses the API is applied, and shows in [State.Misuse].
//
// There are several states only when the call is ambiguous, as when contexts repeat.
func (s State) Apply(call *history.Call) ([]State, *Breach) {
	view, actions := s.split(call)
	states := []State{{model: view}}
	for i := range actions {
		var next stateSet
		for _, from := range states {
			for a := range from.model.Core.Readings(&actions[i]) {
				next.addSuccessors(from.model, a)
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
	a = slices.Collect(s.model.Core.Readings(a))[0]
	subjects := slices.AppendSeq(slices.Collect(s.model.Core.Subjects(a)), s.model.Core.WrongSubjects(a))
	var best contract.Subject
	for i, about := range subjects {
		if i == 0 || s.model.Judge(a, about).Likelier(s.model.Judge(a, best)) {
			best = about
		}
	}
	return contract.Gravest(s.model.Breaches(a, best))
}

// Answers returns the call once for each result that [State.Apply] accepts now.
// The call's own result is ignored.
//
// Answers are in their fullest form. A read returns one entry or none, with
// every field that a provider can give; a truncation keeps all that fits; a
// credits call answers for one queue, up to its size. What a closed endpoint has left in a queue is not offered.
// A look, a count, a get and an atomic have what is known of their bytes and numbers.
func (s State) Answers(call history.Call) []history.Call {
	view, actions := s.split(question(call))
	return answered(call, view.Answers(actions[0]), view.Core.Names)
}

// split returns the actions of a call, and a view of the state that knows their names.
func (s State) split(call *history.Call) (*onesided.State, []calls.Action) {
	view, core := *s.model, *s.model.Core
	view.Core, core.Names = &core, core.Names.Clone()
	return &view, tape.Split(nil, call, core.Names)
}

// stateSet collects states that differ.
type stateSet struct {
	states []State
	keys   map[string]bool
}

func (set *stateSet) addSuccessors(from *onesided.State, a *calls.Action) {
	for about := range from.Core.Subjects(a) {
		if from.Judge(a, about)&^contract.Misuses == 0 {
			to := from.Clone(false)
			to.Apply(a, about, contract.Misuses)
			set.add(State{model: to})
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
