package faults

import (
	"slices"
	"sync"
)

// queue lets a bug drop, add, alter or reorder entries or events on their way out.
type queue[T any] struct {
	mu      *sync.Mutex
	rewrite func([]T) []T
	// surplus is what did not fit into the reader's slice.
	surplus []T
}

// take fills out from read. If the bug drops all that was read it reads again,
// so that it returns nothing only when read does.
func (q *queue[T]) take(out []T, read func([]T) (int, error)) (int, error) {
	if q.rewrite == nil {
		return read(out)
	}
	n := q.deliver(out, nil)
	for n == 0 {
		got, err := read(out)
		if got == 0 {
			return 0, err
		}
		n = q.deliver(out, slices.Clone(out[:got]))
	}
	return n, nil
}

func (q *queue[T]) deliver(out, fresh []T) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(fresh) > 0 {
		q.surplus = append(q.surplus, q.rewrite(fresh)...)
	}
	n := copy(out, q.surplus)
	q.surplus = q.surplus[n:]
	return n
}

// each turns a rewrite of one item into a rewrite of a batch.
func each[T any](rewrite func(T) []T) func([]T) []T {
	return func(batch []T) []T {
		var out []T
		for _, item := range batch {
			out = append(out, rewrite(item)...)
		}
		return out
	}
}
