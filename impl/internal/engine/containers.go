package engine

import (
	"math/bits"
	"slices"
)

// queue is a first-in first-out ring that grows, so it allocates only at a new high-water mark.
type queue[T any] struct {
	items      []T // its length is zero or a power of two
	head, tail uint
}

func (q *queue[T]) len() int { return int(q.tail - q.head) }

// push returns the place of a new last item, with whatever it held before.
func (q *queue[T]) push() *T {
	if q.len() == len(q.items) {
		q.grow()
	}
	q.tail++
	return &q.items[(q.tail-1)&uint(len(q.items)-1)]
}

func (q *queue[T]) first() *T { return &q.items[q.head&uint(len(q.items)-1)] }

// pop removes the first item, which stays valid until the next push.
func (q *queue[T]) pop() *T {
	q.head++
	return &q.items[(q.head-1)&uint(len(q.items)-1)]
}

func (q *queue[T]) grow() {
	items := make([]T, max(16, 2*len(q.items)))
	n := q.len()
	for i := range n {
		items[i] = *q.pop()
	}
	*q = queue[T]{items: items, tail: uint(n)}
}

// node is a value that is in at most one list or pool at a time.
type node[T any] struct {
	prev, next *node[T]
	// rank grows along a list, as far as an [index] has seen it, and is otherwise zero.
	rank  uint64
	value T
}

// list is a doubly linked list that, unlike container/list, moves nodes without allocating.
type list[T any] struct {
	first, last *node[T]
	ranks       uint64 // how many have been given
}

func (l *list[T]) append(n *node[T]) {
	n.prev, n.next = l.last, nil
	if l.last == nil {
		l.first = n
	} else {
		l.last.next = n
	}
	l.last = n
}

func (l *list[T]) remove(n *node[T]) {
	n.rank = 0
	if n.prev == nil {
		l.first = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.last = n.prev
	} else {
		n.next.prev = n.prev
	}
}

// removeUpTo removes the nodes from the first, which it returns, to last. They stay linked, and the caller must clear their ranks.
func (l *list[T]) removeUpTo(last *node[T]) (first *node[T]) {
	first, l.first = l.first, last.next
	if last.next == nil {
		l.last = nil
	} else {
		last.next.prev = nil
	}
	return first
}

// all yields each node in order. The one yielded may be removed.
func (l *list[T]) all(yield func(*node[T]) bool) {
	for n := l.first; n != nil; {
		next := n.next
		if !yield(n) {
			return
		}
		n = next
	}
}

// pool keeps nodes for reuse, with whatever they held.
type pool[T any] struct{ free *node[T] }

func (p *pool[T]) get() *node[T] {
	n := p.free
	if n == nil {
		return new(node[T])
	}
	p.free = n.next
	return n
}

func (p *pool[T]) put(n *node[T]) { p.putRun(n, n) }

// putRun puts nodes that are linked from first to last.
func (p *pool[T]) putRun(first, last *node[T]) { last.next, p.free = p.free, first }

const cellsPerGroup = 64

// cellMap hands out runs of the eager area. Runs come back in any order, so a
// body that no one wants holds up nothing but its own cells.
type cellMap struct {
	used []uint64 // one bit for each cell
	next int      // the group to try first
}

// take returns the first of n free cells in a row, for n from 1 to 64.
func (c *cellMap) take(n int) (first int, ok bool) {
	for range c.used {
		// Each round keeps the bits that begin a longer run.
		starts := ^c.used[c.next]
		for run := 1; run < n; {
			step := min(run, n-run)
			starts &= starts >> step
			run += step
		}
		if starts != 0 {
			bit := bits.TrailingZeros64(starts)
			c.used[c.next] |= (1<<n - 1) << bit
			return c.next*cellsPerGroup + bit, true
		}
		c.next = (c.next + 1) % len(c.used)
	}
	return 0, false
}

func (c *cellMap) give(first, n int) {
	c.used[first/cellsPerGroup] &^= (1<<n - 1) << (first % cellsPerGroup)
}

// roomy reports whether any take would succeed.
func (c *cellMap) roomy() bool { return slices.Contains(c.used, 0) }
