package onesided

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
)

// view is what one look or get has seen in one range.
type view struct {
	reader *transfer
	region *region
	span
	content
	hash string
}

func (m *Monitor) beginLook(a *calls.Action) *transfer {
	t := newTransfer(a)
	if t.region = m.regionOf(a); t.region != nil {
		t.region.memory.read(t)
	}
	return t
}

func (m *Monitor) endLook(t *transfer) {
	var one [1]view
	t.settled, t.region = t.End, m.regionOf(&t.Action)
	m.see(m.viewsOfLook(one[:0], t))
	t.ended = true
}

func (m *Monitor) endGet(t *transfer, entry *calls.Action) {
	var one [1]view
	m.see(m.viewsOfGet(one[:0], t, entry))
}

func (m *Monitor) viewsOfLook(views []view, t *transfer) []view {
	x := t.OneSided
	if t.region == nil {
		m.skip(&t.Action, "its region was deregistered long before")
		return nil
	}
	lo := t.region.place(x.Remote.Addr)
	return append(views, view{t, t.region, spanAt(lo, t.Len), contentOf(&x.Content, lo), x.Content.Hash})
}

func (m *Monitor) viewsOfGet(views []view, t *transfer, entry *calls.Action) []view {
	switch {
	case entry.OneSided == nil || t.barred || t.spoilt || t.undefined():
		return nil
	case t.astray:
		m.skip(&t.Action, "more than one region may have served it")
		return nil
	}
	got, i := &entry.OneSided.Content, 0
	for offset, part := range t.Ranges() {
		if r := *t.servedBy(i); r != nil {
			lo := r.place(part.Addr)
			v := view{t, r, spanAt(lo, part.Len), contentOf(got, lo-uint64(offset)), ""}
			if part.Len == t.Len {
				v.hash = got.Hash
			}
			views = append(views, v)
		}
		i++
	}
	return views
}

// see judges what a reader has seen, and learns from it.
func (m *Monitor) see(views []view) {
	told := false
	for i := range views {
		v := &views[i]
		b, pins := m.judgeView(v)
		if b == nil {
			if pins {
				m.learn(v)
			}
			continue
		}
		if !told {
			m.reportIn(v.region, v.span, b)
		}
		// Whatever went wrong here has been told. These bytes are unknown until they are overwritten.
		excuse := newGroup(v.reader)
		told, excuse.Start, excuse.settled, excuse.wild = true, -1, m.now.End, true
		m.write(v.region.memory, &write{by: excuse, span: v.span})
	}
}

// judgeView returns the breach that a view shows, if any, and else whether it tells more than was known.
func (m *Monitor) judgeView(v *view) (b *contract.Breach, pins bool) {
	mem := v.region.memory
	if m.blind {
		m.skip(&v.reader.Action, "a touch may have reached too many buffers")
		return nil, false
	}
	for run, seen := range v.runs(v.span) {
		if m.isWide(mem, run) {
			m.skip(&v.reader.Action, "it spans too many earlier writes")
			return nil, pins
		}
		covered := run.lo
		for c := range mem.within(run) {
			var room [2 * maxWrites]source
			sources, s := m.sources(room[:0], c, v), c.and(run)
			if at, torn := m.unexplained(v, sources, c, &seen, s); at < s.hi {
				return m.blame(v, c, &seen, at, torn), false
			}
			if st := m.meanwhile(c, v.reader); st != nil {
				if b := m.judgeMeanwhile(v, st, &seen, s); b != nil {
					return b, false
				}
			}
			pins = pins || s.lo > covered || len(sources) != 1 || len(sources[0].pattern) == 0
			covered = s.hi
		}
		pins = pins || covered < run.hi
	}
	return m.judgeHash(v), pins
}

// source is what a reader may find in a cell.
type source struct {
	*content
	write *write
	// pinned says that it must also agree with the cell's sight.
	pinned bool
}

// mismatch returns the first place in a span at which s cannot explain a pattern, or else the span's end.
func (s *source) mismatch(c *cell, seen *content, in span) uint64 {
	if in.hi = s.differs(seen, in); s.pinned {
		return c.sight.differs(seen, in)
	}
	return in.hi
}

var anything = &content{}

// visible reports whether a reader may see a write.
func (c *cell) visible(w *write, v *view) bool {
	return w.by.Start <= v.reader.settled && !ordered(v.reader, w.by) && c.hides(w, v.reader) == nil
}

func (c *cell) pins(w *write, reader *transfer) bool {
	return c.sight != nil && c.sight.by.precedes(reader) && w.settled() < c.sight.by.Start && !w.by.wild
}

// contentFor returns what w has written, as far as a reader can rely on it.
func (w *write) contentFor(reader *transfer) *content {
	if w.by.garbled() || w.stretch != nil && w.by.settled >= reader.Start {
		return anything
	}
	return &w.content
}

func (m *Monitor) sources(sources []source, c *cell, v *view) []source {
	if v.reader.Start <= c.forgot {
		m.skip(&v.reader.Action, "too many writes to its bytes came while it was in flight")
		return append(sources, source{anything, unknown, false})
	}
	for _, w := range c.writes {
		if !c.visible(w, v) && !m.garbles(w, v.reader) {
			continue
		}
		pinned := c.pins(w, v.reader)
		if w.crowd && !pinned {
			m.skip(&v.reader.Action, "too many writes to its bytes were in flight at once")
		}
		if sources = append(sources, source{w.contentFor(v.reader), w, pinned}); w.stretch != nil {
			for i := range w.stretch.others {
				sources = append(sources, source{&w.stretch.others[i], w, pinned})
			}
		}
	}
	return sources
}

