package shm

import (
	"encoding/binary"
	"unsafe"
)

// Receiver is the receiving end of a link.
type Receiver struct {
	link
	unpublished []uint64 // acks
}

// Stamp is the first word of a header.
type Stamp uint64

// Descriptor returns the header's descriptor.
func (s Stamp) Descriptor() int { return int(uint16(s >> stampDescriptorShift)) }

// Len returns the length of the inline payload.
func (s Stamp) Len() int { return int(uint8(s >> stampLenShift)) }

// Tagged reports whether the message has a tag.
func (s Stamp) Tagged() bool { return s&stampTagged != 0 }

// Look returns the stamp of the next slot.
func (r *Receiver) Look() Stamp { return Stamp(r.next.stamp.Load()) }

// Empty reports whether a stamp from Look shows that nothing new has been published.
func (r *Receiver) Empty(s Stamp) bool { return uint32(s) == r.lap-1 }

// Holds reports whether n headers are waiting.
func (r *Receiver) Holds(n int) bool {
	at := r.headerAt + uint64(n) - 1
	return uint32(r.slot(at).stamp.Load()) == r.headerLap(at)
}

// Next takes the header in a slot that is not empty, with its inline payload. It reads
// the slot once and checks the copy, so a later scribble changes nothing.
func (r *Receiver) Next(h *Header, inline *[MaxInline]byte) error {
	slot := r.next
	touch(OpRead, unsafe.Pointer(slot), lineSize)
	stamp := slot.stamp.v
	h.Tag, *inline = slot.Tag, slot.Body
	h.Descriptor, h.Len, h.Tagged = Stamp(stamp).Descriptor(), Stamp(stamp).Len(), Stamp(stamp).Tagged()
	h.Mode = Mode(stamp >> stampModeShift & 3)
	h.Commit, h.Quiet, h.HasData = stamp&stampCommit != 0, stamp&stampQuiet != 0, stamp&stampData != 0
	h.Data = binary.LittleEndian.Uint64(inline[MaxInlineWithData:])
	if uint32(stamp) != r.lap || stamp>>stampUnusedShift != 0 ||
		h.Descriptor >= r.Geometry.TxSize || h.Len > MaxInline || h.HasData && h.Len > MaxInlineWithData {
		return Corrupt("header %#x is malformed or out of turn", stamp)
	}
	if h.Mode != Inline {
		length, offset := binary.LittleEndian.Uint64(inline[0:]), binary.LittleEndian.Uint64(inline[8:])
		if length > MaxLen || offset > 1<<48 || h.Mode == Eager && offset+length > uint64(len(r.eager)) {
			return Corrupt("a body of %d bytes at %d is out of bounds", length, offset)
		}
		h.Len, h.Offset, h.Buffer = int(length), int(offset), binary.LittleEndian.Uint64(inline[16:])
	}
	r.advance()
	return nil
}

// ReadEager copies the start of an eager body.
func (r *Receiver) ReadEager(dst []byte, h *Header) { Read(dst, r.eager[h.Offset:h.Offset+h.Len]) }

// Ack notes an ack for PublishAcks.
func (r *Receiver) Ack(kind AckKind, descriptor, n int) {
	r.unpublished = append(r.unpublished, uint64(kind)<<ackKindShift|uint64(descriptor)<<ackDescriptorShift|uint64(n)<<ackLenShift)
}

// HasAcks reports whether there are acks to publish.
func (r *Receiver) HasAcks() bool { return len(r.unpublished) > 0 }

// PublishAcks makes the noted acks, of which there must be some, visible by one
// store: the first is written last, and the sender does not look past it.
func (r *Receiver) PublishAcks() {
	acks, first := r.unpublished, r.ackAt
	next := first + uint64(len(acks))
	for i, ack := range acks[1:] {
		at := first + 1 + uint64(i)
		word := r.ack(at)
		touch(OpWrite, unsafe.Pointer(word), 8)
		word.v = ack | r.ackLap(at)
	}
	r.ack(first).Store(acks[0] | r.ackLap(first))
	r.ackAt, r.unpublished = next, r.unpublished[:0]
	if next/acksPerLine != first/acksPerLine {
		prefetchForWrite(unsafe.Pointer(r.ack(next+acksPerLine)), 1)
	}
}

// Canceled reports whether the sender has asked to cancel the message at a position.
func (r *Receiver) Canceled(descriptor int, position uint64) bool {
	return r.cancels[descriptor].Load() == cancelMark(position)
}

// LoggedCancel returns the descriptor, unchecked, of the cancel with some count, unless a later one has taken its place in the log.
func (r *Receiver) LoggedCancel(count uint16) (descriptor int, ok bool) {
	word := r.cancelLog(count).Load()
	return int(uint16(word >> 16)), uint16(word) == count
}

// CountCommit tells the sender that one more of its quiet messages is committed.
func (r *Receiver) CountCommit() { r.commits.Add(1) }
