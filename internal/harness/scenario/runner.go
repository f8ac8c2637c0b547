package scenario

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// Runner plays scenarios on a target and has them judged.
type Runner struct {
	Target *Target
	// Profile is the one to judge by. The default is the one that the target declares.
	Profile history.ProfileName
	Waive   []refmodel.Rule
	// IgnoreHazards spares the time that it takes to confirm them. No outcome then has any.
	IgnoreHazards bool
	// Settle is how long nothing must move for an idle (2 ms). Confirm replaces
	// it wherever a finding would rest on that idle (1 s).
	Settle, Confirm time.Duration
	// Watchdog is how long a call may take before it is a hang (10 s).
	Watchdog time.Duration
	// CheckTimeout is how long the checker may take before the verdict is unknown (30 s).
	CheckTimeout time.Duration
	// ShrinkBudget is how long Shrink may search (1 min).
	ShrinkBudget time.Duration
}

// watchdog gives setting up and tearing down their time, however hasty the rest.
func (r Runner) watchdog(req worker.Request) time.Duration {
	switch {
	case req.Is(history.Open, history.Connect, history.Recover), req.Op == worker.Peer, req.Op == worker.Listen, req.Op == worker.Accept:
		return max(r.Watchdog, 10*time.Second)
	case req.Op == worker.Reset:
		return max(r.Watchdog, 2*time.Second)
	default:
		return r.Watchdog
	}
}

func (r Runner) withDefaults() Runner {
	r.Profile = cmp.Or(r.Profile, r.Target.hello.Profile)
	r.Settle = cmp.Or(r.Settle, 2*time.Millisecond)
	r.Confirm = max(cmp.Or(r.Confirm, time.Second), r.Settle)
	r.Watchdog = cmp.Or(r.Watchdog, 10*time.Second)
	r.CheckTimeout = cmp.Or(r.CheckTimeout, 30*time.Second)
	r.ShrinkBudget = cmp.Or(r.ShrinkBudget, time.Minute)
	return r
}

// Run plays the scenario and judges its history. The error is for a scenario
// that could not be set up, or for ctx, whose end no worker can delay by much.
//
// An idle that would itself break a rule, or show a hazard, is prolonged to Confirm there and
// then, which keeps a rare race in hand. A later finding that depends on a
// short idle must show again when the scenario is run with long ones.
func (r Runner) Run(ctx context.Context, s Scenario) (*Outcome, error) {
	r = r.withDefaults()
	outcome, err := r.play(ctx, s, true)
	for _, settle := range []time.Duration{r.Confirm / 16, r.Confirm} {
		if err != nil || !outcome.Tentative() || settle <= r.Settle {
			continue
		}
		r.Settle = settle
		earlier := outcome
		if outcome, err = r.play(ctx, s, true); err == nil {
			outcome = earlier.revisedBy(outcome)
		}
	}
	return outcome, err
}

// Try is Run with no confirmation: on a slow machine its findings may be false.
func (r Runner) Try(ctx context.Context, s Scenario) (*Outcome, error) {
	return r.withDefaults().play(ctx, s, false)
}

func (r Runner) play(ctx context.Context, scenario Scenario, patient bool) (*Outcome, error) {
	if err := scenario.validate(); err != nil {
		return nil, fmt.Errorf("scenario %q: %w", scenario.Name, err)
	}
	if slices.ContainsFunc(scenario.Steps, func(step Step) bool { return step.Regardless }) {
		r.Waive = append(slices.Clip(r.Waive), refmodel.PendingSends)
	}
	s := newSession(ctx, r, scenario, patient)
	s.play()
	if err := cmp.Or(ctx.Err(), s.err); err != nil {
		return nil, fmt.Errorf("scenario %q: %w", scenario.Name, err)
	}

	outcome := &Outcome{
		Scenario: scenario, History: s.history(), Failure: s.failure, Skipped: s.skipped, Kills: s.kills,
		Result: linearizability.Result{Verdict: linearizability.Unknown, Reason: "nothing ran"},
		runner: r,
	}
	if len(outcome.History.Calls) == 0 {
		return outcome, nil
	}
	result, err := s.check(outcome.History)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		outcome.Result.Reason = "the answers make no history"
		outcome.Failure = cmp.Or(s.failure, &worker.Failure{Kind: worker.Garbage, Detail: fmt.Sprintf("%s: %v", outcome.Result.Reason, err)})
	default:
		outcome.Result = result
		outcome.blameSleepers(ctx)
		outcome.doubtful = s.doubtful(outcome)
	}
	return outcome, nil
}
