package onesided

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// memory is that of one region, or the one that several share. Of a byte in no cell nothing is known.
type memory struct {
	cells sorted[*cell] // by their ends
	// readers holds the looks and gets whose bytes may be yet to come, oldest first.
	readers []*transfer
	// last is the cell that was found last. Most calls look for one several times.
	last *cell
}

// from returns the cell that has a byte, or else the next.
func (mem *memory) from(at uint64) (c *cell, ok bool) {
	if c = mem.last; c == nil || at < c.lo || at >= c.hi {
		mem.last, _ = mem.cells.above(at)
	}
	return mem.last, mem.last != nil
}

func (mem *memory) remove(c *cell) {
	mem.last = nil
	mem.cells.remove(c.hi)
}

// cell is a span whose bytes have all had the same writes.
type cell struct {
	span
	// writes holds those that a reader may see, and the last few that it may not.
	writes  []*write
	pruneAt int
	// atomics says that some of them may be stretches.
	atomics bool
	sight   *sight
	// forgot is a time up to which a reader that began may see a write that has been dropped.
	forgot int64
	// owner is the region that was registered here last.
	owner *region
	// unwatched is one through which the application may have written here unseen.
	unwatched *region
}

// write is what one transfer puts in one span.
type write struct {
	by *transfer
	// region is the one through which it goes, if that is known.
	region *region
	// stretch is set if it stands for the atomics of one.
	stretch *stretch
	// witness is a reader that has seen it in this cell while it was in flight, and once says that it cannot come again.
	witness *transfer
	once    bool
	// crowd says that it stands for writes that were too many to keep.
	crowd bool
	span
	content
}

func (w *write) same(other *write) bool { return w.by == other.by && w.span == other.span }

// sight is what a reader has seen. A write that had settled before can explain no other byte afterwards.
type sight struct {
	content
	by *transfer
}

const (
	// maxWrites is how many writes a cell tells apart.
	maxWrites = 16
	// wide is the number of cells above which a call pays for them in effort.
	wide         = 16
	shortHistory = 1 << 16
)

// unknown is what memory held before the history.
var unknown = &write{by: &transfer{Action: calls.Action{Start: -1}, settled: -1}}

// wrote returns the write of one range of a transfer in r.
func (r *region) wrote(t *transfer, offset int, part calls.Part) *write {
	lo := r.place(part.Addr)
	w := &write{by: t, region: r, span: spanAt(lo, part.Len)}
	if t.Op != calls.Atomic {
		w.content = contentOf(&t.OneSided.Content, lo-uint64(offset))
	}
	return w
}

func (w *write) settled() int64 {
	settled := w.by.settled
	if w.once {
		settled = min(settled, w.witness.settled)
	}
	if w.by.link != nil && w.region != nil {
		settled = min(settled, w.region.stopped)
	}
	return settled
}

// behind reports whether w acts on each shared byte after an earlier write, if it acts at all.
func (w *write) behind(earlier *write) bool {
	switch {
	case earlier.settled() < w.by.Start, w.region != nil && w.by.link != nil && earlier.by == w.region.transfer:
		return true
	case w.stretch != nil:
		return w.stretch.follows(earlier)
	case earlier.stretch != nil:
		return earlier.stretch.precedes(w)
	}
	return ordered(earlier.by, w.by)
}

// landedBefore reports whether w was in memory before a time.
func (w *write) landedBefore(start int64) bool {
	return w.by.settled < start && w.by.landed && !w.by.astray
}

// ahead reports whether w has acted by the time that a reader does.
func (w *write) ahead(reader *transfer) bool {
	return w.landedBefore(reader.Start) || ordered(w.by, reader) || w.witness != nil && w.witness.precedes(reader)
}

// hides returns a write that has overwritten w for a reader, or nil.
func (c *cell) hides(w *write, reader *transfer) *write {
	for _, newer := range slices.Backward(c.writes) {
		if newer != w && newer.ahead(reader) && newer.behind(w) {
			return newer
		}
	}
	return nil
}

