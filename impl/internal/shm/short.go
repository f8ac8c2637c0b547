package shm

import (
	"encoding/binary"
	"unsafe"
)

// A short message is an inline one with no commit and no data. This file does
// for those what Publish and Next do, in parts that need few calls or none.
// A receiver can take an eager message of that kind in the same way.

// PublishShort publishes a message, unless the receiver has closed.
func (s *Sender) PublishShort(descriptor int, tag uint64, tagged bool, payload []byte) (published bool) {
	stamp := uint64(s.lap) | uint64(descriptor)<<stampDescriptorShift | uint64(len(payload))<<stampLenShift
	if tagged {
		stamp |= stampTagged
	}
	if s.Peer()&Closed != 0 {
		return false
	}
	// Through a kept pointer, the check for nil would fetch the line for reading first.
	slot := s.slot(s.headerAt)
	touch(OpWrite, unsafe.Pointer(&slot.Tag), lineSize-8)
	CopyShort(slot.Body[:], payload)
	slot.Tag = tag
	slot.stamp.storeLast(stamp)
	if s.advance(); s.headerAt%prefetchLines == 0 {
		s.writeAhead()
	}
	return true
}

// CopyShort is copy for a dst that is long enough. It needs no call for one or two words.
func CopyShort(dst, src []byte) {
	if n := len(src); uint(n-8) <= 8 {
		*(*[8]byte)(dst), *wordBefore(&dst[n-1]) = [8]byte(src), *wordBefore(&src[n-1])
	} else {
		copy(dst, src)
	}
}

// wordBefore returns the eight bytes that end with last.
func wordBefore(last *byte) *[8]byte { return (*[8]byte)(unsafe.Add(unsafe.Pointer(last), -7)) }

// IsShort reports whether a stamp from Look is a sound one, of a short message.
func (r *Receiver) IsShort(s Stamp) bool {
	return uint32(s) == r.lap && s&^stampTagged>>stampLenShift <= MaxInline && s.Descriptor() < r.Geometry.TxSize
}

// Short is the rest of such a message's slot, in shared memory.
type Short struct {
	Tag  uint64
	Body [MaxInline]byte
}

// Short returns the message that is next, to be read before any other access to shared memory.
func (r *Receiver) Short() *Short {
	if Hook != nil {
		r.announceShort()
	}
	return &r.next.Short
}

//go:noinline
func (r *Receiver) announceShort() {
	Hook(OpRead, unsafe.Pointer(&r.next.Short), lineSize-8)
}

// Eager is Short for an eager message with no commit and no data. For any other stamp, or damage, the body is nil.
func (r *Receiver) Eager(s Stamp) (tag uint64, body []byte) {
	const eager = Stamp(Eager) << stampModeShift
	if s&eager == 0 || !r.IsShort(s^eager) {
		return 0, nil
	}
	m := r.Short()
	tag, length, offset := m.Tag, binary.LittleEndian.Uint64(m.Body[0:]), binary.LittleEndian.Uint64(m.Body[8:])
	if size := uint64(len(r.eager)); offset >= size || length > size-offset {
		return 0, nil
	}
	touch(OpRead, unsafe.Pointer(&r.eager[offset]), int(length))
	return tag, r.eager[offset:][:length]
}

// TakeShort moves past the message from Short or Eager, and notes its ack.
func (r *Receiver) TakeShort(s Stamp) {
	r.Ack(AckDone, s.Descriptor(), 0)
	r.advance()
}
