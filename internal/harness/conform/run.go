package conform

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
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
	// Out is the directory for the findings' files. It is made when there is one.
	Out string
	// Command is the command line that reaches this provider, to which a finding adds --replay.
	Command []string
	// Progress, if set, hears of each step, from one goroutine at a time.
	Progress func(Progress)
	// Log, if set, gets a record for each scenario that is tried, confirmed or shrunk.
	Log *slog.Logger
}

// Progress is how far a run has come.
type Progress struct {
	Tried, Planned, Findings int
	// Programs is how many reproducers there are to run, once that begins.
	Ran, Programs int
}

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
	runner    scenario.Runner
	hello     worker.Hello
	replaying bool

	mu       sync.Mutex
	report   Report
	progress Progress
	held     scenario.Coverage
	known    []signature    // of the faults that have a finding
	stems    map[string]int // how often each name was claimed
	// patience is the survey's watchdog, and hangs has the wording of those that were real.
	patience time.Duration
	hangs    map[string]bool
	// refusal tells why the first scenario that moved no message for want of an accepted post had none.
	refusal  string
	refusals scenario.Refusals
	// The first scenario that was aborted, and the first that was undecided.
	setUpErr  error
	undecided *scenario.Outcome
}

func newRun(target *scenario.Target, opts Options, planned int) *run {
	hello := target.Hello()
	opts.Profile, opts.Jobs = cmp.Or(opts.Profile, hello.Profile), max(opts.Jobs, 1)
	if hello.Exclusive {
		opts.Jobs = 1
	}
	opts.Watchdog = cmp.Or(opts.Watchdog, DefaultWatchdog)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	return &run{
		Options: opts, hello: hello,
		runner: scenario.Runner{
			Target: target, Profile: opts.Profile, Settle: opts.Settle, Confirm: opts.Confirm, Watchdog: opts.Watchdog,
			CheckTimeout: checkTimeout,
		},
		report: Report{
			Provider: cmp.Or(hello.Name, "a worker with no name"), Profile: opts.Profile,
			Findings: []*Finding{}, Hazards: []*Finding{}, Scenarios: Tally{Planned: planned},
			Library: libraryOf(hello), began: time.Now(), spent: map[string]time.Duration{},
		},
		held: scenario.Coverage{}, stems: map[string]int{},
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
			if s.confirmed || ctx.Err() == nil {
				r.count(s.outcome, s.took)
			}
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
	r.replaying = true
	for len(r.report.Findings) == 0 && r.report.Scenarios.Planned < replayAttempts {
		r.report.Scenarios.Planned++
		began := time.Now()
		outcome, err := r.runner.Run(ctx, s)
		if err != nil {
			r.abort(ctx, err)
			break
		}
		r.count(outcome, time.Since(began))
		for _, symptom := range signsOf(outcome) {
			if slices.ContainsFunc(r.report.Hazards, func(f *Finding) bool { return f.symptom == symptom }) {
				continue // an earlier attempt showed it
			}
			if err := r.record(outcome, s, symptom, "replayed-"); err != nil {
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
		r.Log.Info(step, "scenario", o.Scenario.Name, "calls", len(o.History.Calls), "symptoms", signsOf(o),
			"took", time.Since(began).Round(time.Millisecond))
	}
}

// update changes the run's state, and tells of it.
func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if r.Progress != nil {
		r.progress.Planned, r.progress.Findings = r.report.Scenarios.Planned, len(r.report.Findings)
		r.Progress(r.progress)
	}
}

func (r *run) stopped(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return ctx.Err() != nil || r.report.Scenarios.Aborted >= maxAborted
}

func (r *run) finish(ctx context.Context) (_ *Report, err error) {
	report := &r.report
	for _, findings := range [][]*Finding{report.Findings, report.Hazards} {
		slices.SortFunc(findings, func(a, b *Finding) int { return cmp.Or(cmp.Compare(a.name(), b.name()), cmp.Compare(a.ID, b.ID)) })
	}
	if err := r.reproduce(ctx); err != nil {
		return nil, err
	}
	if report.Reason, err = r.shortfall(ctx); err != nil {
		return nil, err
	}
	if report.Scenarios.Passed == 0 && (!r.replaying || report.Reason != "") {
		clear(r.held) // a provider that does nothing keeps most rules
	}
	report.waive(r.Waivers)
	report.Rules = rows(r.Profile, r.held, report.Findings)
	report.Verdict, report.took = report.verdict(), time.Since(report.began)
	return report, nil
}

// Interrupted is the report of a run that was stopped before its worker said hello.
func Interrupted(opts Options) *Report {
	return &Report{
		Provider: "a worker that has not said hello", Profile: opts.Profile, Verdict: linearizability.Unknown, Reason: interrupted,
		Findings: []*Finding{}, Hazards: []*Finding{}, Rules: []Row{}, began: time.Now(),
	}
}
