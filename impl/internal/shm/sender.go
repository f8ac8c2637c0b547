package shm

import (
	"encoding/binary"
	"unsafe"
)

// Sender is the sending end of a link.
type Sender struct {
	link
	streamLimit uint64 // how far the stream is known to have room
}

// Publish writes a header, with the payload if that is inline or eager, and
// makes it visible by one store.
func (s *Sender) Publish(h *Header, payload []byte) {
	slot := s.slot(s.headerAt)
	stamp := uint64(s.headerLap(s.headerAt)) | uint64(h.Descriptor)<<stampDescriptorShift | uint64(h.Mode)<<stampModeShift
	if h.Tagged {
		stamp |= stampTagged
	}
	if h.Commit {
		stamp |= stampCommit
	}
	if h.Mode == Eager {
		Write(s.eager[h.Offset:], payload)
	}
	touch(OpWrite, unsafe.Pointer(&slot.tag), lineSize-8)
	if h.Mode == Inline {
		stamp |= uint64(len(payload)) << stampLenShift
		copy(slot.body[:], payload)
	} else {
		binary.LittleEndian.PutUint64(slot.body[0:], uint64(h.Len))
		binary.LittleEndian.PutUint64(slot.body[8:], uint64(h.Offset))
		binary.LittleEndian.PutUint64(slot.body[16:], h.Region)
	}
	slot.tag = h.Tag
	slot.stamp.Store(stamp)
	s.headerAt++
}

// NextAck takes the next ack, if there is one.
func (s *Sender) NextAck() (ack Ack, ok bool, err error) {
	word := s.ack(s.ackAt).Load()
	switch behind := (s.ackLap(s.ackAt) - word) & ackLapMask; behind {
	case 0:
	case 1:
		return Ack{}, false, nil
	default:
		return Ack{}, false, Corrupt("ack %#x is out of turn", word)
	}
	ack = Ack{
		Kind:       AckKind(word >> ackKindShift & 7),
		Descriptor: int(uint16(word >> ackDescriptorShift)),
		Len:        int(word >> ackLenShift),
	}
	if ack.Kind > AckFailed || ack.Descriptor >= s.Geometry.TxSize {
		return Ack{}, false, Corrupt("ack %#x is malformed", word)
	}
	s.ackAt++
	return ack, true, nil
}

// Produce puts as much of data in the stream as fits in one piece, and returns how much.
func (s *Sender) Produce(data []byte) (int, error) {
	if s.streamLimit-s.streamAt < uint64(len(data)) {
		consumed := s.consumed.Load()
		if s.streamAt-consumed > uint64(len(s.stream)) {
			return 0, Corrupt("the stream is consumed to %d but produced to %d", consumed, s.streamAt)
		}
		s.streamLimit = consumed + uint64(len(s.stream))
	}
	room := s.streamSpan(min(len(data), int(s.streamLimit-s.streamAt)))
	if len(room) > 0 {
		s.streamAt += uint64(Write(room, data))
		s.produced.Store(s.streamAt)
	}
	return len(room), nil
}

// RequestCancel asks the receiver to drop the message at a position unless it has claimed a receive.
func (s *Sender) RequestCancel(descriptor int, position uint64) {
	s.cancels[descriptor].Store(cancelMark(position))
	s.countCancel()
}
