package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// carriesMessage reports whether the entry stands for bytes that were placed.
func carriesMessage(entry *history.Entry) bool {
	return entry.Kind == ofi.EntryRecv && (entry.Err == ofi.OK || entry.Err == ofi.ErrTruncated)
}

func (r *receive) mayOwn(entry *history.Entry) bool {
	return r.context == entry.Context && (r.layout != nil || entry.Kind == ofi.EntryRecv)
}

func (j *judge) receiveEntry(s State, at int, entry *history.Entry) {
	e := s.endpoints[at]
	if !slices.ContainsFunc(e.receives, func(r *receive) bool { return r.mayOwn(entry) }) {
		j.strayEntry(e, entry)
		return
	}
	for i, m := range e.inbox {
		if m.holder == 0 || entry.Kind != ofi.EntryRecv {
			continue
		}
		if r := e.holderOf(m); e.receives[r].mayOwn(entry) && m.mayBeNamedBy(e.receives[r], entry) {
			j.endMessage(s, spot{at, i}, r, entry)
		}
	}
	if !carriesMessage(entry) {
		for i, r := range e.receives {
			if r.mayOwn(entry) {
				j.endEmptyHanded(s, at, i, entry)
			}
		}
	} else if len(j.next) == 0 && j.tells {
		j.diagnoseMessage(s, e, entry)
	}
}

// mayBeNamedBy reports whether the bytes that the recorder found can be those of m.
func (m *message) mayBeNamedBy(r *receive, entry *history.Entry) bool {
	return entry.Msg == 0 || entry.Msg == m.id || m.id == 0 || m.is(tainted) || r.tainted
}

// endMessage reads the entry of the message at p, which has claimed receive ri.
func (j *judge) endMessage(s State, p spot, ri int, entry *history.Entry) {
	e, m := s.endpoints[p.at], s.message(p)
	r := e.receives[ri]
	if carriesMessage(entry) {
		if m.stage != placed || j.misreports(s, e, m, r, entry) {
			return
		}
	} else if !m.is(lost) || entry.Source != "" && entry.Source != m.from || !s.lossMayBeCalled(e, m, r, entry.Err) {
		return
	}
	if e.awaitsEarlierEntry(m) && j.breaks(EntryOrder,
		"%v read the entry of %v before that of %v, which was matched first. Errors too come in that order.",
		e, m, e.earlierEntry(m)) {
		return
	}
	d := s.draft()
	if earlier := e.earlierEntry(m); earlier != nil {
		d.editMessage(spot{p.at, slices.Index(e.inbox, earlier)}).flags |= pardoned
	}
	if r.layout != nil && j.misplacesSlice(&d, p, ri, entry) {
		return
	}
	d.finishReceiving(p)
	j.endReceive(d, p.at, ri, entry)
}

// finishReceiving ends the receiver's interest in the message at p.
func (d *draft) finishReceiving(p spot) {
	m := d.editMessage(p)
	e := d.endpoints[p.at]
	m.holder, m.slot, m.turn = 0, 0, 0
	if !m.is(lost) {
		m.stage = seen
		if m.id != 0 && !m.is(forgettable) {
			if e.seen = e.seen.with(m.id); m.is(truncated) {
				e.cut = e.cut.with(m.id)
			}
		}
		if m.is(quiet) && m.is(outstanding) {
			m.handBack()
			l := d.editLink(d.indexOf(m.from), e.name)
			if l.quiet++; d.profile.QuietIsSilent {
				l.quiet = 1 // with no error entries to count, only "some" matters
			} else if m.is(truncated) {
				l.quietCut++
			}
		}
	}
	d.tidy(p)
}

// earlierEntry returns a message of m's sender whose entry must be read before m's, or nil.
func (e *endpoint) earlierEntry(m *message) *message {
	if m.turn == 0 || e.leaky {
		return nil
	}
	for _, other := range e.inbox {
		if other.holder != 0 && other.turn < m.turn && other.from == m.from && !other.is(pardoned) {
			return other
		}
	}
	return nil
}

func (e *endpoint) awaitsEarlierEntry(m *message) bool { return e.earlierEntry(m) != nil }

// lossMayBeCalled reports whether err is a fit name for the loss of m, which had claimed r.
func (s State) lossMayBeCalled(e *endpoint, m *message, r *receive, err ofi.Errno) bool {
	switch {
	case !s.profile.ExactErrors:
		return true
	case err == ofi.ErrCanceled:
		return m.is(canceled) || r.canceled || s.mayBeBroken(e)
	case err == ofi.ErrPeerGone:
		return s.named(m.from).gone() || s.mayBeBroken(e)
	}
	return false
}

