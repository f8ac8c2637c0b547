package record

import (
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
)

const (
	wholeBytes  = 256
	edgeBytes   = 32
	leastStride = 512
	mostSamples = 64
)

// contentOf describes the bytes that lie at a remote address. Of a long range it keeps the
// edges and a word at each multiple of a power of two, so that all parties sample the same bytes.
func contentOf(addr uint64, buf []byte) calls.Content {
	words := func(yield func(from, to int) bool) {
		stride := leastStride
		for len(buf)/stride > mostSamples {
			stride *= 2
		}
		for at := int(-addr % uint64(stride)); at < len(buf) && yield(at, at+calls.WordSize); {
			at += stride
		}
	}
	c := calls.Describe(buf, calls.Sampling{Periods: []int{1}, Whole: wholeBytes, Edge: edgeBytes, Inner: words})
	if c.Samples != nil {
		c.Hash = fmt.Sprintf("%08x", checksum(buf))
	}
	return c
}
