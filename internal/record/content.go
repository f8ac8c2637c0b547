package record

import (
	"bytes"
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
func contentOf(addr uint64, buf []byte) (c calls.Content) {
	switch {
	case len(buf) == 0:
		return c
	case bytes.Count(buf, buf[:1]) == len(buf):
		return calls.Content{Bytes: []byte{buf[0]}}
	case len(buf) <= wholeBytes:
		return calls.Content{Bytes: bytes.Clone(buf)}
	}
	sample := func(offset, n int) {
		c.Samples = append(c.Samples, calls.Sample{Offset: offset, Bytes: bytes.Clone(buf[offset:][:n])})
	}
	stride, tail := leastStride, len(buf)-edgeBytes
	for len(buf)/stride > mostSamples {
		stride *= 2
	}
	sample(0, edgeBytes)
	for at := int(-addr % uint64(stride)); at+calls.WordSize <= tail; at += stride {
		if at >= edgeBytes {
			sample(at, calls.WordSize)
		}
	}
	sample(tail, edgeBytes)
	c.Hash = fmt.Sprintf("%08x", checksum(buf))
	return c
}
