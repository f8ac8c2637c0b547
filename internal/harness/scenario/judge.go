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
func sawAsleep(c history.Call) bool { return c.Note == noteOverslept || c.Note == noteStillAsleep }

func sawUnfilled(c history.Call) bool { return c.Op == history.Unfilled }

// blameObservations completes the checker's result with what the run itself saw: sleepers, and unfilled receives.
func (o *Outcome) blameObservations(ctx context.Context) {
	calls := o.History.Calls
	if line := o.dropMisledFindings(ctx, sawAsleep, refmodel.Wake); line > 0 {
		o.addWake(lastBy(calls, line, sawAsleep))
	} else if !breaks(o.Result, refmodel.Level) {
		if line := o.dropMisledFindings(ctx, sawUnfilled, refmodel.Level); line > 0 {
			o.addEarlyDelivery(lastBy(calls, line, sawUnfilled))
		}
	}
	// A history cannot show that an entry was ready, only that it could have been.
	if i := slices.IndexFunc(calls, func(c history.Call) bool { return c.Note == noteOverslept }); i >= 0 {
		o.addWake(calls[i])
	}
}

// dropMisledFindings removes the findings that rest on an observation which only the given rule
// is about, and returns the line of the first, or 0. The checker excuses an observation if
// any hidden state allows it, and then blames the later call that refutes that state.
func (o *Outcome) dropMisledFindings(ctx context.Context, observed func(history.Call) bool, rule refmodel.Rule) (line int) {
	other := func(f linearizability.Finding) bool { return f.Rule != rule }
	if !slices.ContainsFunc(o.History.Calls, observed) || !slices.ContainsFunc(o.Result.Findings, other) {
		return 0
	}
	answers := *o.History
	answers.Calls = slices.DeleteFunc(slices.Clone(answers.Calls), observed)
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

// lastBy returns the last observation up to the given line, or else the first.
func lastBy(calls []history.Call, line int, observed func(history.Call) bool) (last history.Call) {
	for _, c := range calls {
		if observed(c) && (c.Line <= line || last.Line == 0) {
			last = c
		}
	}
	return last
}

// addWake reports a sleeper's line as a lost wake-up.
func (o *Outcome) addWake(sleeper history.Call) {
	proof := "had an entry once it was interrupted"
	if sleeper.Op == history.Wait {
		proof = "later calls show that its credits were there"
	}
	o.addFinding(refmodel.Wake, sleeper.Line,
		fmt.Sprintf("%s slept on in a blocking %v while nothing moved, and %s", sleeper.Endpoint, sleeper.Op, proof))
}

// addEarlyDelivery reports an unfilled receive in the checker's words, so that both count as one fault.
func (o *Outcome) addEarlyDelivery(unfilled history.Call) {
	message := "a message"
	for _, c := range slices.Backward(o.History.Calls) {
		i := slices.IndexFunc(c.Entries, func(e history.Entry) bool { return e.Context == unfilled.Context && e.Msg != 0 })
		if i >= 0 && c.Endpoint == unfilled.Endpoint && c.Line > unfilled.Line {
			message = fmt.Sprintf("message %d", c.Entries[i].Msg)
		}
	}
	o.addFinding(refmodel.Level, unfilled.Line, fmt.Sprintf("at %s, receive %d was still unfilled, though an earlier entry showed "+
		"that %s had been placed in it. That entry had to wait for the bytes.", unfilled.Endpoint, unfilled.Context, message))
}

// addFinding adds one in its place, unless the rule is reported already.
func (o *Outcome) addFinding(rule refmodel.Rule, line int, story string) {
	if breaks(o.Result, rule) {
		return
	}
	waived := slices.Contains(o.runner.Waive, rule)
	o.Result.Findings = append(slices.Clone(o.Result.Findings), linearizability.Finding{
		Rule: rule, Line: line, Lines: []int{line}, Waived: waived, Message: fmt.Sprintf("line %d: %s", line, story),
	})
	slices.SortStableFunc(o.Result.Findings, func(a, b linearizability.Finding) int { return cmp.Compare(a.Line, b.Line) })
	if !waived {
		o.Result.Verdict = linearizability.Violation
	}
}
