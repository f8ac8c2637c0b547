package check

import (
	"math/rand/v2"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
)

// RefutedLine tries both kinds of proof on every op of a tape, with excerpts
// around random posts. It returns the line of one that succeeds, or 0.
func RefutedLine(t *tape.Tape, profile contract.Profile, r *rand.Rand) int {
	w := newWalk(t, &Options{Profile: profile, Window: t.Len() + 1}, func() bool { return false })
	for batch := range t.Actions() {
		for i := range batch {
			w.recent = append(w.recent, infer.NewOp(&batch[i]))
			w.schedule.Add(w.recent[len(w.recent)-1])
		}
	}
	w.schedule.Next(true)
	for _, target := range w.recent {
		var suspects []*infer.Op
		for _, o := range w.recent {
			if o.IsPost() && o.Start <= target.End && r.IntN(3) == 0 {
				suspects = append(suspects, o)
			}
		}
		if target.Impossible != nil || !target.Is(calls.Unreturned) && w.refutes(target, suspects) {
			return target.Line
		}
	}
	return 0
}
