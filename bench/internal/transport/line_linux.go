package transport

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bounce passes a counter back and forth with nothing but a store and a load: the limit for any transport.
func (j job) bounce() ([]float64, error) {
	file, err := os.OpenFile(filepath.Join(j.Dir, "line"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := file.Truncate(4096); err != nil {
		return nil, err
	}
	mem, err := unix.Mmap(int(file.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	ping, pong := (*atomic.Uint64)(unsafe.Pointer(&mem[0])), (*atomic.Uint64)(unsafe.Pointer(&mem[8]))
	if !j.Leader {
		for seen := uint64(0); seen < lastMessage; {
			if number := ping.Load(); number != seen {
				seen = number
				pong.Store(number)
			}
		}
		return nil, nil
	}
	c := j.newClock()
	for number := uint64(0); number < lastMessage; {
		number = c.next()
		for ping.Store(number); pong.Load() != number; { //nolint:revive // spinning is the point
		}
	}
	return []float64{c.each() / 2}, nil
}
