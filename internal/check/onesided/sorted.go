package onesided

import "slices"

// sorted is a map in order of its keys. It is a list of short sorted lists, so that a change moves few items.
type sorted[T any] struct {
	lasts  []uint64 // the greatest key of each chunk
	chunks []chunk[T]
	size   int
}

type chunk[T any] struct {
	keys  []uint64
	items []T
}

const maxChunk = 256

func (s *sorted[T]) len() int { return s.size }

// above returns the item with the least key that is greater than k.
func (s *sorted[T]) above(k uint64) (item T, ok bool) {
	i, _ := slices.BinarySearch(s.lasts, k+1)
	if i == len(s.lasts) || k+1 == 0 {
		return item, false
	}
	j, _ := slices.BinarySearch(s.chunks[i].keys, k+1)
	return s.chunks[i].items[j], true
}

// insert adds an item under a key that is not in use.
func (s *sorted[T]) insert(k uint64, item T) {
	if s.size++; s.size == 1 {
		s.lasts, s.chunks = []uint64{k}, []chunk[T]{{[]uint64{k}, []T{item}}}
		return
	}
	i, _ := slices.BinarySearch(s.lasts[:len(s.lasts)-1], k)
	c := &s.chunks[i]
	j, _ := slices.BinarySearch(c.keys, k)
	c.keys, c.items, s.lasts[i] = slices.Insert(c.keys, j, k), slices.Insert(c.items, j, item), max(s.lasts[i], k)
	if half := maxChunk / 2; len(c.keys) > maxChunk {
		lower := chunk[T]{slices.Clone(c.keys[:half]), slices.Clone(c.items[:half])}
		c.keys, c.items = slices.Delete(c.keys, 0, half), slices.Delete(c.items, 0, half)
		s.lasts, s.chunks = slices.Insert(s.lasts, i, lower.keys[half-1]), slices.Insert(s.chunks, i, lower)
	}
}

// remove drops the item with a key that is in use.
func (s *sorted[T]) remove(k uint64) {
	i, _ := slices.BinarySearch(s.lasts, k)
	c := &s.chunks[i]
	j, _ := slices.BinarySearch(c.keys, k)
	c.keys, c.items, s.size = slices.Delete(c.keys, j, j+1), slices.Delete(c.items, j, j+1), s.size-1
	if len(c.keys) > 0 {
		s.lasts[i] = c.keys[len(c.keys)-1]
	} else {
		s.lasts, s.chunks = slices.Delete(s.lasts, i, i+1), slices.Delete(s.chunks, i, i+1)
	}
}
