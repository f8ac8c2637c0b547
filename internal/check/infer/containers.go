package infer

import (
	"maps"

	"github.com/ofispec/ofispec/internal/calls"
)

// queue is a heap of ops, lowest rank first, and of those the lowest ID.
type queue []ranked

type ranked struct {
	rank int64
	op   *Op
}

func (a ranked) less(b ranked) bool { return a.rank < b.rank || a.rank == b.rank && a.op.ID < b.op.ID }

func (q *queue) push(rank int64, o *Op) {
	h, item := append(*q, ranked{}), ranked{rank, o}
	i := len(h) - 1
	for ; i > 0 && item.less(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i], *q = item, h
}

func (q *queue) pop() *Op {
	h, n := *q, len(*q)-1
	top, item, i := h[0].op, h[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && h[child+1].less(h[child]) {
			child++
		}
		if !h[child].less(item) {
			break
		}
		h[i], i = h[child], child
	}
	h[i] = item
	h[n], *q = ranked{}, h[:n]
	return top
}

// first drops the leading ops that are not wanted any more, and returns the next, or none.
func (q *queue) first(wanted func(*Op) bool) ranked {
	for len(*q) > 0 && !wanted((*q)[0].op) {
		q.pop()
	}
	if len(*q) == 0 {
		return ranked{rank: calls.Never}
	}
	return (*q)[0]
}

// key names what one endpoint keeps about a peer, a kind of thing, and a context or tag.
type key struct{ class, value uint64 }

func keyOf(at, peer calls.Name, kind int, value uint64) key {
	return key{uint64(at)<<40 | uint64(peer)<<16 | uint64(kind), value}
}

func (k key) at() calls.Name   { return calls.Name(k.class >> 40) }
func (k key) peer() calls.Name { return calls.Name(k.class >> 16 & (1<<24 - 1)) }
func (k key) kind() int        { return int(uint16(k.class)) }

// shelf is a map that now and then throws out the items that are spent.
type shelf[T any] struct {
	items map[key]*T
	spent func(*T) bool
	limit int
}

func newShelf[T any](spent func(*T) bool) shelf[T] {
	return shelf[T]{items: map[key]*T{}, spent: spent}
}

// need returns the item under the key, and makes one if there is none.
func (s *shelf[T]) need(k key) *T {
	item := s.items[k]
	if item == nil {
		item = new(T)
		s.items[k] = item
	}
	return item
}

// tidy is cheap on average, and must not be called while an item is in use.
func (s *shelf[T]) tidy() {
	const slack = 1024
	if len(s.items) > s.limit+slack {
		maps.DeleteFunc(s.items, func(_ key, item *T) bool { return s.spent(item) })
		s.limit = 2 * len(s.items)
	}
}
