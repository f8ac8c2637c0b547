package transport

import (
	"context"
	"time"
)

// heat is a group of measurements that are compared with each other. After an error they are all zero.
type heat struct {
	*bench
	ctx      context.Context
	readings []reading
	// probes are the cache line's times, before the first measurement and after each.
	probes []float64
	err    error
}

func (b *bench) runHeat(ctx context.Context, measure func(*heat)) *heat {
	h := &heat{bench: b, ctx: ctx}
	if b.line == 0 {
		h.probe()
	}
	h.probes = []float64{b.line}
	measure(h)
	return h
}

func (h *heat) placement() placement { return classify(h.probes) }

func (h *heat) note(s section, key string, value float64) {
	h.readings = append(h.readings, reading{s, key, value})
}

func (h *heat) probe() {
	const duration = 4 * time.Millisecond
	if h.err != nil {
		return
	}
	var figures []float64
	if figures, h.err = h.measure(h.ctx, job{Work: cacheLine, Duration: duration}); h.err == nil {
		h.line = figures[0]
		h.probes = append(h.probes, h.line)
	}
}

func (h *heat) ours(j job) []float64 {
	figures := make([]float64, 3)
	if h.err == nil {
		var got []float64
		got, h.err = h.measure(h.ctx, j)
		copy(figures, got)
		h.probe()
	}
	return figures
}

func (h *heat) libfabricTime(size int) (nanoseconds float64) {
	if h.err == nil && h.libfabric != nil {
		nanoseconds, h.err = h.fiPingpong(h.ctx, size)
		h.probe()
	}
	return nanoseconds
}

func (h *heat) ucxTime(t ucxTest) (nanoseconds float64) {
	if h.err == nil && h.ucx != nil {
		nanoseconds, h.err = h.ucxPerftest(h.ctx, t)
		h.probe()
	}
	return nanoseconds
}
