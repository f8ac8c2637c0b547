package scenario

import (
	"context"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// shrinkWatchdog is the watchdog for candidates. The one chosen must also fail with the full one.
const shrinkWatchdog = 300 * time.Millisecond

// Shrink returns a run with the same symptom, or hazard, and as few calls as it can find.
// It is as well confirmed as one from Run. When ShrinkBudget is spent, the
// best so far is confirmed, which takes about one more run. When ctx ends, the
// best that needs no confirming is returned at once.
func (r Runner) Shrink(ctx context.Context, failed *Outcome, symptom Symptom) *Outcome {
	r = r.withDefaults()
	hasty := r
	hasty.Watchdog = min(r.Watchdog, shrinkWatchdog)
	failed = tidy(ctx, failed, symptom)

	searching, stop := context.WithTimeout(ctx, r.ShrinkBudget)
	defer stop()

	quick := (&shrinker{ctx: searching, symptom: symptom, run: hasty.Try, best: failed}).search()
	if quick == failed || !slices.Contains(quick.doubtful, symptom) && symptom.Failure != worker.Hang {
		return quick
	}
	for range 2 {
		again, err := r.Run(ctx, quick.Scenario)
		if err == nil && again.shows(symptom) {
			return tidy(ctx, again, symptom)
		}
	}
	// Haste led the search to a false alarm.
	return (&shrinker{ctx: searching, symptom: symptom, run: r.Run, best: failed}).search()
}

type shrinker struct {
	ctx     context.Context
	symptom Symptom
	run     func(context.Context, Scenario) (*Outcome, error)
	best    *Outcome
}

func (s *shrinker) search() *Outcome {
	for before := (*Outcome)(nil); before != s.best; {
		before = s.best
		s.dropSteps()
		s.dropEndpoints()
		s.separateEndpoints()
		s.nameUnnamedPosts()
		s.simplifyQueues()
		s.simplifySteps()
		s.askForLess()
	}
	return s.best
}

// attempt keeps the edited scenario if it still has the symptom.
func (s *shrinker) attempt(edit func(*Scenario)) {
	candidate := s.best.Scenario
	candidate.Steps, candidate.Endpoints = slices.Clone(candidate.Steps), slices.Clone(candidate.Endpoints)
	edit(&candidate)
	for range s.tries(candidate) {
		if s.ctx.Err() != nil {
			return
		}
		outcome, err := s.run(s.ctx, candidate)
		// A provider in this process may stay wedged, and then even an empty scenario hangs, in its set-up.
		if err == nil && outcome.shows(s.symptom) && (len(outcome.History.Calls) > 0 || len(s.best.History.Calls) == 0) {
			s.best = tidy(s.ctx, outcome, s.symptom)
			return
		}
		candidate.Seed++
	}
}

// tries allows for chance. Any edit reshuffles a simulator's choices, and threads race anew each time.
func (s *shrinker) tries(candidate Scenario) int {
	switch {
	case s.best.runner.Target.pool == nil:
		return 6
	case slices.ContainsFunc(candidate.Steps, func(step Step) bool { return step.Thread != 0 }):
		return 3
	}
	return 1
}

func (s *shrinker) dropSteps() {
	for size := max(len(s.best.Scenario.Steps)/2, 1); size > 0; size /= 2 {
		// From the end, so that what is left to visit keeps its place.
		for end := len(s.best.Scenario.Steps); end > 0; end -= size {
			s.attempt(func(c *Scenario) { c.Steps = slices.Delete(c.Steps, max(end-size, 0), end) })
		}
	}
}

func (s *shrinker) dropEndpoints() {
	for _, ep := range s.best.Scenario.Endpoints {
		if now := s.best.Scenario; !now.connected() && len(now.Endpoints) > 1 && !now.mentions(ep.Name) {
			s.attempt(func(c *Scenario) {
				c.Endpoints = slices.DeleteFunc(c.Endpoints, func(other Endpoint) bool { return other == ep })
			})
		}
	}
}

func (s *shrinker) separateEndpoints() {
	for i, ep := range s.best.Scenario.Endpoints {
		if ep.With != "" {
			s.attempt(func(c *Scenario) { c.Endpoints[i].With = "" })
		}
	}
}

// simplifyQueues asks for the provider's own sizes. If a full queue matters, it asks for one that fills at once.
func (s *shrinker) simplifyQueues() {
	for _, size := range []int{0, 1} {
		if slices.ContainsFunc(s.best.Scenario.Endpoints, func(ep Endpoint) bool { return max(ep.TxSize, ep.RxSize) > size }) {
			s.attempt(func(c *Scenario) {
				for i, ep := range c.Endpoints {
					c.Endpoints[i].TxSize, c.Endpoints[i].RxSize = min(ep.TxSize, size), min(ep.RxSize, size)
				}
			})
		}
	}
}

// askForLess drops the features that no step uses any more, and then the order.
func (s *shrinker) askForLess() {
	if least := s.best.Scenario.asking(); !slices.Equal(least.Endpoints, s.best.Scenario.Endpoints) {
		s.attempt(func(c *Scenario) { *c = least })
	}
	if slices.ContainsFunc(s.best.Scenario.Endpoints, func(ep Endpoint) bool { return ep.Order != 0 }) {
		before := s.best
		s.attempt(func(c *Scenario) {
			for i, ep := range c.Endpoints {
				c.Endpoints[i].Limits = ordered(ep.Limits, 0)
			}
		})
		// With no order a provider may take another path, on which another fault breaks the same rule.
		if s.isSilence(before) != s.isSilence(s.best) {
			s.best = before
		}
	}
}

// isSilence reports whether the symptom is something that had not come by an idle, and not a wrong answer.
func (s *shrinker) isSilence(o *Outcome) bool {
	lines := sightings(o.Result, s.symptom)
	return len(lines) > 0 && slices.ContainsFunc(o.History.Calls, func(c history.Call) bool { return c.Line == lines[0] && c.Op == history.Idle })
}

func (s *shrinker) nameUnnamedPosts() {
	if slices.ContainsFunc(s.best.Scenario.Steps, Step.lacksContext) {
		s.attempt(func(c *Scenario) { nameAll(c.Steps) })
	}
}

// simplifications each take one feature off a step, and report whether it had it.
var simplifications = []func(*Step) bool{
	func(s *Step) bool { return zero(&s.Thread) },
	func(s *Step) bool { return zero(&s.Block) },
	func(s *Step) bool { zero(&s.Ignore); return zero(&s.Tag) },
	func(s *Step) bool { return zero(&s.From) },
	func(s *Step) bool { return zero(&s.Level) },
	func(s *Step) bool { return zero(&s.Quiet) },
	func(s *Step) bool { return zero(&s.Inject) },
	func(s *Step) bool { return zero(&s.Multi) },
	func(s *Step) bool { return zero(&s.Persistent) },
	func(s *Step) bool { return zero(&s.Shared) },
	func(s *Step) bool { return zero(&s.Data) },
	func(s *Step) bool { return zero(&s.Fence) },
	func(s *Step) bool { return zero(&s.BadKey) },
	func(s *Step) bool { return s.Is(history.Register) && zero(&s.Counter) },
}

func zero[T comparable](field *T) (changed bool) {
	var none T
	changed, *field = *field != none, none
	return changed
}

// simplifySteps takes each feature off all steps at once, since a tag, say, can only go from both ends.
func (s *shrinker) simplifySteps() {
	for _, simplify := range simplifications {
		simpler, changed := slices.Clone(s.best.Scenario.Steps), false
		for i := range simpler {
			changed = simplify(&simpler[i]) || changed
		}
		if changed {
			s.attempt(func(c *Scenario) { c.Steps = simpler })
		}
	}
}

// tidy cuts the lines that say nothing: empty polls, and all that follows the finding.
func tidy(ctx context.Context, o *Outcome, symptom Symptom) *Outcome {
	lines := sightings(o.Result, symptom)
	if len(lines) == 0 {
		return o
	}
	last := lines[0]
	tidied := *o
	tidied.History = without(o.History, func(c history.Call) bool {
		empty := (c.Op == history.Read || c.Op == history.Events) && c.Result == ofi.OK && !c.Unreturned && len(c.Entries)+len(c.Events) == 0
		return c.Line != last && empty || c.Line > last && !o.History.Timed
	})
	var err error
	if tidied.Result, err = o.runner.check(ctx, tidied.History); err != nil {
		return o
	}
	if tidied.blameSleepers(ctx); !tidied.shows(symptom) {
		return o
	}
	return &tidied
}