// endEmptyHanded reads a bare release, or the error entry of a withdrawn receive.
func (j *judge) endEmptyHanded(s State, at, ri int, entry *history.Entry) {
	e := s.endpoints[at]
	r := e.receives[ri]
	d := s.draft()
	if entry.Kind == ofi.EntryRecv {
		named := entry.Err == ofi.ErrCanceled ||
			s.mayBeBroken(e) && (entry.Err == ofi.ErrPeerGone || !s.profile.ExactErrors)
		if (!s.mayEndInError(e, r) || !named) && (j.failsWithoutCause(s, e, r, entry) || r.status == taken) {
			return
		}
		if r = d.editReceive(at, ri); r.status == withdrawn {
			r.status = retired
		}
		r.failed = true
		if j.excuses(ErrorCause) && r.status == accepting {
			d.pardonDisplaced(at, ri, entry.Source)
		}
	}
	j.endReceive(d, at, ri, entry)
}

// mayEndInError reports whether r can give an error entry that is about no message.
func (s State) mayEndInError(e *endpoint, r *receive) bool {
	return r.status == withdrawn || r.status == retired && !r.failed && (r.canceled || s.mayBeBroken(e))
}

func (j *judge) failsWithoutCause(s State, e *endpoint, r *receive, entry *history.Entry) bool {
	held := slices.IndexFunc(e.inbox, func(m *message) bool { return m.holder == r.serial && !m.is(lost) })
	tooLong := slices.IndexFunc(e.inbox, func(m *message) bool {
		return m.length > r.length && (m.holder == r.serial || m.waiting() && r.accepts(m))
	})
	switch err := entry.Err; {
	case r.status == taken && held >= 0 && r.canceled:
		return j.breaks(Cancel, "%v read %v for %v, which %v had already taken. "+
			"Cancel cannot undo that: the entry had to be the message's.", e, err, r, e.inbox[held])
	case r.status == taken && held >= 0 && s.mayBeBroken(e):
		return j.breaks(ErrorCause, "%v read %v for %v, which %v had matched. "+
			"A break cannot lose it any more: the entry had to be the message's.", e, err, r, e.inbox[held])
	case r.failed:
		return j.breaks(Once, "%v read a second error entry for %v. Only its release was left to come.", e, r)
	case r.canceled || s.mayBeBroken(e):
		return j.breaks(ErrorCause, "%v read %v for %v, which does not name the cause. The error had to be canceled.", e, err, r)
	case tooLong >= 0:
		return j.breaks(Truncation, "%v read %v for %v, for which %v is too long. The error had to be truncated.",
			e, err, r, e.inbox[tooLong])
	case err == ofi.ErrPeerGone && slices.ContainsFunc(s.endpoints, (*endpoint).gone):
		return j.breaks(ErrorCause, "%v read %v for %v, but no message that was lost with a peer can have claimed it. "+
			"The receive had to take its message or stay posted.", e, err, r)
	}
	return j.breaks(ErrorCause, "%v read %v for %v, but nothing in the history causes that error. "+
		"The receive could only take a message or stay posted.", e, entry.Err, r)
}

// endReceive removes the receive if this entry is its final one.
func (j *judge) endReceive(d draft, at, ri int, entry *history.Entry) {
	e := d.endpoints[at]
	r := e.receives[ri]
	if r.layout == nil {
		d.removeReceive(at, ri)
		j.accept(d.State)
		return
	}
	if !entry.Releases() && r.status != released {
		j.accept(d.State)
		return
	}
	if r.status == accepting && j.breaks(Release, "%v read the release of %v, which still had room, "+
		"and which no message, cancel or break had ended. It had to stay posted.", e, r) {
		return
	}
	unread := slices.IndexFunc(e.inbox, func(m *message) bool { return m.holder == r.serial })
	switch {
	case unread < 0:
		d.removeReceive(at, ri)
	case r.status != released && !e.leaky && d.owesEntries(e) && j.breaks(ReleaseLast,
		"%v read the release of %v while the entry of %v in it was unread. The release had to come last.",
		e, r, e.inbox[unread]):
		return
	case j.Excused != 0 || r.status == released:
		d.editReceive(at, ri).status = released
	default:
		d.dropSlices(at, ri)
	}
	j.accept(d.State)
}

// owesEntries reports whether e's posts must still end in entries.
func (s State) owesEntries(e *endpoint) bool { return s.profile.FlushOnBreak || !s.mayBeBroken(e) }

// dropSlices removes a buffer together with entries that the application will never see.
func (d *draft) dropSlices(at, ri int) {
	serial := d.endpoints[at].receives[ri].serial
	for i, m := range slices.Backward(d.endpoints[at].inbox) {
		if m.holder == serial {
			m = d.editMessage(spot{at, i})
			m.flags |= pardoned
			d.finishReceiving(spot{at, i})
		}
	}
	d.removeReceive(at, ri)
}
