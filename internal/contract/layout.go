package contract

import "github.com/ofispec/ofispec/internal/calls"

// Span is a closed range of offsets.
type Span struct{ Lo, Hi int }

// Intersect returns the offsets that are in both.
func (a Span) Intersect(b Span) Span { return Span{max(a.Lo, b.Lo), min(a.Hi, b.Hi)} }

// Empty reports whether there is no offset in a.
func (a Span) Empty() bool { return a.Lo > a.Hi }

// slice is one message's place in a multi-receive buffer.
//
// A provider may leave a gap before each slice, so a search claims a range of
// offsets and lets later entries narrow it. Each slice is bounded only by its
// neighbours, and every change is passed along the chain. So any offset in a
// range can be met, and the lowest of each can all be met together.
type slice struct {
	offset     Span
	length     int           // the bytes that it occupies, if the buffer is long enough
	ranged     *calls.Action // the send, if it claimed more than one offset
	prev, next Handle
	read       bool
}

// Settled is the offset that a claim of several has come to.
type Settled struct {
	Send   *calls.Action
	Offset int
}

func (sl *slice) end(size int) Span {
	return Span{min(sl.offset.Lo+sl.length, size), min(sl.offset.Hi+sl.length, size)}
}

// end returns where the last slice of buffer r can end.
func (s *State) end(r *Post) Span {
	if r.Is(jumbled) {
		return Span{0, r.Call.Len}
	}
	return s.slices.At(r.slice).end(r.Call.Len)
}

// Offsets returns where m can start in r, if it is to be truncated or if it is to fit.
func (s *State) Offsets(m, r *Post, cut bool) Span {
	size, offsets := r.Call.Len, Span{}
	if r.Multi() {
		end := s.end(r)
		offsets = Span{end.Lo, min(end.Hi+s.MaxGap, size)}
	}
	if cut {
		return offsets.Intersect(Span{size - m.size() + 1, size})
	}
	return offsets.Intersect(Span{0, size - m.size()})
}

// Offset returns the lowest offset that the slice of m can have.
func (s *State) Offset(m *Post) int { return s.slices.At(m.slice).offset.Lo }

// addSlice gives message m the next slice of buffer r. Both are being edited.
func (s *State) addSlice(m, r *Post, offsets Span) {
	sl := slice{offset: offsets, length: m.Call.Len, prev: r.slice}
	if m.Is(Truncated) && !s.FullDetails {
		sl.length = 0 // until its entry says how much was kept
	}
	if offsets.Lo < offsets.Hi {
		sl.ranged = m.Call
	}
	m.slice = s.slices.Add(sl)
	if r.slice != 0 {
		s.slices.Edit(r.slice).next = m.slice
	}
	if r.slice = m.slice; r.unread == 0 {
		r.unread = m.slice
	}
	s.passOn(r, m.slice)
}

// endWithin narrows a slice so that it ends in the span, and reports whether that changed it.
func (s *State) endWithin(r *Post, h Handle, end Span) bool {
	sl := s.slices.At(h)
	offsets := Span{end.Lo - sl.length, end.Hi - sl.length}
	if end.Hi >= r.Call.Len {
		offsets.Hi = r.Call.Len // what would pass the end is cut off
	}
	return s.narrow(h, offsets)
}

func (s *State) narrow(h Handle, offsets Span) bool {
	before := s.slices.At(h).offset
	if offsets = before.Intersect(offsets); offsets == before || offsets.Empty() {
		return false
	}
	s.slices.Edit(h).offset = offsets
	return true
}

// passOn narrows the slices on both sides of one that has changed.
func (s *State) passOn(r *Post, changed Handle) {
	if r.Is(jumbled) {
		return
	}
	for sl := s.slices.At(changed); sl.prev != 0 && s.endWithin(r, sl.prev, Span{sl.offset.Lo - s.MaxGap, sl.offset.Hi}); {
		sl = s.slices.At(sl.prev)
	}
	for sl := s.slices.At(changed); sl.next != 0; sl = s.slices.At(sl.next) {
		if end := sl.end(r.Call.Len); !s.narrow(sl.next, Span{end.Lo, end.Hi + s.MaxGap}) {
			break
		}
	}
}

// bound has the last slice of buffer r end in the span, and reports whether that is news.
func (s *State) bound(r *Post, end Span) bool {
	if r.slice == 0 || r.Is(jumbled) || !s.endWithin(r, r.slice, end) {
		return false
	}
	s.passOn(r, r.slice)
	return true
}

// reported returns the slice of m as its entry shows it. Its offset is empty if it cannot be so.
func (s *State) reported(m, r *Post, entry *calls.Action) slice {
	sl := *s.slices.At(m.slice)
	if sl.read = true; !entry.Delivers() {
		return sl
	}
	if entry.Is(calls.HasOffset) {
		sl.offset = sl.offset.Intersect(Span{entry.Offset, entry.Offset})
	}
	if m.Is(Truncated) && !s.FullDetails {
		limit := r.Call.Len
		if sl.next != 0 {
			limit = s.slices.At(sl.next).offset.Hi
		}
		sl.length, sl.offset.Hi = entry.Len, min(sl.offset.Hi, limit-entry.Len)
	}
	return sl
}

// readSlice notes that the entry of a slice was read, and forgets the slices that nothing can change any more.
func (s *State) readSlice(buffer, h Handle, sl slice) {
	r := s.posts.Edit(buffer)
	if sl.offset.Empty() {
		r.flags |= jumbled
		sl.offset = s.slices.At(h).offset
	}
	*s.slices.Edit(h) = sl
	s.passOn(r, h)
	for r.unread != 0 && s.slices.At(r.unread).read {
		passed := s.slices.At(r.unread)
		if passed.offset.Lo == passed.offset.Hi && passed.prev != 0 {
			s.dropSlices(passed.prev)
			s.slices.Edit(r.unread).prev = 0
		}
		r.unread = passed.next
	}
}

// dropSlices forgets a slice and all before it.
func (s *State) dropSlices(last Handle) {
	s.settle(last)
	for h := last; h != 0; {
		prev := s.slices.At(h).prev
		s.slices.Remove(h)
		h = prev
	}
}

func (s *State) settle(last Handle) {
	for h := last; h != 0; h = s.slices.At(h).prev {
		if sl := s.slices.At(h); sl.ranged != nil {
			s.settled = append(s.settled, Settled{sl.ranged, sl.offset.Lo})
		}
	}
}

// TakeSettled returns the offsets that have become final since it was last
// called. With all, as at the end of a history, every offset is.
func (s *State) TakeSettled(all bool) []Settled {
	for h := Handle(1); all && h < s.posts.Limit(); h++ {
		if r := s.Post(h); r.Call != nil && r.Call.Op == calls.Recv {
			s.settle(r.slice)
		}
	}
	settled := s.settled
	s.settled = nil
	return settled
}

// Jumbled reports whether the offsets in buffer r are no longer checked.
func (s *State) Jumbled(r *Post) bool { return r.Is(jumbled) }
