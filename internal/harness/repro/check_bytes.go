package repro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// The checks of what a look, a get or an atomic finds in a region.

// A reading is a part of a region as a look or a get found it.
type reading struct {
	span
	// reader is the get, or has just the time of the look.
	reader *op
	// pointer is where the bytes are, and writers are those that may have changed them.
	pointer string
	writers []*op
	fail    func(c cond, got string)
}

func (r reading) isLook() bool { return r.reader.at == nil }
func (r reading) name() string { return fmt.Sprintf("%s[%d..%d]", r.region.mem(), r.from, r.to-1) }

// readings leaves out the words of atomics.
func (s *script) readings() (list []reading) {
	// Where a key may have been given out again, a write may even go to another region.
	if s.writes > len(letters) || s.has(func(o *op) bool { return isAccess(o) && o.region.closed < o.posted && !s.barred(o) && o.Len > 0 }) {
		return nil
	}
	for _, l := range s.looks {
		for _, part := range s.parts(l.span) {
			writers := slices.DeleteFunc(s.writers(part), func(w *op) bool { return w.posted > l.time })
			list = append(list, reading{part, &op{posted: l.time}, plus(part.region.mem(), part.from), writers, func(c cond, got string) { s.failAfter(l.time, c, got) }})
		}
	}
	for _, get := range s.posts(func(o *op) bool { return o.Op == history.Get && !s.deniable(o) }) {
		for _, part := range s.parts(get.span) {
			list = append(list, reading{part, get, plus(get.buf, part.from-get.from), s.writers(part), func(c cond, got string) {
				s.failAtCompletion(all(about(get), success, c), get.name+" found that "+got)
			}})
		}
	}
	return slices.DeleteFunc(list, func(r reading) bool { return slices.ContainsFunc(r.writers, isAtomic) })
}

// bytesAreFresh serves each rule that a stale byte can break. The calls decide which signs of a landing it uses.
func bytesAreFresh(s *script) {
	for _, r := range s.readings() {
		s.checkFresh(r)
	}
	for _, l := range s.looks {
		s.checkWords(l)
	}
}

// bytesAreExplained also looks again at the end, since a run's look may have come later than a program's.
func bytesAreExplained(s *script) {
	if n := len(s.looks); n > 0 && s.looks[n-1].time < s.idles[len(s.idles)-1] {
		s.looks = append(s.looks, look{s.looks[n-1].span, s.add("")})
	}
	for _, put := range s.posts(func(o *op) bool { return o.Op == history.Put && o.Inject }) {
		s.overwrite(put)
	}
	for _, r := range s.readings() {
		if r.meets(r.region.whole()) {
			s.checkWritten(r)
		}
	}
	bytesAreFresh(s)
}

// writers returns the stores and the transfers that can change some of these bytes. A put that overruns may write the part inside.
func (s *script) writers(where span) []*op {
	return slices.DeleteFunc(slices.Concat(s.ops, s.stores), func(o *op) bool {
		inside := o.Op == history.Put && !o.badKey && o.region.closed > o.posted && o.region.access&ofi.RemoteWrite != 0
		return o.region == nil || o.Op == history.Get || !o.meets(where) || !where.meets(o.region.whole()) || s.barred(o) && !inside
	})
}

// parts cuts a span wherever a write or the region begins or ends. A denied write has its own, to be named.
func (s *script) parts(where span) (parts []span) {
	cuts := []int{where.from, where.to, 0, where.region.len}
	for _, o := range slices.Concat(s.ops, s.stores) {
		if o.meets(where) && o.Op != history.Get {
			cuts = append(cuts, o.from, o.to)
		}
	}
	slices.Sort(cuts)
	cuts = slices.DeleteFunc(slices.Compact(cuts), func(cut int) bool { return cut < where.from || cut > where.to })
	for i := 1; i < len(cuts); i++ {
		parts = append(parts, span{where.region, cuts[i-1], cuts[i]})
	}
	return parts
}

func (s *script) checkFresh(r reading) {
	now := len(s.steps)
	if r.isLook() {
		now = r.reader.posted
	}
	has := func(value string) cond { return is("memchr(%s, %s, %d)", r.pointer, value, r.to-r.from) }
	// before holds if the write had landed when the other began, or is kept ahead of it.
	before := func(w, other *op) cond {
		if ordered := s.keptBehind(w, other); !ordered.equals(always) {
			return some(s.asOf(other.posted, now, s.landed(w, other.posted)), ordered)
		}
		return always
	}
	for _, w := range r.writers {
		shown := all(reaches(w, r.span), before(w, r.reader))
		r.fail(all(shown, has("0")), r.name()+" is still empty after "+w.name)
		for _, older := range r.writers {
			if older.posted < w.posted && !shown.equals(never) {
				r.fail(all(shown, before(older, w), has("'"+older.letter+"'")), fmt.Sprintf("%s has the bytes of %s after %s", r.name(), older.name, w.name))
			}
		}
		r.fail(all(s.keptBehind(r.reader, w), has("'"+w.letter+"'")), r.name()+" has the bytes of the later "+w.name)
	}
}

// checkWritten finds the bytes that no write may have put there.
func (s *script) checkWritten(r reading) {
	got := r.name() + " has bytes that nothing wrote there"
	if denied := s.posts(func(o *op) bool { return s.barred(o) && o.Op != history.Get && o.meets(r.span) }); len(denied) > 0 {
		got = fmt.Sprintf("%s was written, though no region allows %s", r.name(), denied[0].name)
	}
	own := strings.ReplaceAll(list(r.writers, func(w *op) string { return w.letter }), ", ", "")
	r.fail(is("foreign(%s, %d, %q)", r.pointer, r.to-r.from, own), got)
}

// reaches holds unless the write is an inject that was shortened before the end of the part.
func reaches(w *op, part span) cond {
	return some(known(!w.Inject || part.to-w.from <= injectedByAll), is("inject_size >= %d", part.to-w.from))
}

// mostAtomics bounds the search for an order of those on one word.
const mostAtomics = 10

// checkWords tests each word of a look that only atomics have changed, once they have all landed.
func (s *script) checkWords(l look) {
	for _, part := range s.parts(l.span) {
		steps := slices.DeleteFunc(s.writers(part), func(w *op) bool { return w.posted > l.time })
		if len(steps) == 0 || len(steps) > mostAtomics || slices.ContainsFunc(steps, func(w *op) bool { return !isAtomic(w) || w.span != part }) {
			continue
		}
		kinds := strings.ReplaceAll(list(steps, func(w *op) string { return w.OneSided.Fn.String()[:1] }), ", ", "")
		word := fmt.Sprintf("*(uint64_t *)(%s)", plus(part.region.mem(), part.from))
		landed := all(each(steps, func(w *op) cond { return s.landed(w, l.time) })...)
		s.failAfter(l.time, all(landed, is("!serial(%q, (char *[]){%s}, 0, 0, %s)", kinds, list(steps, func(w *op) string { return w.buf }), word)),
			"no order of the atomics gives what they fetched, and leaves %#llx", "(unsigned long long)"+word)
	}
}

// atomicsAreSerial also looks at the end, since the fetched values alone may have shown the fault.
func atomicsAreSerial(s *script) {
	end := s.add("")
	for _, r := range s.regions {
		s.checkWords(look{r.whole(), end})
	}
	for _, l := range s.looks {
		s.checkWords(l)
	}
}
