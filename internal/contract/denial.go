package contract

import "github.com/ofispec/ofispec/internal/calls"

// What a denial owes its initiator, and what it may cost the other transfers between the two endpoints.

func (s *State) deny(h Handle) {
	s.drop(h)
	m := s.Post(h)
	from, to := m.From(), m.At
	m.flags |= Denied
	s.editLink(from, to).denied = true
	if !s.ExactAccess && s.Endpoint(to).Connectionless() {
		if m.flags |= harming; !s.Harms(from, to) { // or else they are all harmed already
			s.harm(from, to)
			s.harm(to, from)
		}
		s.editLink(from, to).denials++
	}
	if m.Is(quiet) && m.Is(Outstanding) && s.QuietIsSilent {
		s.endQuiet(h)
	}
	s.tidy(h)
}

func (s *State) harm(from, to calls.Name) {
	for h := range s.Outbox(from) {
		if m := s.Post(h); m.At == to && !m.Is(Denied|Harmed) {
			if s.set(h, Harmed); s.Endpoint(to).lingers {
				s.set(h, harmedLate)
			}
		}
	}
	if l := s.link(from, to); l.quietCut < l.quiet && !s.QuietIsSilent {
		s.editLink(from, to).quietCut = l.quiet
	}
}

func (p *Post) lostByHarm() bool { return p.Is(Harmed) && !p.Is(harmedLate) }

// Harms reports whether a denial between two connectionless endpoints may still cost them what they post.
func (s *State) Harms(a, b calls.Name) bool {
	return s.link(a, b).denials > 0 || s.link(b, a).denials > 0 || s.Denials && s.Endpoint(a).Connectionless()
}

// HasDenied reports whether a transfer from one endpoint to another was ever denied.
func (s *State) HasDenied(from, to calls.Name) bool { return s.link(from, to).denied }

// brokenByDenial reports whether a denial may have broken e's connection.
func (s *State) brokenByDenial(e *Endpoint) bool {
	return e.Peer != calls.Nobody && !s.ExactAccess && (s.Denials || s.HasDenied(e.Name, e.Peer) || s.HasDenied(e.Peer, e.Name))
}

// endHarm is for a denied transfer whose error is read.
func (s *State) endHarm(h Handle) {
	if m := s.Post(h); m.Is(harming) {
		s.posts.Edit(h).flags &^= harming
		s.editLink(m.From(), m.At).denials--
	}
}

// owesDenialEvent reports whether the initiator of m can hear of its denial only by an event, and has not.
func (s *State) owesDenialEvent(m *Post) bool {
	from := s.Endpoint(m.From())
	return s.LateErrors && m.Is(Denied) && m.Is(succeeded|quiet) && !m.Is(told|Forgiven|Undefined) &&
		from.Live() && s.Endpoint(m.At).Live() && !s.Broken(from)
}

// tellOfDenials has an error event answer for the transfers so far to a peer, or to any for Nobody.
func (s *State) tellOfDenials(from, to calls.Name) {
	for h := range s.Outbox(from) {
		if m := s.Post(h); (to == calls.Nobody || m.At == to) && (m.InFlight() || m.Is(Denied)) {
			s.set(h, told)
			s.tidy(h)
		}
	}
}

// owesDenial raises the debt to a transfer that was denied, between endpoints that live.
func (j *judge) owesDenial(h Handle) {
	const story = "at idle, %v has had no %s for %v, which %v must have denied. One had to come."
	switch m := j.Post(h); {
	case j.owesDenialEvent(m):
		j.owes(h, AccessError, story, m.From(), "error event", m, m.At)
	case !m.Is(Outstanding) || j.AckBlocker(m) != 0:
	case j.Need(m) >= Landed || j.ExactAccess && m.AwaitsEntry():
		j.owes(h, AccessError, story, m.From(), "error entry", m, m.At)
	case m.AwaitsEntry():
		j.owes(h, Lands, story, m.From(), "entry", m, m.At)
	}
}
