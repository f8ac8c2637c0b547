package refmodel

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// misreports checks what an entry says against message m in receive r, leaving
// aside whether m can have got there. It reports whether a breach stops the action.
func (j *judge) misreports(s State, e *endpoint, m *message, r *receive, entry *history.Entry) bool {
	if entry.Source != "" && entry.Source != m.from &&
		j.breaks(Payload, "%v read %v as the source of %v, which %v sent.", e, entry.Source, m, m.from) {
		return true
	}
	if !m.hasTag(entry.Tag) &&
		j.breaks(Payload, "%v read tag %#x for %v, which was not sent with it.", e, entry.Tag.Value, m) {
		return true
	}
	if entry.Err == ofi.ErrTruncated {
		return j.misreportsTruncation(s, e, m, r, entry)
	}
	room := r.room(entry)
	switch {
	case r.layout != nil && !entry.Offset.Present && (m.length > 0 || s.profile.FullDetails):
		return j.breaks(Slices, "%v read %v in %v with no offset. The entry had to give one.", e, m, r)
	case r.layout != nil && (entry.Len > room || entry.Offset.Value < 0):
		return j.breaks(Slices, "%v read %v as %d bytes at offset %d of %v, which holds only %d. "+
			"It had to be truncated, or go to the next receive.", e, m, entry.Len, entry.Offset.Value, r, r.length)
	case m.length > room && (entry.Len == room || entry.Len == m.length || entry.Msg != 0):
		return j.breaks(Truncation, "%v read success for %v, %d bytes long, in %d bytes of %v. "+
			"The entry had to say truncated.", e, m, m.length, room, r)
	case entry.Len != m.length:
		return j.breaks(Payload, "%v read a length of %d for %v, which is %d bytes long.", e, entry.Len, m, m.length)
	case entry.Source == "" && s.profile.FullDetails:
		return j.breaks(Payload, "%v read %v with no source. The entry had to name %v.", e, m, m.from)
	}
	return j.corrupts(Payload, e, m, r, entry)
}

// room returns the most bytes that the entry's message can have had in r.
func (r *receive) room(entry *history.Entry) int {
	if r.layout != nil && entry.Offset.Present {
		return r.length - entry.Offset.Value
	}
	return r.length
}

func (j *judge) corrupts(rule Rule, e *endpoint, m *message, r *receive, entry *history.Entry) bool {
	return entry.Corrupt && !m.is(tainted) && !r.tainted && j.breaks(rule,
		"%v found bytes in %v that no send held. It had to find what %v held when it was posted.", e, r, m)
}

func (j *judge) misreportsTruncation(s State, e *endpoint, m *message, r *receive, entry *history.Entry) bool {
	room, full := r.room(entry), s.profile.FullDetails
	roomKnown := r.layout == nil || entry.Offset.Present
	switch {
	case room < 0 || room > r.length:
		return j.breaks(Slices, "%v read %v at offset %d of %v, which holds only %d bytes.",
			e, m, entry.Offset.Value, r, r.length)
	case entry.Msg == 0 && entry.Len > m.length && entry.Len <= room:
		return j.breaks(Payload, "%v read %d bytes kept of %v, which is only %d bytes long.", e, entry.Len, m, m.length)
	case roomKnown && m.length <= room:
		return j.breaks(Truncation, "%v read truncated for %v, though its %d bytes fit the %d of %v. "+
			"The entry had to be a success.", e, m, m.length, room, r)
	case entry.Len+entry.Overflow == m.length && full && roomKnown && entry.Len < room:
		return j.breaks(ErrorDetails, "%v read that %v was truncated in %v with only %d bytes kept. "+
			"They had to fill the room, which is %d.", e, m, r, entry.Len, room)
	case entry.Len+entry.Overflow != m.length || entry.Len > room || entry.Overflow <= 0:
		return j.breaks(ErrorDetails, "%v read that %v was truncated in %v with %d bytes kept and %d lost, "+
			"but it is %d bytes long. They had to add up to that, with at most %d kept.",
			e, m, r, entry.Len, entry.Overflow, m.length, min(room, m.length-1))
	case full && entry.Source == "":
		return j.breaks(ErrorDetails, "%v read that %v was truncated, with no source to ask for it again. "+
			"The entry had to name %v.", e, m, m.from)
	case full && !roomKnown:
		return j.breaks(ErrorDetails, "%v read that %v was truncated in %v, with no offset. "+
			"The entry had to give one.", e, m, r)
	case full:
		return j.corrupts(ErrorDetails, e, m, r, entry)
	}
	return j.corrupts(Payload, e, m, r, entry)
}