// unexplained returns the first place in a span that no source explains, or else its end.
// Where words are whole, torn says that it is the start of one that no single source explains.
func (m *Monitor) unexplained(v *view, sources []source, c *cell, seen *content, s span) (at uint64, torn bool) {
	// Sources that take turns without end are followed only so far.
	for steps := 1024 + len(seen.pattern); s.lo < s.hi && steps > 0; steps-- {
		furthest := s.lo
		for _, from := range sources {
			end := from.mismatch(c, seen, s)
			if furthest = max(furthest, end); end == s.hi {
				return end, false
			}
		}
		word := furthest &^ (calls.WordSize - 1)
		switch whole := word >= s.lo && s.hi-word >= calls.WordSize && m.wordsAreWhole(v, sources); {
		case furthest == s.lo:
			return s.lo, false
		case whole && word == s.lo:
			return m.tornAt(v, sources, c, seen, span{word, word + calls.WordSize})
		case whole:
			furthest = word
		}
		s.lo = furthest
	}
	return s.hi, false
}

// wordsAreWhole reports whether a reader finds each aligned word of a cell as one of the sources left it.
func (m *Monitor) wordsAreWhole(v *view, sources []source) bool {
	askew := func(r *region) bool { return r != nil && r.addr(0)%calls.WordSize != 0 }
	return m.profile.WholeWords && !askew(v.region) && !slices.ContainsFunc(sources, func(s source) bool { return askew(s.write.region) })
}

// tornAt is unexplained for a word that no single source explains.
func (m *Monitor) tornAt(v *view, sources []source, c *cell, seen *content, word span) (at uint64, torn bool) {
	for at = word.lo; at < word.hi; at++ {
		if bad, _ := m.unexplained(v, sources, c, seen, span{at, at + 1}); bad == at {
			return at, false
		}
	}
	return word.lo, true
}

// judgeHash compares hashes, if one write of just that range is the only possible source.
func (m *Monitor) judgeHash(v *view) *contract.Breach {
	mem := v.region.memory
	if v.hash == "" || m.isWide(mem, v.span) {
		return nil
	}
	var sole *write
	var last *cell
	covered := v.lo
	for c := range mem.within(v.span) {
		var room [2 * maxWrites]source
		sources := m.sources(room[:0], c, v)
		if c.lo > covered || len(sources) != 1 || sole != nil && !sources[0].write.same(sole) || sources[0].write.hashOver(v.span) == "" {
			return nil
		}
		sole, last, covered = sources[0].write, c, c.hi
	}
	if sole == nil || covered < v.hi || sole.hashOver(v.span) == v.hash {
		return nil
	}
	return m.blameHash(v, last, sole)
}

// hashOver returns the hash of w, if it has one and it is that of a span.
func (w *write) hashOver(s span) string {
	if w.span != s || w.by.OneSided == nil || w.by.Op == calls.Atomic || uint64(w.by.Len) != s.hi-s.lo || w.by.garbled() {
		return ""
	}
	return w.by.OneSided.Content.Hash
}

// learn keeps what a reader has seen.
func (m *Monitor) learn(v *view) {
	mem := v.region.memory
	for run, seen := range v.runs(v.span) {
		if m.isWide(mem, run) {
			return
		}
		m.witness(v, run, &seen)
		saw := &sight{seen, v.reader}
		for c := range mem.carve(run, v.region) {
			if st := m.meanwhile(c, v.reader); st != nil && st.seenAtOnce(v, c.span) {
				st.whole = st.withReader(v.reader, &seen, c.span)
			}
			c.sight = saw
		}
	}
}

// witness notes where just one put in flight explains what a reader has seen, so that it must have acted.
func (m *Monitor) witness(v *view, run span, seen *content) {
	const longest, price = 64, 64 * wage
	mem := v.region.memory
	if run.hi-run.lo > longest || m.effort < maxEffort/2 || !m.spend(price) {
		return
	}
	for at := run.lo; at < run.hi; {
		c, ok := mem.from(at)
		if !ok || c.lo >= run.hi {
			return
		}
		w, shown := m.soleSource(v, c, seen, c.and(span{at, run.hi}))
		if at = shown.hi; w != nil && w.by.settled >= v.reader.Start && w.witness == nil && w.by.Op == calls.Put && w.by.OneSided != nil {
			witnessed := *w
			witnessed.witness, witnessed.once = v.reader, m.profile.WholeWords
			for c := range mem.carve(shown, v.region) {
				c.writes[slices.Index(c.writes, w)] = &witnessed
			}
		}
	}
}

// soleSource returns the one write that explains the first bytes of a span, or nil if several do, and how far that goes on.
func (m *Monitor) soleSource(v *view, c *cell, seen *content, s span) (sole *write, shown span) {
	var room [2 * maxWrites]source
	sources := m.sources(room[:0], c, v)
	for shown = (span{s.lo, s.lo}); shown.hi < s.hi; {
		unit := spanAt(shown.hi, calls.WordSize)
		if unit.lo%calls.WordSize != 0 || unit.hi > s.hi || !m.wordsAreWhole(v, sources) {
			unit.hi = unit.lo + 1
		}
		explains := func(from source) bool { return from.mismatch(c, seen, unit) == unit.hi }
		var w *write
		if i := slices.IndexFunc(sources, explains); i >= 0 && !slices.ContainsFunc(sources[i+1:], explains) {
			w = sources[i].write
		}
		if shown.hi > s.lo && w != sole {
			break
		}
		sole, shown.hi = w, unit.hi
	}
	return sole, shown
}
