// Package modelcheck explores every state of a small model, breadth first and
// on all cores, and checks safety and liveness properties over them.
//
// States are compared exactly, by key, so no hash collision can hide one. The
// result, with its counts and its counterexample, is the same for any number
// of workers.
//
// The search stores no states, not even those of its frontier. It keeps the
// action that first reached each one. A worker has one state, which it moves
// along those actions, backwards and forwards, to wherever it is needed.
package modelcheck

// Model is a state machine with actions A, whose states S change in place. Its
// methods run on many goroutines, each with a state of its own, and must depend
// on nothing but their arguments.
//
// Every distinct action is kept, so A should be a small value from a small
// set, and never a freshly allocated pointer. An action must mean the same in
// all states that have one key.
type Model[S any, A comparable] interface {
	// Initial returns a new initial state.
	Initial() S
	// AppendActions appends the actions that s may allow, in a fixed order.
	AppendActions(buf []A, s S) []A
	// Do takes an action, or leaves s as it is and returns false if s does not allow it after all.
	Do(s S, a A) bool
	// Undo takes back the latest action that was taken and still stands.
	Undo(s S)
	// AppendKey appends bytes that are equal exactly for equal states.
	AppendKey(buf []byte, s S) []byte
}

// Properties says what to check. The zero value only counts states.
type Properties[S any, A comparable] struct {
	// Always must hold in every reachable state.
	Always []Predicate[S]
	// Sometimes must each hold in some state. They show that the bounds are
	// wide enough for the other properties to mean something.
	Sometimes []Predicate[S]
	// LeadsTo must hold in every behaviour that is fair.
	LeadsTo []LeadsTo[S]
	// Fair lists sets of actions that are weakly fair: a behaviour cannot leave
	// a set enabled for ever without taking it. As in TLA+, an action that
	// changes nothing does not count, and a behaviour may otherwise stop anywhere.
	Fair []func(A) bool
	// MayStop says whether a state may have no successor. Nil allows any to.
	MayStop func(S) bool
}

// Predicate is a named condition on a state.
type Predicate[S any] struct {
	Name  string
	Holds func(S) bool
}

// LeadsTo says that whenever From holds, To holds then or later.
// A nil From holds in every state.
type LeadsTo[S any] struct {
	Name     string
	From, To func(S) bool
}

// Options bounds a search. A zero limit means none.
type Options struct {
	// Workers is the number of goroutines; zero means one for each core.
	Workers int
	// MaxStates and MaxBytes are checked between batches of a few thousand
	// states, so a search may pass them a little before it stops.
	MaxStates int
	MaxBytes  int64
	MaxDepth  int
	// Graph asks for [Result.Graph].
	Graph bool
	// Progress, if set, is called a few times a second.
	Progress func(Stats)
}
