package infer

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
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

// add is push for a queue that may never be asked for its first. Before it grows, it drops the ops that are not wanted any more.
func (q *queue) add(rank int64, o *Op, wanted func(*Op) bool) {
	const small = 32
	if len(*q) == cap(*q) && len(*q) >= small {
		*q = slices.DeleteFunc(*q, func(r ranked) bool { return !wanted(r.op) })
		slices.SortFunc(*q, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), a.op.ID-b.op.ID) })
		*q = slices.Grow(*q, len(*q))
	}
	q.push(rank, o)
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

// DropFirst returns a list without its first n ops. Unless that would move too many, the rest go to the front, so that it need not grow again.
func DropFirst(ops []*Op, n int) []*Op {
	if len(ops) <= 16*n {
		return slices.Delete(ops, 0, n)
	}
	clear(ops[:n])
	return ops[n:]
}

// key names what one endpoint keeps about a peer, a kind of thing, and a context or tag.
type key store.Key

func keyOf(at, peer calls.Name, kind int, value uint64) key {
	return key{uint64(at)<<40 | uint64(peer)<<16 | uint64(kind), value}
}

func (k key) at() calls.Name   { return calls.Name(k.Class >> 40) }
func (k key) peer() calls.Name { return calls.Name(k.Class >> 16 & (1<<24 - 1)) }
func (k key) kind() int        { return int(uint16(k.Class)) }

// shelf is a map that now and then throws out the items that are spent.
type shelf[T any] struct {
	index store.Index
	items []shelved[T] // by handle, from 1
	spent func(*T) bool
	limit int
	// reuses says that nothing else points to an item once it is spent, so that it can be kept as a spare.
	reuses bool
	spares []*T
}

type shelved[T any] struct {
	key  key
	item *T
}

func newShelf[T any](spent func(*T) bool) shelf[T] {
	return shelf[T]{index: store.NewIndex(false), items: make([]shelved[T], 1), spent: spent}
}

// get returns the item under the key, or nil.
func (s *shelf[T]) get(k key) *T { return s.items[s.index.Get(store.Key(k))].item }

// need returns the item under the key, and makes one if there is none.
func (s *shelf[T]) need(k key) *T {
	item := s.get(k)
	if item != nil {
		return item
	}
	if last := len(s.spares) - 1; last >= 0 {
		item, s.spares = s.spares[last], s.spares[:last]
	} else {
		item = new(T)
	}
	s.index.Set(store.Key(k), store.Handle(len(s.items)))
	s.items = append(s.items, shelved[T]{k, item})
	return item
}

// remove throws out an item at once, which keeps a busy shelf small enough for the cache.
func (s *shelf[T]) remove(k key) {
	h, last := s.index.Get(store.Key(k)), len(s.items)-1
	s.spare(s.items[h].item)
	s.items[h] = s.items[last]
	s.index.Set(store.Key(s.items[h].key), h)
	s.index.Set(store.Key(k), 0)
	s.items = slices.Delete(s.items, last, last+1)
}

func (s *shelf[T]) spare(item *T) {
	if s.reuses {
		*item, s.spares = *new(T), append(s.spares, item)
	}
}

// tidy is cheap on average, and must not be called while an item is in use.
func (s *shelf[T]) tidy() {
	const slack = 512
	if len(s.items) <= s.limit+slack {
		return
	}
	s.index.Clear()
	kept := s.items[:1]
	for _, it := range s.items[1:] {
		if !s.spent(it.item) {
			s.index.Set(store.Key(it.key), store.Handle(len(kept)))
			kept = append(kept, it)
		} else {
			s.spare(it.item)
		}
	}
	clear(s.items[len(kept):])
	s.items, s.limit = kept, 2*len(kept)
}
