package check

import (
	"cmp"
	"math/rand/v2"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
)

// RunUntil is Run with a limit that is reached once it has been asked so many times. It also returns how often it was.
func RunUntil(t *tape.Tape, opts Options, asks int) (last Report, asked int) {
	opts.Window = cmp.Or(opts.Window, defaultWindow)
	_ = passes(t, t.Actions(), opts, func() bool { asked++; return asked > asks }, func(r Report) { last = r }) // a tape in memory can be read
	return last, asked
}

// FoundAfter returns how many findings are made once a limit like that of RunUntil is reached.
func FoundAfter(t *tape.Tape, profile contract.Profile, asks int) int {
	var w *walk
	inTime := 0
	w = newWalk(t, &Options{Profile: profile, Window: defaultWindow}, func() bool {
		if asks--; asks >= -1 {
			inTime = len(w.Findings)
		}
		return asks < 0
	})
	w.note = func(Report) {}
	if _ = w.run(t.Actions()); asks >= 0 {
		return 0
	}
	return len(w.Findings) - inTime
}

// InHalves gives the verdict of judging unrelated endpoints apart.
func InHalves(t *tape.Tape, profile contract.Profile) Verdict {
	report, _ := inHalves(t, Options{Profile: profile, Window: defaultWindow}, func() bool { return false })
	return report.Verdict()
}

// RefutedLine tries both kinds of proof on every op of a tape, with excerpts
// around random posts. It returns the line of one that succeeds, or 0. A proof of a misuse counts only if the verdict is ok.
func RefutedLine(t *tape.Tape, profile contract.Profile, verdict Verdict, r *rand.Rand) int {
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
		counted := target.Impossible != nil && (verdict == OK || !contract.Misuses.Has(target.Impossible.Rule))
		if counted || !target.Is(calls.Unreturned) && w.refutes(target, suspects) {
			return target.Line
		}
	}
	return 0
}
