package contract

import (
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Misreports returns the rules that an entry breaks by what it says of message m
// in receive r, leaving aside whether m can have got there.
func (s *State) Misreports(entry *calls.Action, m, r *Post) RuleSet {
	j := judge{State: s, a: entry, e: s.Endpoint(entry.Endpoint)}
	switch {
	case m.OneSided() != (entry.Kind == ofi.EntryNotice):
		return 1 << Payload
	case m.OneSided():
		j.mayReportNotice(m)
	default:
		j.mayReport(m, r)
	}
	return j.broken
}

func (j *judge) mayReport(m, r *Post) {
	a, e := j.a, j.e
	if a.Peer != calls.Nobody && a.Peer != m.From() {
		j.breaks(Payload, "%v read %v as the source of %v, which %v sent.", e, a.Peer, m, m.From())
	}
	if a.Is(calls.Tagged) && a.Tag != m.Call.Tag { // an untagged message may be reported with tag 0
		j.breaks(Payload, "%v read tag %#x for %v, which was not sent with it.", e, a.Tag, m)
	}
	if a.Err == ofi.OK {
		j.mayLeaveOut(m)
	}
	room := r.Call.Len // the most bytes that the message can have had
	if r.Multi() {
		room -= a.Offset
	}
	if a.Err == ofi.ErrTruncated {
		j.mayReportTruncation(m, r, room)
	} else {
		j.mayReportSuccess(m, r, room)
	}
	j.mayHoldTheseBytes(m, r)
}

// mayLeaveOut judges a success entry by what its queue promises.
func (j *judge) mayLeaveOut(m *Post) {
	a, e := j.a, j.e
	if e.bound.Format == calls.FormatTagged && m.Call.Is(calls.Tagged) && !a.Is(calls.Tagged) {
		j.breaks(Payload, "%v read %v with no tag, from a queue in the tagged format. The entry had to give %#x.", e, m, m.Call.Tag)
	}
	if e.bound.Source && e.Connectionless() && a.Peer == calls.Nobody && !m.Is(sourceless) {
		j.breaks(Payload, "%v read %v with no source, though it had asked for sources. The entry had to name %v.", e, m, m.From())
	}
	if (a.Is(calls.HasData) || m.Call.Is(calls.HasData)) && !j.carries(m, a.CQData()) {
		j.breaks(RemoteData, "%v read %s for %v, which was sent with %s.", e, spellData(a.CQData()), m, spellData(m.Call.CQData()))
	}
}

// carries reports whether the receiver of m may be shown this as its CQ data.
func (s *State) carries(m *Post, shown ofi.Optional[uint64]) bool {
	return s.Endpoint(m.From()).bound.Carries(&s.Endpoint(m.At).bound.Terms, m.Call.CQData(), shown)
}

func spellData(data ofi.Optional[uint64]) string {
	if !data.Present {
		return "no CQ data"
	}
	return fmt.Sprintf("the CQ data %#x", data.Value)
}

func (j *judge) mayHoldTheseBytes(m, r *Post) {
	if !j.a.Is(calls.Corrupt) || m.Is(tainted) || r.Is(tainted) {
		return
	}
	rule := Payload
	if j.a.Err == ofi.ErrTruncated && j.FullDetails {
		rule = ErrorDetails
	}
	j.breaks(rule, "%v found bytes in %v that no send held. It had to find what %v held when it was posted.", j.e, r, m)
}

func (j *judge) mayReportSuccess(m, r *Post, room int) {
	a, e, length := j.a, j.e, m.Call.Len
	kept := a.Len
	if !e.bound.Format.Holds(calls.FormatMsg) {
		kept = length
	}
	if r.Multi() && !a.Is(calls.HasOffset) && (length > 0 || j.FullDetails) && e.bound.Format.Holds(calls.FormatData) {
		j.breaks(Slices, "%v read %v in %v with no offset. The entry had to give one.", e, m, r)
	}
	pastTheEnd := r.Multi() && (kept > room || a.Offset < 0)
	if pastTheEnd {
		j.breaks(Slices, "%v read %v as %d bytes at offset %d of %v, which holds only %d. "+
			"It had to be truncated, or go to the next receive.", e, m, kept, a.Offset, r, r.Call.Len)
	}
	cut := !pastTheEnd && length > room && (kept == room || kept == length || a.Msg != 0)
	if cut {
		j.breaks(Truncation, "%v read success for %v, %d bytes long, in %d bytes of %v. The entry had to say truncated.",
			e, m, length, room, r)
	}
	if kept != length && (!cut || kept != room) {
		j.breaks(Payload, "%v read a length of %d for %v, which is %d bytes long.", e, kept, m, length)
	}
	if a.Peer == calls.Nobody && j.FullDetails {
		j.breaks(Payload, "%v read %v with no source. The entry had to name %v.", e, m, m.From())
	}
}

func (j *judge) mayReportTruncation(m, r *Post, room int) {
	a, e, length, full := j.a, j.e, m.Call.Len, j.FullDetails
	roomKnown := !r.Multi() || a.Is(calls.HasOffset)
	switch {
	case room < 0 || room > r.Call.Len:
		j.breaks(Slices, "%v read %v at offset %d of %v, which holds only %d bytes.", e, m, a.Offset, r, r.Call.Len)
	case a.Msg == 0 && a.Len > length && a.Len <= room:
		j.breaks(Payload, "%v read %d bytes kept of %v, which is only %d bytes long.", e, a.Len, m, length)
	case roomKnown && length <= room:
		j.breaks(Truncation, "%v read truncated for %v, though its %d bytes fit the %d of %v. The entry had to be a success.",
			e, m, length, room, r)
	case a.Len+a.Overflow == length && full && roomKnown && a.Len < room:
		j.breaks(ErrorDetails, "%v read that %v was truncated in %v with only %d bytes kept. They had to fill the room, which is %d.",
			e, m, r, a.Len, room)
	case a.Len+a.Overflow != length || a.Len > room || a.Overflow <= 0:
		j.breaks(ErrorDetails, "%v read that %v was truncated in %v with %d bytes kept and %d lost, "+
			"but it is %d bytes long. They had to add up to that, with at most %d kept.",
			e, m, r, a.Len, a.Overflow, length, min(room, length-1))
	}
	if full && a.Peer == calls.Nobody {
		j.breaks(ErrorDetails, "%v read that %v was truncated, with no source to ask for it again. The entry had to name %v.", e, m, m.From())
	}
	if full && !roomKnown {
		j.breaks(ErrorDetails, "%v read that %v was truncated in %v, with no offset. The entry had to give one.", e, m, r)
	}
}

// mayLieThere judges where an entry puts a slice, against the slices around it.
func (j *judge) mayLieThere(m, r *Post) {
	a, e, sl := j.a, j.e, j.reported(m, r, j.a)
	const geometry = 1<<Slices | 1<<Truncation | 1<<ErrorDetails // these leave its extent in doubt
	if j.broken&geometry != 0 || r.Is(jumbled) || m.Is(Truncated) == (a.Err == ofi.ErrTruncated) && !sl.offset.Empty() {
		return
	}
	start := j.slices.At(sl.prev).end(r.Call.Len)
	switch {
	case !a.Is(calls.HasOffset):
		j.breaks(Truncation, "%v read truncated for %v with %d bytes kept, which no place left in %v can explain.", e, m, a.Len, r)
	case a.Offset < start.Lo || a.Offset > start.Hi+j.MaxGap:
		j.breaks(Slices, "%v read %v at offset %d of %v, where the slices before it end at %d. It had to start from %d to %d.",
			e, m, a.Offset, r, start.Lo, start.Lo, min(start.Hi+j.MaxGap, r.Call.Len))
	case r.Is(stretched) && sl.next == 0:
		j.breaks(Release, "%v read %v at offset %d of %v, which leaves too much room for the buffer to be released. "+
			"It had to stay posted.", e, m, a.Offset, r)
	default:
		j.breaks(Slices, "%v read %v at offset %d of %v, where it runs into the slice after it. Slices never overlap.", e, m, a.Offset, r)
	}
}
