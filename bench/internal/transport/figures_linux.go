package transport

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/ofi"
)

// heats are those of a round, in order. In each, the two sides of a ratio run one right after the other.
var heats = []struct {
	name    string
	measure func(*heat)
}{
	{"latency", (*heat).latency},
	{"rate", (*heat).rate},
	{"put", (*heat).put},
	{"bandwidth", func(h *heat) { h.bandwidth("64k", 64<<10) }},
	{"bandwidth", func(h *heat) { h.bandwidth("1m", 1<<20) }},
	{"tails", (*heat).tails},
	{"levels", (*heat).levels},
}

// chooseHeats returns the heats that have one of the names, or all if none is given.
func chooseHeats(only []string) (chosen []func(*heat), err error) {
	var names []string
	for _, h := range heats {
		names = append(names, h.name)
		if len(only) == 0 || slices.Contains(only, h.name) {
			chosen = append(chosen, h.measure)
		}
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no heat %q: choose from %s", name, strings.Join(slices.Compact(names), ", "))
		}
	}
	return chosen, nil
}

func (h *heat) latency() {
	libfabric := h.libfabricTime(8)
	ours := h.ours(job{Work: pingPong, Size: 8})[0]
	ucx := h.ucxTime(ucxTest{"tag_lat", 8, roundTrip(8), ucxTwoCopies})
	single := h.ours(job{Work: pingPong, Size: 8, Single: true})[0]
	line := median(h.probes)
	h.note(heapRatios, "latency_vs_ucx", ours/ucx)
	h.note(heapRatios, "latency_single_vs_ucx", single/ucx)
	h.note(heapRatios, "latency_vs_libfabric", ours/libfabric)
	h.note(heapRatios, "latency_vs_cache_line", ours/line)
	h.note(absolutes, "cache_line_ns", line)
	h.note(absolutes, "latency_ns", ours)
	h.note(absolutes, "latency_single_ns", single)
	h.note(absolutes, "ucx_latency_ns", ucx)
	h.note(absolutes, "libfabric_latency_ns", libfabric)
}

func (h *heat) rate() {
	ours := h.ours(job{Work: stream, Size: 8})[0]
	ucx := h.ucxTime(ucxTest{"tag_bw", 8, 50, ucxTwoCopies})
	single := h.ours(job{Work: stream, Size: 8, Single: true})[0]
	h.note(heapRatios, "rate_vs_ucx", ucx/ours)
	h.note(heapRatios, "rate_single_vs_ucx", ucx/single)
	h.note(absolutes, "rate_millions_per_s", 1e3/ours)
	h.note(absolutes, "rate_single_millions_per_s", 1e3/single)
	h.note(absolutes, "ucx_rate_millions_per_s", 1e3/ucx)
}

func (h *heat) put() {
	ours := h.ours(job{Work: putPong, Size: 8})[0]
	ucx := h.ucxTime(ucxTest{"ucp_put_lat", 8, roundTrip(8), ucxTwoCopies})
	single := h.ours(job{Work: putPong, Size: 8, Single: true})[0]
	h.note(sharedRatios, "put_latency_vs_ucx", ours/ucx)
	h.note(sharedRatios, "put_latency_single_vs_ucx", single/ucx)
	h.note(absolutes, "put_latency_ns", ours)
	h.note(absolutes, "put_latency_single_ns", single)
	h.note(absolutes, "ucx_put_latency_ns", ucx)
}

func (h *heat) bandwidth(label string, size int) {
	heap := h.ours(job{Work: pingPong, Size: size})[0]
	libfabric := h.libfabricTime(size)
	shared := h.ours(job{Work: pingPong, Size: size, Shared: true})[0]
	rewritten := h.ours(job{Work: pingPong, Size: size, Shared: true, Rewrite: true})[0]
	key, bytes := "bandwidth_"+label, float64(size)
	h.note(heapRatios, key+"_heap_vs_libfabric", libfabric/heap)
	h.note(sharedRatios, key+"_vs_libfabric", libfabric/shared)
	h.note(absolutes, key+"_heap_gb_per_s", bytes/heap)
	h.note(absolutes, key+"_gb_per_s", bytes/shared)
	h.note(absolutes, key+"_rewritten_gb_per_s", bytes/rewritten)
	h.note(absolutes, "libfabric_"+key+"_gb_per_s", bytes/libfabric)
}

func (h *heat) tails() {
	percentiles := h.ours(job{Work: tail, Size: 8})
	for i, name := range []string{"p50", "p99", "p999"} {
		h.note(absolutes, "latency_"+name+"_ns", percentiles[i])
	}
	h.note(absolutes, "latency_blocking_ns", h.ours(job{Work: pingPong, Size: 8, Blocking: true})[0])
	h.note(absolutes, "death_notice_ms", h.ours(job{Work: death})[0]/1e6)
}

func (h *heat) levels() {
	for l := range ofi.LevelCommit + 1 {
		h.note(absolutes, "level_"+l.String()+"_ns", h.ours(job{Work: level, Size: 8, Level: l})[0])
	}
}
