package store

import (
	"iter"
	"slices"
)

// Lists keeps rows in first-in, first-out lists, each under a key. A row can be
// in any number of them, and joins or leaves one in constant time.
type Lists struct {
	// Index holds the first node of each list. Keys that name no list are free for other uses.
	Index
	nodes Table[node]
}

type node struct {
	key Key
	// The first node's prev is the last, and the last one's next is zero.
	prev, next Handle
	sibling    Handle // the row's node in another list
	row        Handle
}

// Membership is what a row must keep to leave its lists again.
type Membership Handle

// NewLists returns lists that are all empty.
func NewLists(undoable bool) Lists { return Lists{NewIndex(undoable), NewTable[node](undoable)} }

// Join puts a row last in a list, and returns its new membership.
func (l *Lists) Join(key Key, row Handle, m Membership) Membership {
	slot := l.find(key)
	first := l.slots[slot].row
	last := l.nodes.At(first).prev
	n := l.nodes.Add(node{key: key, prev: last, sibling: Handle(m), row: row})
	if first == 0 {
		l.nodes.At(n).prev = n
		l.setAt(slot, key, n)
	} else {
		l.nodes.Edit(last).next, l.nodes.Edit(first).prev = n, n
	}
	return Membership(n)
}

// Leave takes a row out of the lists whose key's class has any of the bits, and returns its new membership.
func (l *Lists) Leave(m Membership, classes uint64) Membership {
	var kept Handle
	for h := Handle(m); h != 0; {
		n := l.nodes.At(h)
		sibling := n.sibling
		switch {
		case n.key.Class&classes == 0:
			kept = h
		case kept == 0:
			l.unlink(h)
			m = Membership(sibling)
		default:
			l.unlink(h)
			l.nodes.Edit(kept).sibling = sibling
		}
		h = sibling
	}
	return m
}

func (l *Lists) unlink(h Handle) {
	n := l.nodes.At(h)
	if l.nodes.At(n.prev).next == h {
		l.nodes.Edit(n.prev).next = n.next
	} else {
		l.Set(n.key, n.next)
	}
	if n.next != 0 {
		l.nodes.Edit(n.next).prev = n.prev
	} else if n.prev != h {
		l.nodes.Edit(l.Get(n.key)).prev = n.prev
	}
	l.nodes.Remove(h)
}

// First returns the oldest row of a list, or zero.
func (l *Lists) First(key Key) Handle { return l.nodes.At(l.Get(key)).row }

// Last returns the newest row of a list, or zero.
func (l *Lists) Last(key Key) Handle { return l.nodes.At(l.nodes.At(l.Get(key)).prev).row }

// All yields a list's rows, oldest first. The loop may take the current row out of it.
func (l *Lists) All(key Key) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for h := l.Get(key); h != 0; {
			n := l.nodes.At(h)
			if h = n.next; !yield(n.row) {
				return
			}
		}
	}
}

// ListsMark is a point to which [Lists.Undo] can return.
type ListsMark struct{ index, nodes Mark }

// Mark returns the present point.
func (l *Lists) Mark() ListsMark { return ListsMark{l.log.end, l.nodes.Mark()} }

// Undo takes back the changes since the mark.
func (l *Lists) Undo(to ListsMark) {
	if to.index != l.log.end {
		l.undo(to.index)
	}
	l.nodes.Undo(to.nodes)
}

// Forget gives up the means to undo what came before the mark.
func (l *Lists) Forget(before ListsMark) {
	l.log.forget(before.index)
	l.nodes.Forget(before.nodes)
}

// Clone returns a copy with an empty log.
func (l *Lists) Clone(undoable bool) Lists {
	return Lists{Index{slices.Clone(l.slots), l.used, log[slot]{on: undoable}}, l.nodes.Clone(undoable)}
}
