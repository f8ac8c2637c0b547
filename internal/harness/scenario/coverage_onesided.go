package scenario

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// A rule on bytes has its occasion where they are seen, at a look or at the success of a get or a fetch.

type registered struct {
	*history.Call
	open bool
}

// An access is an accepted put, get or atomic.
type access struct {
	*history.Call
	denied, ended bool
	// vouched holds the rules by which it has since been shown to have landed.
	vouched []refmodel.Rule
	// behind holds those by which it follows another to the same bytes.
	behind []refmodel.Rule
}

// HasDenial reports whether calls that a [Runner] made hold a transfer that no open region allowed as it was posted.
func HasDenial(calls []history.Call) bool {
	t := countOccasions(&history.History{Calls: calls}, Coverage{}, ClauseCoverage{})
	return slices.ContainsFunc(t.accesses, func(a *access) bool { return a.denied })
}

func fetches(c *history.Call) bool {
	return c.Op == history.Get || c.Op == history.Atomic && c.OneSided.Fn.Fetches()
}

func overlap(a, b *history.Call) bool {
	x, y := a.OneSided.Remote.Addr, b.OneSided.Remote.Addr
	return a.Len > 0 && b.Len > 0 && (x-y < uint64(b.Len) || y-x < uint64(a.Len))
}

func (r *registered) allows(c *history.Call) bool {
	needs := ofi.RemoteRead | ofi.RemoteWrite
	switch c.Op {
	case history.Put:
		needs = ofi.RemoteWrite
	case history.Get:
		needs = ofi.RemoteRead
	}
	at, first := c.OneSided.Remote, r.OneSided.Remote
	return r.open && r.OneSided.Access&needs == needs && at.Key == first.Key && c.Len <= r.Len && at.Addr-first.Addr <= uint64(r.Len-c.Len)
}

func (s *side) region(name string) *registered {
	if i := slices.IndexFunc(s.regions, func(r *registered) bool { return r.OneSided.Region == name }); i >= 0 {
		return s.regions[i]
	}
	return nil
}

func (t *tally) addOneSided(ep *side, call *history.Call) {
	if call.Op == history.CountWait && call.Result != ofi.ErrClosed {
		t.count(true, refmodel.CountWait)
	}
	if call.Result != ofi.OK {
		return
	}
	switch call.Op {
	case history.Register:
		rival := func(r *registered) bool { return r.open && r.OneSided.Access != 0 }
		t.count(call.OneSided.Access != 0 && slices.ContainsFunc(ep.regions, rival), refmodel.RegionKey)
		ep.regions = append(ep.regions, &registered{call, true})
	case history.Deregister:
		if r := ep.region(call.OneSided.Region); r != nil {
			r.open = false
		}
	case history.Put, history.Get, history.Atomic:
		t.addAccess(ep, call)
	case history.Send:
		t.toCount(call, ofi.CountSend, ofi.CountRecv)
	case history.Look:
		t.addLook(ep.region(call.OneSided.Region), call)
	case history.Count:
		line, counts := ep.lastCounted[call.OneSided.Counter]
		t.count(counts && line < t.lastIdle, refmodel.Count)
		t.count(counts && line > t.lastIdle, refmodel.CountLevel)
	}
}

// toCount notes a transfer on the counters of its two ends.
func (t *tally) toCount(call *history.Call, here, there ofi.CountKind) {
	from, to := t.side(call.Endpoint), t.side(call.Peer)
	from.lastCounted[from.Counters[here]], to.lastCounted[to.Counters[there]] = call.Line, call.Line
}

func (t *tally) addAccess(ep *side, call *history.Call) {
	target := t.side(call.Peer)
	i := slices.IndexFunc(target.regions, func(r *registered) bool { return r.allows(call) })
	a := &access{Call: call, denied: i < 0}
	if fetches(call) {
		t.toCount(call, ofi.CountRead, ofi.CountRemoteRead)
	} else if t.toCount(call, ofi.CountWrite, ofi.CountRemoteWrite); !a.denied {
		target.lastCounted[target.regions[i].OneSided.Counter] = call.Line
	}
	mustFail := t.strict || call.Len > 0 && (fetches(call) || call.Level == ofi.LevelDelivery)
	t.countAtIdle(a.denied && mustFail && !target.gone && !ep.broken, refmodel.AccessError)
	t.countAtIdle(!a.denied && call.Data.Present, refmodel.RemoteData)
	for _, earlier := range t.before(call) {
		if earlier.OneSided.Remote.Key != call.OneSided.Remote.Key || !overlap(earlier.Call, call) || fetches(earlier.Call) && fetches(call) {
			continue
		}
		// Where the first is a read, it is the one that shows the order.
		shows := a
		if fetches(earlier.Call) {
			shows = earlier
		}
		if call.Fence {
			shows.behind = append(shows.behind, refmodel.Fence)
		} else if t.inOrder(earlier.Call, call) {
			shows.behind = append(shows.behind, refmodel.DataOrder)
		}
	}
	t.accesses = append(t.accesses, a)
}

