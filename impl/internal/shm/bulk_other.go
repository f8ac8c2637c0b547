//go:build !amd64

package shm

func writeBulk(shared, src []byte) { Write(shared, src) }
