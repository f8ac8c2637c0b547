package refmodel

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) sendEntry(s State, at int, entry *history.Entry) {
	e, known := s.endpoints[at], false
	for p, m := range s.sentBy(e.name) {
		if s.mayOwn(m, entry) {
			known = known || !m.is(quiet)
			j.endSend(s, e, p, entry)
		}
	}
	if entry.Err != ofi.OK && !s.profile.QuietIsSilent {
		j.failSeenQuietSend(s, at)
	}
	if !known && len(j.next) == 0 {
		j.ignoreUnless(s, j.strayEntry(e, entry))
	}
}

// mayOwn reports whether a send entry can be that of m.
func (s State) mayOwn(m *message, entry *history.Entry) bool {
	if m.is(quiet) {
		return m.is(outstanding) && entry.Err != ofi.OK && !s.profile.QuietIsSilent
	}
	return m.context == entry.Context && m.is(outstanding)
}

// strayEntry reports whether an entry that has no outstanding post stops the action.
func (j *judge) strayEntry(e *endpoint, entry *history.Entry) bool {
	return j.breaksWith(entry, KnownContext,
		"%v read a %v entry with context %d, but has no such post outstanding. Every entry needs one.",
		e, entry.Kind, entry.Context)
}

func (j *judge) endSend(s State, e *endpoint, p spot, entry *history.Entry) {
	m, to := s.message(p), s.endpoints[p.at]
	if entry.Err == ofi.OK && j.succeedsWrongly(s, e, to, m) {
		return
	}
	if entry.Err != ofi.OK && !s.sendMayFail(e, to, m, entry.Err) && j.failsWrongly(s, e, to, m, entry.Err) {
		return
	}
	d := s.draft()
	m = d.editMessage(p)
	m.handBack()
	if j.excuses(ErrorCause) {
		m.flags |= pardoned // a send that failed may well be dropped
	}
	if entry.Err == ofi.OK {
		m.flags |= succeeded
		if !m.is(lost) {
			m.flags &^= canceled | losable
		}
	} else {
		m.flags &^= quiet
	}
	d.tidy(p)
	j.accept(d.State)
}

func (j *judge) failsWrongly(s State, e, to *endpoint, m *message, err ofi.Errno) bool {
	for _, cause := range [...]ofi.Errno{ofi.ErrPeerGone, ofi.ErrCanceled, ofi.ErrTruncated} {
		if s.sendMayFail(e, to, m, cause) {
			return j.breaks(ErrorCause, "%v read %v for %v, which does not name the cause. The error had to be %v.", e, err, m, cause)
		}
	}
	return j.breaks(ErrorCause, "%v read %v for %v, but nothing in the history causes that error. "+
		"The send could only succeed or stay outstanding.", e, err, m)
}

func (j *judge) succeedsWrongly(s State, e, to *endpoint, m *message) bool {
	switch need := s.profile.stageFor(m.level); {
	case m.is(pardoned):
		return false
	case m.stage < need:
		return j.breaks(Level, "%v read success for %v at level %v, but %v cannot have %s yet. "+
			"The entry had to wait for that.", e, m, m.level, to, milestone(need))
	case s.truncationFails(m):
		return j.breaks(Level, "%v read success for %v at level %v, but %v truncates it. "+
			"The entry had to say truncated.", e, m, m.level, to)
	case m.is(missing) && m.is(durable) && !m.is(tainted):
		return j.breaks(Persistence, "%v read success for %v, which did not survive %v%v. "+
			"The entry had to be an error.", e, m, to, cite(to.endedAt))
	case m.is(mustFail) && e.shut:
		return j.breaks(ShutdownFlush, "%v read success for %v, which had not reached level %v when shutdown%v ended it. "+
			"The entry had to be an error.", e, m, m.level, cite(e.endedAt))
	case m.is(mustFail):
		return j.breaks(Cancel, "%v read success for %v, which its cancel must have lost. "+
			"The entry had to say canceled.", e, m)
	}
	return false
}

func milestone(st stage) string {
	switch st {
	case matched:
		return "matched it with a receive"
	case placed:
		return "placed it in a receive buffer"
	case committed:
		return "committed it"
	default:
		return "taken it in"
	}
}

func (s State) truncationFails(m *message) bool {
	return m.is(truncated) && m.level >= ofi.LevelDelivery && s.profile.TruncationFailsSend
}

// reachedLevel reports whether the send of m could succeed now.
func (s State) reachedLevel(m *message) bool {
	return m.stage >= s.profile.stageFor(m.level) && !s.truncationFails(m) && !m.is(mustFail)
}

// hasCause reports whether the send of m has any reason to fail.
func (s State) hasCause(from, to *endpoint, m *message) bool {
	return m.is(canceled|truncated|pardoned) || to.gone() || s.mayBeBroken(from)
}

func (s State) sendMayFail(from, to *endpoint, m *message, err ofi.Errno) bool {
	switch {
	case !s.profile.ExactErrors || m.is(pardoned):
		return s.hasCause(from, to, m)
	case err == ofi.ErrTruncated:
		return m.is(truncated)
	case err == ofi.ErrCanceled:
		return m.is(canceled) || s.mayBeBroken(from)
	case err == ofi.ErrPeerGone:
		return to.gone() || s.mayBeBroken(from)
	}
	return false
}

// failSeenQuietSend explains an error entry by a quiet send whose message was received all the same.
func (j *judge) failSeenQuietSend(s State, at int) {
	e := s.endpoints[at]
	for _, l := range e.links {
		if l.quietCut > 0 || l.quiet > 0 && (s.named(l.peer).gone() || s.mayBeBroken(e)) {
			d := s.draft()
			edited := d.editLink(at, l.peer)
			edited.quiet, edited.quietCut = l.quiet-1, max(l.quietCut-1, 0)
			j.accept(d.State)
		}
	}
}

// emptyRead judges a read that returned nothing, which is nearly always legal.
func (j *judge) emptyRead(s State, at int) {
	e := s.endpoints[at]
	if e.leaky {
		j.accept(s)
		return
	}
	if e.shut && s.profile.FlushOnBreak {
		if owed := s.anyOutstanding(e); owed != nil && j.breaks(ShutdownFlush,
			"%v read nothing after its shutdown%v, which must have queued the entry of %v.", e, cite(e.endedAt), owed) {
			return
		}
	}
	if j.Call.Result == ofi.ErrTimeout && !s.mayBeBroken(e) {
		for _, m := range e.inbox {
			if m.stage == placed && !m.is(pardoned) && !e.awaitsEarlierEntry(m) && j.breaks(Wake,
				"%v's blocking read timed out, though the entry of %v was queued. It had to return it.", e, m) {
				return
			}
		}
	}
	j.accept(s)
}

// citable is a post that a story can name.
type citable interface {
	cited() int32
	String() string
}

// anyOutstanding returns a post of e whose final entry is unread, or nil.
func (s State) anyOutstanding(e *endpoint) citable {
	for _, r := range e.receives {
		if !r.pardoned && r.status != released {
			return r
		}
	}
	for _, m := range s.sentBy(e.name) {
		if m.awaitsEntry() && !m.is(pardoned) {
			return m
		}
	}
	return nil
}
