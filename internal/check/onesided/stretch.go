package onesided

import (
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// word names the 8 bytes of an atomic.
type word struct {
	memory *memory
	place  uint64
}

// stretch is the atomics on one word, from a time when none is in flight to the next.
// To other readers it is one write, of unknown bytes until it is over.
type stretch struct {
	word
	write *write
	last  *transfer
	// members is how many have yet to leave, and size how many have joined.
	members, size int
	// ahead holds the writes in flight that all its atomics are ordered behind, and behind those that are ordered behind them all.
	ahead, behind []*write
	// relied holds the transfers whose order it rests on.
	relied []*transfer
	// spoiled says that it has raced with another write, or broken a rule, so that the word may hold anything.
	spoiled bool
	// others are what it may have left instead of the content of its write.
	others []content
	chain  chain
	search search
	// whole is a search that takes nothing, and also holds the readers that have met the stretch. It is kept while that is short.
	whole search
}

// hasPlainWord reports whether t is an atomic whose effect is known.
func (t *transfer) hasPlainWord() bool {
	x := t.OneSided
	return x.Fn <= ofi.CompareSwap && t.Len == calls.WordSize && x.Remote.Addr%calls.WordSize == 0 && len(x.Parts) == 0
}

func (m *Monitor) joinStretch(r *region, s span, t *transfer) {
	at := word{r.memory, s.lo}
	st := m.stretches[at]
	if st == nil {
		st = m.newStretch(r, s, t)
		m.stretches[at] = st
	}
	if len(st.behind) > 0 || t.Start < m.now.Start || slices.ContainsFunc(st.ahead, func(w *write) bool { return !w.overBefore(t) }) {
		st.spoil()
	}
	if t.stretch, st.last, st.members, st.size = st, t, st.members+1, st.size+1; !st.spoiled {
		st.chain.join(t)
		st.whole = st.whole.with(t)
		m.joinSearch(st, t)
	}
}

// overBefore reports whether w is done with its bytes by the time that t acts.
func (w *write) overBefore(t *transfer) bool { return w.settled() < t.Start || ordered(w.by, t) }

func (m *Monitor) newStretch(r *region, s span, first *transfer) *stretch {
	st := &stretch{word: word{r.memory, s.lo}}
	st.write = &write{by: newGroup(first), region: r, span: s, stretch: st}
	for c := range r.memory.within(s) {
		for _, w := range c.writes {
			hides := func(newer *write) bool { return newer != w && newer.actedBefore(first.Start) && newer.behind(w) }
			if w.settled() >= first.Start && !slices.ContainsFunc(c.writes, hides) {
				st.ahead, st.relied = append(st.ahead, w), append(st.relied, w.by)
			}
		}
	}
	var room [maxValues]uint64
	values := m.values(room[:0], &view{reader: first, region: r, span: s})
	st.chain.begin(values)
	st.search.begin(values)
	st.whole.states = st.search.states
	m.write(r.memory, st.write)
	return st
}

// maxValues is the most values that a word is known to be among.
const maxValues = 16

// values appends those that a word may hold for a reader, or none if they are unknown or too many.
func (m *Monitor) values(values []uint64, v *view) []uint64 {
	if m.blind {
		return nil
	}
	values = append(values, 0)
	covered := v.lo
	for c := range v.region.memory.within(v.span) {
		var room [2 * maxWrites]source
		sources, s := m.sources(room[:0], c, v), c.and(v.span)
		if s.lo > covered {
			return nil
		}
		// Writes that have raced mix byte by byte.
		step := uint64(1)
		if len(sources) == 1 || s == v.span && m.wordsAreWhole(v, sources) {
			step = s.hi - s.lo
		}
		for covered = s.lo; covered < s.hi && len(values) > 0; covered += step {
			values = combine(values, c, sources, span{covered, covered + step}, v.lo)
		}
	}
	if covered < v.hi {
		return nil
	}
	return values
}

// combine gives each value each of the pieces that the sources may have in a span of the word at some place.
func combine(values []uint64, c *cell, sources []source, s span, word uint64) []uint64 {
	var room [2 * maxWrites]uint64
	pieces := room[:0]
	for _, from := range sources {
		piece, possible := uint64(0), true
		for at := s.lo; at < s.hi; at++ {
			b, known := from.at(at)
			if from.pinned {
				seen, _ := c.sight.at(at)
				b, known, possible = seen, true, possible && (!known || b == seen)
			}
			if piece |= uint64(b) << (8 * (at - word)); !known {
				return nil
			}
		}
		if possible && !slices.Contains(pieces, piece) {
			pieces = append(pieces, piece)
		}
	}
	n := len(values)
	if len(pieces) == 0 || n*len(pieces) > maxValues {
		return nil
	}
	for _, piece := range pieces[1:] {
		for _, value := range values[:n] {
			values = append(values, value|piece)
		}
	}
	for i := range n {
		values[i] |= pieces[0]
	}
	return values
}

func (st *stretch) spoil() {
	if st.members > 0 || st.size == 0 {
		*st = stretch{word: st.word, write: st.write, last: st.last, members: st.members, size: st.size, spoiled: true}
	}
}

// meet deals with a write that begins on the word.
func (st *stretch) meet(w *write) {
	if st.members == 0 || st.spoiled {
		return
	}
	if len(st.search.states) == 0 || len(st.behind) > maxWrites {
		st.spoil()
		return
	}
	for _, t := range st.search.queue {
		if t.settled >= w.by.Start && !ordered(t, w.by) {
			st.spoil()
			return
		} else if t.settled >= w.by.Start {
			st.relied = append(st.relied, t)
		}
	}
	st.behind = append(st.behind, w)
}

func (st *stretch) follows(w *write) bool { return slices.ContainsFunc(st.ahead, w.same) }
func (st *stretch) precedes(w *write) bool {
	return slices.ContainsFunc(st.behind, w.same) && st.sound()
}

// sound reports whether nothing has raced with the stretch.
func (st *stretch) sound() bool {
	return !st.spoiled && !slices.ContainsFunc(st.relied, func(t *transfer) bool { return t.doubtful() || t.garbled() })
}

// fetched judges the value that an atomic's entry brings.
func (m *Monitor) fetched(t *transfer, entry *calls.Action) {
	st := t.stretch
	if st == nil || !t.takeOld(entry) {
		return
	}
	st.search.latest, st.search.latestLine = t, entry.Line
	if b := m.judgeOld(st, t); b != nil {
		m.reportIn(st.write.region, st.write.span, b)
		st.spoil()
	} else if st.sound() {
		st.chain.fetched(t)
	}
}

// takeOld notes the value in an entry, and reports whether there is one to go by.
func (t *transfer) takeOld(entry *calls.Action) bool {
	if entry.OneSided != nil && t.Fetches() && !t.astray && !t.spoilt && !t.undefined() {
		t.old = entry.OneSided.Value
	}
	return t.old.Present
}

// judgeOld judges what an atomic has fetched, and changes nothing.
func (m *Monitor) judgeOld(st *stretch, t *transfer) *contract.Breach {
	if !st.sound() {
		return nil
	}
	var s story
	rule, broken := st.chain.refutes(t, &s)
	// Searching at every fetch finds the first line that is wrong, and is for when there is effort to spare.
	if !broken && m.effort > maxEffort/2 {
		rule, broken = m.refutes(st, &s)
	}
	if !broken {
		return nil
	}
	return m.blameOld(st, t, rule, &s)
}

// blameOld tells of a wrong value, which may be that of a write which was overwritten before the stretch.
func (m *Monitor) blameOld(st *stretch, t *transfer, rule contract.Rule, why *story) *contract.Breach {
	var s story
	r, got := st.write.region, wordAt(st.place, t.old.Value)
	s.add("%v brought %v the value %d from address %d of region %s", &t.Action, t.Endpoint, t.old.Value, r.addr(st.place), calls.Quote(r.OneSided.Region))
	v := &view{reader: t, region: r, span: st.write.span}
	for c := range r.memory.within(v.span) {
		stale := func(w *write) bool {
			newer := c.hides(w, t)
			return len(w.pattern) > 0 && c.and(v.span) == v.span && w.differs(&got, v.span) == v.hi && newer != nil && newer.stretch == nil
		}
		if rule, ok := m.explain(&s, v, c, "is", stale); ok {
			return m.told(rule, &s)
		}
	}
	s.add(why.format.String(), why.args...)
	return m.told(rule, &s)
}

// release takes an atomic from its stretch, once it has settled and no value is to come.
func (m *Monitor) release(t *transfer) {
	st := t.stretch
	if st == nil || !t.isSettled() || t.Fetches() && !t.ended && !t.Is(calls.Quiet) && t.landed {
		return
	}
	if t.stretch = nil; !st.sound() {
		st.spoil()
	}
	if !st.spoiled {
		st.chain.leave(t)
		m.advance(st, st.members == 1)
	}
	if st.members--; st.members > 0 {
		return
	}
	delete(m.stretches, st.word)
	w, values := st.write, st.search.values()
	if value, known := st.chain.final(); known && !st.spoiled {
		values = append(values[:0], value)
	}
	for i, value := range values {
		if i == 0 {
			w.content = wordAt(st.place, value)
		} else {
			st.others = append(st.others, wordAt(st.place, value))
		}
	}
	st.search, st.chain, st.last = search{}, chain{}, t
	if w.by.landed, w.by.proof = !st.spoiled, t.proof; !t.landed {
		w.by.proof = m.because(contract.Lands)
	}
	m.settle(w.by)
}

// meanwhile returns the stretch that alone decides what a reader in flight with it sees in a cell, if there is one.
func (m *Monitor) meanwhile(c *cell, reader *transfer) *stretch {
	if !c.atomics || m.effort < maxEffort/2 || reader.Start <= c.forgot {
		return nil
	}
	i := slices.IndexFunc(c.writes, func(w *write) bool { return w.stretch != nil && w.by.settled >= reader.Start })
	if i < 0 {
		return nil
	}
	st := c.writes[i].stretch
	races := func(t *transfer) bool { return t.Op == calls.Atomic && !t.precedes(reader) && !reader.precedes(t) }
	switch {
	case len(st.whole.states) == 0 || !st.sound() || !m.profile.WholeWords && slices.ContainsFunc(st.whole.queue, races),
		slices.ContainsFunc(c.writes[:i], func(w *write) bool { return !w.overBefore(reader) }),
		slices.ContainsFunc(c.writes[i+1:], func(w *write) bool { return !reader.precedes(w.by) }):
		return nil
	}
	return st
}

// garbles reports whether w is a stretch whose atomics let a reader see anything. They do so until they land, even once a put has overwritten them.
func (m *Monitor) garbles(w *write, reader *transfer) bool {
	if w.stretch == nil || m.profile.WholeWords || reader.Op == calls.Atomic || w.by.settled < reader.Start || w.by.Start > reader.settled {
		return false
	}
	queue := w.stretch.whole.queue
	return len(queue) == 0 || slices.ContainsFunc(queue, func(t *transfer) bool {
		return t.Op == calls.Atomic && !t.precedes(reader) && !reader.precedes(t)
	})
}

// withReader returns the whole of a stretch with a reader that has seen some bytes of its word.
func (st *stretch) withReader(reader *transfer, seen *content, s span) search {
	t := &transfer{Action: reader.Action, link: reader.link, fence: reader.fence, settled: reader.settled, rare: &rare{}}
	t.landed, t.old.Present = true, true
	for at := s.lo; at < s.hi; at++ {
		b, _ := seen.at(at)
		t.old.Value, t.mask = t.old.Value|uint64(b)<<(8*(at-st.place)), t.mask|0xff<<(8*(at-st.place))
	}
	return st.whole.with(t)
}

// seenAtOnce reports whether a view shows some bytes of the word at one instant. A reader of a part of it takes each at its own.
func (st *stretch) seenAtOnce(v *view, s span) bool {
	return v.and(st.write.span) == st.write.span || s.hi-s.lo == 1
}

// judgeMeanwhile judges what a reader has seen of a word that had atomics in flight.
func (m *Monitor) judgeMeanwhile(v *view, st *stretch, seen *content, s span) *contract.Breach {
	if !st.seenAtOnce(v, s) {
		for at := s.lo; at < s.hi; at++ {
			if b := m.judgeMeanwhile(v, st, seen, span{at, at + 1}); b != nil {
				return b
			}
		}
		return nil
	}
	whole := st.withReader(v.reader, seen, s)
	if len(whole.states) == 0 || m.possible(&whole, true) {
		return nil
	}
	var why story
	why.saw(v, seen.hex(s), s.lo)
	return m.told(m.explainOrder(&whole, &why), &why)
}

// searchOpenStretches judges the values that were waiting for those of other atomics.
func (m *Monitor) searchOpenStretches() {
	open := slices.SortedFunc(maps.Values(m.stretches), func(a, b *stretch) int { return a.last.Line - b.last.Line })
	for _, st := range open {
		var s story
		if m.effort = max(m.effort, 16*wage); st.sound() && st.search.latest != nil {
			if rule, broken := m.refutes(st, &s); broken {
				m.refuted(st, rule, &s)
			}
		}
	}
}

// refuted reports a stretch that has no order, at the latest entry that brought a value.
func (m *Monitor) refuted(st *stretch, rule contract.Rule, why *story) {
	t := st.search.latest
	b := m.blameOld(st, t, rule, why)
	b.Action = &calls.Action{Op: calls.Read, Line: st.search.latestLine, End: t.settled}
	m.reportIn(st.write.region, st.write.span, b)
	st.spoil()
}
