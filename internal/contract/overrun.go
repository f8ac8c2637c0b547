package contract

import "github.com/ofispec/ofispec/internal/calls"

// What a message that is longer than its receive may cost, beyond its own bytes.

// TooShortFor reports whether the whole of receive p is shorter than message m.
func (p *Post) TooShortFor(m *Post) bool { return p.Call.Len < m.size() }

// MayBeRejected reports whether m can be rejected once it comes to a receive that is too short.
func (s *State) MayBeRejected(m *Post) bool {
	return !s.TruncationIsHarmless && m.Waiting() && !m.OneSided() && m.Is(Outstanding) && s.Endpoint(m.At).TakesSteps()
}

func (s *State) canReject(m *Post) bool {
	return s.MayBeRejected(m) && s.first(s.Reachable(m), func(r *Post) bool { return r.TooShortFor(m) && s.EarlierMessage(m, r.Call) == 0 }) != 0
}

func (s *State) reject(h Handle) {
	s.set(h, MustFail|Rejected)
	s.truncate(s.Post(h), true)
	s.cutStream(s.Post(h))
	s.drop(h)
}

// truncate marks a message that is being edited. One that a gap alone may have cut is no sure overrun.
func (s *State) truncate(m *Post, sure bool) {
	m.flags |= Truncated
	if s.editLink(m.From(), m.At).truncated = true; sure {
		s.disable(m)
	}
}

func (s *State) disable(m *Post) {
	for _, name := range [...]calls.Name{m.From(), m.At} {
		if e := s.Endpoint(name); s.TruncationDisables && e.Connectionless() && (e.Live() || name == m.At && e.lingers) {
			s.editEndpoint(name).disabled = true
		}
	}
}

// Disabled reports whether an overrun may have disabled e, which is then owed no entry but that of the overrun.
func (e *Endpoint) Disabled() bool { return e.disabled }

// BrokenByTruncation reports whether a truncation may have broken e's connection, or disabled e.
// That grants the freedoms of a break, but owes nothing.
func (s *State) BrokenByTruncation(e *Endpoint) bool {
	return e.disabled || !s.TruncationIsHarmless && e.Peer != calls.Nobody &&
		(s.link(e.Name, e.Peer).truncated || s.link(e.Peer, e.Name).truncated)
}

// owesRejection raises the debt to a send that was rejected, and reports whether there is one.
func (j *judge) owesRejection(h Handle) bool {
	m := j.Post(h)
	owed := m.Is(Rejected) && (m.AwaitsEntry() || !j.QuietIsSilent)
	if owed {
		j.owes(h, Completes, "at idle, %v has no entry for %v, which %v must have rejected as too long. It had to fail.", m.From(), m, m.At)
	}
	return owed
}

// owesOverruns is for a disabled endpoint, which must still report the overrun itself.
func (j *judge) owesOverruns(e *Endpoint) {
	for h := range j.Outbox(e.Name) {
		if !j.mayEndUntold(j.Post(h)) {
			j.owesRejection(h)
		}
	}
	for h := range j.Inbox(e.Name) {
		if m := j.Post(h); m.Holder != 0 && !m.Is(Forgiven) && j.Post(m.Holder).TooShortFor(m) {
			j.owesHolder(h)
		}
	}
}
