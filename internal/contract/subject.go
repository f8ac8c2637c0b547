package contract

import (
	"cmp"
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// hasSubject reports whether a can be about some post.
func (s *State) hasSubject(a *calls.Action) bool {
	return (a.IsEntry() || a.Op == calls.Cancel || a.Takes() || usesReservation(a)) && a.Result == ofi.OK && s.Endpoint(a.Endpoint).Live()
}

// Subjects yields what an action can be about as things stand, older posts first.
// There are several only where contexts repeat, or a buffer holds several messages.
func (s *State) Subjects(a *calls.Action) iter.Seq[Subject] {
	return func(yield func(Subject) bool) {
		switch {
		case !s.hasSubject(a):
			yield(Subject{})
		case a.Op == calls.Cancel:
			s.cancelSubjects(a, yield)
		case a.Takes():
			s.messageSubjects(s.Candidates(a, cmp.Or(a.Found().Source, a.Peer)), func(m *Post) bool { return s.AnswersPeek(m, a) }, yield)
		case usesReservation(a):
			s.messageSubjects(s.reservations(a), func(*Post) bool { return true }, yield)
		case s.MayBeUnowned(a):
			going := true
			s.entrySubjects(a, func(about Subject) bool { going = yield(about); return going })
			if going {
				yield(Subject{})
			}
		default:
			s.entrySubjects(a, yield)
		}
	}
}

func (s *State) entrySubjects(a *calls.Action, yield func(Subject) bool) {
	switch {
	case calls.Transmits(a.Kind):
		s.sendSubjects(a, yield)
	case a.Kind == ofi.EntryNotice:
		s.noticeSubjects(a, yield)
	default:
		s.receiveSubjects(a, yield)
	}
}

// messageSubjects yields the wanted messages, or else nothing in particular.
func (s *State) messageSubjects(messages iter.Seq[Handle], wanted func(*Post) bool, yield func(Subject) bool) {
	none := true
	for h := range messages {
		if wanted(s.Post(h)) {
			if none = false; !yield(Subject{Message: h}) {
				return
			}
		}
	}
	if none {
		yield(Subject{})
	}
}

func (s *State) cancelSubjects(a *calls.Action, yield func(Subject) bool) {
	for r := range s.ReceivesWith(a.Endpoint, a.Context) {
		if !yield(Subject{Receive: r}) {
			return
		}
	}
	for m := range s.SendsWith(a.Endpoint, a.Context) {
		if s.Post(m).AwaitsEntry() && !yield(Subject{Message: m}) {
			return
		}
	}
	if s.mayMiss(a) {
		yield(Subject{})
	}
}

func (s *State) sendSubjects(a *calls.Action, yield func(Subject) bool) {
	for m := range s.SendsWith(a.Endpoint, a.Context) {
		if s.mayEnd(s.Post(m), a) && !yield(Subject{Message: m}) {
			return
		}
	}
	if a.Err == ofi.OK || s.QuietIsSilent {
		return
	}
	for m := range s.Outbox(a.Endpoint) {
		if s.Post(m).Is(quiet) && s.Post(m).Is(Outstanding) && !yield(Subject{Message: m}) {
			return
		}
	}
	for l := range s.linksOf(s.Endpoint(a.Endpoint)) {
		if l.quiet > 0 && !yield(Subject{QuietTo: l.peer}) {
			return
		}
	}
}

func (s *State) receiveSubjects(a *calls.Action, yield func(Subject) bool) {
	for r := range s.ReceivesWith(a.Endpoint, a.Context) {
		if !s.Post(r).MayOwn(a) {
			continue
		}
		for h := range s.Held(r) {
			m := s.Post(h)
			if a.Kind == ofi.EntryRecv && (a.Delivers() || m.Is(Lost)) && m.MayBeNamedBy(s.Post(r), a) && !yield(Subject{Message: h, Receive: r}) {
				return
			}
		}
		if !a.Delivers() && !yield(Subject{Receive: r}) {
			return
		}
	}
}

// WrongSubjects yields what else an entry may have been meant to be about, if it
// breaks a rule. An entry that names a message is about no other.
func (s *State) WrongSubjects(a *calls.Action) iter.Seq[Subject] {
	return func(yield func(Subject) bool) {
		if !a.IsEntry() || !s.hasSubject(a) {
			return
		}
		if a.Kind == ofi.EntryNotice {
			yield(Subject{})
			return
		}
		var named Handle
		if a.Msg != 0 && a.Delivers() {
			named = s.first(s.Inbox(a.Endpoint), func(m *Post) bool { return m.Call.Msg == a.Msg && m.Stage < Seen })
		}
		if !s.hasOwner(a) {
			yield(Subject{Message: named})
			return
		}
		for r := range s.ReceivesWith(a.Endpoint, a.Context) {
			if !a.Delivers() || named != 0 && !yield(Subject{Message: named, Receive: r}) {
				return
			}
			if named == 0 && !s.unnamedSubjects(a, r, yield) {
				return
			}
		}
	}
}

func (s *State) unnamedSubjects(a *calls.Action, r Handle, yield func(Subject) bool) bool {
	const enough = 256 // of messages that are all wrong, those further back explain no better
	n, fits := 0, false
	for h := range s.Inbox(a.Endpoint) {
		if m := s.Post(h); m.Stage >= Seen || !m.MayBeNamedBy(s.Post(r), a) {
			continue
		}
		if !yield(Subject{Message: h, Receive: r}) {
			return false
		}
		m := s.Post(h)
		fits = fits || m.Holder == r || m.Waiting() && s.Post(r).Accepts(m) && (a.Peer == calls.Nobody || a.Peer == m.From())
		if n++; n == enough {
			break
		}
	}
	// To say that it is about no message would pass over all else that is wrong with it.
	return fits || yield(Subject{Receive: r})
}

// hasOwner reports whether an outstanding post has the entry's kind and context.
func (s *State) hasOwner(entry *calls.Action) bool {
	switch {
	case calls.Transmits(entry.Kind):
		return s.first(s.SendsWith(entry.Endpoint, entry.Context), func(m *Post) bool { return s.mayEnd(m, entry) }) != 0
	case entry.Kind == ofi.EntryNotice:
		return entry.Err == ofi.OK && s.first(s.noticed(entry), func(m *Post) bool { return entry.Context == 0 || !m.Is(direct) }) != 0
	}
	return s.first(s.ReceivesWith(entry.Endpoint, entry.Context), func(r *Post) bool { return r.MayOwn(entry) }) != 0
}

// mayEnd reports whether an entry can be that of transfer m.
func (s *State) mayEnd(m *Post, entry *calls.Action) bool {
	return m.MayOwn(entry) && m.Call.Op != calls.Recv && s.SuitsKind(m.Call, entry)
}

// SuitsKind reports whether a transmit entry has a kind that a transfer can give.
func (p *Profile) SuitsKind(transfer, entry *calls.Action) bool {
	return entry.Kind == transfer.Op.EntryKind() || entry.Is(calls.AnyKind) || entry.Err != ofi.OK && !p.ExactErrors
}

// MayOwn reports whether an entry has the endpoint, direction and context of post p.
func (p *Post) MayOwn(entry *calls.Action) bool {
	if p.From() != entry.Endpoint || p.Call.Context != entry.Context {
		return false
	}
	if p.Call.Op != calls.Recv {
		return calls.Transmits(entry.Kind) && p.AwaitsEntry()
	}
	return entry.Kind == ofi.EntryRecv || entry.Kind == ofi.EntryRelease && p.Multi()
}

// MayBeNamedBy reports whether the bytes that an entry found in receive r can be those of message p.
func (p *Post) MayBeNamedBy(r *Post, entry *calls.Action) bool {
	if p.OneSided() {
		return !entry.Delivers()
	}
	return entry.Msg == 0 || entry.Msg == p.Call.Msg || p.Call.Msg == 0 || p.Is(tainted) || r.Is(tainted)
}
