package trace_test

import (
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// corrupt returns a valid history that differs from h in one way. It may well be legal.
func corrupt(random *rand.Rand, h *history.History) *history.History {
	for {
		changed := *h
		changed.Calls = slices.Clone(h.Calls)
		pick(random, corruptions...)(random, &changed, random.IntN(len(h.Calls)))
		if len(changed.Calls) > 0 && changed.Validate() == nil {
			return &changed
		}
	}
}

var corruptions = []func(random *rand.Rand, h *history.History, at int){
	dropLine, repeatLine, moveLine, moveLine, addIdle, addIdle, changeResult, changeResult,
	changePost, changeEntry, changeEntry, changeEntry, swapProfile, changeRelease, blurTimes, neverReturn,
	changeExtension, changeExtension, changeExtension,
}

func dropLine(_ *rand.Rand, h *history.History, at int) { h.Calls = slices.Delete(h.Calls, at, at+1) }

func repeatLine(_ *rand.Rand, h *history.History, at int) {
	h.Calls = slices.Insert(h.Calls, at, h.Calls[at])
}

func moveLine(random *rand.Rand, h *history.History, at int) {
	call, to := h.Calls[at], random.IntN(len(h.Calls))
	call.Start, call.End = h.Calls[to].Start, h.Calls[to].End
	h.Calls = slices.Insert(slices.Delete(h.Calls, at, at+1), to, call)
}

func addIdle(_ *rand.Rand, h *history.History, at int) {
	h.Calls = slices.Insert(h.Calls, at+1, history.Call{Op: history.Idle, Start: h.Calls[at].End, End: h.Calls[at].End})
}

func changeResult(random *rand.Rand, h *history.History, at int) {
	c := &h.Calls[at]
	c.Result = ofi.Errno(random.IntN(int(ofi.ErrPendingSends) + 1))
	dropAnswer(c)
}

func changePost(random *rand.Rand, h *history.History, at int) {
	switch c := &h.Calls[at]; {
	case c.Op == history.Send && random.IntN(2) == 0:
		c.Level = ofi.Level(random.IntN(6))
	case c.Op == history.Send || c.Op == history.Recv:
		c.Len = nudge(random, c.Len)
	default:
		h.Calls = nil
	}
}

func changeEntry(random *rand.Rand, h *history.History, at int) {
	c := &h.Calls[at]
	if len(c.Entries) == 0 {
		h.Calls = nil
		return
	}
	c.Entries = slices.Clone(c.Entries)
	entry := &c.Entries[random.IntN(len(c.Entries))]
	pick(random,
		func() {
			entry.Err = pick(random, ofi.OK, ofi.ErrTruncated, ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO)
		},
		func() { entry.Context = pick(random, h.Calls...).Context },
		func() { entry.Msg = pick(random, h.Calls...).Msg },
		func() { entry.Source = pick(random, "", pick(random, h.Calls...).Endpoint) },
		func() { entry.Tag = pick(random, h.Calls...).Tag },
		func() { entry.Len = nudge(random, entry.Len) },
		func() { entry.Len, entry.Overflow = entry.Len-1, entry.Overflow+1 },
		func() { entry.Offset.Value = nudge(random, entry.Offset.Value) },
		func() { entry.Offset = ofi.Optional[int]{} },
		func() { entry.Release = !entry.Release },
		func() { entry.Corrupt, entry.Msg = true, 0 },
		func() { slices.Reverse(c.Entries) },
	)()
}

func nudge(random *rand.Rand, n int) int { return n + pick(random, -64, -8, -1, 1, 8, 63, 64) }

func swapProfile(_ *rand.Rand, h *history.History, _ int) {
	if h.Profile == history.Libfabric {
		h.Profile = history.Strict
	} else {
		h.Profile = history.Libfabric
	}
}

func changeRelease(random *rand.Rand, h *history.History, _ int) {
	h.Version = pick(random, releases...)
}

// blurTimes lets neighbouring calls overlap, and has two of them change places.
func blurTimes(random *rand.Rand, h *history.History, at int) {
	other := min(at+1+random.IntN(2), len(h.Calls)-1)
	h.Calls[at], h.Calls[other] = h.Calls[other], h.Calls[at]
	h.Timed = true
	for i := range h.Calls {
		c := &h.Calls[i]
		if c.Start, c.End = 1<<40+int64(i), 0; !c.Unreturned {
			c.End = c.Start + random.Int64N(3)
		}
	}
}

func neverReturn(_ *rand.Rand, h *history.History, at int) {
	c := &h.Calls[at]
	c.Unreturned, c.Result, c.End = true, ofi.OK, 0
	dropAnswer(c)
}

func dropAnswer(c *history.Call) {
	c.Entries, c.Events, c.Found, c.Index = nil, nil, nil, ofi.Optional[uint64]{}
}
