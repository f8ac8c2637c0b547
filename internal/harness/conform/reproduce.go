package conform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/repro"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/refmodel"
)

// isLibfabric tells the real library from a worker that only keeps to its profile.
func isLibfabric(hello worker.Hello) bool {
	return hello.Profile == history.Libfabric && hello.Provider != "" && hello.Release != ""
}

// functionOf names the call of libfabric in which a worker broke down, or is "" if it was in none.
func functionOf(o *scenario.Outcome) string {
	if o.Failure.Function != "" {
		return o.Failure.Function
	}
	for _, call := range o.History.Calls {
		if call.Unreturned && worker.OpOf(call.Op) == o.Failure.Op {
			return repro.Function(call)
		}
	}
	return ""
}

// reproduce gives each finding in libfabric its C program and its bug report. It comes
// last, since the programs spin, and would starve the scenarios or be starved by them.
func (r *run) reproduce(ctx context.Context) error {
	// Garbage is the worker's fault, and a misuse is ours.
	findings := slices.DeleteFunc(slices.Concat(r.report.Findings, r.report.Hazards), func(f *Finding) bool {
		return f.symptom.Failure == worker.Garbage || f.Blame == refmodel.BlameApplication
	})
	if !isLibfabric(r.hello) || len(findings) == 0 {
		return nil
	}
	if err := os.MkdirAll(r.Out, 0o777); err != nil {
		return err
	}
	r.update(func() { r.progress.Programs = len(findings) })
	obstacle := r.obstacle(ctx)
	var group errgroup.Group
	group.SetLimit(min(r.Jobs, runtime.GOMAXPROCS(0)))
	for _, f := range findings {
		group.Go(func() error {
			defer r.update(func() { r.progress.Ran++ })
			return r.reproduceOne(ctx, f, obstacle)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, f := range findings {
		// A replay has already run its scenario alone.
		if f.Unconfirmed = f.mayBeEcho() || f.Reproduction.Showed == 0 && !r.replaying && r.vanishesAlone(ctx, f); f.Unconfirmed {
			continue
		}
		f.BugReport = f.stem + ".md"
		if err := os.WriteFile(f.BugReport, bugReport(f, r.hello, f.program), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// vanishesAlone reports whether a finding's scenario fails to show it, in new workers and with nothing else running.
func (r *run) vanishesAlone(ctx context.Context, f *Finding) bool {
	defer r.charge(time.Now(), f.Rule)
	// Shrinking may have dropped the polls that made it show every time.
	for _, s := range slices.Repeat([]scenario.Scenario{f.outcome.Scenario, f.whole}, replayAttempts) {
		r.runner.Target.Renew()
		outcome, err := r.logged(ctx, "ran alone", r.runner.Run, s)
		if ctx.Err() != nil || err == nil && slices.Contains(signsOf(outcome), f.symptom) {
			return false
		}
	}
	return true
}

func (r *run) reproduceOne(ctx context.Context, f *Finding, obstacle string) error {
	defer r.charge(time.Now(), f.Rule)
	// An earlier run's would pass for this one's, if it writes none.
	for _, extension := range []string{".c", ".md"} {
		if err := os.Remove(f.stem + extension); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	programs, err := repro.New(repro.Case{
		History: f.outcome.History, Scenario: f.outcome.Scenario, Hello: r.hello, Rule: f.Rule, Message: f.Message, Implied: f.Implied,
		ManPage: f.ManPage,
	})
	if err != nil {
		f.Reproduction = &Reproduction{Problem: fmt.Sprintf("no C program can be written: %v", err)}
	} else {
		if obstacle == "" {
			f.program, f.Reproduction = mostReliable(ctx, programs, loaderEnv(r.hello))
		} else {
			// The last has the processes of the run.
			f.program, f.Reproduction = programs[len(programs)-1], &Reproduction{Problem: obstacle}
		}
		f.Reproducer = f.stem + ".c"
		if err := os.WriteFile(f.Reproducer, f.program.Source, 0o666); err != nil {
			return err
		}
	}
	r.Log.Info("reproducer", "finding", f.ID, "result", f.Reproduction)
	return nil
}

// mostReliable returns the first program that shows the departure in every run, or else the one that shows it most often.
func mostReliable(ctx context.Context, programs []repro.Program, env []string) (best repro.Program, its *Reproduction) {
	for _, program := range programs {
		result := trial{program.Source, env, program.Limit}.run(ctx)
		if its == nil || result.share() >= its.share() {
			best, its = program, result
		}
		if its.share() == 1 {
			break
		}
	}
	return best, its
}

// obstacle says why a program that ran here would not meet what the workers met, or is "".
func (r *run) obstacle(ctx context.Context) string {
	hellos, err := r.runner.Target.Hellos(ctx)
	here, hostErr := os.Hostname()
	switch err = cmp.Or(err, hostErr); {
	case ctx.Err() != nil:
		return interrupted
	case err != nil:
		return err.Error()
	}
	for _, hello := range hellos {
		if hello.Host != here {
			return "a worker is on another host"
		}
		if hello.Provider != r.hello.Provider || hello.Release != r.hello.Release {
			return "the workers differ in provider or release"
		}
	}
	return ""
}

// loaderEnv has the program load the library that the worker loaded. It makes the other settings itself.
func loaderEnv(hello worker.Hello) (env []string) {
	for _, name := range []string{"LD_LIBRARY_PATH", "LD_PRELOAD"} {
		env = append(env, name+"="+hello.Settings[name])
	}
	return env
}
