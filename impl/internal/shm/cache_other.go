//go:build !amd64 && !arm64

package shm

import "unsafe"

func prefetchForRead(unsafe.Pointer, int)  {}
func prefetchForWrite(unsafe.Pointer, int) {}

// Spin does nothing here.
func Spin(int) {}
