// Package transport measures impl between two pinned processes, in turn with
// the benchmark tools of libfabric and UCX.
package transport

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// Options says what to run.
type Options struct {
	// Self is the command that leads to Serve with --job, and to RunIsolated with --isolated.
	Self   []string
	Rounds int
	// Duration is the length of one measurement.
	Duration                time.Duration
	FiPingpong, UCXPerftest string
	LibfabricLib            string
}

// Report is the outcome of a run. A ratio is ours over theirs, taken within each round.
type Report struct {
	Rounds   int
	Figures  map[string]Figure
	Versions map[string]string
	// Missing says of each absent peer why, and how to get it.
	Missing []string
	// Unsettled counts the comparisons kept although the cache line's latency changed during each attempt.
	Unsettled int
}

// Figure summarizes one sample from each round.
type Figure struct{ Median, Min, Max float64 }

func summarize(samples []float64) Figure {
	slices.Sort(samples)
	n := len(samples)
	return Figure{Median: (samples[(n-1)/2] + samples[n/2]) / 2, Min: samples[0], Max: samples[n-1]}
}

// target is a bound that a ratio should keep.
type target struct {
	bound  float64
	atMost bool
}

var targets = map[string]target{
	"latency_vs_libfabric":       {0.6, true},
	"latency_vs_ucx":             {1.2, true},
	"rate_vs_ucx":                {0.8, false},
	"bandwidth_64k_vs_libfabric": {1.25, false},
	"bandwidth_1m_vs_libfabric":  {1.25, false},
}

func (t target) judge(ratio float64) string {
	bound, met := "at least", ratio >= t.bound
	if t.atMost {
		bound, met = "at most", ratio <= t.bound
	}
	if met {
		return fmt.Sprintf("%s %g: met", bound, t.bound)
	}
	return fmt.Sprintf("%s %g: MISSED", bound, t.bound)
}

const method = `Ours are two pinned processes on the public API, polling, with tagged messages.
8 B messages are on the heap. bandwidth_* is ping-pong between buffers from Alloc(SharedMemory), copied once;
bandwidth_*_heap uses heap buffers, copied twice. The peers' tools use heap buffers and touch no payload.
Ours writes and checks a number in each 4 KiB of every message; *_rewritten (shared buffers) writes and checks every byte.
latency_p* includes reading the clock; latency_blocking uses Read. level_* is from an 8 B send to its entry.
death_notice is from a SIGKILL to the return of the survivor's Read.`

// WriteText prints the report as a table.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "figure\tmedian of %d\tmin\tmax\ttarget\n", r.Rounds)
	keys := slices.Sorted(maps.Keys(r.Figures))
	for _, ratios := range []bool{true, false} {
		for _, key := range keys {
			if strings.Contains(key, "_vs_") != ratios {
				continue
			}
			f := r.Figures[key]
			fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f\t", key, f.Median, f.Min, f.Max)
			if t, ok := targets[key]; ok {
				fmt.Fprint(table, t.judge(f.Median))
			}
			fmt.Fprintln(table)
		}
	}
	fmt.Fprintf(table, "\n%s\n", method)
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		fmt.Fprintf(table, "Compared with %s %s.\n", name, r.Versions[name])
	}
	if version, ok := r.Versions["libfabric"]; ok && !strings.HasPrefix(version, "2.6.") {
		fmt.Fprintln(table, "The targets are set against libfabric 2.6: see --libfabric-lib.")
	}
	for _, missing := range r.Missing {
		fmt.Fprintf(table, "Missing %s.\n", missing)
	}
	if r.Unsettled > 0 {
		fmt.Fprintf(table, "The cache line's latency would not hold still for %d of the comparisons.\n", r.Unsettled)
	}
	return table.Flush()
}

// WriteJSON prints one object, with each figure's median under its key. A target whose peer is missing is null.
func (r *Report) WriteJSON(w io.Writer) error {
	ranges := map[string][2]float64{}
	object := map[string]any{
		"rounds": r.Rounds, "versions": r.Versions, "missing": append([]string{}, r.Missing...),
		"unsettled": r.Unsettled, "method": method, "ranges": ranges,
	}
	for key := range targets {
		object[key] = nil
	}
	for key, f := range r.Figures {
		object[key], ranges[key] = f.Median, [2]float64{f.Min, f.Max}
	}
	return json.NewEncoder(w).Encode(object)
}
