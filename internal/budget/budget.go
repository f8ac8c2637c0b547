// Package budget tells a long computation when its time or memory is spent.
package budget

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
)

// Budget is a deadline and a bound on the heap.
type Budget struct {
	Context context.Context
	// Memory bounds the live heap of the process, in bytes. Zero is no bound.
	Memory int64
}

// Spent says why the computation must stop, or returns "".
func (b Budget) Spent() string {
	switch err := b.Context.Err(); {
	case errors.Is(err, context.DeadlineExceeded):
		return "out of time"
	case err != nil:
		return "interrupted"
	case b.Memory > 0 && liveHeap() > b.Memory:
		return fmt.Sprintf("over the memory limit of %.4g MiB", float64(b.Memory)/(1<<20))
	}
	return ""
}

// liveHeap returns what the last collection found reachable.
func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
