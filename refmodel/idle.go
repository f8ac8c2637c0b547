package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// idle is where "eventually" falls due: it is legal only if nothing is owed.
func (j *judge) idle(s State) {
	d := s.draft()
	for at, e := range s.endpoints {
		if e.life != live {
			continue
		}
		if s.owesEntries(e) && (j.owesReceives(&d, at) || j.owesMessages(&d, at) || j.owesSends(&d, at)) ||
			j.owesEvents(&d, at) {
			return
		}
	}
	for at, e := range s.endpoints {
		if e.life == live {
			j.settle(&d, at)
		}
	}
	d.tidyAll()
	j.accept(d.State)
}

// owes is breaks for a debt about a message. An excused debt is not raised again.
func (j *judge) owes(d *draft, p spot, rule Rule, format string, args ...any) bool {
	if j.breaks(rule, format, args...) {
		return true
	}
	d.editMessage(p).flags |= pardoned
	return false
}

func (j *judge) owesReceives(d *draft, at int) bool {
	e := d.endpoints[at]
	for i, r := range e.receives {
		stopped := false
		switch {
		case r.pardoned || r.status == released || r.status == taken:
			continue
		case r.layout != nil && r.canceled:
			stopped = j.breaks(Release, "at idle, %v has not read the release of %v, which it canceled. It had to come.", e, r)
		case d.broken(e):
			stopped = j.breaks(ShutdownFlush, "at idle, %v has no final entry for %v, though its connection broke%v. "+
				"The post had to be flushed.", e, r, d.breakLine(e))
		case r.canceled:
			stopped = j.breaks(Cancel, "at idle, %v has no entry for %v, which it canceled. It had to end canceled.", e, r)
		case r.layout != nil && (r.status != accepting || d.full(e, r)):
			stopped = j.breaks(Release, "at idle, %v has not read the release of %v, which has %d bytes left "+
				"and takes no more. It had to come.", e, r, r.length-r.layout.end(d.profile.MaxGap).lo)
		default:
			continue
		}
		if stopped {
			return true
		}
		d.editReceive(at, i).pardoned = true
	}
	return false
}

// full reports whether the room after the last slice of r calls for its release.
func (s State) full(e *endpoint, r *receive) bool {
	room := r.length - r.layout.end(s.profile.MaxGap).lo
	return r.layout.used() && !r.layout.lawless &&
		(room < e.config.MinMultiRecv || room == 0 && s.profile.ReleaseWhenFull)
}

func (s State) breakLine(e *endpoint) cite {
	if e.shut {
		return cite(e.endedAt)
	}
	return cite(s.named(e.peer).endedAt)
}

func (j *judge) owesMessages(d *draft, at int) bool {
	for i, m := range d.endpoints[at].inbox {
		e, p := d.endpoints[at], spot{at, i}
		if m.holder != 0 && !m.is(pardoned) {
			r := e.holderOf(m)
			if j.owes(d, p, Completes, "at idle, %v has no entry for %v, which %v must have taken. It had to come.",
				e, e.receives[r], m) {
				return true
			}
			d.editReceive(at, r).pardoned = true
		}
		r := d.overdue(e, i)
		if r == nil {
			continue
		}
		if from := d.named(m.from); from.life == closed && from.connectionless() && d.profile.DrainingClose {
			if j.owes(d, p, CloseDrains, "at idle, %v has not received %v, though %v fits it and %v's close%v gave ok. "+
				"Close had to see it arrive.", e, m, r, from, cite(from.endedAt)) {
				return true
			}
		} else if j.owes(d, p, Completes, "at idle, %v has not received %v, though %v is posted and fits it. "+
			"Its entry had to come.", e, m, r) {
			return true
		}
	}
	return false
}

// overdue returns a posted receive that waiting message i should have taken by now, or nil.
func (s State) overdue(e *endpoint, i int) *receive {
	m := e.inbox[i]
	if !m.waiting() || m.is(pardoned) {
		return nil
	}
	if !s.profile.NoHeadOfLine && m.stage < arrived {
		if lo, _ := e.from(m.from); slices.ContainsFunc(e.inbox[lo:i], (*message).waiting) {
			return nil
		}
	}
	if r := e.olderReceive(m, len(e.receives)); r >= 0 {
		return e.receives[r]
	}
	return nil
}

