// Package contract is docs/semantics.md as a state machine. Its graph is held
// equal to that of the TLA+ specs, and every history that is called ok has been
// replayed through it. It chooses nothing and searches for nothing.
//
// A [State] moves in two ways:
//
//   - The provider takes a hidden [Step]. [State.Can] is its guard, [State.Take]
//     its effect, and [State.Steps] lists those that are enabled.
//   - The application gets a result, which is a [calls.Action]. [State.Judge] is
//     its guard, and returns every rule that it breaks. [State.Apply] is its effect.
//     Where contexts repeat, the caller says which post is meant, by a [Subject].
//
// Completion queues are not part of the state. An entry can be read once its
// post has come far enough and the rules on order allow it, which leaves a
// provider free to queue it as late as it likes. What must happen eventually
// falls due at an idle, which is legal only when nothing is owed.
//
// A put, a get or an atomic is a message that needs no receive. Of a region the state
// knows only what decides a denial. Bytes, their order and counters are added by package onesided.
//
// An action that breaks a rule has an effect too, as near as can be to what the
// provider reported, so that a checker can judge what comes after it.
package contract
