package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) mayEndSend() {
	a, e, m := j.a, j.e, j.Post(j.Message)
	quietMayFail := a.Err != ofi.OK && !j.QuietIsSilent
	switch {
	case j.QuietTo != calls.Nobody:
		l := j.link(e.Name, j.QuietTo)
		if !quietMayFail || l.quietCut == 0 && (l.quiet == 0 || !j.Endpoint(j.QuietTo).stopped() && !j.mayBeBroken(e)) {
			j.strayEntry()
		}
	case m.Call == nil, !j.mayEnd(m, a) && (!quietMayFail || m.From() != e.Name || !m.Is(quiet) || !m.Is(Outstanding)):
		j.strayEntry()
	case a.Err == ofi.OK:
		j.maySucceed(m)
	case !j.MayFail(m, a.Err):
		j.failsWithoutCause(m)
	default:
		j.mayCancelLate(m)
	}
}

func (j *judge) strayEntry() {
	j.rejects(KnownContext, "%v read a %v entry with context %d, but has no such post outstanding. Every entry needs one.",
		j.e, j.a.Kind, j.a.Context)
}

func (j *judge) maySucceed(m *Post) {
	e, to, level := j.e, j.Endpoint(m.At), m.Call.Level
	switch need := j.Need(m); {
	case m.Is(Forgiven | Undefined):
		return
	case m.Stage < need && m.OneSided():
		j.missesLanding(m)
	case m.Stage < need && need > j.StageFor(level) && m.Stage >= Processed && !m.Is(Lost):
		j.breaks(Level, "%v read success for %v at level %v, but %v cannot have placed it yet in %v, which was ready for it. "+
			"The entry had to wait for that.", e, m, level, to, j.Post(max(m.Holder, j.ReadyFor(m))))
	case m.Stage < need:
		j.breaks(Level, "%v read success for %v at level %v, but %v cannot have %s yet. The entry had to wait for that.",
			e, m, level, to, milestone(need))
	case j.truncationFails(m):
		j.breaks(Level, "%v read success for %v at level %v, but %v truncates it. The entry had to say truncated.", e, m, level, to)
	case m.Is(Rejected):
		j.breaks(Level, "%v read success for %v, which %v must have rejected as too long. The entry had to be an error.", e, m, to)
	case m.Is(MustFail) && e.shut:
		j.breaks(ShutdownFlush, "%v read success for %v, which had not reached level %v when shutdown%v ended it. "+
			"The entry had to be an error.", e, m, level, e.endedAt)
	case m.Is(MustFail) && !m.Is(Canceled):
		j.breaks(Level, "%v read success for %v at level %v, but must have dropped it when a truncation disabled it. The entry had to be an error.", e, m, level)
	case m.Is(MustFail):
		j.breaks(Cancel, "%v read success for %v, which its cancel must have lost. The entry had to say canceled.", e, m)
	}
	if m.Is(overtaken) {
		j.breaks(EndOfStream, "%v read success for %v, so its cancel missed, but %v had read the end event before it was placed. "+
			"The mark had to wait behind it.", e, m, to)
	}
	if m.Is(missing) && m.Is(durable) && !m.Is(tainted) {
		j.breaks(Persistence, "%v read success for %v, which did not survive %v%v. The entry had to be an error.", e, m, to, to.endedAt)
	}
}

func milestone(st Stage) string {
	switch st {
	case Matched:
		return "matched it with a receive"
	case Placed:
		return "placed it in a receive buffer"
	case Committed:
		return "committed it"
	default:
		return "taken it in"
	}
}

func (j *judge) failsWithoutCause(m *Post) {
	for _, cause := range [...]ofi.Errno{ofi.ErrPeerGone, ofi.ErrCanceled, ofi.ErrTruncated, ofi.ErrDenied} {
		if j.MayFail(m, cause) {
			j.breaks(ErrorCause, "%v read %v for %v, which does not name the cause. The error had to be %v.", j.e, j.a.Err, m, cause)
		}
	}
	j.breaks(ErrorCause, "%v read %v for %v, but nothing in the history causes that error. "+
		"The %v could only succeed or stay outstanding.", j.e, j.a.Err, m, m.Call.Op)
}

func (j *judge) endSend() {
	if j.QuietTo != calls.Nobody {
		l := j.editLink(j.e.Name, j.QuietTo)
		l.quiet, l.quietCut = l.quiet-1, max(l.quietCut-1, 0)
		return
	}
	if j.handBack(j.Message); j.a.Err != ofi.OK {
		j.endHarm(j.Message)
		if j.Post(j.Message).InFlight() {
			j.failInFlight(j.Message)
		}
	}
	switch m := j.Post(j.Message); {
	case j.broken.Has(ErrorCause):
		m.flags = m.flags&^quiet | Bypassed | Forgiven // a send that failed may well be dropped
	case j.a.Err != ofi.OK:
		m.flags &^= quiet
	case j.broken.Has(AccessError):
		m.flags |= Forgiven
	case m.Is(Lost):
		m.flags |= succeeded
		j.cutStream(m) // no cancel can answer for the loss now
	case m.Is(Undefined):
		m.flags &^= Canceled
	default:
		m.flags = m.flags&^(Canceled|losable) | succeeded
	}
	j.tidy(j.Message)
}

func (s *State) truncationFails(m *Post) bool {
	return m.Is(Truncated) && m.Call.Level >= ofi.LevelDelivery && s.TruncationFailsSend
}

// reachedLevel reports whether m has come as far as its level asks, and need not fail.
func (s *State) reachedLevel(m *Post) bool {
	return m.Stage >= s.StageToSucceed(m.Call) && !s.truncationFails(m) && !m.Is(MustFail)
}

// MaySucceed reports whether the transfer m could succeed now, with an entry or without.
func (s *State) MaySucceed(m *Post) bool {
	return m.Is(Forgiven|Undefined) || s.reachedLevel(m) && m.Stage >= s.Need(m)
}

// hasCause reports whether the send of m has any reason to fail.
func (s *State) hasCause(m *Post) bool {
	return m.Is(Canceled|Truncated|Undefined|Denied|Harmed) || s.Endpoint(m.At).stopped() || s.mayBeBroken(s.Endpoint(m.From()))
}

// MayFail reports whether the send of m can end in this error.
func (s *State) MayFail(m *Post, err ofi.Errno) bool {
	switch from := s.Endpoint(m.From()); {
	case !s.ExactErrors || m.Is(Undefined):
		return s.hasCause(m)
	case err == ofi.ErrTruncated:
		return m.Is(Truncated)
	case err == ofi.ErrDenied:
		return m.Is(Denied) || m.OneSided() && (s.Endpoint(m.At).Gone() || s.mayBeBroken(from))
	case err == ofi.ErrCanceled:
		return m.Is(Canceled|Harmed) || s.mayBeBroken(from)
	case err == ofi.ErrPeerGone:
		return s.Endpoint(m.At).stopped() || s.mayBeBroken(from)
	}
	return false
}