func (j *judge) owesSends(d *draft, at int) bool {
	e := d.endpoints[at]
	for p, m := range d.sentBy(e.name) {
		to, stopped := d.endpoints[p.at], false
		switch {
		case m.is(pardoned):
		case d.owesLateError(to, m):
			stopped = j.owes(d, p, LateError, "at idle, %v has had no error event about %v, which went%v without matching %v. "+
				"No entry can report that loss, so the event had to.", e, to, cite(to.endedAt), m)
		case d.owesQuietError(to, m):
			stopped = j.owes(d, p, Quiet, "at idle, %v has no error entry for the quiet %v, which cannot have reached "+
				"level %v before %v went%v. One had to come.", e, m, m.level, to, cite(to.endedAt))
		case !m.awaitsEntry():
		case d.broken(e):
			stopped = j.owes(d, p, ShutdownFlush, "at idle, %v has no entry for %v, though its connection broke%v. "+
				"The send had to be flushed.", e, m, d.breakLine(e))
		case to.gone():
			stopped = j.owes(d, p, PeerGone, "at idle, %v has no entry for %v, though %v is gone%v. "+
				"The send had to end, well or with peer_gone.", e, m, to, cite(to.endedAt))
		case m.is(lost):
			stopped = j.owes(d, p, Cancel, "at idle, %v has no entry for %v, which its cancel lost. It had to end canceled.", e, m)
		case m.stage == committed || m.stage == seen && m.level != ofi.LevelCommit:
			stopped = j.owes(d, p, Completes, "at idle, %v has no entry for %v, which %v has %v. It had to come.",
				e, m, to, m.stage)
		}
		if stopped {
			return true
		}
	}
	return false
}

// owesQuietError reports whether a quiet send must have failed, in a profile that says so with an entry.
func (s State) owesQuietError(to *endpoint, m *message) bool {
	return !s.profile.QuietIsSilent && m.is(quiet) && m.is(outstanding) && to.gone() &&
		m.stage < s.profile.stageFor(m.level)
}

func (j *judge) owesEvents(d *draft, at int) bool {
	e := d.endpoints[at]
	peer := d.named(e.peer)
	// Where a truncation may have broken it first, either side may be the one that did.
	told := !d.brokenByTruncation(e)
	if told && !e.shut && !e.sawShutdown && (peer.shut && !peer.gone() || peer.gone() && d.profile.ExactShutdownEvent) {
		if j.breaks(ShutdownEvent, "at idle, %v has had no shutdown event, though %v broke the connection%v. One had to come.",
			e, peer, cite(peer.endedAt)) {
			return true
		}
		d.editEndpoint(at).sawShutdown = true
	}
	if d.profile.EndOfStream && peer.finished && !e.sawEnd && !d.mayBeBroken(e) &&
		!slices.ContainsFunc(e.inbox, (*message).waiting) {
		if j.breaks(EndOfStream, "at idle, %v has had no end event, though %v has finished and all its messages are placed. "+
			"One had to come.", e, peer) {
			return true
		}
		d.editEndpoint(at).sawEnd = true
	}
	return false
}

// settle records what an idle has shown about one endpoint.
func (j *judge) settle(d *draft, at int) {
	e := d.editEndpoint(at)
	if d.profile.CreditsReturn {
		d.returnCredits(at, j.Call)
	}
	for _, l := range e.links {
		if l.quiet > 0 {
			edited := d.editLink(at, l.peer)
			edited.quiet, edited.quietCut = 0, 0
		}
	}
	e.unsettled = d.profile.DrainingClose &&
		slices.ContainsFunc(e.links, func(l link) bool { return l.dropped && !d.named(l.peer).gone() })
	for p, m := range d.sentBy(e.name) {
		if m.stage < seen && !m.is(lost) && !d.endpoints[p.at].gone() {
			e.unsettled = d.profile.DrainingClose
		}
	}
	for i, m := range e.inbox {
		if d.profile.PeekFinds && m.waiting() && !m.is(idled) {
			d.editMessage(spot{at, i}).flags |= idled
		}
	}
}
