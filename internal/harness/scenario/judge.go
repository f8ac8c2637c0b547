package scenario

import (
	"context"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// check gives the checker's verdict on a history. It keeps the causes of crashes
// from the checker, since the run reports a breakdown itself, as its Failure.
func (r Runner) check(ctx context.Context, h *history.History) (linearizability.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, r.CheckTimeout)
	defer cancel()
	plain := *h
	plain.Calls = slices.Clone(h.Calls)
	for i := range plain.Calls {
		if plain.Calls[i].Op == history.Crash {
			plain.Calls[i].Note = ""
		}
	}
	return linearizability.Check(ctx, &plain, linearizability.Options{Profile: r.Profile, Waive: r.Waive})
}

// sawAsleep reports whether a line is the run's own word that a blocking call slept on.
func sawAsleep(c history.Call) bool { return c.Note == noteOverslept || c.Note == noteStillAsleep }

// blameSleepers completes the checker's result with what only the run knows of lost wake-ups.
func (o *Outcome) blameSleepers(ctx context.Context) {
	calls := o.History.Calls
	if line := o.dropMisledFindings(ctx); line > 0 {
		o.addWake(lastSleeperBy(calls, line))
	}
	// A history cannot show that an entry was ready, only that it could have been.
	if i := slices.IndexFunc(calls, func(c history.Call) bool { return c.Note == noteOverslept }); i >= 0 {
		o.addWake(calls[i])
	}
}

// dropMisledFindings removes the findings that rest on a sleeper's line, and
// returns the line of the first, or 0. The checker believes such a timeout if
// any hidden state allows it, and then blames the later call that refutes that state.
func (o *Outcome) dropMisledFindings(ctx context.Context) (line int) {
	notWake := func(f linearizability.Finding) bool { return f.Rule != refmodel.Wake }
	if !slices.ContainsFunc(o.History.Calls, sawAsleep) || !slices.ContainsFunc(o.Result.Findings, notWake) {
		return 0
	}
	answers := *o.History
	answers.Calls = slices.DeleteFunc(slices.Clone(answers.Calls), sawAsleep)
	result, err := o.runner.check(ctx, &answers)
	if err != nil || result.Verdict == linearizability.Unknown {
		return 0
	}
	for _, f := range o.Result.Findings {
		if notWake(f) && !breaks(result, f.Rule) {
			o.Result = result
			return f.Line
		}
	}
	return 0
}

func breaks(result linearizability.Result, rule refmodel.Rule) bool {
	return slices.ContainsFunc(result.Findings, func(f linearizability.Finding) bool { return f.Rule == rule })
}

// lastSleeperBy returns the last sleeper's line up to the given one, or else the first.
func lastSleeperBy(calls []history.Call, line int) (last history.Call) {
	for _, c := range calls {
		if sawAsleep(c) && (c.Line <= line || last.Line == 0) {
			last = c
		}
	}
	return last
}

// addWake reports a sleeper's line as a lost wake-up, unless one is reported already.
func (o *Outcome) addWake(sleeper history.Call) {
	if breaks(o.Result, refmodel.Wake) {
		return
	}
	proof := "had an entry once it was interrupted"
	if sleeper.Op == history.Wait {
		proof = "later calls show that its credits were there"
	}
	waived := slices.Contains(o.runner.Waive, refmodel.Wake)
	o.Result.Findings = append(slices.Clip(o.Result.Findings), linearizability.Finding{
		Rule: refmodel.Wake, Line: sleeper.Line, Lines: []int{sleeper.Line}, Waived: waived,
		Message: fmt.Sprintf("line %d: %s slept on in a blocking %v while nothing moved, and %s", sleeper.Line, sleeper.Endpoint, sleeper.Op, proof),
	})
	if !waived {
		o.Result.Verdict = linearizability.Violation
	}
}