// actedBefore reports whether w is ahead of every reader that begins at a time or later.
func (w *write) actedBefore(start int64) bool {
	return w.landedBefore(start) || w.witness != nil && w.witness.settled < start
}

// within yields the cells that have bytes of a span.
func (mem *memory) within(s span) iter.Seq[*cell] {
	return func(yield func(*cell) bool) {
		for at := s.lo; at < s.hi; {
			c, ok := mem.from(at)
			if !ok || c.lo >= s.hi || !yield(c) {
				return
			}
			at = c.hi
		}
	}
}

// carve yields cells that make up just a span.
func (mem *memory) carve(s span, owner *region) iter.Seq[*cell] {
	return func(yield func(*cell) bool) {
		for at := s.lo; at < s.hi; {
			c, ok := mem.from(at)
			switch {
			case !ok || c.lo > at:
				end := s.hi
				if ok {
					end = min(end, c.lo)
				}
				c = &cell{span: span{at, end}, writes: []*write{unknown}, forgot: -1, owner: owner}
				mem.cells.insert(end, c)
			case c.lo < at:
				mem.split(c, at)
			}
			if c.hi > s.hi {
				c = mem.split(c, s.hi)
			}
			if at = c.hi; !yield(c) {
				return
			}
		}
	}
}

// split cuts a cell in two, and returns the lower.
func (mem *memory) split(c *cell, at uint64) *cell {
	lower := *c
	lower.hi, lower.writes, c.lo = at, slices.Clone(c.writes), at
	mem.cells.insert(at, &lower)
	return &lower
}

// isWide reports whether a span has more cells than there is effort for, which it spends.
func (m *Monitor) isWide(mem *memory, s span) bool {
	n := 0
	for range mem.within(s) {
		if n++; n > wide && !m.spend(4) {
			return true
		}
	}
	return false
}

func (m *Monitor) write(mem *memory, w *write) {
	if m.isWide(mem, w.span) {
		m.merge(mem, w.span, w.region)
	}
	for c := range mem.carve(w.span, w.region) {
		for i := 0; c.atomics && i < len(c.writes); i++ {
			if st := c.writes[i].stretch; st != nil {
				st.meet(w)
			}
		}
		if c.atomics = c.atomics || w.stretch != nil; len(c.writes) >= max(c.pruneAt, 4) {
			m.prune(mem, c)
		}
		if c.writes = append(c.writes, w); w.region != nil && w.by == w.region.transfer {
			c.registered(w.region)
		}
	}
}

func (c *cell) registered(r *region) {
	if c.owner = r; c.unwatched != nil && c.unwatched.closed < r.Start {
		c.unwatched = nil
	}
	if c.unwatched == nil && r.OneSided.Unwatched {
		c.unwatched = r
	}
}

// watched reports whether the history has every store to a span of r.
func (r *region) watched(s span) bool {
	for c := range r.memory.within(s) {
		if c.unwatched != nil {
			return false
		}
	}
	return !r.OneSided.Unwatched
}

// read notes a reader, whose bytes come later.
func (mem *memory) read(t *transfer) {
	if !t.Is(calls.Quiet) {
		mem.readers = keep(mem.readers, t, (*transfer).hasRead)
	}
}

func (t *transfer) hasRead() bool { return t.ended }

// horizon returns the start of the oldest reader that has yet to be judged.
func (m *Monitor) horizon(mem *memory) int64 {
	for len(mem.readers) > 0 && mem.readers[0].hasRead() {
		mem.readers[0], mem.readers = nil, mem.readers[1:]
	}
	if len(mem.readers) > 0 {
		return mem.readers[0].Start
	}
	return m.now.Start
}

