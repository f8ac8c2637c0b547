// Package explore checks the bounded configurations of the specs without Java,
// by exploring package refmodel, and compares the result with TLC's.
//
// There is no second model here. A driver keeps a table of calls, each with a
// result, right or wrong, and offers them to the [refmodel.State] that also
// judges histories. What that state accepts, with its hidden steps, is the
// graph. The driver only bounds the application's calls, and keeps a log of
// what happened for the properties to read.
//
// Each protocol has a file named after its TLA+ module, with the same step
// labels and property names. Both read their bounds from the same .cfg file.
package explore
