package tape

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
)

// Excerpt returns a valid history with the calls on the given lines, and those that begin and end
// each endpoint's life. Until stop says otherwise, it adds so many on either side of those lines
// in order of time, and the first and last few.
func (t *Tape) Excerpt(lines []int, around int, stop func() bool) (*history.History, error) {
	kept, err := t.neighbours(lines, around, stop)
	if err != nil {
		return nil, err
	}
	reached := make([]calls.OpSet, t.Names().Len()+1)
	err = t.store.Scan(calls.SetOf(calls.Open, calls.Connect, calls.Crash, calls.Close), func(index int, actions []calls.Action) error {
		if a := &actions[0]; a.Op.TakesEffect(a.Result) && !reached[a.Endpoint].Has(a.Op) {
			kept = append(kept, cmp.Or(a.Line, index+2))
			reached[a.Endpoint] |= calls.SetOf(a.Op)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	h, err := t.store.History(append(kept, lines...))
	return publicHistory(h), err
}

func (t *Tape) neighbours(lines []int, around int, stop func() bool) (kept []int, err error) {
	wanted := slices.Sorted(slices.Values(lines))
	recent, position, keepUntil := make([]int, around+1), 0, around
	for batch, err := range t.Actions() {
		if err != nil || stop() {
			return kept, err
		}
		for i := range batch {
			a := &batch[i]
			if a.Part > 0 {
				continue
			}
			recent[position%len(recent)] = a.Line
			if _, cited := slices.BinarySearch(wanted, a.Line); cited {
				kept, keepUntil = append(kept, recent...), position+around
			} else if position <= keepUntil {
				kept = append(kept, a.Line)
			}
			position++
		}
	}
	return append(kept, recent...), nil
}
