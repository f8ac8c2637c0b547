package check

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/ofi"
)

// A run that fails has often made one wrong choice, long before. A detour does not reach that far, since
// its width fills with choices that do not matter. A revision changes one move, and guesses the rest anew.

// revise tries the other ways to make each of the last moves, latest first, until one leads to the target.
// It takes the target by one of the sights.
func (w *walk) revise(target *infer.Op, effort int, sights ...plan.Sight) bool {
	here, width, patience := w.At(), 16<<(2*effort), 128<<(6*min(effort, 3))
	var later []*infer.Op // latest first
	for m, oldest := here, w.Back(w.Len()); m != oldest && patience > 0 && !w.interrupted(); m = m.Parent {
		w.Goto(m.Parent)
		for _, other := range w.alternatives(m, width) {
			w.Goto(other)
			taken := w.retake(later)
			if taken == len(later) && slices.ContainsFunc(sights, func(sight plan.Sight) bool { return w.try(target, sight) }) {
				w.resume(w.At(), w.due(target))
				return true
			}
			patience -= taken + 1
		}
		later, patience = append(later, m.Op), patience-1
	}
	w.Goto(here)
	return false
}

// alternatives returns the likeliest other moves for the op of m, which comes next.
func (w *walk) alternatives(m *plan.Move, width int) (others []*plan.Move) {
	w.Excused, w.Greedy, w.Planner.Budget = 0, false, 64*width
	for _, w.Sight = range [...]plan.Sight{plan.Guess, plan.Facts} {
		left := width
		w.Explain(m.Op, func(other *plan.Move) bool {
			if !m.Equal(other) && !slices.ContainsFunc(others, other.Equal) {
				others, left = append(others, other), left-1
			}
			return left == 0
		})
		w.Goto(m.Parent)
	}
	return others
}

// retake takes ops from the last to the first, and returns how many it could.
func (w *walk) retake(ops []*infer.Op) (taken int) {
	for _, o := range slices.Backward(ops) {
		if !w.try(o, plan.Guess) && !w.try(o, plan.Facts) {
			break
		}
		taken++
	}
	return taken
}

// findCause looks just behind a send's error for the cause that the guess has missed. Going by the facts
// alone, some quiet send would take the error, and the run would fail much later.
func (w *walk) findCause(o *infer.Op) bool {
	return o.IsEntry() && calls.Transmits(o.Kind) && o.Err != ofi.OK && o.Excused == 0 && w.revise(o, 0, plan.Guess)
}
