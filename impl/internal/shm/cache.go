//go:build amd64 || arm64

package shm

// prefetchForRead asks for some cache lines from a word on, without waiting for them. It never faults.
//
//go:noescape
func prefetchForRead(w *Word, lines int)

// prefetchForWrite is prefetchForRead, but takes the lines away from other processors.
//
//go:noescape
func prefetchForWrite(w *Word, lines int)
