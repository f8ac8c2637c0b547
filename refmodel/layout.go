package refmodel

import "slices"

// span is a closed range of offsets.
type span struct{ lo, hi int }

func (a span) intersect(b span) span { return span{max(a.lo, b.lo), min(a.hi, b.hi)} }
func (a span) empty() bool           { return a.lo > a.hi }

// layout is the geometry of a multi-receive buffer. A provider may leave a gap
// before each slice, so an offset is a range until a step or an entry fixes it.
// Slices form a chain, each bounded only by the one before, so one forward pass
// decides whether the ranges can all be met.
type layout struct {
	size    int
	cursor  span    // where the slices before those listed end
	folded  uint32  // how many of those there are
	slices  []slice // from the first one whose entry is unread
	minEnd  int     // a release has claimed that the last slice ends here or later
	lawless bool    // an excused breach has made the geometry meaningless
}

type slice struct {
	offset span
	length int // the bytes that it occupies, if the buffer is long enough
	read   bool
}

func (l *layout) count() uint32 { return l.folded + uint32(len(l.slices)) }
func (l *layout) used() bool    { return l.count() > 0 }

func (l *layout) clone() *layout {
	c := *l
	c.slices = slices.Clone(l.slices)
	return &c
}

// after returns where sl can end if the slice before it ends in cursor.
func (l *layout) after(cursor span, sl slice, gap int) span {
	offset := sl.offset.intersect(span{cursor.lo, cursor.hi + gap})
	if offset.empty() {
		return span{1, 0}
	}
	return span{min(offset.lo+sl.length, l.size), min(offset.hi+sl.length, l.size)}
}

// end returns where the last slice can end. It is empty if the slices cannot be laid out.
func (l *layout) end(gap int) span {
	if l.lawless {
		return span{0, l.size}
	}
	cursor := l.cursor
	for _, sl := range l.slices {
		if cursor = l.after(cursor, sl, gap); cursor.empty() {
			return cursor
		}
	}
	return cursor.intersect(span{l.minEnd, l.size})
}

// nextOffsets returns where a further message of this length can start, if it
// is to be truncated or if it is to fit.
func (l *layout) nextOffsets(length int, cut bool, gap int) span {
	end := l.end(gap)
	offsets := span{end.lo, min(end.hi+gap, l.size)}
	if cut {
		return offsets.intersect(span{l.size - length + 1, l.size})
	}
	return offsets.intersect(span{0, l.size - length})
}

// fold drops the leading slices whose entries are read.
func (l *layout) fold(gap int) {
	for len(l.slices) > 0 && l.slices[0].read {
		l.cursor = l.after(l.cursor, l.slices[0], gap)
		l.slices = l.slices[1:]
		l.folded++
	}
}
