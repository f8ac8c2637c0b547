package calls

import (
	"cmp"

	"github.com/ofispec/ofispec/ofi"
)

// OneSided reports whether op is a put, a get or an atomic.
func (op Op) OneSided() bool { return op == Put || op == Get || op == Atomic }

// Transfers reports whether op posts something to a peer: a message, or a one-sided transfer.
func (op Op) Transfers() bool { return op == Send || op.OneSided() }

// Posts reports whether op is a transfer or a receive.
func (op Op) Posts() bool { return op == Recv || op.Transfers() }

// OnMemory reports whether op is a call on a region or a counter. No endpoint's life bears on those.
func (op Op) OnMemory() bool {
	return SetOf(Register, Deregister, Look, Store, Count, CountWait, CountAdd, CountSet).Has(op)
}

// EntryKind returns the kind of the entry that ends a post.
func (op Op) EntryKind() ofi.EntryKind {
	switch op {
	case Recv:
		return ofi.EntryRecv
	case Put:
		return ofi.EntryPut
	case Get:
		return ofi.EntryGet
	case Atomic:
		return ofi.EntryAtomic
	}
	return ofi.EntrySend
}

// Fetches reports whether a is a transfer that brings something back.
func (a *Action) Fetches() bool { return a.Op == Get || a.Op == Atomic && a.OneSided.Fn.Fetches() }

// Notifies reports whether a is a put that gives its target a notice.
func (a *Action) Notifies() bool { return a.Op == Put && a.Is(HasData) }

// IsNotice reports whether a is the reading of a notice.
func (a *Action) IsNotice() bool { return a.Kind == ofi.EntryNotice && a.Err == ofi.OK }

// DomainOf returns the domain of an endpoint that has this binding.
func (b *Bound) DomainOf(endpoint Name) Name { return cmp.Or(b.Domain, endpoint) }

// ShownBits returns how many of the low bits of CQ data an endpoint's entries hold.
func (t *Terms) ShownBits() int {
	if !t.Format.Holds(FormatData) {
		return 0
	}
	return 8 * t.DataBytes()
}

// Shown returns those bits of some data, in a form that is good for comparing.
func (t *Terms) Shown(data uint64) uint64 { return data << (64 - t.ShownBits()) }
