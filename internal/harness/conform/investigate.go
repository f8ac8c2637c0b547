package conform

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// maxCallsAfterFault is how long a history may be for its second broken rule
// to count. After the first, the checker has to guess what the provider did,
// and in a long history a wrong guess is likelier than a second fault.
const maxCallsAfterFault = 16

// A suspect is a scenario that looked wrong in the survey.
type suspect struct {
	// mu is held while the scenario is run again, which replaces the outcome.
	mu        sync.Mutex
	outcome   *scenario.Outcome
	confirmed bool
	took      time.Duration
	examined  []scenario.Symptom
}

// A lead is one symptom of a suspect.
type lead struct {
	*suspect
	signature
	// earlier counts the symptoms that came before it, and calls the calls.
	earlier, calls int
}

// investigate turns suspects into findings. Running one again can bring out a
// new symptom, so it goes on until none is left.
func (r *run) investigate(ctx context.Context, suspects []*suspect) error {
	for leads := newLeads(suspects); len(leads) > 0; leads = newLeads(suspects) {
		var group errgroup.Group
		group.SetLimit(r.Jobs)
		for _, same := range leads {
			group.Go(func() error { return r.follow(ctx, same) })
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
		for _, symptom := range signsOf(s.outcome) {
			if slices.Contains(s.examined, symptom) {
				continue
			}
			s.examined = append(s.examined, symptom)
			earlier, calls := len(earlierSymptoms(s.outcome, symptom)), len(leadUp(s.outcome, symptom))
			if earlier == 0 || symptom.Failure != 0 || calls <= maxCallsAfterFault {
				leads[symptom] = append(leads[symptom], lead{s, signatureOf(s.outcome, symptom), earlier, calls})
			}
		}
	}
	for _, same := range leads {
		slices.SortStableFunc(same, func(a, b lead) int {
			return cmp.Or(cmp.Compare(min(a.earlier, 1), min(b.earlier, 1)), cmp.Compare(len(a.traits), len(b.traits)),
				cmp.Compare(a.options.count(), b.options.count()), cmp.Compare(a.calls, b.calls))
		})
	}
	return leads
}

// follow makes a finding of each lead that no earlier one explains.
func (r *run) follow(ctx context.Context, leads []lead) error {
	confirmedUpTo := 0
	for i, lead := range leads {
		if r.explained(lead.signature) {
			continue
		}
		outcome, ok := r.confirm(ctx, lead.suspect)
		if !ok || !slices.Contains(signsOf(outcome), lead.symptom) {
			// False alarms come in crowds, from a slow machine or a slow connection.
			if i >= confirmedUpTo {
				next := min(i+1+r.Jobs, len(leads))
				r.confirmAll(ctx, leads[i+1:next])
				confirmedUpTo = next - 1
			}
			continue
		}
		whole := outcome.Scenario
		if ctx.Err() == nil {
			began := time.Now()
			outcome = r.runner.Shrink(ctx, outcome, lead.symptom)
			r.log("shrunk for "+lead.symptom.String(), outcome, began)
			r.charge(began, lead.symptom.String())
		}
		if lead.symptom.Hazard == linearizability.LostAfterTruncation && r.losesAnyway(ctx, outcome.Scenario) {
			continue
		}
		shrunk := signatureOf(outcome, lead.symptom)
		if !r.explained(shrunk) {
			if err := r.record(outcome, whole, lead.symptom, ""); err != nil {
				return err
			}
		}
		// If shrinking changed the wording, this lead's like would end the same way.
		r.update(func() {
			r.known = append(r.known, shrunk, signature{lead.symptom, lead.wording, shrunk.traits, shrunk.options})
		})
	}
	return nil
}

// losesAnyway reports whether a scenario loses a message even with room for all.
// Its truncation then only gives an excuse to another fault, and is no cause.
func (r *run) losesAnyway(ctx context.Context, s scenario.Scenario) bool {
	outcome, err := r.logged(ctx, "ran with room", r.runner.Run, s.WithRoom())
	return err == nil && slices.Contains(outcome.Symptoms(), scenario.Symptom{Rule: refmodel.Completes})
}

func (r *run) explained(s signature) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.known, func(known signature) bool { return known.explains(s) })
}

func (r *run) confirmAll(ctx context.Context, leads []lead) {
	var running sync.WaitGroup
	for _, lead := range leads {
		if !r.explained(lead.signature) {
			running.Go(func() { r.confirm(ctx, lead.suspect) })
		}
	}
	running.Wait()
}

// confirm returns an outcome that a slow machine cannot have caused.
func (r *run) confirm(ctx context.Context, s *suspect) (_ *scenario.Outcome, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.confirmed && !r.stopped(ctx) {
		began := time.Now()
		outcome, err := r.logged(ctx, "ran again", r.runner.Run, s.outcome.Scenario)
		if err != nil {
			r.abort(ctx, err)
			return nil, false
		}
		s.outcome, s.confirmed, s.took = outcome, true, s.took+time.Since(began)
	}
	return s.outcome, s.confirmed
}
