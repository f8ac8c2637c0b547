package onesided

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"math"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// span is the bytes of a memory from lo up to, and without, hi.
type span struct{ lo, hi uint64 }

// spanAt leaves out what would pass the end of the memory.
func spanAt(lo uint64, length int) span { return span{lo, lo + min(uint64(length), math.MaxUint64-lo)} }

func (s span) and(other span) span { return span{max(s.lo, other.lo), min(s.hi, other.hi)} }

// content is what is known of some bytes, from a place in memory on. The zero content matches anything.
type content struct {
	origin  uint64
	pattern []byte
	samples []calls.Sample
}

func contentOf(c *calls.Content, origin uint64) content {
	return content{origin, c.Pattern(), c.Samples}
}

func wordAt(origin, value uint64) content {
	return content{origin: origin, pattern: binary.LittleEndian.AppendUint64(nil, value)}
}

// runs yields the parts of a span whose bytes are all known, each as a pattern.
func (c *content) runs(s span) iter.Seq2[span, content] {
	return func(yield func(span, content) bool) {
		if len(c.pattern) > 0 {
			yield(s, *c)
			return
		}
		first, _ := slices.BinarySearchFunc(c.samples, s.lo-c.origin, func(p calls.Sample, offset uint64) int {
			return cmp.Compare(uint64(p.Offset+len(p.Bytes)), offset+1)
		})
		for _, p := range c.samples[first:] {
			at := c.origin + uint64(p.Offset)
			if run := spanAt(at, len(p.Bytes)).and(s); uint64(p.Offset) >= s.hi-c.origin || run.lo < run.hi && !yield(run, content{origin: at, pattern: p.Bytes}) {
				return
			}
		}
	}
}

func (c *content) at(place uint64) (b byte, known bool) {
	for _, run := range c.runs(span{place, place + 1}) {
		return run.pattern[(place-run.origin)%uint64(len(run.pattern))], true
	}
	return 0, false
}

// hex spells out a span whose bytes are known.
func (c *content) hex(s span) string {
	bytes := make([]byte, s.hi-s.lo)
	for i := range bytes {
		bytes[i], _ = c.at(s.lo + uint64(i))
	}
	return hex.EncodeToString(bytes)
}

// differs returns the first place in a span at which c is known to differ from a pattern, or else the span's end.
func (c *content) differs(seen *content, s span) uint64 {
	for run, own := range c.runs(s) {
		p, q := own.pattern, seen.pattern
		i, j := (run.lo-own.origin)%uint64(len(p)), (run.lo-seen.origin)%uint64(len(q))
		// Two patterns that agree for the sum of their lengths agree for ever.
		for n := range min(run.hi-run.lo, uint64(len(p)+len(q))) {
			if p[i] != q[j] {
				return run.lo + n
			}
			if i++; i == uint64(len(p)) {
				i = 0
			}
			if j++; j == uint64(len(q)) {
				j = 0
			}
		}
	}
	return s.hi
}
