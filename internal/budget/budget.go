// Package budget tells a long computation when its time or memory is spent.
package budget

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Budget is a deadline and a bound on the heap.
type Budget struct {
	Context context.Context
	// Memory bounds the live heap of the process, in bytes. Zero is no bound.
	Memory int64
}

// Spent says why the computation must stop, or returns "". It takes about a
// microsecond, unless the heap is near its bound.
func (b Budget) Spent() string {
	over := b.Memory > 0 && b.Context.Err() == nil && b.overMemory()
	switch err := b.Context.Err(); {
	case errors.Is(err, context.DeadlineExceeded):
		return "out of time"
	case err != nil:
		return "interrupted"
	case over:
		return OverMemory(b.Memory)
	}
	return ""
}

// OverMemory is the reason given for passing a limit of so many bytes.
func OverMemory(limit int64) string {
	return fmt.Sprintf("over the memory limit of %.4g MiB", float64(limit)/(1<<20))
}

// slack is how far the heap may grow between two looks at it. With none, a
// computation just under its bound would do nothing but collect.
func (b Budget) slack() int64 { return b.Memory / 8 }

// overMemory collects before it answers yes or doubts a no: the last
// collection's figure may be far too low, or belong to work that is over.
func (b Budget) overMemory() bool {
	if live, allocated := heap(); live <= b.Memory && (allocated <= b.Memory || allocated-live <= b.slack()) {
		return false
	}
	collected := make(chan struct{})
	go func() {
		runtime.GC()
		close(collected)
	}()
	select {
	case <-collected:
	case <-b.Context.Done(): // a large heap takes seconds
	}
	live, _ := heap()
	return live > b.Memory
}

// heap returns what the last collection found reachable, and what is allocated now.
func heap() (live, allocated int64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
}

// Confine has the runtime keep the whole process near the bound, garbage and
// all, until undo. That is for a command to ask, and not a library.
func (b Budget) Confine() (undo func()) {
	const runtimeOverhead, ballastBytes = 8 << 20, 48 << 20
	before := debug.SetMemoryLimit(-1)
	if limit := b.Memory + b.slack() + runtimeOverhead; b.Memory > 0 && limit > 0 {
		debug.SetMemoryLimit(min(before, limit))
	}
	// A streaming check has so small a heap that it would collect all the time. Pages that are never touched cost no memory.
	var ballast []byte
	if b.Memory == 0 || b.Memory > 16*ballastBytes {
		ballast = make([]byte, ballastBytes)
	}
	return func() {
		debug.SetMemoryLimit(before)
		runtime.KeepAlive(ballast)
	}
}
