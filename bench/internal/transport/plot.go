package transport

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ofispec/ofispec/bench/internal/transport/chart"
)

var contenderNames = [contenders]string{
	oursHeap:     "ofispec, heap buffers",
	oursShared:   "ofispec, shared buffers",
	libfabricSHM: "libfabric shm",
	ucxPosix:     "UCX posix",
	ucxCMA:       "UCX posix and cma",
}

// WritePlot draws a sweep as SVG, with a column for each placement that was seen at every size.
func (r *Report) WritePlot(w io.Writer) error {
	grid := chart.Grid{
		Title:   "Ping-pong between two pinned processes",
		Series:  contenderNames[:],
		Caption: r.caption(),
		X:       chart.Axis{Title: "message size", Log: true, Label: sizeLabel},
	}
	for size := range slices.Chunk(sweepSizes, 3) {
		grid.X.Ticks = append(grid.X.Ticks, float64(size[0]))
	}
	var latency, bandwidth chart.Row
	for _, p := range settledPlacements {
		s := r.Sweep[p]
		if _, fewest := s.neediest(); fewest == 0 {
			grid.Caption = append(grid.Caption, fmt.Sprintf("The CPUs were not %s for long enough to measure every size that way.", p))
			continue
		}
		grid.Columns = append(grid.Columns, s.heading(p))
		latency.Panels = append(latency.Panels, s.panel(func(_, nanoseconds float64) float64 { return nanoseconds }))
		bandwidth.Panels = append(bandwidth.Panels, s.panel(func(bytes, nanoseconds float64) float64 { return bytes / nanoseconds }))
	}
	if len(grid.Columns) == 0 {
		return errors.New("the CPUs did not stay in one placement for long enough to measure every size")
	}
	latency.Y = chart.Axis{
		Title: "latency one way (lower is better)", Log: true, Ticks: chart.LogTicks(extent(latency)),
		Label: func(nanoseconds float64) string { return time.Duration(nanoseconds).String() },
	}
	_, most := extent(bandwidth)
	bandwidth.Y = chart.Axis{
		Title: "GB/s (higher is better)", Ticks: chart.LinearTicks(most),
		Label: func(rate float64) string { return fmt.Sprintf("%.3g", rate) },
	}
	grid.Rows = []chart.Row{latency, bandwidth}
	return grid.WriteSVG(w)
}

func (s bySize) panel(y func(bytes, nanoseconds float64) float64) chart.Panel {
	panel := make(chart.Panel, contenders)
	for c := range contenders {
		for _, size := range sweepSizes {
			if nanoseconds := s.median(size, c); nanoseconds > 0 {
				panel[c] = append(panel[c], chart.Point{X: float64(size), Y: y(float64(size), nanoseconds)})
			}
		}
	}
	return panel
}

func extent(row chart.Row) (least, most float64) {
	least = math.Inf(1)
	for _, panel := range row.Panels {
		for _, p := range slices.Concat(panel...) {
			least, most = min(least, p.Y), max(most, p.Y)
		}
	}
	return least, most
}

func (s bySize) heading(p placement) string {
	var lines []float64
	for _, c := range slices.Concat(slices.Collect(maps.Values(s))...) {
		lines = append(lines, c.Line)
	}
	_, fewest := s.neediest()
	return fmt.Sprintf("CPUs %s: cache line %.0f ns, %d or more runs a point", p, median(lines), fewest)
}

func (r *Report) caption() []string {
	versions := strings.Replace(runtime.Version(), "go", "Go ", 1)
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		versions += ", " + name + " " + r.Versions[name]
	}
	return strings.Split(fmt.Sprintf(`%s. Each point is a median of runs of about %v, at a power of two. All contenders poll, and take turns at each size.
The peers use heap buffers, so that line is the fair one. Ours is safe for goroutines and checks a word in each 4 KiB; they check nothing.
libfabric is fi_pingpong. UCX is ucx_perftest's tag_lat, with UCX_ALLOC_PRIO=heap and UCX_TLS=%s (two copies) or %s (one, if long).
%s`, versions, sweepDuration, ucxTwoCopies, ucxOneCopy, placementRule), "\n")
}

func sizeLabel(bytes float64) string {
	unit := int(math.Log2(bytes)) / 10
	return fmt.Sprintf("%g %s", math.Ldexp(bytes, -10*unit), []string{"B", "KiB", "MiB"}[unit])
}
