package shm

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// Sender is the sending end of a link.
type Sender struct {
	link
	nextAck     *Word
	streamLimit uint64 // how far the stream is known to have room
	answerAt    uint64
	bulk        bulkWriter
}

// Warm starts to fetch the next slot for writing.
func (s *Sender) Warm() { prefetchForWrite(unsafe.Pointer(s.next), 1) }

// WarmEager starts to fetch n bytes of the eager area for writing, if it has them.
func (s *Sender) WarmEager(offset, n int) {
	if n > 0 && offset+n <= len(s.eager) {
		prefetchForWrite(unsafe.Pointer(&s.eager[offset]), (n+lineSize-1)/lineSize)
	}
}

// ReadAcksAhead starts to fetch the next n acks.
func (s *Sender) ReadAcksAhead(n int) { prefetchForRead(unsafe.Pointer(s.nextAck), n/acksPerLine+1) }

// Publish writes a header, with the payload if that is inline or eager, and
// makes it visible by one store.
func (s *Sender) Publish(h *Header, payload []byte) {
	slot := s.slot(s.headerAt)
	stamp := uint64(s.lap) | uint64(h.Descriptor)<<stampDescriptorShift | uint64(h.Mode)<<stampModeShift
	if h.Tagged {
		stamp |= stampTagged
	}
	if h.Commit {
		stamp |= stampCommit
	}
	if h.Quiet {
		stamp |= stampQuiet
	}
	if h.Mode == Eager {
		s.bulk.write(s.eager[h.Offset:][:len(payload)], payload)
	}
	touch(OpWrite, unsafe.Pointer(&slot.Tag), lineSize-8)
	if h.Mode == Inline {
		stamp |= uint64(len(payload)) << stampLenShift
		copy(slot.Body[:], payload)
	} else {
		binary.LittleEndian.PutUint64(slot.Body[0:], uint64(h.Len))
		binary.LittleEndian.PutUint64(slot.Body[8:], uint64(h.Offset))
		binary.LittleEndian.PutUint64(slot.Body[16:], h.Buffer)
	}
	if h.HasData {
		stamp |= stampData
		binary.LittleEndian.PutUint64(slot.Body[MaxInlineWithData:], h.Data)
	}
	slot.Tag = h.Tag
	slot.stamp.storeLast(stamp)
	if s.advance(); s.headerAt%prefetchLines == 0 {
		s.writeAhead()
	}
}

// writeAhead asks for later slots now, since a store that publishes waits for its cache line.
func (s *Sender) writeAhead() {
	prefetchForWrite(unsafe.Pointer(s.slot(s.headerAt+prefetchLines)), prefetchLines)
}

// LookAck returns the word where the next ack goes.
func (s *Sender) LookAck() Ack { return Ack(s.nextAck.Load()) }

// TakeAck moves past a word from LookAck if that is a new ack.
func (s *Sender) TakeAck(a Ack) bool {
	if uint64(a)&ackLapMask != s.ackLap(s.ackAt) {
		return false
	}
	s.SkipAcks(1)
	return true
}

// AcksAhead returns the places of up to n of the next acks, and what AckDone would
// be there for descriptor 0. It takes none of them.
func (s *Sender) AcksAhead(n int) (places []Word, done Ack) {
	places = s.acks[s.ackAt&uint64(len(s.acks)-1):]
	return places[:min(n, len(places))], Ack(s.ackLap(s.ackAt)) | Ack(AckDone)<<ackKindShift
}

// Minus returns the descriptor by which an ack differs from that one, or more than any if it differs otherwise.
func (a Ack) Minus(done Ack) uint64 { return bits.RotateLeft64(uint64(a^done), -ackDescriptorShift) }

// SkipAcks takes n acks.
func (s *Sender) SkipAcks(n int) {
	s.ackAt += uint64(n)
	s.nextAck = s.ack(s.ackAt)
}

// CheckNoAck checks that a word which TakeAck refused is what the lap before left.
func (s *Sender) CheckNoAck(a Ack) error {
	if (s.ackLap(s.ackAt)-uint64(a))&ackLapMask != 1 {
		return Corrupt("ack %#x is out of turn", uint64(a))
	}
	return nil
}

// RequestCancel asks the receiver to drop the message at a position unless it has claimed a receive.
func (s *Sender) RequestCancel(descriptor int, position uint64) {
	s.cancels[descriptor].Store(cancelMark(position))
	count := s.status.Cancels() + 1
	s.cancelLog(count).Store(uint64(descriptor)<<16 | uint64(count))
	s.countCancel()
}

// Commits returns how many quiet messages the receiver says it has committed.
func (s *Sender) Commits() uint64 { return s.commits.Load() }
