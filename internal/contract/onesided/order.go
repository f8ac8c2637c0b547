package onesided

import (
	"cmp"
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Who must precede whom, among the transfers from one endpoint to another: on a
// byte that they share, and before a signal or a success.

// before yields the active puts, gets and atomics that were posted before t to its target.
func (s *State) before(t *Transfer) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for h := range s.lists.All(t.pair(pairList)) {
			if s.Transfer(h).serial >= t.serial || !yield(h) {
				return
			}
		}
	}
}

// has reports whether the pair of t has any of the bits.
func (s *State) has(t *Transfer, bits ofi.Order) bool {
	return s.Core.AlwaysInOrder || s.terms(t.Call.Endpoint).TxOrder.Value&s.terms(t.To).RxOrder.Value&bits != 0
}

// inOrder reports whether the ordering bits keep the second of two transfers behind the first.
func (s *State) inOrder(first, second *Transfer) bool {
	if s.Core.AlwaysInOrder {
		return true
	}
	var plain, rma, atomic ofi.Order
	var limit int
	switch from, to := &s.terms(first.Call.Endpoint).Limits, &s.terms(first.To).Limits; {
	case !first.Call.Fetches() && second.Call.Fetches():
		plain, rma, atomic, limit = ofi.OrderRAW, ofi.OrderRMARAW, ofi.OrderAtomicRAW, min(from.RAW, to.RAW)
	case !first.Call.Fetches():
		plain, rma, atomic, limit = ofi.OrderWAW, ofi.OrderRMAWAW, ofi.OrderAtomicWAW, min(from.WAW, to.WAW)
	case !second.Call.Fetches():
		plain, rma, atomic, limit = ofi.OrderWAR, ofi.OrderRMAWAR, ofi.OrderAtomicWAR, min(from.WAR, to.WAR)
	}
	switch a, b := first.Call.Op == calls.Atomic, second.Call.Op == calls.Atomic; {
	case a && b:
		plain |= atomic
	case !a && !b:
		plain |= rma
	}
	return s.has(first, plain) && max(first.Call.Len, second.Call.Len) < limit
}

// precedes reports whether the first transfer must act on each shared byte before the second.
func (s *State) precedes(first, second *Transfer) bool {
	return first.serial < second.serial && first.pair(pairList) == second.pair(pairList) &&
		(second.Call.Is(calls.Fence) || behind(second, first.fencedAt) || s.inOrder(first, second))
}

// behind reports whether t is the fence with this serial, or comes after it.
func behind(t *Transfer, fence uint64) bool { return fence != 0 && t.serial >= fence }

// Flushes reports whether a is a fence at delivery.
func (s *State) Flushes(a *calls.Action) bool {
	return a.Is(calls.Fence) && (s.Core.AlwaysInOrder || a.Level == ofi.LevelDelivery || a.Level >= ofi.LevelPersistent)
}

// fence marks the transfers before a fenced post, whose own transfer is to get the next serial.
func (s *State) fence(made Handle) {
	p := s.Core.Post(made)
	flushes := s.Flushes(p.Call)
	var sends []Handle
	for post := range s.Core.Outbox(p.From()) {
		m := s.Core.Post(post)
		if flushes && post != made && m.Call.Op == calls.Send && m.At == p.At && m.Stage < contract.Processed && !m.Is(contract.Lost) {
			if s.TransferOf(post) == 0 {
				s.Transfer(s.track(m.Call, post, m.At)).serial = 0 // it would have had a transfer if any were before it
			}
			sends = append(sends, s.TransferOf(post))
		}
	}
	serial := s.serial + 1
	for _, h := range sends {
		if t := s.transfers.Edit(h); t.flushedAt == 0 {
			t.flushedAt, t.lists = serial, s.lists.Join(t.pair(sendList), h, t.lists)
		}
	}
	for h := range s.lists.All(key(pairList, p.From(), p.At, 0)) {
		t := s.transfers.Edit(h)
		if t.fencedAt = cmp.Or(t.fencedAt, serial); flushes {
			t.flushedAt = cmp.Or(t.flushedAt, serial)
		}
	}
}

