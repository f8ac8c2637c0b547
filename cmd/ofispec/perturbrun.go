package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/internal/perturb"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/internal/record/job"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// Without --hang-after, a run has hung after twice the time of the unperturbed one, within these bounds.
const (
	leastHangAfter = 2 * time.Second
	mostHangAfter  = 20 * time.Second
)

// outputName is the file, in each recording, that holds what the program printed.
const outputName = "output.txt"

// A trialRunner records and judges the runs of a search, each in a directory of its own.
type trialRunner struct {
	flags        recordFlags
	cmd          *cobra.Command
	opts         linearizability.Options
	command      []string
	library, dir string

	made  []string
	usual time.Duration // what the first run took
}

func perturbation(seed uint64, freedoms hook.Freedoms, hangAfter time.Duration) *hook.Perturbation {
	return &hook.Perturbation{
		Seed: seed, Habits: perturb.Habits(seed, freedoms), LongestDelay: 20 * time.Millisecond,
		Patience: hangAfter / 2, // a close that waited any longer might pass for a call that never returns
	}
}

func (r *trialRunner) run(trial perturb.Trial) (*perturb.Run, error) {
	dir := filepath.Join(r.dir, fmt.Sprint("run-", len(r.made)))
	first := len(r.made) == 0
	r.made = append(r.made, dir)
	j, err := r.record(dir, trial)
	if err != nil {
		return nil, err
	} else if r.cmd.Context().Err() != nil {
		return nil, perturb.ErrInterrupted
	}
	run := &perturb.Run{Seed: trial.Seed, Freedoms: perturb.Names{Freedoms: trial.Freedoms}, Taken: j.Taken(), Failure: j.Outcome.Failure(), Recording: dir}
	// The first run must show that there is something to perturb. A later one may fail before its first transfer.
	err = r.judge(run, trial.Waive, !first || run.Bad())
	switch {
	case r.cmd.Context().Err() != nil:
		return nil, perturb.ErrInterrupted
	case err != nil && first:
		return nil, fmt.Errorf("%s: %w", dir, err)
	case err != nil: // a program that goes wild can damage its log, which must not cost the whole report
		run.Verdict, run.Account = linearizability.Unknown, printable.Text(fmt.Sprintf("%s: %v", dir, err))
	case !first && !run.Bad() && run.Verdict == linearizability.OK:
		return run, os.RemoveAll(dir)
	}
	return run, nil
}

func (r *trialRunner) record(dir string, trial perturb.Trial) (*job.Job, error) {
	j, err := job.Create(dir, r.command)
	if err != nil {
		return nil, err
	}
	j.Provider = r.flags.provider
	output, err := os.Create(filepath.Join(dir, outputName))
	if err != nil {
		return nil, err
	}
	defer output.Close()

	opts := job.Options{Stdout: output, Stderr: output, Tell: teller(r.cmd), HangAfter: cmp.Or(r.flags.hangAfter, mostHangAfter)}
	if r.usual > 0 {
		opts.HangAfter = cmp.Or(r.flags.hangAfter, min(max(2*r.usual, leastHangAfter), mostHangAfter).Round(time.Second))
		opts.StallAfter = (3*opts.HangAfter + 2*r.usual).Round(time.Second)
		opts.Tell = func(string) {} // the report says how it ended
	}
	settings, err := r.flags.settings(j, hook.Settings{Library: r.library, Perturbation: perturbation(trial.Seed, trial.Freedoms, opts.HangAfter)})
	if err != nil {
		return nil, err
	}
	opts.Environ = append(settings.Environ(os.Getenv), job.ProviderEnviron(r.flags.provider)...)
	start := time.Now()
	err = j.Run(opts)
	r.usual = cmp.Or(r.usual, time.Since(start))
	return j, err
}

func (r *trialRunner) judge(run *perturb.Run, waive []refmodel.Rule, lenient bool) error {
	check := checkFlags{timeout: r.flags.check.timeout, lenient: lenient}
	opts := r.opts
	opts.Waive = slices.Concat(opts.Waive, waive)
	_, err := check.checkFile(r.cmd, run.Recording+string(filepath.Separator), opts, func(report *checkReport) error {
		run.Verdict, run.ByMPI = report.Verdict, report.Recording != nil && report.Recording.ByMPI
		for _, f := range report.Findings {
			rules := &run.Broken
			if f.Rule.Blame() == refmodel.BlameApplication {
				rules = &run.Misused
			} else if report.Verdict != linearizability.Violation { // it may rest on a guess
				continue
			}
			if !f.Waived && !slices.Contains(*rules, f.Rule) {
				*rules = append(*rules, f.Rule)
			}
		}
		var account strings.Builder
		err := report.print(&account, false)
		run.Account = account.String()
		return err
	})
	return err
}

// keepOnly deletes the recordings of all other runs. One that stays does no harm.
func (r *trialRunner) keepOnly(runs []*perturb.Run) {
	for _, dir := range r.made {
		if !slices.ContainsFunc(runs, func(run *perturb.Run) bool { return run.Recording == dir }) {
			_ = os.RemoveAll(dir)
		}
	}
}
