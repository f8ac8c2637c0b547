package transport

import (
	"context"
	"fmt"
	"io"
	"time"
)

const sweepTime = 85 * time.Second

// sweep compares all contenders, size by size, until its time is up or each size has had its rounds.
// It always takes the size that the present placement knows least, so that a short spell of one is well spent.
func (b *bench) sweep(ctx context.Context, report *Report, progress io.Writer) error {
	b.Duration = sweepDuration
	if b.ucx != nil {
		// The tool would take shared memory for its buffers, which is slower for long messages. It never
		// writes them, so malloc is made to, lest they all be the kernel's one page of zeros.
		b.ucx.env = append(b.ucx.env, "UCX_ALLOC_PRIO=heap", "MALLOC_PERTURB_=1")
	}
	report.Sweep = map[placement]bySize{near: {}, far: {}}
	for start := time.Now(); time.Since(start) < sweepTime; {
		fmt.Fprintf(progress, "\r%.0f s of %.0f", time.Since(start).Seconds(), sweepTime.Seconds())
		size, count := report.Sweep[classify([]float64{b.line})].neediest()
		if count >= b.Rounds {
			break
		}
		var c comparison
		h := b.runHeat(ctx, func(h *heat) { c = h.compare(size) })
		if h.err != nil {
			return h.err
		}
		if p := h.placement(); p != unsettled {
			report.Sweep[p][size] = append(report.Sweep[p][size], c)
		}
	}
	return nil
}

func (h *heat) compare(size int) (c comparison) {
	c.Nanoseconds[libfabricSHM] = h.libfabricTime(size)
	c.Nanoseconds[oursShared] = h.ours(job{Work: pingPong, Size: size, Shared: true})[0]
	c.Nanoseconds[oursHeap] = h.ours(job{Work: pingPong, Size: size})[0]
	c.Nanoseconds[ucxPosix] = h.ucxTime(ucxTest{"tag_lat", size, roundTrip(size), ucxTwoCopies})
	c.Nanoseconds[ucxCMA] = h.ucxTime(ucxTest{"tag_lat", size, roundTrip(size), ucxOneCopy})
	c.Line = median(h.probes)
	return c
}
