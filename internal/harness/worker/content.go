package worker

import (
	"bytes"
	"encoding/hex"
	"encoding/json"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
)

// Bytes is a string of bytes, in hexadecimal on the wire.
type Bytes string

// MarshalText implements [encoding.TextMarshaler].
func (b Bytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, []byte(b)), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (b *Bytes) UnmarshalText(text []byte) error {
	decoded, err := hex.AppendDecode(nil, text)
	*b = Bytes(decoded)
	return err
}

// fill repeats the bytes, of which there are some, through buf.
func (b Bytes) fill(buf []byte) { repeat(buf, copy(buf, b)) }

func (b Bytes) fills(buf []byte) bool {
	n := min(len(b), len(buf))
	return string(buf[:n]) == string(b[:n]) && repeats(buf, n)
}

// patternLen is odd, so that a piece which lands a power of two from its place shows.
const patternLen = 3

// Pattern returns what the put or store with this number, from 1 to [MaxMsg], repeats. It holds no fill, and no 0.
func Pattern(n history.MsgID) Bytes {
	var pattern [patternLen]byte
	writePayload(pattern[:], n)
	return Bytes(pattern[:])
}

// Content is [history.Content] on the wire.
type Content struct {
	Bytes   Bytes    `json:"bytes,omitempty"`
	Samples []Sample `json:"samples,omitempty"`
}

// Sample is [history.Sample] on the wire.
type Sample struct {
	Offset int
	Bytes  Bytes
}

// MarshalJSON writes a pair.
func (s Sample) MarshalJSON() ([]byte, error) { return json.Marshal([2]any{s.Offset, s.Bytes}) }

// UnmarshalJSON reads a pair.
func (s *Sample) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, &[2]any{&s.Offset, &s.Bytes})
}

// Seen converts from the wire.
func (c Content) Seen() (content history.Content) {
	if c.Bytes != "" {
		content.Bytes = []byte(c.Bytes)
	}
	for _, sample := range c.Samples {
		content.Samples = append(content.Samples, history.Sample{Offset: sample.Offset, Bytes: []byte(sample.Bytes)})
	}
	return content
}

// contentSize counts an empty sample as a byte.
func (c Content) contentSize() int {
	n := len(c.Bytes)
	for _, sample := range c.Samples {
		n += max(len(sample.Bytes), 1)
	}
	return n
}

const (
	// maxContent is the most bytes that a reply may give of one range.
	maxContent = 1 << 10
	// A range of up to wholeLen bytes is given whole.
	wholeLen = 64
	// A sample reaches this far to both sides of a change, and so holds the word around it.
	sampleReach = 8
)

// describe gives all of a range if that is short to say. Otherwise it gives both ends, and the
// places where the pattern changes for as long as there is room: the bytes between repeat those.
func describe(buf []byte) Content {
	changes := func(yield func(from, to int) bool) {
		end, room := sampleReach, maxContent-2*sampleReach
		for at := nextChange(buf, end); at < len(buf) && room >= 2*sampleReach; at = nextChange(buf, end) {
			from, to := max(at-sampleReach, end), at+sampleReach
			if end, room = to, room-(to-from); !yield(from, to) {
				return
			}
		}
	}
	seen := calls.Describe(buf, calls.Sampling{Periods: []int{1, patternLen}, Whole: wholeLen, Edge: sampleReach, Inner: changes})
	c := Content{Bytes: Bytes(seen.Bytes)}
	for _, sample := range seen.Samples {
		c.Samples = append(c.Samples, Sample{sample.Offset, Bytes(sample.Bytes)})
	}
	return c
}

// nextChange returns the first place from this one on where buf leaves its pattern, or its length.
func nextChange(buf []byte, at int) int {
	const stride = 1 << 10
	for at+stride <= len(buf) && bytes.Equal(buf[at:][:stride], buf[at-patternLen:][:stride]) {
		at += stride
	}
	for at < len(buf) && buf[at] == buf[at-patternLen] {
		at++
	}
	return at
}
