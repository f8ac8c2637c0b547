package shm

import (
	"encoding/binary"
	"unsafe"
)

// The built-in copy may split a word, and may write one twice. These two read or
// write each aligned word of a region by one access. Only a word that the
// region's own end cuts off goes byte by byte.

// WriteWords copies src into a region, at an offset.
func WriteWords(region []byte, offset int, src []byte) {
	head, words := split(region, offset, len(src))
	if head > 0 {
		writePart(region, offset, src[:head])
	}
	to, from := arrayAt[Word](region, offset+head, words), src[head:]
	if Hook != nil {
		for ; len(to) > 0; to, from = to[1:], from[8:] {
			to[0].Store(binary.NativeEndian.Uint64(from))
		}
	}
	for ; len(to) >= 4 && len(from) >= 32; to, from = to[4:], from[32:] {
		to[0].v = binary.NativeEndian.Uint64(from)
		to[1].v = binary.NativeEndian.Uint64(from[8:])
		to[2].v = binary.NativeEndian.Uint64(from[16:])
		to[3].v = binary.NativeEndian.Uint64(from[24:])
	}
	for ; len(to) > 0; to, from = to[1:], from[8:] {
		to[0].v = binary.NativeEndian.Uint64(from)
	}
	if len(from) > 0 {
		writePart(region, offset+len(src)-len(from), from)
	}
}

// ReadWords fills dst from a region, at an offset.
func ReadWords(dst, region []byte, offset int) {
	head, words := split(region, offset, len(dst))
	if head > 0 {
		readPart(dst[:head], region, offset)
	}
	to, from := dst[head:], arrayAt[Word](region, offset+head, words)
	if Hook != nil {
		for ; len(from) > 0; to, from = to[8:], from[1:] {
			binary.NativeEndian.PutUint64(to, from[0].Load())
		}
	}
	for ; len(from) >= 4 && len(to) >= 32; to, from = to[32:], from[4:] {
		binary.NativeEndian.PutUint64(to, from[0].v)
		binary.NativeEndian.PutUint64(to[8:], from[1].v)
		binary.NativeEndian.PutUint64(to[16:], from[2].v)
		binary.NativeEndian.PutUint64(to[24:], from[3].v)
	}
	for ; len(from) > 0; to, from = to[8:], from[1:] {
		binary.NativeEndian.PutUint64(to, from[0].v)
	}
	if len(to) > 0 {
		readPart(to, region, offset+len(dst)-len(to))
	}
}

// split returns how many of n bytes come before the first whole word, and how many whole words follow.
func split(region []byte, offset, n int) (head, words int) {
	head = min(n, int(-(Address(region)+uintptr(offset))%8))
	return head, (n - head) / 8
}

// wordAround returns the word that holds a byte and the byte's place in it, or nil if the region has only part of it.
func wordAround(region []byte, offset int) (*Word, int) {
	place := int((Address(region) + uintptr(offset)) % 8)
	if offset < place || offset-place+8 > len(region) {
		return nil, 0
	}
	return WordAt(region, offset-place), place
}

func writePart(region []byte, offset int, src []byte) {
	w, place := wordAround(region, offset)
	if w == nil {
		touch(OpWrite, unsafe.Pointer(&region[offset]), len(src))
		for i, b := range src {
			region[offset+i] = b
		}
		return
	}
	for done := false; !done; {
		var bytes [8]byte
		old := w.Load()
		binary.NativeEndian.PutUint64(bytes[:], old)
		copy(bytes[place:], src)
		done = w.CompareAndSwap(old, binary.NativeEndian.Uint64(bytes[:]))
	}
}

func readPart(dst, region []byte, offset int) {
	w, place := wordAround(region, offset)
	if w == nil {
		Read(dst, region[offset:])
		return
	}
	var bytes [8]byte
	binary.NativeEndian.PutUint64(bytes[:], w.Load())
	copy(dst, bytes[place:])
}

// WarmForWrite starts to fetch the line at an offset of a region, if it has that.
func WarmForWrite(region []byte, offset uint64) {
	if offset < uint64(len(region)) {
		prefetchForWrite(unsafe.Pointer(&region[offset]), 1)
	}
}
