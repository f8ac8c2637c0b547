package shm

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// writeBulk is Write for equal lengths, past the cache. An ordinary store would
// first have to take each line back from the receiver, which halves the bandwidth
// between processors that share no cache.
func writeBulk(shared, src []byte) {
	if len(src) < pageSize || !cpu.X86.HasAVX {
		Write(shared, src)
		return
	}
	touch(OpWrite, unsafe.Pointer(&shared[0]), len(src))
	head := int(-Address(shared) % lineSize)
	tail := len(src) - (len(src)-head)%lineSize
	copy(shared[:head], src)
	copy(shared[tail:], src[tail:])
	copyUncached(&shared[head], &src[head], tail-head)
}

// copyUncached copies whole cache lines, at least one, and waits until they are visible.
//
//go:noescape
func copyUncached(dst, src *byte, n int)
