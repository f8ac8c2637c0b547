package trace_test

import (
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// This file has what version 2 of the format adds to a walk, and to its corruption.

// features says which parts of version 2 a walk uses. Each is on in only some, so that those go deeper.
type features struct{ data, reservations, queues, vectors, batches, unordered, formats bool }

func someFeatures(random *rand.Rand) features {
	some := func() bool { return random.IntN(2) == 0 }
	return features{some(), some(), some(), some(), some(), some(), some()}
}

func (f features) any() bool { return f != features{} }

func (f features) ops() (ops []history.Op) {
	if f.reservations {
		ops = append(ops, history.Peek, history.Peek, history.Peek, history.Discard)
	}
	if f.vectors {
		ops = append(ops, history.Insert, history.Remove)
	}
	if f.queues {
		ops = append(ops, history.Close)
	}
	if f.any() {
		ops = append(ops, history.Send, history.Idle)
	}
	return ops
}

func someData(random *rand.Rand) ofi.Optional[uint64] {
	return pick(random, ofi.Optional[uint64]{}, ofi.Some[uint64](0), ofi.Some[uint64](7), ofi.Some[uint64](1<<63|7))
}

func someIndex(random *rand.Rand) ofi.Optional[uint64] {
	return ofi.Optional[uint64]{Value: random.Uint64N(3), Present: random.IntN(8) > 0}
}

func (w *walker) binding() *history.Binding {
	if !w.any() {
		return nil
	}
	var b history.Binding
	if w.data {
		b.DataSize = ofi.Some(pick(w.Rand, 0, 4, 8, 8))
	}
	if w.queues {
		b.TxQueue, b.RxQueue = pick(w.Rand, "p", "q"), pick(w.Rand, "q", "q", "r")
	}
	if w.vectors {
		b.AV = pick(w.Rand, "", "t", "t", "t", "u")
	}
	if w.unordered {
		b.TxOrder, b.RxOrder = ofi.Some(pick(w.Rand, 0, ofi.OrderSAS)), ofi.Some(pick(w.Rand, 0, ofi.OrderSAS))
	}
	if w.formats {
		b.Format, b.Source = history.Format(w.IntN(int(history.FormatTagged)+1)), w.IntN(2) == 0
	}
	return &b
}

// firstInserts fills most of the address vectors, or few walks would be free of misuse.
func (w *walker) firstInserts() (inserts []history.Call) {
	for _, av := range []string{"t", "u"} {
		index := uint64(0)
		for _, name := range w.names {
			if w.vectors && w.IntN(8) > 0 {
				inserts = append(inserts, history.Call{Op: history.Insert, AV: av, Peer: name, Index: ofi.Some(index)})
				index++
			}
		}
	}
	return inserts
}

// extend gives a call the fields of version 2.
func (w *walker) extend(c history.Call) history.Call {
	if !w.any() {
		return c
	}
	switch c.Op {
	case history.Read:
		c.Endpoint = pick(w.Rand, "B", c.Endpoint)
	case history.Close:
		if w.sent < 3 {
			c = history.Call{Op: history.Idle}
		}
	case history.Send:
		if w.IntN(4) > 0 { // a send that neither profile refuses, with a context of its own
			c.Level, c.Quiet, c.Inject = min(c.Level, ofi.LevelPersistent), c.Quiet && c.Len <= 10, (c.Inject || c.Quiet) && c.Len <= 10
			c.Context = ofi.Context(10 + w.IntN(20))
		}
		if c.More = w.batches && w.IntN(3) == 0; w.data {
			c.Data = someData(w.Rand)
		}
	case history.Recv:
		if c.More = w.batches && w.IntN(3) == 0; w.reservations && w.IntN(32) < 1+24*len(w.reserved) {
			c.Reserved, c.Multi = true, false
			c.Endpoint, c.Context = w.useReservation(c)
		}
	case history.Peek:
		if w.reservations {
			c.Endpoint, c.Context = pick(w.Rand, "B", "B", c.Endpoint), pick[ofi.Context](w.Rand, 1, 5, 6)
			c.Reserve = w.IntN(3) > 0
			c.Discard = !c.Reserve && w.IntN(2) == 0
		}
	case history.Discard:
		if len(w.reserved) == 0 && w.IntN(16) > 0 {
			c.Op = history.Read
			break
		}
		c.Endpoint, c.Context = w.useReservation(c)
	case history.Insert, history.Remove:
		if c.Endpoint, c.Peer, c.AV = "", c.Endpoint, pick(w.Rand, "t", "t", "u"); c.Op == history.Insert {
			c.Index = someIndex(w.Rand)
		}
	}
	return c
}

// useReservation returns the place of a reservation, or else the call's own.
func (w *walker) useReservation(c history.Call) (ofi.Addr, ofi.Context) {
	if len(w.reserved) == 0 {
		return c.Endpoint, c.Context
	}
	peek := w.reserved[0]
	w.reserved = w.reserved[1:]
	return peek.Endpoint, peek.Context
}

// leftover answers the read of a closed endpoint with an entry for one of its posts, which the oracle does not offer.
func (w *walker) leftover(past []history.Call, read history.Call) (history.Call, bool) {
	own := slices.DeleteFunc(slices.Clone(past), func(c history.Call) bool { return c.Endpoint != read.Endpoint })
	if !w.queues || read.Op != history.Read || !slices.ContainsFunc(own, func(c history.Call) bool { return c.Op == history.Close }) {
		return read, false
	}
	post := pick(w.Rand, own...)
	entry := ofi.Entry{Kind: ofi.EntryRecv, Context: post.Context, Err: pick(w.Rand, ofi.OK, ofi.ErrCanceled)}
	if post.Op == history.Send {
		entry.Kind = ofi.EntrySend
	}
	read.Entries = []history.Entry{{Entry: entry}}
	return read, true
}

// reword may turn a read of an endpoint into one of its queue, and leave out what an entry need not say.
func (w *walker) reword(c history.Call) history.Call {
	b := w.bindings[c.Endpoint]
	if c.Op != history.Read || b == nil {
		return c
	}
	queue := pick(w.Rand, b.TxQueue, b.RxQueue)
	c.Entries = slices.Clone(c.Entries)
	for i := range c.Entries {
		entry := &c.Entries[i]
		if queue = b.RxQueue; entry.Kind == ofi.EntrySend {
			queue = b.TxQueue
		}
		if queue != "" {
			entry.Endpoint = pick(w.Rand, "", c.Endpoint, c.Endpoint)
		}
		if b.Format == history.FormatContext && w.IntN(2) == 0 {
			entry.NoKind, entry.Kind, entry.Len = true, 0, 0
		}
	}
	if queue != "" {
		c.Endpoint, c.Queue = "", queue
	}
	return c
}

// changeExtension changes a field of version 2, or of an open.
func changeExtension(random *rand.Rand, h *history.History, at int) {
	switch c := &h.Calls[at]; {
	case c.Binding != nil:
		b, w := *c.Binding, walker{Rand: random, features: features{true, true, true, true, true, true, true}}
		other := w.binding()
		pick(random, func() { b.Terms = other.Terms }, func() { b.AV = other.AV }, func() { b.TxQueue, b.RxQueue = b.RxQueue, b.TxQueue })()
		c.Binding = &b
	case c.Op == history.Send:
		pick(random, func() { c.More = !c.More }, func() { c.Data = someData(random) })()
	case c.Op == history.Recv:
		pick(random, func() { c.More = !c.More }, func() { c.Reserved = !c.Reserved })()
	case c.Found != nil:
		pick(random, func() { c.Reserve, c.Discard = !c.Reserve, false }, func() { c.Reserve, c.Discard = false, !c.Discard },
			func() { c.Found = new(*c.Found); c.Found.Data = someData(random) })()
	case c.Op == history.Insert:
		c.Index = someIndex(random)
	case len(c.Entries) > 0:
		c.Entries = slices.Clone(c.Entries)
		entry := &c.Entries[random.IntN(len(c.Entries))]
		if c.Queue == "" {
			entry.Data = someData(random)
		} else {
			pick(random, func() { entry.Data = someData(random) }, func() { c.Queue = pick(random, "p", "q", "r") },
				func() { entry.Endpoint = pick(random, "", pick(random, h.Calls...).Endpoint) })()
		}
	default:
		h.Calls = nil
	}
}
