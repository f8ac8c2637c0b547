package shm

import (
	"encoding/binary"
	"unsafe"
)

// Receiver is the receiving end of a link.
type Receiver struct{ link }

// Ready reports whether Next has anything to say: a header, or an error.
func (r *Receiver) Ready() bool {
	return uint32(r.slot(r.headerAt).stamp.Load()) != r.headerLap(r.headerAt)-1
}

// Next takes the header that Ready announced, with its inline payload. It reads
// the slot once and checks the copy, so a later scribble changes nothing.
func (r *Receiver) Next(h *Header, inline *[MaxInline]byte) error {
	slot := r.slot(r.headerAt)
	touch(OpRead, unsafe.Pointer(slot), lineSize)
	stamp := slot.stamp.v
	h.Tag, *inline = slot.tag, slot.body
	h.Descriptor = int(uint16(stamp >> stampDescriptorShift))
	h.Len = int(uint8(stamp >> stampLenShift))
	h.Mode = Mode(stamp >> stampModeShift & 3)
	h.Tagged = stamp&stampTagged != 0
	h.Commit = stamp&stampCommit != 0
	if uint32(stamp) != r.headerLap(r.headerAt) || stamp>>stampUnusedShift != 0 ||
		h.Descriptor >= r.Geometry.TxSize || h.Len > MaxInline {
		return Corrupt("header %#x is malformed or out of turn", stamp)
	}
	if h.Mode != Inline {
		length, offset := binary.LittleEndian.Uint64(inline[0:]), binary.LittleEndian.Uint64(inline[8:])
		if length > MaxLen || offset > 1<<48 || h.Mode == Eager && offset+length > uint64(len(r.eager)) {
			return Corrupt("a body of %d bytes at %d is out of bounds", length, offset)
		}
		h.Len, h.Offset, h.Region = int(length), int(offset), binary.LittleEndian.Uint64(inline[16:])
	}
	r.headerAt++
	return nil
}

// ReadEager copies the start of an eager body.
func (r *Receiver) ReadEager(dst []byte, h *Header) { Read(dst, r.eager[h.Offset:h.Offset+h.Len]) }

// Consume takes one piece of the stream, as much as is there and fits, and returns how much.
func (r *Receiver) Consume(dst []byte) (int, error) {
	available := r.produced.Load() - r.streamAt
	if available > uint64(len(r.stream)) {
		return 0, Corrupt("the stream of %d bytes claims to hold %d", len(r.stream), available)
	}
	piece := r.streamSpan(min(len(dst), int(available)))
	if len(piece) > 0 {
		r.streamAt += uint64(Read(dst, piece))
		r.consumed.Store(r.streamAt)
	}
	return len(piece), nil
}

// Ack publishes an ack by one store.
func (r *Receiver) Ack(a Ack) {
	r.ack(r.ackAt).Store(r.ackLap(r.ackAt) | uint64(a.Kind)<<ackKindShift |
		uint64(a.Descriptor)<<ackDescriptorShift | uint64(a.Len)<<ackLenShift)
	r.ackAt++
}

// Canceled reports whether the sender has asked to cancel the message at a position.
func (r *Receiver) Canceled(descriptor int, position uint64) bool {
	return r.cancels[descriptor].Load() == cancelMark(position)
}
