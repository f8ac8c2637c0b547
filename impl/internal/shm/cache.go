//go:build amd64 || arm64

package shm

import "unsafe"

// prefetchForRead asks for some cache lines from an address on, without waiting for them. It never faults.
//
//go:noescape
func prefetchForRead(at unsafe.Pointer, lines int)

// prefetchForWrite is prefetchForRead, but takes the lines away from other processors.
//
//go:noescape
func prefetchForWrite(at unsafe.Pointer, lines int)

// Spin lets so many rounds pass, at least one, of about a nanosecond each. No later load starts meanwhile.
func Spin(rounds int)
