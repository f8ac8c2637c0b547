package store

import "slices"

// Mark is a position in a log.
type Mark int

// log holds the changes that can still be undone.
type log[C any] struct {
	changes []C
	end     Mark // counts the forgotten ones too
	on      bool
}

// push returns room for a change, to fill in where it lies: rows are too large to copy twice.
func (l *log[C]) push() *C {
	n := len(l.changes)
	if n == cap(l.changes) {
		l.changes = slices.Grow(l.changes, 1)
	}
	l.changes, l.end = l.changes[:n+1], l.end+1
	return &l.changes[n]
}

// kept returns how many of the changes came before the mark.
func (l *log[C]) kept(before Mark) int { return len(l.changes) - int(l.end-before) }

// cut removes the changes since the mark, and returns them.
func (l *log[C]) cut(to Mark) []C {
	n := l.kept(to)
	since := l.changes[n:]
	l.changes, l.end = l.changes[:n], to
	return since
}

func (l *log[C]) forget(before Mark) { l.changes = slices.Delete(l.changes, 0, l.kept(before)) }
