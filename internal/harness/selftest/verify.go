package selftest

import (
	"context"
	"errors"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
)

// Options bounds a run of [Verify]. It needs a Budget or a number of Runs.
type Options struct {
	Seed uint64
	// Budget is the time after which no more scenarios start.
	Budget time.Duration
	// Runs is the most random scenarios to run, or 0 for as many as fit.
	Runs int
	// Progress, if set, is told how many scenarios are done.
	Progress func(done int)
}

// Summary is what [Verify] did and found.
type Summary struct {
	Provider string
	// Fallback says why the simulator stood in for the transport, if it did.
	Fallback string
	// The run ends at its first failure, so Failed holds at most one, shrunk.
	scenario.Report
	Verdict linearizability.Verdict
}

// shrinkBudget bounds the search for a short history, on top of the budget.
const shrinkBudget = 15 * time.Second

// Verify runs directed and random scenarios in turn on the transport, across
// processes, or on the simulator where the transport is not supported.
func Verify(ctx context.Context, opts Options) (summary Summary, err error) {
	if opts.Budget <= 0 && opts.Runs <= 0 {
		return summary, errors.New("a time budget or a number of runs is needed")
	}
	target, err := Transport(ctx)
	if errors.Is(err, ofi.ErrUnsupported) {
		summary.Fallback = err.Error()
		target, err = Simulation{Profile: history.Strict, OneSided: true}.Target()
	}
	if err != nil {
		return summary, err
	}
	defer func() { err = errors.Join(err, target.Close()) }()

	runner, began, done := scenario.Runner{Target: target, ShrinkBudget: shrinkBudget}, time.Now(), 0
	scenarios := func(yield func(scenario.Scenario) bool) {
		directed := scenario.Directed(target.Hello())
		for i := 0; opts.Runs == 0 || i < max(opts.Runs, len(directed)); i++ {
			if i < len(directed) && !yield(directed[i]) ||
				(opts.Runs == 0 || i < opts.Runs) && !yield(scenario.Random(target.Hello(), opts.Seed+uint64(i))) {
				return
			}
		}
	}
	summary.Provider = target.Hello().Name
	summary.Report, err = runner.RunAll(ctx, scenarios, scenario.Parallelism(), func(o *scenario.Outcome) bool {
		if done++; opts.Progress != nil {
			opts.Progress(done)
		}
		return o.Clean() && (opts.Budget <= 0 || time.Since(began) < opts.Budget)
	})
	switch {
	case len(summary.Failed) > 0:
		summary.Failed[0] = runner.ShrinkFirst(ctx, summary.Failed[0])
		if summary.Verdict = summary.Failed[0].Result.Verdict; summary.Failed[0].Failure != nil {
			summary.Verdict = linearizability.Violation
		}
	case err != nil || summary.Skipped > 0 || summary.Empty == summary.Histories:
		summary.Verdict = linearizability.Unknown
	}
	return summary, err
}