// prune drops the writes that no reader can see any more, and makes one of the rest if they are too many.
func (m *Monitor) prune(mem *memory, c *cell) {
	// Writes that are gone serve only to tell a stale byte from a wrong one. Few are worth their room in a long history.
	spare := 1
	if m.serial < shortHistory {
		spare = maxWrites / 2
	}
	if c.drop(m.horizon(mem), spare); len(c.writes) >= maxWrites {
		c.drop(m.now.Start, 1)
	}
	if len(c.writes) >= maxWrites {
		all := m.crowd(c.span, c.writes)
		clear(c.writes)
		c.writes = append(c.writes[:0], all)
	}
	c.pruneAt = min(2*len(c.writes), maxWrites)
}

// drop drops the writes that were overwritten before a time, but for the last few.
func (c *cell) drop(before int64, spare int) {
	dead, forgot := uint64(0), c.forgot
	for _, newer := range c.writes {
		if !newer.actedBefore(before) {
			continue
		}
		for i, w := range c.writes {
			if dead>>i&1 == 0 && w != newer && newer.behind(w) && (w.stretch == nil || w.by.isSettled()) {
				dead, forgot = dead|1<<i, max(forgot, min(newer.by.settled, before-1))
			}
		}
	}
	if bits.OnesCount64(dead) <= spare {
		return
	}
	kept := c.writes[:0]
	for i, w := range c.writes {
		if dead>>i&1 == 0 || bits.OnesCount64(dead>>i) <= spare {
			kept = append(kept, w)
		}
	}
	clear(c.writes[len(kept):])
	c.writes, c.forgot = kept, forgot
}

// crowd returns one write of unknown bytes that stands for several.
func (m *Monitor) crowd(s span, writes []*write) *write {
	all := newGroup(writes[len(writes)-1].by)
	all.Start = -1
	last := int64(-1)
	for _, w := range writes {
		if all.wild = all.wild || w.by.wild; w.stretch != nil {
			w.stretch.spoil()
		}
		if w.settled() == never {
			all.include(w.by)
		} else {
			last = max(last, w.settled())
		}
	}
	if all.members == 0 {
		all.settled = last
	}
	return &write{by: all, span: s, crowd: true}
}

// merge makes one cell of a span, with a crowd for all its writes.
func (m *Monitor) merge(mem *memory, s span, owner *region) {
	var writes []*write
	all := &cell{span: s, forgot: -1, owner: owner}
	for c := range mem.carve(s, owner) {
		writes, all.forgot, all.unwatched = append(writes, c.writes...), max(all.forgot, c.forgot), cmp.Or(all.unwatched, c.unwatched)
		mem.remove(c)
	}
	all.writes = []*write{m.crowd(s, writes)}
	mem.cells.insert(s.hi, all)
}

// free forgets the quiet bytes of a region that no later one has taken over.
func (m *Monitor) free(r *region) {
	s := r.whole()
	if m.isWide(r.memory, s) {
		return
	}
	for c := range r.memory.within(s) {
		if c.owner == r && !slices.ContainsFunc(c.writes, func(w *write) bool { return w.settled() == never || w.by.wild }) {
			r.memory.remove(c)
		}
	}
}

func (m *Monitor) store(a *calls.Action) *transfer {
	t := newTransfer(a)
	if r := m.regionOf(a); r != nil {
		m.storeIn(r, t)
	} else {
		m.domainOf(a).misplace(t)
		m.strayInto(m.domainOf(a).shared, t)
	}
	return t
}

func (m *Monitor) storeIn(r *region, t *transfer) {
	m.write(r.memory, r.wrote(t, 0, calls.Part{Remote: t.OneSided.Remote, Len: t.Len}))
}

// strayInto lets t write anywhere in a memory.
func (m *Monitor) strayInto(mem *memory, t *transfer) {
	if mem.cells.len() > 0 {
		t.astray = true
		m.write(mem, &write{by: t, span: span{0, math.MaxUint64}})
	}
}
