package contract

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) mayPeek() {
	switch a := j.a; {
	case a.Is(calls.Unreturned):
		if m := j.Post(j.Message); j.Message != 0 && (!j.AnswersPeek(m, a) || j.EarlierMessage(m, a) != 0) {
			j.rejects(Peek, "%v's peek cannot have taken %v.", j.e, m)
		}
	case a.Result == ofi.ErrAgain || a.Extra == nil:
		if owed := j.MustBeFound(a); len(owed) == 1 {
			j.breaks(Peek, "%v's peek found nothing, though %v has been waiting since an earlier idle. It had to report it.", j.e, j.Post(owed[0]))
		} else if len(owed) > 1 {
			j.breaks(Peek, "%v's peek found nothing, though %v and %v have been waiting since an earlier idle, "+
				"and it fits all that can have held them up. It had to report a message.", j.e, j.Post(owed[0]), j.Post(owed[1]))
		}
	case a.Extra.Found.Source == calls.Nobody && j.FullDetails:
		j.breaks(Peek, "%v's peek named no source. It had to.", j.e)
	default:
		j.mayFind(&a.Extra.Found)
	}
}

// markPresent records what an idle has shown to be at an endpoint, for a peek to find.
func (s *State) markPresent(at calls.Name) {
	unordered := map[calls.Name]bool{}
	for h := range s.Waiting(at) {
		m := s.Post(h)
		if !s.pairInOrder(m) && !s.PeekFinds {
			unordered[m.From()] = true
		}
		if !m.Is(idled) && (s.PeekFinds || !s.withheld(m) && s.Blocker(m) == 0) {
			s.set(h, idled)
		}
	}
	for from := range unordered {
		s.markFront(at, from)
	}
}

// forgetPresent is for a peer that has just been inserted. No idle so far can have owed its messages to a receive that names it.
func (s *State) forgetPresent(av, peer calls.Name) {
	if s.PeekFinds {
		return
	}
	for e := range s.usersOf(av) {
		for h := range s.untakenFrom(e.Name, peer) {
			if s.Post(h).Is(idled | inFront) {
				s.posts.Edit(h).flags &^= idled | inFront
			}
		}
	}
}

// MustBeFound returns messages that keep a peek from missing for as long as they all wait, or nil.
func (s *State) MustBeFound(peek *calls.Action) []Handle {
	if !s.PeekFinds && !s.OwesEntries(s.Endpoint(peek.Endpoint)) || s.namesAbsentPeer(peek) {
		return nil
	}
	var asked []calls.Name
	for h := range s.Candidates(peek, peek.Peer) {
		switch m := s.Post(h); {
		case m.serial > s.idled:
			return nil // nor has any younger one been waiting since an idle
		case !m.Is(idled|inFront) || m.Is(Forgiven) || !m.Call.Fits(peek):
		case m.Is(idled):
			return []Handle{h}
		case !slices.Contains(asked, m.From()):
			if front := s.frontFor(peek, m.From()); front != nil {
				return front
			}
			asked = append(asked, m.From())
		}
	}
	return nil
}

func (j *judge) mayFind(found *calls.Envelope) {
	var behind, alike *Post
	for h := range j.Candidates(j.a, found.Source) {
		switch m := j.Post(h); {
		case !j.resembles(m, j.a) || j.a.Takes() && j.Message != 0 && h != j.Message:
		case !j.carries(m, found.Data):
			alike = cmp.Or(alike, m)
		case j.EarlierMessage(m, j.a) == 0 && (!j.a.Takes() || h == j.Message):
			return
		case behind == nil:
			behind = m
		}
	}
	if behind != nil {
		j.breaks(Peek, "%v's peek reported %v, but a receive would take %v first. It had to report that one.",
			j.e, behind, j.Post(j.EarlierMessage(behind, j.a)))
		return
	}
	if alike != nil {
		j.breaks(RemoteData, "%v's peek reported %s for %v, which was sent with %s.", j.e, spellData(found.Data), alike, spellData(alike.Call.CQData()))
		return
	}
	j.breaksStated(Peek, "%v's peek reported %d bytes from %v, but no such message is waiting for that filter. "+
		"It could only report a waiting message, or give again.", j.e, found.Len, found.Source)
}

func (j *judge) peek() {
	switch j.learnMask(j.a); {
	case j.Message == 0:
	case j.a.Is(calls.Discards):
		j.discard(j.Message)
	default:
		j.reserve(j.Message, j.a.Context)
	}
}

// AnswersPeek reports whether message m is like the one that a peek found, or may have if it never returned.
func (s *State) AnswersPeek(m *Post, peek *calls.Action) bool {
	if peek.Extra == nil {
		return m.Waiting() && m.At == peek.Endpoint && m.Call.Fits(peek)
	}
	return s.resembles(m, peek) && s.carries(m, peek.Extra.Found.Data)
}

func (s *State) resembles(p *Post, peek *calls.Action) bool {
	found := &peek.Extra.Found
	// fi_tagged(3) promises no length for a message that the peek discards.
	noLength := !s.Endpoint(p.At).bound.Format.Holds(calls.FormatMsg) || found.Len == 0 && peek.Is(calls.Discards) && !s.FullDetails
	return p.Waiting() && p.Call.Fits(peek) && (p.Call.Len == found.Len || noLength) &&
		(found.Source == calls.Nobody || found.Source == p.From()) && (!found.Tag.Present || found.Tag.Value == p.Call.Tag)
}
