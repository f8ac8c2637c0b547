package check_test

import (
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// features are the parts of format version 2 that a random history uses.
type features struct {
	data, more, reserve, queues, vectors, terms bool
	bindings                                    map[ofi.Addr]*history.Binding
}

func (w *walker) chooseFeatures() {
	if w.bindings = map[ofi.Addr]*history.Binding{}; w.oneIn(2) {
		return
	}
	w.data, w.more, w.reserve, w.queues, w.vectors, w.terms = w.oneIn(3), w.oneIn(4), w.oneIn(2), w.oneIn(3), w.oneIn(4), w.oneIn(2)
	if w.reserve {
		w.rare = append(w.rare, history.Peek, history.Peek, history.Peek, history.Discard)
	}
	if w.vectors {
		w.rare = append(w.rare, history.Insert, history.Remove)
	}
}

func (w *walker) bind(name ofi.Addr) *history.Binding {
	var b history.Binding
	if w.queues {
		b.TxQueue, b.RxQueue = pick(w.Rand, "q", "q", "t"), pick(w.Rand, "q", "q", "r")
	}
	if w.vectors {
		b.AV = pick(w.Rand, "v", "v", "w")
	}
	if w.terms {
		order := func() ofi.Optional[ofi.Order] { return ofi.Optional[ofi.Order]{Present: w.oneIn(2)} }
		b.Terms = history.Terms{TxOrder: order(), RxOrder: order(), Format: history.Format(w.IntN(5)), Source: w.oneIn(3)}
		b.DataSize = ofi.Optional[int]{Value: 1, Present: w.oneIn(2)}
	}
	w.bindOneSided(&b)
	if w.bindings[name] = &b; b == (history.Binding{}) {
		return nil
	}
	return &b
}

func (w *walker) insertPeers() {
	count := map[string]uint64{}
	for _, av := range []string{"v", "w"} {
		for _, peer := range w.names {
			used := slices.ContainsFunc(w.names, func(name ofi.Addr) bool { return w.bindings[name].AV == av })
			if used && !w.oneIn(8) {
				w.do(history.Call{Op: history.Insert, AV: av, Peer: peer, Index: ofi.Optional[uint64]{Value: count[av], Present: !w.oneIn(8)}})
				count[av]++
			}
		}
	}
}

// adorn has a call use the features.
func (w *walker) adorn(c history.Call) history.Call {
	b := w.bindings[c.Endpoint]
	switch c.Op {
	case history.Send:
		if c.More = w.more && w.oneIn(2); w.data && !w.oneIn(3) {
			c.Data = ofi.Some(pick[uint64](w.Rand, 0, 1, 0x101))
		}
	case history.Put, history.Get, history.Atomic:
		c.More = w.more && w.oneIn(2)
	case history.Recv:
		if c.More = w.more && w.oneIn(3); len(w.reserved) > 0 && !w.oneIn(4) || w.reserve && w.oneIn(20) {
			c.Endpoint, c.Context, c.Reserved, c.Multi = "B", w.reservation(), true, false
		}
	case history.Peek:
		if w.reserve {
			c.Context, c.Reserve, c.Discard = w.context(20+len(w.calls)), !w.oneIn(4), w.oneIn(5)
		}
	case history.Discard:
		c.Endpoint, c.Context = "B", w.reservation()
	case history.Read:
		if w.queues && !w.oneIn(4) {
			c.Endpoint, c.Queue = "", pick(w.Rand, b.TxQueue, b.RxQueue)
		}
	case history.Insert, history.Remove:
		if c.Endpoint, c.AV, c.Peer = "", b.AV, pick(w.Rand, w.names...); c.Op == history.Insert && w.oneIn(2) {
			c.Index = ofi.Some(w.Uint64N(3))
		}
	}
	return c
}

func (w *walker) reservation() (context ofi.Context) {
	if len(w.reserved) > 0 {
		context, w.reserved = w.reserved[0], w.reserved[1:]
	}
	return context
}

// blurEntries leaves out of each entry what its queue need not tell.
func blurEntries(r *rand.Rand, h *history.History) {
	formats, hideEndpoints := map[ofi.Addr]history.Format{}, h.Profile == history.Libfabric && r.IntN(2) == 0
	for _, c := range h.Calls {
		if c.Binding != nil {
			formats[c.Endpoint] = c.Binding.Format
		}
		for i := range c.Entries {
			e := &c.Entries[i]
			format := formats[c.Endpoint+e.Endpoint]
			if format == history.FormatContext && e.Err == ofi.OK && e.Kind != ofi.EntryRelease {
				e.Kind, e.NoKind, e.Len = 0, true, 0
			}
			if (format == history.FormatContext || format == history.FormatMsg) && e.Err == ofi.OK {
				e.Offset, e.Data, e.Tag = ofi.Optional[int]{}, ofi.Optional[uint64]{}, ofi.Optional[uint64]{}
			}
			if hideEndpoints {
				e.Endpoint = ""
			}
		}
	}
}

// corruptSecond changes one thing that only version 2 has, and reports whether the call had any.
func corruptSecond(r *rand.Rand, c *history.Call) bool {
	switch {
	case c.Op == history.Insert:
		c.Index, c.Result = ofi.Some(r.Uint64N(4)), pick(r, ofi.OK, ofi.OK, ofi.ErrIO)
	case c.Op == history.Discard || c.Reserved:
		c.Context++
	case c.Reserve || c.Discard:
		c.Reserve, c.Discard = r.IntN(2) == 0, !c.Discard
	case c.Data.Present:
		c.Data = otherData(c.Data)
	case c.Found != nil && c.Found.Data.Present:
		c.Found = new(*c.Found)
		c.Found.Data = otherData(c.Found.Data)
	case c.Binding != nil:
		b := *c.Binding
		b.TxQueue, b.RxQueue, b.RxOrder, b.Source = b.RxQueue, b.TxQueue, ofi.Optional[ofi.Order]{}, true
		c.Binding = &b
	case c.Queue != "" && len(c.Entries) > 0:
		c.Entries[0].Endpoint = pick[ofi.Addr](r, "", "A", "B")
	default:
		return false
	}
	return true
}

func otherData(data ofi.Optional[uint64]) ofi.Optional[uint64] {
	if data.Value == 1 {
		return ofi.Optional[uint64]{}
	}
	return ofi.Some[uint64](1)
}
