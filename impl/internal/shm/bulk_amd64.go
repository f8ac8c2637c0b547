package shm

import (
	"time"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// bulkWriter writes bodies, or pieces of them, in whichever of two ways has lately been cheaper.
//
// Ordinary stores are best if the two processors share a cache. If they do not, each line must first be
// taken back from the receiver, and stores that pass the cache by double the bandwidth. Threads move,
// and a virtual machine is not told where it runs, so the only way to know is to time both.
type bulkWriter struct {
	// cached and uncached are the times that a page takes to write.
	cached, uncached time.Duration
	// pieces have been written in this round, which has length of them.
	pieces, length int
}

// The first two pieces of every round are timed, one in each way. That is dear, so rounds grow
// long. They begin short, since the first times are mostly those of page faults.
const shortestRound, longestRound = 4, 1024

var epoch = time.Now()

// write is Write for equal lengths.
func (w *bulkWriter) write(shared, src []byte) {
	if len(src) < pageSize || !cpu.X86.HasAVX {
		Write(shared, src)
		return
	}
	if w.pieces == w.length {
		w.pieces, w.length = 0, min(max(w.length*3/2, shortestRound), longestRound)
	}
	switch w.pieces++; {
	case w.pieces == 1:
		learn(&w.cached, timePage(writeCached, shared, src))
	case w.pieces == 2:
		learn(&w.uncached, timePage(writeUncached, shared, src))
	case w.passCache():
		writeUncached(shared, src)
	default:
		writeCached(shared, src)
	}
}

// passCache counts the uncached time twice. Only the writer's share can be timed,
// and the receiver must then fetch from memory what was written there.
func (w *bulkWriter) passCache() bool { return 2*w.uncached < w.cached }

func timePage(write func(shared, src []byte), shared, src []byte) time.Duration {
	began := time.Since(epoch)
	write(shared, src)
	return (time.Since(epoch) - began) * pageSize / time.Duration(len(src))
}

func writeCached(shared, src []byte) { Write(shared, src) }

// learn follows a fall at once and a rise slowly, since an interrupt can only add time.
func learn(cost *time.Duration, took time.Duration) {
	if *cost == 0 {
		*cost = took
	}
	*cost = min(took, *cost+*cost/2)
}

func writeUncached(shared, src []byte) {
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

// manyPages is where a copy has outgrown the nearest caches, and gains by asking for its lines early.
const manyPages = 64 * pageSize

// ReadBulk is Read for a body that may be very long.
func ReadBulk(dst, shared []byte) int {
	n := min(len(dst), len(shared))
	if n < manyPages || !cpu.X86.HasAVX {
		return Read(dst, shared)
	}
	touch(OpRead, unsafe.Pointer(&shared[0]), n)
	whole := n - n%lineSize
	copyAhead(&dst[0], &shared[0], whole)
	return whole + copy(dst[whole:], shared[whole:])
}

// copyAhead copies a multiple of the line size, and not zero.
//
//go:noescape
func copyAhead(dst, src *byte, n int)
