package onesided

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
)

// story is a format for [contract.Tell] and its arguments, told piece by piece.
type story struct {
	format strings.Builder
	args   []any
}

func (s *story) add(format string, args ...any) {
	s.format.WriteString(format)
	s.args = append(s.args, args...)
}

func (m *Monitor) tell(rule contract.Rule, a *calls.Action, format string, args ...any) *contract.Breach {
	return contract.Tell(m.names, rule, new(*a), format, args...)
}

func (m *Monitor) told(rule contract.Rule, s *story) *contract.Breach {
	return m.tell(rule, m.now, s.format.String(), s.args...)
}

func (m *Monitor) report(b *contract.Breach) {
	if b != nil {
		m.found(b)
	}
}

// reportIn reports a wrong byte or word, which is only worth a note where the application's stores may be missing.
func (m *Monitor) reportIn(r *region, s span, b *contract.Breach) {
	if r.watched(s) {
		m.found(b)
	} else if len(m.unwatched) < maxNotes {
		message := fmt.Sprintf("line %d: %s That breaks %s, unless the application wrote there itself.", b.Action.Line, b.Story, b.Rule)
		lines := slices.Compact(slices.Sorted(slices.Values(append(b.Lines, b.Action.Line))))
		m.unwatched = append(m.unwatched, Note{Kind: Unwatched, Message: message, Lines: lines})
	}
}

// Note tells of something that has no part in the verdict.
type Note struct {
	Kind, Message string
	Lines         []int
}

// The kinds of note.
const (
	Unwatched = "unwatched"
	Unjudged  = "unjudged"
)

// remarks are the notes of a monitor.
type remarks struct {
	unwatched []Note
	skipped   []skipped
}

const maxNotes = 100

// skipped is the calls that were not fully judged, for one reason.
type skipped struct {
	why         string
	first       calls.Action
	count, last int
}

func (m *Monitor) skip(a *calls.Action, why string) {
	i := slices.IndexFunc(m.skipped, func(s skipped) bool { return s.why == why })
	if i < 0 {
		m.skipped = append(m.skipped, skipped{why, *a, 1, a.Line})
	} else if s := &m.skipped[i]; s.last != a.Line {
		s.count, s.last = s.count+1, a.Line
	}
}

// Notes returns the wrong bytes on unwatched regions, and says what was not judged.
func (m *Monitor) Notes() []Note {
	all := slices.Clone(m.unwatched)
	for _, s := range m.skipped {
		var text story
		if text.add("%v was not fully judged, since %s.", &s.first, s.why); s.count > 1 {
			text.add(" That goes for %d calls in all.", s.count)
		}
		b := contract.Tell(m.names, 0, nil, text.format.String(), text.args...)
		all = append(all, Note{Kind: Unjudged, Message: b.Story, Lines: b.Lines})
	}
	return all
}

func mention(op calls.Op, line int) *calls.Action { return &calls.Action{Op: op, Line: line} }

// name returns what a story calls the transfer of w.
func (w *write) name() *calls.Action {
	if w.stretch != nil {
		return &w.stretch.last.Action
	}
	return &w.by.Action
}

// saw begins the story of a view.
func (s *story) saw(v *view, what string, at uint64) {
	if t := v.reader; t.Op == calls.Look {
		s.add("a look saw")
	} else {
		s.add("%v brought %v", &t.Action, t.Endpoint)
	}
	s.add(" %s at address %d of region %s", what, v.region.addr(at), calls.Quote(v.region.OneSided.Region))
}

