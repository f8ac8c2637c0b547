package scenario

import (
	"cmp"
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
func sawAsleep(c history.Call) bool {
	return c.Note == noteOverslept || c.Note == noteStillAsleep || c.Note == noteSleptOnError
}

// blameSleepers completes the checker's result with what the run itself saw.
func (o *Outcome) blameSleepers(ctx context.Context) {
	calls := o.History.Calls
	if line := o.dropMisledFindings(ctx); line > 0 {
		o.addWake(lastSleeper(calls, line))
	}
	// A history cannot show that an entry was ready, only that it could have been.
	if i := slices.IndexFunc(calls, func(c history.Call) bool { return c.Note == noteOverslept }); i >= 0 {
		o.addWake(calls[i])
	}
	// Nor that an error came after a wait had begun.
	if i := slices.IndexFunc(calls, func(c history.Call) bool { return c.Note == noteSleptOnError }); i >= 0 {
		o.addWake(calls[i])
	}
}

// dropMisledFindings removes the findings that rest on a sleeper, and returns
// the line of the first, or 0. The checker excuses a sleeper if
// any hidden state allows it, and then blames the later call that refutes that state.
func (o *Outcome) dropMisledFindings(ctx context.Context) (line int) {
	other := func(f linearizability.Finding) bool { return f.Rule != refmodel.Wake && f.Rule != refmodel.CountWait }
	if !slices.ContainsFunc(o.History.Calls, sawAsleep) || !slices.ContainsFunc(o.Result.Findings, other) {
		return 0
	}
	answers := *o.History
	answers.Calls = slices.DeleteFunc(slices.Clone(answers.Calls), sawAsleep)
	result, err := o.runner.check(ctx, &answers)
	if err != nil || result.Verdict == linearizability.Unknown {
		return 0
	}
	for _, f := range o.Result.Findings {
		if other(f) && !breaks(result, f.Rule) {
			o.Result = result
			return f.Line
		}
	}
	return 0
}

func breaks(result linearizability.Result, rule refmodel.Rule) bool {
	return slices.ContainsFunc(result.Findings, func(f linearizability.Finding) bool { return f.Rule == rule })
}

// lastSleeper returns the last up to the given line, or else the first.
func lastSleeper(calls []history.Call, line int) (last history.Call) {
	for _, c := range calls {
		if sawAsleep(c) && (c.Line <= line || last.Line == 0) {
			last = c
		}
	}
	return last
}

// addWake reports a sleeper's line as a lost wake-up, unless there is one already.
func (o *Outcome) addWake(sleeper history.Call) {
	rule, proof := refmodel.Wake, "had an entry once it was interrupted"
	switch {
	case sleeper.Op == history.Wait:
		proof = "later calls show that its credits were there"
	case sleeper.Note == noteSleptOnError:
		rule, proof = refmodel.CountWait, "the errors had risen since it began"
	case sleeper.Op == history.CountWait:
		rule, proof = refmodel.CountWait, "later calls show that its count was there"
	}
	if breaks(o.Result, rule) {
		return
	}
	line, waived := sleeper.Line, slices.Contains(o.runner.Waive, rule)
	o.Result.Findings = append(slices.Clone(o.Result.Findings), linearizability.Finding{
		Rule: rule, Line: line, Lines: []int{line}, Waived: waived,
		Message: fmt.Sprintf("line %d: %s slept on in a blocking %v while nothing moved, and %s", line, sleeper.Endpoint, sleeper.Op, proof),
	})
	slices.SortStableFunc(o.Result.Findings, func(a, b linearizability.Finding) int { return cmp.Compare(a.Line, b.Line) })
	if !waived {
		o.Result.Verdict = linearizability.Violation
	}
}
