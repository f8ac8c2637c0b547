package conform

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/internal/scenario"
	"github.com/ofispec/ofispec/internal/worker"
)

// shrinkBudget is the time for one finding. What is smallest by then is reported.
const shrinkBudget = 20 * time.Second

// A suspect is a scenario that looked wrong in the survey.
type suspect struct {
	// mu is held while the scenario is run again, which replaces the outcome.
	mu        sync.Mutex
	outcome   *scenario.Outcome
	confirmed bool
	examined  []scenario.Symptom
}

func newSuspect(o *scenario.Outcome) *suspect {
	hung := o.Failure != nil && o.Failure.Kind == worker.Hang
	// Evidence that owes nothing to a clock is kept, since a race may not come again.
	return &suspect{outcome: o, confirmed: !hung && !o.Tentative()}
}

// A lead is one symptom of a suspect.
type lead struct {
	*suspect
	traits []Trait
	calls  int
}

// investigate turns suspects into findings. Running one again can bring out a
// new symptom, so it goes on until none is left.
func (r *run) investigate(ctx context.Context, suspects []*suspect) error {
	for leads := newLeads(suspects); len(leads) > 0; leads = newLeads(suspects) {
		var group errgroup.Group
		group.SetLimit(r.Jobs)
		for symptom, same := range leads {
			group.Go(func() error { return r.follow(ctx, symptom, same) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// newLeads groups the symptoms that nobody has looked at, with the simplest case of each first.
func newLeads(suspects []*suspect) map[scenario.Symptom][]lead {
	leads := map[scenario.Symptom][]lead{}
	for _, s := range suspects {
		for _, symptom := range s.outcome.Symptoms() {
			if !slices.Contains(s.examined, symptom) {
				s.examined = append(s.examined, symptom)
				calls := leadUp(s.outcome, symptom)
				leads[symptom] = append(leads[symptom], lead{s, traitsOf(calls), len(calls)})
			}
		}
	}
	for _, same := range leads {
		slices.SortStableFunc(same, func(a, b lead) int {
			return cmp.Or(cmp.Compare(len(a.traits), len(b.traits)), cmp.Compare(a.calls, b.calls))
		})
	}
	return leads
}

func (r *run) follow(ctx context.Context, symptom scenario.Symptom, leads []lead) error {
	for _, lead := range leads {
		if r.explained(symptom, lead.traits) {
			continue
		}
		outcome, ok := r.confirm(ctx, lead.suspect)
		if !ok || !slices.Contains(outcome.Symptoms(), symptom) {
			continue
		}
		if ctx.Err() == nil {
			limited, cancel := context.WithTimeout(ctx, shrinkBudget)
			outcome = r.runner.Shrink(limited, outcome, symptom)
			cancel()
		}
		if err := r.record(outcome, symptom, ""); err != nil {
			return err
		}
	}
	return nil
}

// explained reports whether a history with these traits could be one more case of a finding.
func (r *run) explained(symptom scenario.Symptom, traits []Trait) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.report.Findings, func(f *Finding) bool {
		return f.Rule == symptom.String() && hasAll(traits, f.When)
	})
}

// confirm returns an outcome that a slow machine cannot have caused.
func (r *run) confirm(ctx context.Context, s *suspect) (_ *scenario.Outcome, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.confirmed && !r.stopped(ctx) {
		outcome, err := r.runner.Run(ctx, s.outcome.Scenario)
		if err != nil {
			r.abort(ctx, err)
			return nil, false
		}
		s.outcome, s.confirmed = outcome, true
	}
	return s.outcome, s.confirmed
}
