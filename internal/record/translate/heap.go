package translate

import "container/heap"

// A byTime gives out its items in order of time, and those of one time in the order in which they came.
type byTime[T any] struct {
	items  timedItems[T]
	pushed int
}

type timed[T any] struct {
	at     int64
	serial int
	item   T
}

func (h *byTime[T]) push(at int64, item T) {
	h.pushed++
	h.items = append(h.items, timed[T]{at, h.pushed, item})
	heap.Fix(&h.items, len(h.items)-1)
}

func (h *byTime[T]) empty() bool { return len(h.items) == 0 }

func (h *byTime[T]) first() (int64, T) { return h.items[0].at, h.items[0].item }

func (h *byTime[T]) pop() T {
	item := h.items[0].item
	heap.Pop(&h.items)
	return item
}

// timedItems is a heap.Interface that passes no item through an interface, which would allocate.
type timedItems[T any] []timed[T]

func (t timedItems[T]) Len() int      { return len(t) }
func (t timedItems[T]) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t timedItems[T]) Less(i, j int) bool {
	return t[i].at < t[j].at || t[i].at == t[j].at && t[i].serial < t[j].serial
}
func (t *timedItems[T]) Push(any) {}
func (t *timedItems[T]) Pop() any {
	last := len(*t) - 1
	(*t)[last], *t = timed[T]{}, (*t)[:last]
	return nil
}