// mayWait reports whether a is a send whose signal or success something may hold up.
func (s *State) mayWait(a *calls.Action, to calls.Name) bool {
	return a.Op == calls.Send && s.transfers.Len() > 0 &&
		(s.lists.First(key(pairList, a.Endpoint, to, 0)) != 0 || s.lists.First(key(sendList, a.Endpoint, to, 0)) != 0)
}

// shares yields the offsets at which t has, or may come to have, the bytes of a place, and how much further on those lie in memory.
func (s *State) shares(t *Transfer, at place) iter.Seq2[Span, int] {
	return func(yield func(Span, int) bool) {
		for i := range t.parts {
			p := &t.parts[i]
			for h := range s.reach(t, p) {
				own := s.Region(h).place(p.Addr, p.Len())
				if own.memory == at.memory && own.meets(at.Span) && !yield(own.and(at.Span).plus(p.Lo-own.Lo), own.Lo-p.Lo) {
					return
				}
			}
		}
	}
}

// aheadAt returns a transfer that has yet to act on some bytes of a place, and must do so before t, or zero.
func (s *State) aheadAt(t *Transfer, at place) Handle {
	for h := range s.before(t) {
		if first := s.Transfer(h); first.phase == flying && len(first.todo) > 0 && s.precedes(first, t) {
			for shared := range s.shares(first, at) {
				if first.todo.meets(shared) {
					return h
				}
			}
		}
	}
	return 0
}

// seal keeps the transfers that precede t from coming back to a place that it has touched.
func (s *State) seal(t *Transfer, at place) {
	for h := range s.before(t) {
		if first := s.Transfer(h); len(first.open) > 0 && s.precedes(first, t) {
			for shared := range s.shares(first, at) {
				s.transfers.Edit(h).open = first.open.without(shared)
			}
		}
	}
}

// pending reports whether t has neither landed nor failed.
func (t *Transfer) pending() bool { return t.phase == flying && !t.Failed() }

// flushAhead returns a pending transfer before a fence at delivery that t is, or comes after, or zero.
func (s *State) flushAhead(t *Transfer) Handle {
	for _, list := range [...]iter.Seq[Handle]{s.before(t), s.lists.All(t.pair(sendList))} {
		for h := range list {
			if first := s.Transfer(h); first.pending() && behind(t, first.flushedAt) {
				return h
			}
		}
	}
	return 0
}

// successAhead returns a transfer that the success of t must wait for, or zero.
func (s *State) successAhead(t *Transfer) Handle {
	if !s.Flushes(t.Call) {
		return 0
	}
	return s.flushAhead(t)
}

// writeAhead returns a put or sum that the bits have land before the receive entry or the notice of t, or zero.
func (s *State) writeAhead(t *Transfer) Handle {
	for h := range s.before(t) {
		first := s.Transfer(h)
		if first.pending() && !first.Call.Fetches() && (t.Call.Op == calls.Send && s.has(t, ofi.OrderSAW) || t.Call.Op == calls.Put && s.inOrder(first, t)) {
			return h
		}
	}
	return 0
}

// Ahead returns a transfer that must land or fail before a signal or the success of t, or zero.
func (s *State) Ahead(t *Transfer) Handle { return cmp.Or(s.writeAhead(t), s.flushAhead(t)) }

func (j *judge) maySignal(t *Transfer) {
	if h := j.writeAhead(t); h != 0 {
		j.breaks(contract.SignalOrder, "%v heard of %v while the earlier %v had not landed. Their order had to hold it back.",
			t.To, t.Call, j.Transfer(h).Call)
	} else if h := j.flushAhead(t); h != 0 {
		j.breaks(contract.Fence, "%v heard of %v while %v was still in flight. A fence at delivery had to hold it back.",
			t.To, t.Call, j.Transfer(h).Call)
	}
}
