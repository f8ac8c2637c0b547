//go:build !amd64

package shm

type bulkWriter struct{}

func (*bulkWriter) write(shared, src []byte) { Write(shared, src) }

// ReadBulk is Read for a body that may be very long.
func ReadBulk(dst, shared []byte) int { return Read(dst, shared) }
