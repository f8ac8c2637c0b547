package transport

import (
	"fmt"
	"slices"
)

// placement is how far apart the two CPUs were during a heat.
type placement string

const (
	near      placement = "near"
	far       placement = "far"
	unsettled placement = "unsettled"
)

var settledPlacements = []placement{near, far}

const (
	// farFrom, in nanoseconds, lies between cores that share a cache and cores that do not.
	// It is fixed, so that runs compare, and a run that saw one placement can tell which.
	farFrom = 120
	// tolerance is the factor by which the probes of one placement may differ.
	tolerance = 1.5
)

var placementRule = fmt.Sprintf("A comparison is near if a bare cache line took under %d ns one way around its measurements, and otherwise far.\n"+
	"It is neither if those times differ by more than a factor of %g.", farFrom, tolerance)

// classify judges the cache line's times, from before a heat's first measurement to after its last.
func classify(probes []float64) placement {
	switch {
	case slices.Max(probes) > tolerance*slices.Min(probes):
		return unsettled
	case median(probes) < farFrom:
		return near
	default:
		return far
	}
}

func median(values []float64) float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}
