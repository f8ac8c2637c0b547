package transport

import "slices"

// Report is the outcome of a run. A ratio is ours over theirs, taken within each round.
type Report struct {
	Rounds   int
	Figures  []figure
	Versions map[string]string
	// Missing says of each absent peer why, and how to get it.
	Missing []string
	// Unsettled counts the comparisons kept although the cache line's latency changed during each attempt.
	Unsettled int
	// Sweep takes the place of Figures if the options ask for it.
	Sweep map[placement]bySize
}

// section is a part of the text report.
type section string

const (
	heapRatios   section = "ratio, on heap buffers"
	sharedRatios section = "ratio, on shared buffers"
	absolutes    section = "figure"
)

// reading is one round's value of a figure.
type reading struct {
	section section
	key     string
	value   float64
}

// figure holds a sample from each round, or none if its peer is missing.
type figure struct {
	Section section
	Key     string
	Samples map[placement][]float64
}

func (f figure) all() []float64 {
	return slices.Concat(f.Samples[near], f.Samples[far], f.Samples[unsettled])
}

// add takes in the readings of one heat.
func (r *Report) add(readings []reading, p placement) {
	if p == unsettled {
		r.Unsettled++
	}
	for _, next := range readings {
		i := slices.IndexFunc(r.Figures, func(f figure) bool { return f.Key == next.key })
		if i < 0 {
			i = len(r.Figures)
			r.Figures = append(r.Figures, figure{next.section, next.key, map[placement][]float64{}})
		}
		// A value that depends on a missing peer is zero, infinite or not a number.
		if samples := r.Figures[i].Samples; next.value > 0 && next.value < 1e18 {
			samples[p] = append(samples[p], next.value)
		}
	}
}

var method = `Ours are two pinned processes on the public API, polling, with tagged messages. 8 B messages are on the heap.
*_single opens the endpoints for one goroutine at a time, as ucx_perftest runs UCX; the rest are safe for goroutines.
put_latency is a ping-pong of 8 B puts between regions from Alloc, each side watching its own word, as in ucp_put_lat -o.
bandwidth_*_heap is ping-pong between heap buffers, and the other bandwidth_* between buffers from Alloc(SharedMemory).
Ours writes and checks a number in each 4 KiB of every message; *_rewritten (shared buffers) writes and checks every byte.
The peers' tools touch no payload. ucx_perftest reads the clock in every iteration.
fi_pingpong has no warm-up, and posts its next receive before it answers, where the other two answer first.
latency_p* includes reading the clock; latency_blocking uses Read. level_* is from an 8 B send to its entry.
death_notice is from a SIGKILL to the return of the survivor's Read.
` + placementRule
