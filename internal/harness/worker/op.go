package worker

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
)

// Op is what a request asks for: an op of a history, by its name, or one of those below.
type Op string

// The requests that only run the worker, and get no line in a history.
const (
	Peer      Op = "peer"
	Listen    Op = "listen"
	Accept    Op = "accept"
	Interrupt Op = "interrupt"
	Audit     Op = "audit"
	Reset     Op = "reset"
	Die       Op = "die"
)

// OpOf returns the request for an op of a history.
func OpOf(op history.Op) Op { return Op(op.String()) }

// recorded is the inverse of [OpOf].
func (op Op) recorded() (_ history.Op, ok bool) {
	recorded, ok := calls.OpNamed(string(op))
	return history.Op(recorded), ok
}

// Is reports whether the request is for one of these ops.
func (r Request) Is(ops ...history.Op) bool {
	return slices.ContainsFunc(ops, func(op history.Op) bool { return r.Op == OpOf(op) })
}
