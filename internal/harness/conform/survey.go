package conform

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
)

// firstPatience is the survey's watchdog, until the machine proves too slow for
// it. A provider may hang in a hundred scenarios, so it has to be short.
const firstPatience = 400 * time.Millisecond

var hang = scenario.Symptom{Failure: worker.Hang}

// survey tries a range of the plan, and returns the runs that looked wrong.
func (r *run) survey(ctx context.Context, plan plan, from, to int) []*suspect {
	suspects := make([]*suspect, to-from)
	var group errgroup.Group
	group.SetLimit(r.Jobs)
	for i := from; i < to && !r.stopped(ctx); i++ {
		group.Go(func() error {
			began := time.Now()
			switch s, err := r.try(ctx, plan.at(i)); {
			case err != nil:
				r.abort(ctx, err)
			case len(signsOf(s.outcome)) > 0:
				suspects[i-from], s.took = s, time.Since(began)
			default:
				r.count(s.outcome, time.Since(began))
			}
			r.update(func() { r.progress.Tried++ })
			return nil
		})
	}
	_ = group.Wait() // the group only bounds the goroutines
	return slices.DeleteFunc(suspects, func(s *suspect) bool { return s == nil })
}

// try runs a scenario in haste. A new kind of hang is given the full watchdog at once.
func (r *run) try(ctx context.Context, s scenario.Scenario) (*suspect, error) {
	hasty := r.runner
	r.update(func() { hasty.Watchdog = r.patience })
	outcome, err := r.logged(ctx, "tried", hasty.Try, s)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(outcome.Symptoms(), hang) {
		return newSuspect(outcome), nil
	}
	var familiar bool
	r.update(func() { familiar = r.hangs[signatureOf(outcome, hang).wording] })
	if familiar {
		return newSuspect(outcome), nil
	}
	if outcome, err = r.logged(ctx, "tried with patience", r.runner.Try, s); err != nil {
		return nil, err
	}
	r.update(func() {
		if slices.Contains(outcome.Symptoms(), hang) {
			r.hangs[signatureOf(outcome, hang).wording] = true
		} else {
			r.patience = min(max(r.patience, 2*hasty.Watchdog), r.Watchdog)
		}
	})
	return newSuspect(outcome), nil
}

// newSuspect keeps evidence that owes nothing to a clock, since a race may not
// come again. A hang must, because a busy machine can stall any one call.
func newSuspect(o *scenario.Outcome) *suspect {
	return &suspect{outcome: o, confirmed: !o.Tentative() && !slices.Contains(o.Symptoms(), hang)}
}
