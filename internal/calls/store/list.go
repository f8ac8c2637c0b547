package store

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// List is a [Store] that splits the calls of a history whenever they are asked for.
// If they have no lines, it numbers them as a file with a header would.
type List struct {
	history *calls.History
	names   calls.Names
}

// NewList returns a view of h, which must be well formed, and must not change.
func NewList(h *calls.History) *List { return &List{history: h} }

// Header implements [Store].
func (l *List) Header() calls.Header { return l.history.Header() }

// Timed implements [Store].
func (l *List) Timed() bool { return l.history.Timed }

// Names implements [Store]. A name is given when its call is first scanned.
func (l *List) Names() *calls.Names { return &l.names }

// Close implements [Store].
func (*List) Close() error { return nil }

// Count implements [Store].
func (l *List) Count(ops calls.OpSet) (count int) {
	for i := range l.history.Calls {
		if ops.Has(l.history.Calls[i].Op) {
			count++
		}
	}
	return count
}

// Scan implements [Store]. It leaves lines as they are, so that an error cites none that is made up.
func (l *List) Scan(ops calls.OpSet, visit func(int, []calls.Action) error) error {
	var actions []calls.Action
	for i := range l.history.Calls {
		if !ops.Has(l.history.Calls[i].Op) {
			continue
		}
		actions = l.split(actions[:0], i, l.history.Calls[i].Line)
		if err := visit(i, actions); err != nil {
			return err
		}
	}
	return nil
}

// Pieces implements [Store]. There is one, since a scan may add names.
func (l *List) Pieces() []Store { return []Store{l} }

// ByStart implements [Store].
func (l *List) ByStart() Reader {
	order := make([]key, len(l.history.Calls))
	for i := range order {
		order[i] = key{l.history.Calls[i].Start, i}
	}
	if l.history.Timed {
		sortKeys(order)
	}
	return func(batch []calls.Action) ([]calls.Action, error) {
		for ; len(order) > 0 && len(batch) < BatchSize; order = order[1:] {
			batch = l.split(batch, order[0].at, l.line(order[0].at))
		}
		return batch, nil
	}
}

// History implements [Store].
func (l *List) History(lines []int) (*calls.History, error) {
	h, wanted := l.Header().History(l.Timed()), newLineSet(lines)
	for i, c := range l.history.Calls {
		if c.Line = l.line(i); wanted.meets(c.Line, c.Line) {
			h.Calls = append(h.Calls, c)
		}
	}
	return h, nil
}

func (l *List) line(i int) int {
	if l.history.Calls[0].Line == 0 {
		return i + 2
	}
	return l.history.Calls[i].Line
}

func (l *List) split(actions []calls.Action, index, line int) []calls.Action {
	first := len(actions)
	actions = l.history.Calls[index].Split(actions, &l.names)
	for i := first; i < len(actions); i++ {
		if actions[i].Line = line; !l.history.Timed {
			setPosition(&actions[i], index)
		}
	}
	return actions
}

// lineSet holds lines in order. Nil holds them all.
type lineSet []int

func newLineSet(lines []int) lineSet {
	set := slices.Clone(lines)
	slices.Sort(set)
	return set
}

func (s lineSet) meets(first, last int) bool {
	i, _ := slices.BinarySearch(s, first)
	return s == nil || i < len(s) && s[i] <= last
}
