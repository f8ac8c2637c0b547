package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

type bench struct {
	Options
	cpus           []int
	port           int
	libfabric, ucx *peer
	samples        map[string][]float64
	// line is the latest measure of the bare cache line.
	line      float64
	unsettled int
}

// Run measures everything in a child that has a network namespace of its own, or
// here and without the peers if there can be none.
func Run(ctx context.Context, options Options, progress io.Writer) (*Report, error) {
	encoded, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, options.Self[0], append(options.Self[1:len(options.Self):len(options.Self)], "--isolated", string(encoded))...)
	cmd.SysProcAttr, cmd.Stderr = ownNetwork(), os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	out, err := cmd.Output()
	if cmd.Process == nil {
		return run(ctx, options, progress)
	}
	if err != nil {
		return nil, err
	}
	report := new(Report)
	return report, json.Unmarshal(out, report)
}

// RunIsolated is the child of Run.
func RunIsolated(ctx context.Context, encoded string, out, progress io.Writer) error {
	var options Options
	if err := json.Unmarshal([]byte(encoded), &options); err != nil {
		return err
	}
	report, err := run(ctx, options, progress)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(report)
}

func run(ctx context.Context, options Options, progress io.Writer) (*Report, error) {
	cpus, err := twoCPUs()
	if err != nil {
		return nil, err
	}
	b := &bench{Options: options, cpus: cpus, port: 20000, samples: map[string][]float64{}}
	report := &Report{Rounds: options.Rounds, Versions: map[string]string{}, Figures: map[string]Figure{}}
	b.libfabric, b.ucx = b.findPeers(ctx, report)
	for round := range options.Rounds {
		fmt.Fprintf(progress, "\rround %d of %d", round+1, options.Rounds)
		if err := b.round(ctx); err != nil {
			return nil, err
		}
	}
	fmt.Fprintln(progress)
	for key, samples := range b.samples {
		report.Figures[key] = summarize(samples)
	}
	report.Unsettled = b.unsettled
	return report, nil
}

// heat is a group of measurements that are compared with each other.
type heat struct {
	*bench
	ctx     context.Context
	figures map[string]float64
	err     error
}

// note records a figure. One that depends on a missing peer is zero, infinite or not a number, and is dropped.
func (h *heat) note(key string, value float64) {
	if value > 0 && value < 1e18 {
		h.figures[key] = value
	}
}

func (h *heat) ours(j job) []float64 {
	figures := make([]float64, 3)
	if h.err == nil {
		var got []float64
		got, h.err = h.measure(h.ctx, j)
		copy(figures, got)
	}
	return figures
}

func (h *heat) libfabricTime(size int) (nanoseconds float64) {
	if h.err == nil && h.libfabric != nil {
		nanoseconds, h.err = h.fiPingpong(h.ctx, h.libfabric, size)
	}
	return nanoseconds
}

func (h *heat) ucxTime(test string, estimate int) (nanoseconds float64) {
	if h.err == nil && h.ucx != nil {
		nanoseconds, h.err = h.ucxPerftest(h.ctx, h.ucx, test, estimate)
	}
	return nanoseconds
}

// round runs each heat once. A host may move virtual CPUs closer or further apart
// at any time, so the cache line is measured around each heat, and a heat that saw
// it change is run again, within reason.
func (b *bench) round(ctx context.Context) error {
	const attempts, tolerance = 3, 1.5
	for _, heatOf := range []func(*heat){
		(*heat).latency, (*heat).rate,
		func(h *heat) { h.bandwidth("64k", 64<<10) },
		func(h *heat) { h.bandwidth("1m", 1<<20) },
		(*heat).tails, (*heat).levels,
	} {
		for attempt := 1; ; attempt++ {
			h := &heat{bench: b, ctx: ctx, figures: map[string]float64{}}
			if b.line == 0 {
				b.line = h.ours(job{Work: cacheLine})[0]
			}
			before := b.line
			heatOf(h)
			if b.line = h.ours(job{Work: cacheLine})[0]; h.err != nil {
				return h.err
			}
			if max(before, b.line) > tolerance*min(before, b.line) {
				if attempt < attempts {
					continue
				}
				b.unsettled++
			}
			for key, value := range h.figures {
				b.samples[key] = append(b.samples[key], value)
			}
			break
		}
	}
	return nil
}

func (h *heat) latency() {
	libfabric := h.libfabricTime(8)
	ours := h.ours(job{Work: pingPong, Size: 8})[0]
	ucx := h.ucxTime("tag_lat", 300)
	h.note("cache_line_ns", h.line)
	h.note("latency_ns", ours)
	h.note("libfabric_latency_ns", libfabric)
	h.note("ucx_latency_ns", ucx)
	h.note("latency_vs_cache_line", ours/h.line)
	h.note("latency_vs_libfabric", ours/libfabric)
	h.note("latency_vs_ucx", ours/ucx)
}

func (h *heat) rate() {
	ucx := h.ucxTime("tag_bw", 50)
	ours := h.ours(job{Work: stream, Size: 8})[0]
	h.note("rate_millions_per_s", 1e3/ours)
	h.note("ucx_rate_millions_per_s", 1e3/ucx)
	h.note("rate_vs_ucx", ucx/ours)
}

func (h *heat) bandwidth(label string, size int) {
	shared := h.ours(job{Work: pingPong, Size: size, Shared: true})[0]
	libfabric := h.libfabricTime(size)
	heap := h.ours(job{Work: pingPong, Size: size})[0]
	key := "bandwidth_" + label
	h.note(key+"_gb_per_s", float64(size)/shared)
	h.note(key+"_heap_gb_per_s", float64(size)/heap)
	h.note("libfabric_"+key+"_gb_per_s", float64(size)/libfabric)
	h.note(key+"_vs_libfabric", libfabric/shared)
	h.note(key+"_heap_vs_libfabric", libfabric/heap)
	h.note(key+"_rewritten_gb_per_s", float64(size)/h.ours(job{Work: pingPong, Size: size, Shared: true, Rewrite: true})[0])
}

func (h *heat) tails() {
	percentiles := h.ours(job{Work: tail, Size: 8})
	for i, name := range []string{"p50", "p99", "p999"} {
		h.note("latency_"+name+"_ns", percentiles[i])
	}
	h.note("latency_blocking_ns", h.ours(job{Work: pingPong, Size: 8, Blocking: true})[0])
	h.note("death_notice_ms", h.ours(job{Work: death})[0]/1e6)
}

func (h *heat) levels() {
	for l := range ofi.LevelCommit + 1 {
		h.note("level_"+l.String()+"_ns", h.ours(job{Work: level, Size: 8, Level: l})[0])
	}
}
