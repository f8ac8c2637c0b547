// Package explore checks the bounded configurations of the specs without Java,
// by exploring the Go model, package contract, and compares the result with TLC's.
//
// There is no second model here. A driver keeps a table of calls, each with a
// result, right or wrong, and offers them to [contract.State.Apply]. What that
// accepts, with the hidden steps of [contract.State.Take], is the graph, and the
// same two methods replay every history that is called ok. The driver only bounds
// the application's calls, and keeps a log of what happened for the properties to read.
//
// Each protocol has a file named after its TLA+ module, with the same step
// labels and property names. Both read their bounds from the same .cfg file.
package explore
