package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
	"github.com/ofispec/ofispec/ofi"
)

// A reserved message is listed under its context, and under its sender, whose later messages it may block.

func reservedUnder(at calls.Name, context ofi.Context) store.Key {
	return key(reservedList, at, calls.Nobody, uint64(context))
}

func reservedFrom(at, from calls.Name) store.Key { return key(reservedList, at, from, 0) }

// usesReservation reports whether a is a reserved receive or a discard.
func usesReservation(a *calls.Action) bool { return a.Is(calls.Reserved) || a.Op == calls.Discard }

func (s *State) reservations(a *calls.Action) iter.Seq[Handle] {
	return s.lists.All(reservedUnder(a.Endpoint, a.Context))
}

func (s *State) lacksReservation(a *calls.Action) bool {
	return usesReservation(a) && s.lists.First(reservedUnder(a.Endpoint, a.Context)) == 0
}

func (j *judge) mayUseReservation() {
	switch m := j.Post(j.Message); {
	case j.lacksReservation(j.a) && j.Message == 0:
		j.breaks(ReservePair, "%v has no message reserved under context %d. A peek had to reserve one first.", j.e, j.a.Context)
	case !m.Is(Reserved) || m.At != j.e.Name || m.holderContext != j.a.Context:
		j.rejects(Reserve, "%v's %v had to use a reservation under context %d.", j.e, j.a.Op, j.a.Context)
	}
}

func (s *State) reserve(h Handle, context ofi.Context) {
	s.stopWaiting(h)
	m := s.Post(h)
	m.flags, m.holderContext = m.flags&^(idled|Expected)|Reserved, context
	s.join(h, reservedUnder(m.At, context))
	s.join(h, reservedFrom(m.At, m.From()))
}

func (s *State) unreserve(h Handle) {
	if s.Post(h).Is(Reserved) {
		s.leave(h, reservedList)
		m := s.Post(h)
		m.flags, m.holderContext = m.flags&^Reserved, 0
	}
}

// takeReserved gives a receive that was just posted its message.
func (j *judge) takeReserved() {
	if j.Message == 0 {
		j.set(j.made, Undefined)
		return
	}
	if j.OrderedEntries {
		j.set(j.Message, unqueued)
	}
	j.claim(j.Message, j.made, Span{})
}

func (s *State) discard(h Handle) {
	s.unreserve(h)
	s.stopWaiting(h)
	if m := s.Post(h); !m.Is(Lost) {
		m.flags &^= idled | Expected
		s.see(h, m)
	}
	s.tidy(h)
}
