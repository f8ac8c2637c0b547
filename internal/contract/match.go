package contract

import (
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
)

// Who must precede whom: an older receive, an earlier message, an earlier entry.
//
// To answer in constant time at any depth, posts are listed by what they can
// match. An endpoint numbers the ignore masks that its filters use. A receive is
// listed under its source, its mask and the tag bits that count, and a waiting
// message under its sender and each of the masks.

// The lists that need no numbered mask.
const (
	untagged = iota
	anyTag   // every tagged message, and the receives whose mask has no number
	firstMask

	maxMasks = 8
)

func matchKey(kind uint64, at, from calls.Name, mask int, tag uint64) store.Key {
	k := key(kind, at, from, tag)
	k.Class |= uint64(mask) << subkindShift
	return k
}

// filterKey names the list, of this kind, that holds all that the filter fits from one sender.
func (e *Endpoint) filterKey(kind uint64, from calls.Name, filter *calls.Action) store.Key {
	if !filter.Is(calls.Tagged) {
		return matchKey(kind, e.Name, from, untagged, 0)
	}
	if i := slices.Index(e.masks, filter.Ignore); i >= 0 {
		return matchKey(kind, e.Name, from, firstMask+i, filter.Tag&^filter.Ignore)
	}
	return matchKey(kind, e.Name, from, anyTag, 0)
}

// messageKeys yields the lists, of this kind, of the filters that can fit a message.
func (e *Endpoint) messageKeys(kind uint64, from calls.Name, send *calls.Action) iter.Seq[store.Key] {
	return func(yield func(store.Key) bool) {
		if !send.Is(calls.Tagged) {
			yield(matchKey(kind, e.Name, from, untagged, 0))
			return
		}
		for i, mask := range e.masks {
			if !yield(matchKey(kind, e.Name, from, firstMask+i, send.Tag&^mask)) {
				return
			}
		}
		yield(matchKey(kind, e.Name, from, anyTag, 0))
	}
}

// learnMask numbers the filter's mask, if it is new and there is room.
func (s *State) learnMask(filter *calls.Action) {
	e := s.Endpoint(filter.Endpoint)
	if !filter.Is(calls.Tagged) || len(e.masks) == maxMasks || slices.Contains(e.masks, filter.Ignore) {
		return
	}
	e = s.editEndpoint(e.Name)
	e.masks = append(slices.Clip(e.masks), filter.Ignore)
	for h := range s.Waiting(e.Name) {
		if send := s.Post(h).Call; send.Is(calls.Tagged) {
			s.join(h, matchKey(waitingList, e.Name, send.Endpoint, firstMask+len(e.masks)-1, send.Tag&^filter.Ignore))
		}
	}
}

func (s *State) listWaiting(h Handle) {
	m := s.Post(h)
	m.lists = s.lists.Join(key(waitingList, m.At, calls.Nobody, 0), h, m.lists)
	for k := range s.Endpoint(m.At).messageKeys(waitingList, m.From(), m.Call) {
		m.lists = s.lists.Join(k, h, m.lists)
	}
}

func (s *State) listAccepting(h Handle) {
	r := s.Post(h)
	s.join(h, s.Endpoint(r.At).filterKey(acceptingList, r.Call.Peer, r.Call))
}

// stop has a receive accept no more messages.
func (s *State) stop(h Handle, status Status) {
	s.leave(h, acceptingList)
	s.Post(h).Status = status
}

// Waiting yields the messages that wait at an endpoint, oldest first.
func (s *State) Waiting(at calls.Name) iter.Seq[Handle] {
	return s.lists.All(key(waitingList, at, calls.Nobody, 0))
}

// Candidates yields, oldest first, waiting messages among which are all that the
// filter fits from this sender, or from any for Nobody.
func (s *State) Candidates(filter *calls.Action, from calls.Name) iter.Seq[Handle] {
	return func(yield func(Handle) bool) { s.lists.All(s.candidatesKey(filter, from))(yield) } // small enough to inline
}

