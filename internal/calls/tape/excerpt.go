package tape

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
)

// Excerpt returns a valid history with the calls on the given lines, and so many
// on either side in order of time. It also has the first and last few, and
// those that begin and end each endpoint's life, which validity needs.
func (t *Tape) Excerpt(lines []int, around int) (*history.History, error) {
	wanted := map[int]bool{}
	for _, line := range lines {
		wanted[line] = true
	}
	milestones := calls.SetOf(calls.Open, calls.Connect, calls.Crash, calls.Close)
	reached := make([]calls.OpSet, t.Names().Len()+1)
	kept, recent := []int{}, make([]int, around+1)
	position, keepUntil := 0, around
	for batch, err := range t.Actions() {
		if err != nil {
			return nil, err
		}
		for i := range batch {
			a := &batch[i]
			if a.Part > 0 {
				continue
			}
			recent[position%len(recent)] = a.Line
			switch {
			case wanted[a.Line]:
				kept, keepUntil = append(kept, recent...), position+around
			case milestones.Has(a.Op) && a.Op.TakesEffect(a.Result) && !reached[a.Endpoint].Has(a.Op):
				kept = append(kept, a.Line)
				reached[a.Endpoint] |= calls.SetOf(a.Op)
			case position <= keepUntil:
				kept = append(kept, a.Line)
			}
			position++
		}
	}
	h, err := t.store.History(append(kept, recent...))
	return publicHistory(h), err
}
