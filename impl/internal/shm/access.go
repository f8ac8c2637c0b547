// Package shm defines what lies in shared memory and how it is read and written.
// It makes no system call, and trusts nothing that it reads.
package shm

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// Op is a kind of access to shared memory.
type Op uint8

// The kinds of access.
const (
	OpLoad  Op = iota // an atomic load of a word
	OpStore           // an atomic store or read-modify-write of a word
	OpRead            // a plain read of bytes
	OpWrite           // a plain write of bytes
)

// Hook runs, if set, before every access to shared memory, so that a test can
// schedule or kill the caller there. Unset, it costs one predictable branch.
// It may change only while no endpoint is in use.
var Hook func(op Op, at unsafe.Pointer, size int)

// Word is eight bytes of shared memory. Its accesses are sequentially consistent.
type Word struct{ v uint64 }

// WordAt returns the word at an offset, which must be a multiple of eight.
func WordAt(mem []byte, offset int) *Word {
	return (*Word)(unsafe.Pointer((*[8]byte)(mem[offset:])))
}

// Load reads the word.
func (w *Word) Load() uint64 {
	if Hook != nil {
		w.announce(OpLoad)
	}
	return atomic.LoadUint64(&w.v)
}

// Store writes the word, and so publishes every write before it.
func (w *Word) Store(v uint64) {
	if Hook != nil {
		w.announce(OpStore)
	}
	atomic.StoreUint64(&w.v, v)
}

// storeLast is Store for a word that follows plain writes to its own cache line, which a peer is
// polling. An exchange on amd64 would wait for those, and then have to win the line a second time.
// There a plain store keeps its place among stores, and an exchange of any word is a full fence.
func (w *Word) storeLast(v uint64) {
	if Hook != nil {
		w.announce(OpStore)
	}
	var fence uint64
	if runtime.GOARCH == "amd64" {
		w.v = v
		atomic.StoreUint64(&fence, 0)
	} else {
		atomic.StoreUint64(&w.v, v)
	}
}

// Add adds to the word, and returns what it held before.
func (w *Word) Add(n uint64) uint64 {
	if Hook != nil {
		w.announce(OpStore)
	}
	return atomic.AddUint64(&w.v, n) - n
}

// CompareAndSwap replaces from with to, and reports whether the word held from.
func (w *Word) CompareAndSwap(from, to uint64) bool {
	if Hook != nil {
		w.announce(OpStore)
	}
	return atomic.CompareAndSwapUint64(&w.v, from, to)
}

//go:noinline
func (w *Word) announce(op Op) { Hook(op, unsafe.Pointer(w), 8) }

// Fence keeps every access before it, plain ones too, ahead of every access after it.
// On arm64 that takes both a store and a load.
func Fence() {
	var private atomic.Bool
	private.Store(true)
	private.Load()
}

// Read copies from shared memory, as the built-in copy does.
func Read(dst, shared []byte) int {
	touch(OpRead, unsafe.Pointer(unsafe.SliceData(shared)), min(len(dst), len(shared)))
	return copy(dst, shared)
}

// Write copies to shared memory, as the built-in copy does.
func Write(shared, src []byte) int {
	touch(OpWrite, unsafe.Pointer(unsafe.SliceData(shared)), min(len(shared), len(src)))
	return copy(shared, src)
}

// touch announces a plain access.
func touch(op Op, at unsafe.Pointer, size int) {
	if Hook != nil {
		Hook(op, at, size)
	}
}

// Offset returns where an address lies in mem, if it does.
func Offset(mem []byte, addr uintptr) (int, bool) {
	offset := addr - Address(mem)
	return int(offset), offset < uintptr(len(mem))
}

// Address returns the address of a buffer's first byte.
func Address(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }

// arrayAt views part of mem as n values of a type that holds no pointer.
func arrayAt[T any](mem []byte, offset, n int) []T {
	if n == 0 {
		return nil
	}
	var zero T
	part := mem[offset : offset+n*int(unsafe.Sizeof(zero))]
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(part))), n)
}