func (s *State) candidatesKey(filter *calls.Action, from calls.Name) store.Key {
	if from == calls.Nobody {
		return key(waitingList, filter.Endpoint, calls.Nobody, 0)
	}
	return s.Endpoint(filter.Endpoint).filterKey(waitingList, from, filter)
}

// InOrder reports whether m has a place among the messages of its sender.
func (s *State) InOrder(m *Post) bool { return !m.OneSided() && s.pairInOrder(m) }

// pairInOrder reports whether the messages between the two ends of m keep their order.
func (s *State) pairInOrder(m *Post) bool {
	return s.Orders(s.Endpoint(m.From()).bound, s.Endpoint(m.At).bound)
}

// EarlierMessage returns the first waiting message that m's sender posted before
// it and that the filter fits, or zero. The filter must get that one first.
func (s *State) EarlierMessage(m *Post, filter *calls.Action) Handle {
	if !s.InOrder(m) {
		return 0
	}
	for h := range s.Candidates(filter, m.From()) {
		switch other := s.Post(h); {
		case !other.Before(m):
			return 0
		case !other.Is(Bypassed) && other.Call.Fits(filter) && !other.OneSided():
			return h
		}
	}
	return 0
}

// OldestReceive returns the oldest receive that accepts m, is younger than after
// and has none of the flags, or zero.
func (s *State) OldestReceive(m *Post, after Handle, without Flags) Handle {
	return s.oldestBetween(m, s.Post(after), nil, without)
}

func (s *State) oldestBetween(m, after, before *Post, without Flags) (oldest Handle) {
	e := s.Endpoint(m.At)
	for _, from := range [...]calls.Name{calls.Nobody, m.From()} {
		for k := range e.messageKeys(acceptingList, from, m.Call) {
			for h := range s.lists.All(k) {
				r := s.Post(h)
				if before != nil && !r.Before(before) {
					break
				}
				if !r.Is(without) && after.Before(r) && m.Call.Fits(r.Call) {
					oldest, before = h, r
					break
				}
			}
		}
	}
	return oldest
}

// accepting yields the receives that accept m, in no order.
func (s *State) accepting(m *Post) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for _, from := range [...]calls.Name{calls.Nobody, m.From()} {
			for k := range s.Endpoint(m.At).messageKeys(acceptingList, from, m.Call) {
				for h := range s.lists.All(k) {
					if m.Call.Fits(s.Post(h).Call) && !yield(h) {
						return
					}
				}
			}
		}
	}
}

// OlderReceive returns the receive that m must take in place of the younger r, or zero.
func (s *State) OlderReceive(m, r *Post) Handle {
	return s.oldestBetween(m, s.Post(0), r, Bypassed)
}

// Reachable yields the receives that accept m and that no older one shields from
// it. Unless a rule was broken, that is just the oldest.
func (s *State) Reachable(m *Post) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for h := s.OldestReceive(m, 0, 0); h != 0 && yield(h) && s.Post(h).Is(Bypassed); {
			h = s.OldestReceive(m, h, 0)
		}
	}
}

// EarlierEntry returns a message of h's sender whose entry must be read before h's, or zero.
func (s *State) EarlierEntry(h Handle) Handle {
	m := s.Post(h)
	if !s.OrderedEntries || s.Endpoint(m.At).leaky || m.Is(unqueued) {
		return 0
	}
	for other := range s.lists.All(key(turnList, m.At, m.From(), 0)) {
		if other == h {
			break
		}
		if !s.Post(other).Is(Bypassed) {
			return other
		}
	}
	return 0
}

// LatestClaim returns the message whose entry a new claim by m would have to follow, or zero.
func (s *State) LatestClaim(m *Post) Handle { return s.lists.Last(key(turnList, m.At, m.From(), 0)) }
