// Package store holds the containers of the contract's state: tables of rows,
// and ordered lists under a key. They change in place, and can undo their changes.
package store

import "slices"

// Handle names a row. Zero is no row, and reads as the zero value.
type Handle int32

// Table is a set of rows with integer handles.
type Table[T any] struct {
	rows []T
	free []Handle
	log  log[change[T]]
}

type change[T any] struct {
	old  T
	row  Handle
	kind changeKind
}

type changeKind uint8

const (
	edited changeKind = iota
	appended
	reused
	removed
)

// NewTable returns an empty table. Only an undoable one keeps a log.
func NewTable[T any](undoable bool) Table[T] {
	return Table[T]{rows: make([]T, 1, 8), log: log[change[T]]{on: undoable}}
}

// At returns a row to read. The pointer is good until the next Add.
func (t *Table[T]) At(h Handle) *T { return &t.rows[h] }

// Edit returns a row to change.
func (t *Table[T]) Edit(h Handle) *T {
	t.note(h, edited)
	return &t.rows[h]
}

func (t *Table[T]) note(h Handle, kind changeKind) {
	if t.log.on {
		c := t.log.push()
		c.old = t.rows[h]
		c.row, c.kind = h, kind
	}
}

// Add stores a row. The same changes to the same table give the same handles.
func (t *Table[T]) Add(row T) Handle {
	if last := len(t.free) - 1; last >= 0 {
		h := t.free[last]
		t.note(h, reused)
		t.rows[h], t.free = row, t.free[:last]
		return h
	}
	t.rows = append(t.rows, row)
	h := Handle(len(t.rows) - 1)
	t.note(h, appended)
	return h
}

// Remove zeroes a row, and frees its handle for another.
func (t *Table[T]) Remove(h Handle) {
	t.note(h, removed)
	t.rows[h], t.free = *new(T), append(t.free, h)
}

// Len returns how many rows there are.
func (t *Table[T]) Len() int { return len(t.rows) - 1 - len(t.free) }

// Limit returns a bound above every handle.
func (t *Table[T]) Limit() Handle { return Handle(len(t.rows)) }

// Mark returns the point to which Undo can return.
func (t *Table[T]) Mark() Mark { return t.log.end }

// Undo takes back the changes since the mark.
func (t *Table[T]) Undo(to Mark) {
	if to != t.log.end { // most steps leave most tables alone, and this much is inlined
		t.undo(to)
	}
}

func (t *Table[T]) undo(to Mark) {
	changes := t.log.cut(to)
	for i := len(changes) - 1; i >= 0; i-- {
		c := &changes[i]
		switch t.rows[c.row] = c.old; c.kind {
		case appended:
			t.rows = t.rows[:c.row]
		case reused:
			t.free = append(t.free, c.row)
		case removed:
			t.free = t.free[:len(t.free)-1]
		}
	}
}

// Forget gives up the means to undo what came before the mark.
func (t *Table[T]) Forget(before Mark) { t.log.forget(before) }

// Clone returns a copy with an empty log.
func (t *Table[T]) Clone(undoable bool) Table[T] {
	return Table[T]{rows: slices.Clone(t.rows), free: slices.Clone(t.free), log: log[change[T]]{on: undoable}}
}