// before returns the one-sided transfers that go the same way ahead of this one, and that no idle has landed.
func (t *tally) before(transfer *history.Call) (ahead []*access) {
	for _, a := range t.accesses {
		if a.Endpoint == transfer.Endpoint && a.Peer == transfer.Peer && t.lastIdle < a.Line && a.Line < transfer.Line && !a.denied {
			ahead = append(ahead, a)
		}
	}
	return ahead
}

// hasBit reports whether a transfer's two ends have any of the bits.
func (t *tally) hasBit(transfer *history.Call, bits ofi.Order) bool {
	return t.strict || t.side(transfer.Endpoint).TxOrder.Value&t.side(transfer.Peer).RxOrder.Value&bits != 0
}

// inOrder reports whether a bit orders two transfers, not both of them reads.
func (t *tally) inOrder(first, second *history.Call) bool {
	from, to := t.side(first.Endpoint).Limits, t.side(first.Peer).Limits
	bit, rma, atomic, limit := ofi.OrderWAW, ofi.OrderRMAWAW, ofi.OrderAtomicWAW, min(from.WAW, to.WAW)
	if fetches(first) {
		bit, rma, atomic, limit = ofi.OrderWAR, ofi.OrderRMAWAR, ofi.OrderAtomicWAR, min(from.WAR, to.WAR)
	} else if fetches(second) {
		bit, rma, atomic, limit = ofi.OrderRAW, ofi.OrderRMARAW, ofi.OrderAtomicRAW, min(from.RAW, to.RAW)
	}
	if first.Op == history.Atomic && second.Op == history.Atomic {
		bit |= atomic
	} else if first.Op != history.Atomic && second.Op != history.Atomic {
		bit |= rma
	}
	return t.strict || t.hasBit(first, bit) && max(first.Len, second.Len) < limit
}

func (t *tally) addOneSidedEntry(name ofi.Addr, entry history.Entry) {
	for _, a := range t.accesses {
		switch {
		case entry.Kind == ofi.EntryNotice:
			if a.Peer == name && a.Data.Present && a.Data == entry.Data {
				t.addSignal(a.Call)
			}
		case a.Endpoint == name && a.Context == entry.Context && !a.ended && !a.Quiet:
			a.ended = true
			t.handedBack()
			t.addSuccess(a.Call, entry.Err == ofi.OK)
			if entry.Err == ofi.OK && !a.denied {
				t.addOutcome(a)
			}
		}
	}
}

// addOutcome looks at a one-sided transfer that has succeeded.
func (t *tally) addOutcome(a *access) {
	if !fetches(a.Call) {
		if a.Level >= ofi.LevelDelivery && (t.strict || a.Level != ofi.LevelMatch) {
			a.vouched = append(a.vouched, refmodel.PutLevel)
		}
		return
	}
	t.count(a.Len > 0, refmodel.RemoteBytes)
	t.count(true, a.behind...)
	t.count(a.Op == history.Atomic && slices.ContainsFunc(t.accesses, func(other *access) bool {
		return other != a && other.Op == history.Atomic && other.Peer == a.Peer && other.OneSided.Remote == a.OneSided.Remote
	}), refmodel.Atomicity)
}

// addSuccess has a fence at delivery vouch for the transfers before it.
func (t *tally) addSuccess(transfer *history.Call, succeeded bool) {
	if succeeded && transfer.Fence && (t.strict || transfer.Level == ofi.LevelDelivery) {
		for _, a := range t.before(transfer) {
			a.vouched = append(a.vouched, refmodel.Fence)
		}
	}
}

// addSignal is for a send or a put of which the target has heard.
func (t *tally) addSignal(transfer *history.Call) {
	t.addSuccess(transfer, true)
	for _, a := range t.before(transfer) {
		if !fetches(a.Call) && (transfer.Op == history.Send && t.hasBit(transfer, ofi.OrderSAW) || transfer.Op == history.Put && t.inOrder(a.Call, transfer)) {
			a.vouched = append(a.vouched, refmodel.SignalOrder)
		}
	}
}

func (t *tally) addLook(r *registered, look *history.Call) {
	var rules []refmodel.Rule
	for _, a := range t.accesses {
		switch {
		case r == nil || a.Peer != look.Endpoint || fetches(a.Call) || !overlap(a.Call, look):
		case a.denied:
			rules = append(rules, refmodel.RegionGuard)
		case a.OneSided.Remote.Key != r.OneSided.Remote.Key:
		case a.Line < t.lastIdle:
			rules = append(append(rules, refmodel.RemoteBytes, refmodel.Lands), a.behind...)
		default:
			rules = append(append(rules, refmodel.RemoteBytes), a.vouched...)
		}
	}
	slices.Sort(rules)
	t.count(true, slices.Compact(rules)...)
}
