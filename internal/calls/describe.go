package calls

import (
	"bytes"
	"iter"
)

// Sampling says how much of a range [Describe] keeps.
type Sampling struct {
	// Periods are the lengths of the patterns that may stand for a range which repeats them.
	Periods []int
	// A range of up to Whole bytes is kept whole. A longer one keeps Edge bytes at
	// each end, and what Inner yields: the starts and ends of places, in order.
	Whole, Edge int
	Inner       iter.Seq2[int, int]
}

// Describe gives all of a range if that is short to say, and otherwise samples of it. It copies the bytes.
func Describe(buf []byte, how Sampling) (c Content) {
	if len(buf) == 0 {
		return c
	}
	for _, n := range how.Periods {
		if len(buf) >= n && bytes.Equal(buf[n:], buf[:len(buf)-n]) {
			return Content{Bytes: bytes.Clone(buf[:n])}
		}
	}
	if len(buf) <= how.Whole {
		return Content{Bytes: bytes.Clone(buf)}
	}
	end, tail := 0, len(buf)-how.Edge
	sample := func(from, to int) {
		if from > end || end == 0 {
			c.Samples, end = append(c.Samples, Sample{Offset: from}), from
		}
		if last, to := &c.Samples[len(c.Samples)-1], min(to, len(buf)); to > end {
			last.Bytes, end = append(last.Bytes, buf[end:to]...), to
		}
	}
	sample(0, how.Edge)
	for from, to := range how.Inner {
		sample(min(from, tail), to)
	}
	sample(tail, len(buf))
	return c
}
