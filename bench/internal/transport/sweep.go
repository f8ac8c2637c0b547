package transport

import (
	"slices"
	"time"
)

// sweepDuration is the length of one measurement of a sweep.
const sweepDuration = 15 * time.Millisecond

// sweepSizes are the powers of two from 8 B to 16 MiB.
var sweepSizes = func() (sizes []int) {
	for size := 8; size <= 16<<20; size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes
}()

// contender is a line of the plot.
type contender int

const (
	oursHeap contender = iota
	oursShared
	libfabricSHM
	ucxPosix
	ucxCMA
	contenders
)

// The values of UCX_TLS. Which is faster depends on the size and the placement.
const (
	ucxTwoCopies = "posix,self"
	ucxOneCopy   = "posix,cma,self"
)

// comparison is a settled heat of ping-pong at one size.
type comparison struct {
	// Nanoseconds is one way, or zero for a missing peer.
	Nanoseconds [contenders]float64
	Line        float64
}

// bySize holds the comparisons of one placement.
type bySize map[int][]comparison

// neediest returns the size with the fewest comparisons, and how many it has.
func (s bySize) neediest() (size, count int) {
	size = slices.MinFunc(sweepSizes, func(a, b int) int { return len(s[a]) - len(s[b]) })
	return size, len(s[size])
}

func (s bySize) median(size int, c contender) float64 {
	var times []float64
	for _, one := range s[size] {
		times = append(times, one.Nanoseconds[c])
	}
	return median(times)
}
