package worker

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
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

// Posts reports whether the request is for a receive or a transfer.
func (r Request) Posts() bool { return r.Is(history.Recv) || r.Transfers() }

// Transfers reports whether the request posts something to a peer.
func (r Request) Transfers() bool { return r.Is(history.Send) || r.Accesses() }

// Accesses reports whether the request is for a one-sided transfer.
func (r Request) Accesses() bool { return r.Is(history.Put, history.Get, history.Atomic) }

// EntryKind returns the kind of the entry that ends a post.
func (r Request) EntryKind() ofi.EntryKind {
	op, _ := r.Op.recorded()
	return calls.Op(op).EntryKind()
}

// Is reports whether the request is for one of these ops.
func (r Request) Is(ops ...history.Op) bool {
	return slices.ContainsFunc(ops, func(op history.Op) bool { return r.Op == OpOf(op) })
}
