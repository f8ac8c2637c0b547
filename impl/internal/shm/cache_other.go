//go:build !amd64 && !arm64

package shm

func prefetchForRead(*Word, int)  {}
func prefetchForWrite(*Word, int) {}
