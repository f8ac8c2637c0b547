package shm

import (
	"encoding/binary"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// Stores that pass the cache by keep no order with the plain store of a stamp, but for the fence that ends them.
// Its loss shows only to a reader on another processor that goes straight for the last line.
func TestAnUncachedBodyIsWholeBeforeItsStamp(t *testing.T) {
	if !cpu.X86.HasAVX {
		t.Skip("the bulk copies need AVX")
	}
	mem, err := unix.Mmap(-1, 0, 2*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(mem)) }()
	body, stamp, ack := mem[:pageSize], WordAt(mem, pageSize), WordAt(mem, pageSize+2*lineSize)

	const rounds, last, end = 50_000, pageSize - 8, ^uint64(0)
	var reader sync.WaitGroup
	stale := 0
	reader.Go(func() {
		for n := awaitChange(stamp, 0); n != end; n = awaitChange(stamp, n) {
			if binary.LittleEndian.Uint64(body[last:]) != n {
				stale++
			}
			ack.Store(n)
		}
	})
	source, began := make([]byte, pageSize), time.Now()
	for n := uint64(1); n <= rounds && time.Since(began) < time.Second/2; n++ {
		binary.LittleEndian.PutUint64(source[last:], n)
		writeUncached(body, source)
		stamp.storeLast(n)
		awaitChange(ack, n-1)
	}
	stamp.Store(end)
	reader.Wait()
	require.Zero(t, stale, "bodies that were not whole")
}

func awaitChange(w *Word, from uint64) uint64 {
	for looks := 1; w.Load() == from; looks++ {
		if looks%10_000 == 0 {
			runtime.Gosched()
		}
	}
	return w.Load()
}