// blame tells why a reader cannot have seen the byte, or the torn word, at some place.
func (m *Monitor) blame(v *view, c *cell, seen *content, at uint64, torn bool) *contract.Breach {
	var s story
	if torn {
		s.saw(v, seen.hex(spanAt(at, calls.WordSize)), at)
		s.add(", which mixes the bytes")
		m.listSources(&s, v, c, seen, spanAt(at, calls.WordSize), func(*content) string { return " from" })
		s.add(". An aligned word had to be whole.")
		return m.told(contract.RemoteBytes, &s)
	}
	got, _ := seen.at(at)
	s.saw(v, fmt.Sprintf("%02x", got), at)
	matches := func(c *content) bool {
		b, known := c.at(at)
		return known && b == got
	}
	if rule, ok := m.explain(&s, v, c, "is", func(w *write) bool { return matches(&w.content) }); ok {
		return m.told(rule, &s)
	}
	if t := m.deniedAt(v.region, v.region.addr(at), got); t != nil {
		s.add(". Only %v explains that, and no open region allowed it. It had to change nothing.", &t.Action)
		return m.told(contract.RegionGuard, &s)
	}
	// What atomics have left is known only if what they began with was.
	summed := slices.ContainsFunc(c.writes, func(w *write) bool { return w.stretch != nil && c.visible(w, v) })
	untold := func(w *write) bool {
		_, known := w.at(at)
		return !known && !summed && w != unknown && !w.crowd && w.by.OneSided != nil && c.hides(w, v.reader) != nil
	}
	if rule, ok := m.explain(&s, v, c, "may be", untold); ok {
		return m.told(rule, &s)
	}
	rule := contract.RemoteBytes
	if !v.region.has(v.region.addr(at)) {
		s.add(", outside the region")
		rule = contract.RegionGuard
	} else if summed {
		rule = contract.Atomicity
	}
	s.add(", which no write explains. It had to be")
	m.listSources(&s, v, c, seen, spanAt(at, 1), func(c *content) string {
		b, _ := c.at(at)
		return fmt.Sprintf(" %02x from", b)
	})
	s.add(".")
	return m.told(rule, &s)
}

// listSources names the first few writes that a reader could have seen in a span, or for each the earlier reader that it contradicts there.
func (m *Monitor) listSources(s *story, v *view, c *cell, seen *content, in span, value func(*content) string) {
	const enough = 3
	var named []*calls.Action
	for _, from := range m.sources(nil, c, v) {
		origin, content := from.write.name(), from.content
		contradicts := from.pinned && c.sight.differs(seen, in) < in.hi
		if contradicts {
			origin, content = &c.sight.by.Action, &c.sight.content
		}
		switch {
		case contradicts && slices.Contains(named, origin):
			continue
		case len(named) == enough:
			s.add(" or from another write")
			return
		case len(named) > 0:
			s.add(" or")
		}
		s.add("%s %v", value(content), origin)
		named = append(named, origin)
	}
}

// explain goes on with a story, if what was seen comes from a write that the reader could not see. It returns the rule that says so.
func (m *Monitor) explain(s *story, v *view, c *cell, verb string, matches func(*write) bool) (rule contract.Rule, ok bool) {
	for _, w := range slices.Backward(c.writes) {
		if !matches(w) {
			continue
		}
		if s.add(", which %s from %v. ", verb, w.name()); c.hides(w, v.reader) != nil {
			return s.overwritten(v.reader, c, w), true
		}
		if rule, behind := ordering(v.reader, w.by); behind {
			s.add("But that was posted later")
			s.order(rule, w.by)
			s.add(", so it had to act afterwards.")
			return rule, true
		}
		switch {
		case w.by.Start > v.reader.settled:
			s.add("But it had landed before that was posted")
			s.proof(v.reader)
			s.add(".")
			return v.reader.proof.rule, true
		case w.region != nil && w.region.stopped < c.sight.by.Start && w.by.settled >= c.sight.by.Start:
			s.add("But %v had seen another byte there, after %v had returned. From then on no transfer could touch the region.",
				&c.sight.by.Action, mention(calls.Deregister, w.region.closeLine))
			return contract.RegionGuard, true
		}
		s.add("But that was over before %v saw another byte there. It could not come back.", &c.sight.by.Action)
		return contract.RemoteBytes, true
	}
	return 0, false
}

