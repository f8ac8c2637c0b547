package calls

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// OneSided, Part, Content and Sample are the types of package history, field for field.
type (
	// OneSided holds the fields of the calls on regions and counters, and of the posts that name memory.
	// That of an entry has only the Content of a get, or as its Value what an atomic fetched.
	OneSided struct {
		Region string
		At     ofi.Optional[uint64]
		Remote ofi.Remote
		Parts  []Part

		Access    ofi.Access
		Unwatched bool
		Fn        ofi.AtomicFn

		Operand, Compare uint64

		Counter       string
		Value, Errors ofi.Optional[uint64]

		Content Content
	}

	// Part is one range of a peer's memory.
	Part struct {
		ofi.Remote
		Len int
	}

	// Content is what is known of some bytes.
	Content struct {
		Bytes   []byte
		Word    ofi.Optional[uint64]
		Samples []Sample
		Hash    string
	}

	// Sample is some bytes at an offset in a range.
	Sample struct {
		Offset int
		Bytes  []byte
	}
)

// WordSize is the length of an atomic's word.
const WordSize = 8

// The names of the bits of an [ofi.Order] and of an [ofi.Access], from the lowest.
const (
	OrderNames  = "sas saw sar was ras rar raw war waw rma_rar rma_raw rma_war rma_waw atomic_rar atomic_raw atomic_war atomic_waw"
	AccessNames = "remote_read remote_write"
)

// IsZero reports whether nothing is known.
func (c *Content) IsZero() bool {
	return len(c.Bytes) == 0 && !c.Word.Present && len(c.Samples) == 0 && c.Hash == ""
}

// Pattern returns the bytes that repeat to fill the range, or nil if there are none.
func (c *Content) Pattern() []byte {
	if c.Word.Present {
		return binary.LittleEndian.AppendUint64(nil, c.Word.Value)
	}
	return c.Bytes
}

// Room holds one-sided fields that are needed only briefly, and is emptied to use their memory again.
type Room []OneSided

// New returns zero fields. With a nil Room they lie on the heap.
func (r *Room) New() *OneSided {
	if r == nil {
		return new(OneSided)
	}
	*r = slices.Grow(*r, 1)[:len(*r)+1]
	x := &(*r)[len(*r)-1]
	*x = OneSided{}
	return x
}

// Detach gives a its own copy of what it shares with its call. An op on memory or a counter that has nothing gets zero values.
func (a *Action) Detach() {
	if a.OneSided == nil {
		if a.Op.OneSided() || a.Op.OnMemory() {
			a.OneSided = &OneSided{}
		}
		return
	}
	x := *a.OneSided
	x.Parts, x.Content.Bytes, x.Content.Samples = slices.Clone(x.Parts), slices.Clone(x.Content.Bytes), slices.Clone(x.Content.Samples)
	for i := range x.Content.Samples {
		x.Content.Samples[i].Bytes = slices.Clone(x.Content.Samples[i].Bytes)
	}
	a.OneSided = &x
}

// Ranges yields the remote ranges of a put, get or atomic, each with its offset in the caller's buffer.
func (a *Action) Ranges() iter.Seq2[int, Part] {
	return func(yield func(int, Part) bool) {
		if len(a.OneSided.Parts) == 0 {
			yield(0, Part{a.OneSided.Remote, a.Len})
		}
		offset := 0
		for _, part := range a.OneSided.Parts {
			if !yield(offset, part) {
				return
			}
			offset += part.Len
		}
	}
}
