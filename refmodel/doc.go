// Package refmodel is the contract of docs/semantics.md as a pure state
// machine. It does no I/O, and needs nothing beyond the standard library and
// golang.org/x. Its transition graph is held equal to that of the TLA+ specs.
//
// # As an oracle
//
// Tell an [Oracle] each call with its result, in the vocabulary of package
// history. It says which rule a result breaks, and what else could have come:
//
//	oracle := refmodel.NewOracle(refmodel.Strict())
//	err := oracle.Observe(history.Call{Op: history.Open, Endpoint: "A"})
//	...
//	if breach, ok := errors.AsType[*refmodel.Breach](err); ok {
//		fmt.Println(breach.Rule, breach.Story())
//	}
//	legal := oracle.Answers(history.Call{Op: history.Read, Endpoint: "A"})
//
// For calls that overlap in time, use package linearizability.
//
// # As a state machine
//
// A [State] moves in two ways. The provider takes hidden steps, which
// [State.Steps] lists and [State.Take] takes. The application makes calls, which
// [State.Apply] judges and [State.Answers] answers. That is all the model is, and
// all that a simulator or a model checker needs.
//
// Completion queues are not part of the state. An entry can be read once its
// post has come far enough and the rules on order allow it, which leaves a
// provider free to queue it as late as it likes. What must happen eventually
// falls due at an idle, which is legal only when nothing is owed.
//
// # Under a checker
//
// Following every hidden step is hopeless beyond a few messages.
// [State.Explain] takes only those that a call needs, and then puts the call
// through the same guards as Apply.
package refmodel