// overwritten tells what hid w from a reader. A proof that needs no order comes first, and then the earliest.
func (s *story) overwritten(reader *transfer, c *cell, w *write) contract.Rule {
	var newer *write
	byTime := func(x *write) bool { return x.landedBefore(reader.Start) && w.settled() < x.by.Start }
	for _, x := range c.writes {
		if x != w && x.ahead(reader) && x.behind(w) &&
			(newer == nil || byTime(x) && !byTime(newer) || byTime(x) == byTime(newer) && x.by.settled < newer.by.settled) {
			newer = x
		}
	}
	s.add("But %v had overwritten it", newer.name())
	rule := contract.RemoteBytes
	if newer.by.proof != (proof{}) && newer.landedBefore(reader.Start) {
		s.add(", and had landed")
		s.proof(newer.by)
		rule = newer.by.proof.rule
	}
	first := newer.by
	if newer.witness != nil && !newer.landedBefore(reader.Start) && !ordered(first, reader) {
		first = newer.witness
		s.add(", as %v had seen", &first.Action)
	}
	if order, ok := ordering(first, reader); ok && first.settled >= reader.Start && first.Op != calls.Look {
		s.add(". The reader was posted after that")
		s.order(order, reader)
		rule = order
	}
	if order, ok := ordering(w.by, newer.by); ok && w.settled() >= newer.by.Start {
		s.add(". It was posted after the older write")
		s.order(order, newer.by)
		rule = order
	}
	if w.by.settled >= newer.by.Start && w.region != nil && w.region.stopped < newer.by.Start {
		s.add(". After %v no transfer could touch the region", mention(calls.Deregister, w.region.closeLine))
		rule = contract.RegionGuard
	}
	s.add(". The older bytes had to be gone.")
	return rule
}

// order tells why a transfer stays behind an earlier one.
func (s *story) order(rule contract.Rule, later *transfer) {
	switch {
	case rule == contract.DataOrder:
		s.add(", between endpoints that keep such transfers in order")
	case later.Is(calls.Fence):
		s.add(", with a fence")
	default:
		s.add(", behind the fence of %v", &later.fence.Action)
	}
}

// proof tells what showed that t had landed.
func (s *story) proof(t *transfer) {
	p := t.proof
	by := mention(p.op, p.line)
	switch p.rule {
	case contract.PutLevel:
		s.add(": %v gave its success, which comes no sooner", by)
	case contract.RemoteData:
		s.add(": %v gave its notice", by)
	case contract.CountLevel:
		s.add(": the counter in %v accounted for all that was posted", by)
	case contract.SignalOrder:
		s.add(": %v told of %v, which the order of the two endpoints keeps behind it", by, p.via)
	case contract.Fence:
		s.add(": %v told of a transfer at or behind %v, a later fence at delivery", by, p.via)
	default:
		s.add(" by %v, having no cause to fail", by)
	}
}

// deniedAt returns a recent write that had to be denied, and would have put a byte at an address of r.
func (m *Monitor) deniedAt(r *region, addr uint64, got byte) *transfer {
	var guess *transfer
	for _, t := range slices.Backward(m.domainOf(&r.Action).denied) {
		for offset, part := range t.Ranges() {
			own := contentOf(&t.OneSided.Content, part.Addr-uint64(offset))
			if addr-part.Addr >= uint64(part.Len) {
				continue
			} else if b, known := own.at(addr); known && b == got {
				return t
			} else if !known && guess == nil {
				guess = t
			}
		}
	}
	return guess
}

func (m *Monitor) blameHash(v *view, c *cell, sole *write) *contract.Breach {
	var s story
	s.saw(v, fmt.Sprintf("%d bytes with the hash %s", v.hi-v.lo, calls.Quote(v.hash)), v.lo)
	rule, ok := m.explain(&s, v, c, "is", func(w *write) bool { return w.hashOver(v.span) == v.hash })
	if !ok {
		s.add(". They could only be those of %v, whose hash is %s.", sole.name(), calls.Quote(sole.hashOver(v.span)))
		rule = contract.RemoteBytes
	}
	return m.told(rule, &s)
}
