package record

import (
	"iter"
	"math/rand/v2"
	"unsafe"
)

// An extent is the memory of a post or a region, with the ID of its call.
type extent struct {
	start, end uintptr
	id         uint64
}

func extentOf(buf []byte, id uint64) extent {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(buf)))
	return extent{start, start + uintptr(len(buf)), id}
}

func (e extent) before(other extent) bool {
	return e.start < other.start || e.start == other.start && e.id < other.id
}

// extents is a set that finds its members by their memory, in logarithmic time. Those with none are left out.
// It is a treap in the order of their starts. The zero value is empty.
type extents[T interface{ extent() extent }] struct{ root *node[T] }

type node[T any] struct {
	extent
	member      T
	priority    uint32
	reach       uintptr // the greatest end in this subtree
	left, right *node[T]
}

// add takes one that is not a member yet.
func (s *extents[T]) add(member T) {
	if e := member.extent(); e.start < e.end {
		left, right := s.root.split(e)
		s.root = left.join(&node[T]{extent: e, member: member, priority: rand.Uint32(), reach: e.end}).join(right)
	}
}

func (s *extents[T]) remove(member T) { s.root = s.root.without(member.extent()) }

// in yields the members that overlap buf. The set must not change meanwhile.
func (s *extents[T]) in(buf []byte) iter.Seq[T] {
	return func(yield func(T) bool) {
		if len(buf) > 0 {
			s.root.visit(extentOf(buf, 0), yield)
		}
	}
}

func (s *extents[T]) anyIn(buf []byte) bool {
	for range s.in(buf) {
		return true
	}
	return false
}

func (n *node[T]) visit(e extent, yield func(T) bool) bool {
	switch {
	case n == nil || n.reach <= e.start:
		return true
	case n.start >= e.end:
		return n.left.visit(e, yield)
	}
	return n.left.visit(e, yield) && (n.end <= e.start || yield(n.member)) && n.right.visit(e, yield)
}

// split returns the nodes before e, and the rest.
func (n *node[T]) split(e extent) (left, right *node[T]) {
	switch {
	case n == nil:
		return nil, nil
	case n.before(e):
		n.right, right = n.right.split(e)
		return n.measured(), right
	}
	left, n.left = n.left.split(e)
	return left, n.measured()
}

func (n *node[T]) join(later *node[T]) *node[T] {
	switch {
	case n == nil:
		return later
	case later == nil:
		return n
	case n.priority > later.priority:
		n.right = n.right.join(later)
		return n.measured()
	}
	later.left = n.join(later.left)
	return later.measured()
}

func (n *node[T]) without(e extent) *node[T] {
	switch {
	case n == nil:
		return nil
	case n.extent == e:
		return n.left.join(n.right)
	case n.before(e):
		n.right = n.right.without(e)
	default:
		n.left = n.left.without(e)
	}
	return n.measured()
}

func (n *node[T]) measured() *node[T] {
	n.reach = n.end
	for _, child := range [...]*node[T]{n.left, n.right} {
		if child != nil {
			n.reach = max(n.reach, child.reach)
		}
	}
	return n
}
