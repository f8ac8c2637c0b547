package conform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/linearizability"
)

// Options describe a run. A zero duration stands for a default.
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
	// Log, if set, gets a record for each scenario that is tried, confirmed or shrunk.
	Log *slog.Logger
}

// Progress is how far a run has come.
type Progress struct{ Tried, Planned, Findings int }

// DefaultWatchdog is the time after which a call is a hang.
const DefaultWatchdog = 5 * time.Second

const (
	// batchSize bounds the suspects that are held in memory.
	batchSize = 2000
	// checkTimeout keeps one hard history from stalling the run.
	checkTimeout = 10 * time.Second
	// maxAborted ends a run whose workers cannot even be set up.
	maxAborted = 20
)

// A run gathers what its goroutines learn.
type run struct {
	Options
	runner scenario.Runner

	mu     sync.Mutex
	report Report
	held   scenario.Coverage
	known  []signature    // of the faults that have a finding
	files  map[string]int // how often each name was claimed
	// patience is the survey's watchdog, and hangs has the wording of those that were real.
	patience time.Duration
	hangs    map[string]bool
	tried    int
	// The first scenario that was aborted, and the first that was undecided.
	setUpErr  error
	undecided *scenario.Outcome
}

func newRun(target *scenario.Target, opts Options, planned int) *run {
	hello := target.Hello()
	opts.Profile, opts.Jobs = cmp.Or(opts.Profile, hello.Profile), max(opts.Jobs, 1)
	opts.Watchdog = cmp.Or(opts.Watchdog, DefaultWatchdog)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	return &run{
		Options: opts,
		runner: scenario.Runner{
			Target: target, Profile: opts.Profile, Settle: opts.Settle, Confirm: opts.Confirm, Watchdog: opts.Watchdog,
			CheckTimeout: checkTimeout,
		},
		report: Report{
			Provider: cmp.Or(hello.Name, "a worker with no name"), Profile: opts.Profile,
			Findings: []*Finding{}, Scenarios: Tally{Planned: planned},
		},
		held: scenario.Coverage{}, files: map[string]int{},
		patience: min(firstPatience, opts.Watchdog), hangs: map[string]bool{},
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

// logged plays the scenario in one of the runner's ways.
func (r *run) logged(ctx context.Context, step string,
	play func(context.Context, scenario.Scenario) (*scenario.Outcome, error), s scenario.Scenario,
) (*scenario.Outcome, error) {
	began := time.Now()
	outcome, err := play(ctx, s)
	r.log(step, outcome, began)
	return outcome, err
}

func (r *run) log(step string, o *scenario.Outcome, began time.Time) {
	if o != nil {
		r.Log.Info(step, "scenario", o.Scenario.Name, "calls", len(o.History.Calls), "symptoms", o.Symptoms(),
			"took", time.Since(began).Round(time.Millisecond))
	}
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
			r.undecided = cmp.Or(r.undecided, outcome)
		}
	})
}

// abort notes a scenario that could not be set up or ended.
func (r *run) abort(ctx context.Context, err error) {
	if ctx.Err() == nil {
		r.Log.Warn("aborted", "error", err)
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
		file := r.claimFile("undecided")
		if err := r.undecided.Save(file); err != nil {
			return nil, err
		}
		report.Reason = fmt.Sprintf("the checker could not decide every history; the first is %s: %s", file, r.undecided.Result.Reason)
	}
	slices.SortStableFunc(report.Findings, func(a, b *Finding) int { return cmp.Compare(a.name(), b.name()) })
	report.waive(r.Waivers)
	report.Rules = rows(r.Profile, r.held, report.Findings)
	report.Verdict = report.verdict()
	return report, nil
}
