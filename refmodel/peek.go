package refmodel

import "github.com/ofispec/ofispec/ofi"

func (j *judge) peek(s State, at int) {
	e, filter, found := s.endpoints[at], filterOf(j.Call), j.Call.Found
	switch {
	case j.Call.Unreturned:
		j.accept(s)
	case j.Call.Result == ofi.ErrAgain || found == nil:
		i := e.mustBeFound(&filter)
		j.ignoreUnless(s, i >= 0 && j.breaks(Peek,
			"%v's peek found nothing, though %v has been waiting since an earlier idle. It had to report it.", e, e.inbox[i]))
	case found.Source == "" && s.profile.FullDetails:
		j.ignoreUnless(s, j.breaks(Peek, "%v's peek named no source. It had to.", e))
	default:
		j.peekFound(s, e, &filter, found)
	}
}

// mustBeFound returns a message that a peek with this filter cannot miss, or -1.
func (e *endpoint) mustBeFound(filter *ofi.Filter) int {
	for i, m := range e.inbox {
		if m.is(idled) && !m.is(pardoned) && fits(m, filter) {
			return i
		}
	}
	return -1
}

func (j *judge) peekFound(s State, e *endpoint, filter *ofi.Filter, found *ofi.Envelope) {
	behind := -1
	for i, m := range e.inbox {
		if !m.answersPeek(filter, found) {
			continue
		}
		if e.earlierMessage(i, filter) < 0 {
			j.accept(s)
			return
		}
		if behind < 0 {
			behind = i
		}
	}
	if behind >= 0 {
		j.ignoreUnless(s, j.breaks(Peek, "%v's peek reported %v, but a receive would take %v first. It had to report that one.",
			e, e.inbox[behind], e.inbox[e.earlierMessage(behind, filter)]))
		return
	}
	j.ignoreUnless(s, j.breaks(Peek, "%v's peek reported %d bytes from %v, but no such message is waiting for that filter. "+
		"It could only report a waiting message, or give again.", e, found.Len, found.Source))
}

func (m *message) answersPeek(filter *ofi.Filter, found *ofi.Envelope) bool {
	return m.waiting() && fits(m, filter) && m.length == found.Len &&
		(found.Source == "" || found.Source == m.from) && m.hasTag(found.Tag)
}

// hasTag reports whether a reported tag agrees with m. Providers may report
// none, and report 0 for an untagged message.
func (m *message) hasTag(tag ofi.Optional[uint64]) bool {
	return !tag.Present || tag.Value == m.tag.Value
}
