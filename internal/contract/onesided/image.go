package onesided

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// image is the known bytes of a buffer or of some memory, as pieces that are in order
// and do not overlap. It is no larger than the contents that made it. Nothing changes one.
type image []piece

// piece is a pattern that repeats, with its first byte at the origin.
type piece struct {
	Span
	origin  int
	pattern []byte
}

func (p *piece) at(offset int) byte { return p.pattern[(offset-p.origin)%len(p.pattern)] }

func imageOf(c *calls.Content, length int) (im image) {
	if pattern := c.Pattern(); len(pattern) > 0 {
		im = image{{Span{0, length}, 0, pattern}}
	}
	for _, sample := range c.Samples {
		im = append(im, piece{Span{0, len(sample.Bytes)}.plus(sample.Offset), sample.Offset, sample.Bytes})
	}
	return im.cut(Span{0, length}, 0)
}

func wordImage(word ofi.Optional[uint64]) image {
	return imageOf(&calls.Content{Word: word}, calls.WordSize)
}

// cut returns the bytes in a span, moved by so much.
func (im image) cut(s Span, by int) (kept image) {
	for _, p := range im {
		if p.meets(s) {
			kept = append(kept, piece{p.and(s).plus(by), p.origin + by, p.pattern})
		}
	}
	return kept
}

// replace returns im with nothing in a span but the pieces, which lie within it.
func (im image) replace(s Span, with image) image {
	if s.Len() == 0 {
		return im
	}
	return slices.Concat(im.cut(Span{math.MinInt, s.Lo}, 0), with, im.cut(Span{s.Hi, math.MaxInt}, 0))
}

// overlay returns im with the known bytes of the other in place of its own.
func (im image) overlay(other image) image {
	for i, p := range other {
		im = im.replace(p.Span, other[i:i+1])
	}
	return im
}

// clash is a byte that two images know differently.
type clash struct {
	offset     int
	held, seen byte
}

func (im image) clash(seen image) (clash, bool) {
	for len(im) > 0 && len(seen) > 0 {
		p, q := &im[0], &seen[0]
		// Two repeating patterns that agree for as long as both together agree for ever.
		shared := p.and(q.Span)
		for n := range min(shared.Len(), len(p.pattern)+len(q.pattern)) {
			if at := shared.Lo + n; p.at(at) != q.at(at) {
				return clash{at, p.at(at), q.at(at)}, true
			}
		}
		if p.Hi < q.Hi {
			im = im[1:]
		} else {
			seen = seen[1:]
		}
	}
	return clash{}, false
}

// word returns the word at an offset, if all of it is known.
func (im image) word(offset int) ofi.Optional[uint64] {
	if bytes := im.bytes(Span{offset, offset + calls.WordSize}); len(bytes) == calls.WordSize {
		return ofi.Some(binary.LittleEndian.Uint64(bytes))
	}
	return ofi.Optional[uint64]{}
}

func (im image) bytes(s Span) (known []byte) {
	for _, p := range im.cut(s, 0) {
		for at := p.Lo; at < p.Hi; at++ {
			known = append(known, p.at(at))
		}
	}
	return known
}

// spelledOut is the longest piece that a key or an answer goes through byte by byte.
const spelledOut = 4096

// content is the inverse of imageOf, but for the far part of a long piece.
func (im image) content(length int) (c calls.Content) {
	end := -1
	for _, p := range im {
		near := p.and(Span{p.Lo, p.Lo + spelledOut})
		if near.Lo != end {
			c.Samples = append(c.Samples, calls.Sample{Offset: near.Lo})
		}
		last := &c.Samples[len(c.Samples)-1]
		last.Bytes, end = append(last.Bytes, im.bytes(near)...), near.Hi
	}
	if len(c.Samples) == 1 && len(c.Samples[0].Bytes) == length {
		return calls.Content{Bytes: c.Samples[0].Bytes}
	}
	return c
}
