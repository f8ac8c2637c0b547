package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
)

// With no order, any of a sender's unwanted messages may block the rest at an idle, but one of them is in front.
// They are that sender's front, and a peek that fits them all must find something until one of them leaves.

// untakenFrom yields one sender's messages that wait or are reserved at an endpoint.
func (s *State) untakenFrom(at, from calls.Name) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for _, list := range untaken(at, from) {
			for h := range s.lists.All(list) {
				if !yield(h) {
					return
				}
			}
		}
	}
}

// markFront is for an idle. An older front stands while nothing wants any of it, since the new one would only add to it.
func (s *State) markFront(at, from calls.Name) {
	var unwanted []Handle
	older, stale, findable := false, false, true
	for h := range s.untakenFrom(at, from) {
		m := s.Post(h)
		if older = older || m.Is(inFront); m.Is(Reserved) || s.wanting(m) == 0 {
			unwanted, findable = append(unwanted, h), findable && !m.Is(Reserved) && !s.withheld(m)
		} else if m.Is(inFront) {
			stale = true
		}
	}
	if older && !stale {
		return
	}
	if s.forgetFront(at, from); findable {
		for _, h := range unwanted {
			s.set(h, inFront)
		}
	}
}

func (s *State) forgetFront(at, from calls.Name) {
	for h := range s.untakenFrom(at, from) {
		if s.Post(h).Is(inFront) {
			s.posts.Edit(h).flags &^= inFront
		}
	}
}

// stopWaiting takes a message off the lists of those that wait. It may have been the one in front.
func (s *State) stopWaiting(h Handle) {
	if m := s.Post(h); m.Is(inFront) {
		s.forgetFront(m.At, m.From())
	}
	s.leave(h, waitingList)
}

// frontFor returns a sender's front, if the peek fits all of it.
func (s *State) frontFor(peek *calls.Action, from calls.Name) (front []Handle) {
	for h := range s.untakenFrom(peek.Endpoint, from) {
		switch m := s.Post(h); {
		case !m.Is(inFront):
		case m.Is(Forgiven) || !m.Call.Fits(peek):
			return nil
		default:
			front = append(front, h)
		}
	}
	return front
}
