package hook

import (
	"math"
	"slices"
)

// A Transfer is what an RMA or an atomic has beyond its [Post], whose Len is that of all its ranges.
// The Buffer of an atomic is its result or else its operand, if that is in one piece.
type Transfer struct {
	Ranges  []Range
	Samples []Sample // of a put, just before the call

	Op       AtomicOp
	Datatype Datatype
	// HasOperands says that an atomic acts on 8 bytes, and that Operand and Compare were read.
	HasOperands      bool
	Operand, Compare uint64
}

// A Range is some of a peer's memory.
type Range struct{ Addr, Len, Key uint64 }

// A Sample is some bytes at an offset. A range of up to 64 bytes is one sample. Of a longer one there are the first and last 32 bytes,
// and 8 at each address of the target that is a multiple of 512, or past 64 KiB of the power of two that leaves 128 such.
type Sample struct {
	Offset uint64
	Bytes  []byte
}

// A Region is memory that was registered with a domain, Call.Object.
type Region struct {
	Call
	New Object
	// Plain says that it is one run of addresses, which its key alone opens from the return of the call. If not, only Access is sure.
	Plain       bool
	Buffer, Len uint64
	Access      Flags
	Addr        uint64 // the address that a peer gives for its first byte
	Key, Desc   uint64
	// Digest and Samples were taken just before the call, if it has remote rights and could be read.
	Digest  Digest
	Samples []Sample
}

// A Look is what the hook found in a region, Call.Object: just before its close, or after a queue or counter had told something.
// It has no function.
type Look struct {
	Call
	Addr, Len uint64
	Digest    Digest
	Samples   []Sample
}

// A Count is a call on a counter. One that tells nothing new is logged once after each move, and again whenever the wait has doubled, from 0.1 s on.
type Count struct {
	Call
	Value uint64 // that was read, waited for, added or set
}

// samples takes the rest of a record, which must be in order and lie within a length.
func (f *fields) samples(length uint64) (samples []Sample) {
	f.rest = slices.Clone(f.rest)
	for from := uint64(0); len(f.rest) > 0; {
		word := f.u64()
		s := Sample{Offset: word >> 8, Bytes: f.bytes(int(uint8(word)))}
		end := s.Offset + uint64(len(s.Bytes))
		f.short = f.short || s.Offset < from || end == s.Offset || end > length
		samples, from = append(samples, s), end
	}
	return samples
}

func decodeTransfer(p *Post, f *fields) *Post {
	p.Desc, p.Tag, p.Ignore = f.u64(), 0, 0
	ranges := f.u32()
	t := &Transfer{
		Op: AtomicOp(f.bytes(1)[0]), Datatype: Datatype(f.bytes(1)[0]), HasOperands: f.u16() != 0, Operand: f.u64(), Compare: f.u64(),
	}
	for ; ranges > 0 && !f.short; ranges-- {
		t.Ranges = append(t.Ranges, Range{Addr: f.u64(), Len: f.u64(), Key: f.u64()})
	}
	if t.Samples = f.samples(p.Len); len(t.Ranges) > 0 {
		p.Transfer = t
	}
	return p
}

func decodeRegion(c Call, f *fields) *Region {
	r := &Region{
		Call: c, New: Object(f.u32()), Plain: f.u32() != 0, Buffer: f.u64(), Len: f.u64(), Access: Flags(f.u64()),
		Addr: f.u64(), Key: f.u64(), Desc: f.u64(), Digest: f.digest(),
	}
	r.Samples = f.samples(r.Len)
	return r
}

// result keeps what a post fetched, for its entry.
func (d *decoder) result(f *fields) {
	d.call(0, f)
	post := f.u64()
	f.u64()
	if d.fetched == nil {
		d.fetched = map[uint64][]Sample{}
	}
	d.fetched[post] = f.samples(math.MaxUint64)
}
