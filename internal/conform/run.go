package conform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/scenario"
	"github.com/ofispec/ofispec/linearizability"
)

// Options describe a run. A zero duration is the scenario runner's default.
type Options struct {
	// Profile is the one to judge by. The default is the one that the provider declares.
	Profile history.ProfileName
	// Runs is the number of random scenarios. Their seeds count up from Seed.
	Seed  uint64
	Runs  int
	Shard Shard
	// Jobs is how many scenarios run at once.
	Jobs                      int
	Settle, Confirm, Watchdog time.Duration
	Waivers                   []Waiver
	// Out is the directory for the findings' histories. It is made when there is one.
	Out string
	// Command is the command line that reaches this provider, to which a finding adds --replay.
	Command []string
	// Progress, if set, hears of each step, from one goroutine at a time.
	Progress func(Progress)
}

// Progress is how far a run has come.
type Progress struct{ Tried, Planned, Findings int }

const (
	// batchSize bounds the suspects that are held in memory.
	batchSize = 2000
	// surveyWatchdog is enough to make a call a suspect. Only the full watchdog makes it a hang.
	surveyWatchdog = 500 * time.Millisecond
	// maxAborted ends a run whose workers cannot even be set up.
	maxAborted = 20
)

// A run gathers what its goroutines learn.
type run struct {
	Options
	runner scenario.Runner

	mu       sync.Mutex
	report   Report
	held     scenario.Coverage
	tried    int
	setUpErr error // of the first scenario that was aborted
}

func newRun(target *scenario.Target, opts Options, planned int) *run {
	hello := target.Hello()
	opts.Profile, opts.Jobs = cmp.Or(opts.Profile, hello.Profile), max(opts.Jobs, 1)
	return &run{
		Options: opts,
		runner: scenario.Runner{
			Target: target, Profile: opts.Profile, Settle: opts.Settle, Confirm: opts.Confirm, Watchdog: opts.Watchdog,
		},
		report: Report{
			Provider: cmp.Or(hello.Name, "a worker with no name"), Profile: opts.Profile,
			Findings: []*Finding{}, Scenarios: Tally{Planned: planned},
		},
		held: scenario.Coverage{},
	}
}

// Run tests the target. If ctx ends, it reports what it has so far.
func Run(ctx context.Context, target *scenario.Target, opts Options) (*Report, error) {
	plan := newPlan(target.Hello(), opts)
	r := newRun(target, opts, plan.len())
	for first := 0; first < plan.len() && !r.stopped(ctx); first += batchSize {
		suspects := r.survey(ctx, plan, first, min(first+batchSize, plan.len()))
		if err := r.investigate(ctx, suspects); err != nil {
			return nil, err
		}
		for _, s := range suspects {
			r.count(s.outcome)
		}
	}
	return r.finish(ctx)
}

// survey tries a range of the plan, and returns the runs that looked wrong.
func (r *run) survey(ctx context.Context, plan plan, from, to int) []*suspect {
	hasty := r.runner
	hasty.Watchdog = min(cmp.Or(hasty.Watchdog, surveyWatchdog), surveyWatchdog)
	suspects := make([]*suspect, to-from)
	var group errgroup.Group
	group.SetLimit(r.Jobs)
	for i := from; i < to && !r.stopped(ctx); i++ {
		group.Go(func() error {
			switch outcome, err := hasty.Try(ctx, plan.at(i)); {
			case err != nil:
				r.abort(ctx, err)
			case len(outcome.Symptoms()) > 0:
				suspects[i-from] = newSuspect(outcome)
			default:
				r.count(outcome)
			}
			r.update(func() { r.tried++ })
			return nil
		})
	}
	_ = group.Wait() // the group only bounds the goroutines
	return slices.DeleteFunc(suspects, func(s *suspect) bool { return s == nil })
}

// replayAttempts allows for a finding that depends on a race.
const replayAttempts = 5

// Replay runs the scenario of a finding's history again, and reports it unshrunk.
func Replay(ctx context.Context, target *scenario.Target, path string, opts Options) (*Report, error) {
	s, err := scenario.Load(path)
	if err != nil {
		return nil, err
	}
	r := newRun(target, opts, 0)
	for len(r.report.Findings) == 0 && r.report.Scenarios.Planned < replayAttempts {
		r.report.Scenarios.Planned++
		outcome, err := r.runner.Run(ctx, s)
		if err != nil {
			r.abort(ctx, err)
			break
		}
		r.count(outcome)
		for _, symptom := range outcome.Symptoms() {
			if err := r.record(outcome, symptom, "replayed-"); err != nil {
				return nil, err
			}
		}
	}
	return r.finish(ctx)
}

// update changes the run's state, and tells of it.
func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if r.Progress != nil {
		r.Progress(Progress{r.tried, r.report.Scenarios.Planned, len(r.report.Findings)})
	}
}

// count adds a scenario's last outcome. Only one that passed whole shows that a rule held.
func (r *run) count(outcome *scenario.Outcome) {
	r.update(func() {
		switch n := &r.report.Scenarios; {
		case len(outcome.Symptoms()) > 0:
			n.Failed++
		case outcome.Skipped != "":
			n.Skipped++
		case outcome.Result.Verdict == linearizability.OK:
			n.Passed++
			r.held.Add(outcome.History)
		default:
			n.Undecided++
		}
	})
}

// abort notes a scenario that could not be set up or ended.
func (r *run) abort(ctx context.Context, err error) {
	if ctx.Err() == nil {
		r.update(func() {
			r.report.Scenarios.Aborted++
			r.setUpErr = cmp.Or(r.setUpErr, err)
		})
	}
}

func (r *run) stopped(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return ctx.Err() != nil || r.report.Scenarios.Aborted >= maxAborted
}

func (r *run) finish(ctx context.Context) (*Report, error) {
	report, n := &r.report, r.report.Scenarios
	switch {
	case ctx.Err() != nil:
		report.Reason = "the run was interrupted"
	case n.Passed+n.Failed+n.Undecided == 0:
		return nil, cmp.Or(r.setUpErr, errors.New("no scenario could run: the provider lacks what they need, or the shard has none"))
	case n.Aborted > 0:
		report.Reason = fmt.Sprintf("not every scenario could run; the first was %v", r.setUpErr)
	case n.Undecided > 0:
		report.Reason = "the checker could not decide every history"
	}
	slices.SortFunc(report.Findings, func(a, b *Finding) int { return cmp.Compare(a.name(), b.name()) })
	report.waive(r.Waivers)
	report.Rules = rows(r.Profile, r.held, report.Findings)
	report.Verdict = report.verdict()
	return report, nil
}