// misplacesSlice fixes the slice of the message at p as its entry reports it,
// and reports whether a breach stops the action.
func (j *judge) misplacesSlice(d *draft, p spot, ri int, entry *history.Entry) bool {
	e, m, gap := d.endpoints[p.at], d.message(p), d.profile.MaxGap
	r := d.editReceive(p.at, ri)
	before, l := r.layout, r.layout.clone()
	r.layout = l
	sl := &l.slices[m.slot-l.folded]
	sl.read = true
	if carriesMessage(entry) {
		if entry.Offset.Present {
			sl.offset = sl.offset.intersect(span{entry.Offset.Value, entry.Offset.Value})
		}
		if m.is(truncated) && !d.profile.FullDetails {
			sl.length, sl.offset.hi = entry.Len, min(sl.offset.hi, l.size-entry.Len)
		}
		if m.is(truncated) != (entry.Err == ofi.ErrTruncated) || !l.lawless && l.end(gap).empty() {
			if j.Excused == 0 || j.blamesLayout(e, m, r, before, entry, gap) {
				return j.blamesLayout(e, m, r, before, entry, gap)
			}
			l.lawless = true
		}
	}
	l.fold(gap)
	return false
}

func (j *judge) blamesLayout(e *endpoint, m *message, r *receive, l *layout, entry *history.Entry, gap int) bool {
	if j.excuses(Truncation) || j.excuses(ErrorDetails) {
		return false
	}
	if !entry.Offset.Present {
		return j.breaks(Truncation, "%v read truncated for %v with %d bytes kept, "+
			"which no place left in %v can explain.", e, m, entry.Len, r)
	}
	earlier := layout{size: l.size, cursor: l.cursor, slices: l.slices[:m.slot-l.folded]}
	start := earlier.end(gap)
	if offset := entry.Offset.Value; offset >= start.lo && offset <= start.hi+gap {
		if l.minEnd > 0 && len(l.slices) == len(earlier.slices)+1 {
			return j.breaks(Release, "%v read %v at offset %d of %v, which leaves too much room "+
				"for the buffer to be released. It had to stay posted.", e, m, offset, r)
		}
		return j.breaks(Slices, "%v read %v at offset %d of %v, where it runs into the slice after it. "+
			"Slices never overlap.", e, m, offset, r)
	}
	return j.breaks(Slices, "%v read %v at offset %d of %v, where the slices before it end at %d. "+
		"It had to start from %d to %d.", e, m, entry.Offset.Value, r, start.lo, start.lo, min(start.hi+gap, l.size))
}

// diagnoseMessage finds the best reason why no message explains the entry.
func (j *judge) diagnoseMessage(s State, e *endpoint, entry *history.Entry) {
	for ri, r := range e.receives {
		if !r.mayOwn(entry) {
			continue
		}
		for i, m := range e.inbox {
			if m.stage < seen && m.mayBeNamedBy(r, entry) && (m.holder != r.serial || m.stage != placed) &&
				!j.misreports(s, e, m, r, entry) {
				j.blameMatch(e, i, ri)
			}
		}
		j.breaksWith(entry, Payload, "%v read %d bytes in %v, but no send to it that is still to be received explains them. "+
			"The receive could only stay posted.", e, entry.Len, r)
	}
}

// blameMatch says why message i is not in receive ri.
func (j *judge) blameMatch(e *endpoint, i, ri int) {
	m, r := e.inbox[i], e.receives[ri]
	switch {
	case m.is(lost):
		j.breaks(Payload, "%v received %v, which earlier calls show to be lost.", e, m)
	case m.holder == r.serial:
		j.breaks(Payload, "%v received %v, which is not placed yet.", e, m)
	case !fits(m, &r.filter):
		j.breaks(MatchOrder, "%v received %v in %v, whose tag or source filter it does not fit.", e, m, r)
	case r.status == withdrawn && r.canceled:
		j.breaks(Cancel, "%v received %v in %v, which it cannot have matched before the cancel returned. "+
			"The receive had to end canceled.", e, m, r)
	case r.status == withdrawn:
		j.breaks(ShutdownFlush, "%v received %v in %v, which the broken connection had flushed before they could match. "+
			"The receive had to end in an error.", e, m, r)
	case r.status == released:
		j.breaks(ReleaseLast, "%v received %v in %v after its release.", e, m, r)
	case m.holder != 0:
		j.breaks(MatchOrder, "%v received %v in %v, but it had to take the older %v.", e, m, r, e.receives[e.holderOf(m)])
	case e.earlierMessage(i, &r.filter) >= 0:
		j.breaks(MatchOrder, "%v received %v in %v, but %v was sent first and fits it too. That one had to match first.",
			e, m, r, e.inbox[e.earlierMessage(i, &r.filter)])
	case e.olderReceive(m, ri) >= 0:
		j.breaks(MatchOrder, "%v received %v in %v, but the older %v fits it too. It had to take that one.",
			e, m, r, e.receives[e.olderReceive(m, ri)])
	case r.status != accepting:
		j.breaks(MatchOrder, "%v received %v in %v, which earlier calls show to be used up.", e, m, r)
	case r.layout != nil:
		j.breaks(Slices, "%v received %v at a place in %v that the other slices rule out.", e, m, r)
	default:
		j.breaks(Payload, "%v received %v, which has not claimed %v yet.", e, m, r)
	}
}
