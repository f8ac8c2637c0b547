package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/specs/explore"
	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/internal/specs/tlc/trace"
	"github.com/ofispec/ofispec/linearizability"
)

type tlcFlags struct {
	jar, lock, trace, profile string
	config                    string
	settings                  []string
	install, json             bool
	maxStates, workers        int
	timeout                   time.Duration
}

func newTLCCommand() *cobra.Command {
	var flags tlcFlags
	cmd := &cobra.Command{
		Use:   "tlc [MODEL... | FILE.tla]",
		Short: "Check our specs or yours, or judge a short history, with TLC",
		Long: fmt.Sprintf(`Run the TLC model checker on each model's spec, and compare the result with the
reference model's state graph and with the lock. "ofispec explore --list" names the models.
TLC alone checks those of the transport's protocols, whose names begin with ring or gate.

Given a .tla file, check it with the .cfg file beside it and our modules on the path.
Extend Fabric to put your own protocol on the contract. The exit status is 0 if it holds,
1 with a counterexample, 2 if TLC cannot parse or evaluate it, and 4 if TLC did not finish.

With --trace, TLC alone judges a history of up to %d calls against the spec of
the whole contract, and names the first line that it cannot match.

It needs Java and tla2tools.jar. The jar is the one that --jar names, else the one
that %s names, else the one that --install put in your cache directory.`, trace.MaxCalls, tlc.JarVariable),
		Example: `  ofispec tlc --install
  ofispec tlc completion best-effort-close
  ofispec tlc Request.tla --profile libfabric
  ofispec tlc --trace run.jsonl`,
		ValidArgsFunction: cobra.FixedCompletions(explore.NamesForTLC(), cobra.ShellCompDirectiveDefault),
		RunE:              flags.run,
	}
	f := cmd.Flags()
	f.StringVar(&flags.jar, "jar", "", "run this tla2tools.jar `file`")
	f.BoolVar(&flags.install, "install", false, "download release 1.7.4 to your cache directory, and check its SHA-256")
	f.StringArrayVar(&flags.settings, "set", nil, "change a constant of the configuration, as `NAME=VALUE` or NAME=A,B for a set")
	f.StringVar(&flags.lock, "write-lock", "", "write TLC's results for these models into this `file`")
	f.StringVar(&flags.trace, "trace", "", "judge the history in this `file`; - is standard input")
	f.StringVar(&flags.profile, "profile", "", "with --trace: judge by this `profile`, strict or libfabric (default: the file's own, else strict); with a .tla file: set its Profile")
	f.StringVar(&flags.config, "config", "", "with a .tla file: use this configuration `file` (default: the .cfg file beside it)")
	f.IntVar(&flags.workers, "workers", 1, "with a .tla file: run this many threads; only one is sure to find a shortest counterexample")
	f.IntVar(&flags.maxStates, "max-states", trace.DefaultStates, "with --trace: give unknown after this many states")
	f.DurationVar(&flags.timeout, "timeout", 0, "stop after this long, with exit status 4")
	f.BoolVar(&flags.json, "json", false, "print one JSON object for each model, or for the file")
	cmd.MarkFlagsMutuallyExclusive("install", "set", "write-lock", "trace")
	cmd.MarkFlagsMutuallyExclusive("install", "jar")
	return cmd
}

func (flags *tlcFlags) run(cmd *cobra.Command, names []string) error {
	given, own := cmd.Flags().Changed, slices.ContainsFunc(names, isUserSpec)
	switch {
	case len(names) > 0 && (flags.install || given("trace")):
		return fmt.Errorf("unexpected argument %q: --install and --trace take no model", names[0])
	case !given("trace") && given("max-states"):
		return errors.New("--max-states applies only to --trace")
	case !given("trace") && !own && given("profile"):
		return errors.New("--profile applies only to --trace and to a .tla file")
	case !own && (given("config") || given("workers")):
		return errors.New("--config and --workers apply only to a .tla file")
	case given("write-lock") && flags.lock == "":
		return errors.New("--write-lock needs a file name")
	case flags.timeout < 0 || flags.maxStates < 1 || flags.maxStates > trace.MostStates:
		return fmt.Errorf("--timeout cannot be negative, and --max-states must be from 1 to %d", trace.MostStates)
	}
	ctx := cmd.Context()
	if flags.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, flags.timeout)
		defer cancel()
	}
	switch {
	case flags.install:
		return installTLC(ctx, cmd)
	case given("trace"):
		return flags.judgeTrace(ctx, cmd)
	case own:
		return flags.checkUserSpec(ctx, cmd, names)
	}
	return flags.checkModels(ctx, cmd, names)
}

func installTLC(ctx context.Context, cmd *cobra.Command) error {
	path, err := tlc.CachedJar()
	if err != nil {
		return err
	}
	if err := tlc.Pinned.Install(ctx, path); err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "installed", path)
	return err
}

func (flags *tlcFlags) checkModels(ctx context.Context, cmd *cobra.Command, names []string) error {
	models, err := explore.SelectForTLC(names, flags.settings)
	if err != nil {
		return err
	}
	tool, err := tlc.Find(flags.jar)
	if err != nil {
		return err
	}
	var runs []*explore.Run
	var reports []explore.Report
	for _, m := range models {
		progress, done := tlcProgress(cmd, m.Name)
		run, err := m.RunTLC(ctx, tool, progress)
		done()
		var report explore.Report
		switch {
		case ctx.Err() != nil:
			report = explore.Report{Model: m.Name, Status: explore.Incomplete, Outcome: "incomplete", Problem: whyStopped(ctx)}
		case err != nil:
			return err
		default:
			report, runs = flags.heldAgainstLock(run), append(runs, run)
		}
		reports = append(reports, report)
		if !flags.json {
			report.Write(cmd.OutOrStdout(), len(names) > 0)
		} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(report); err != nil {
			return err
		}
	}
	verdict := verdictOfModels(reports)
	if flags.lock != "" && verdict == linearizability.OK {
		return explore.WriteLock(flags.lock, runs)
	} else if flags.lock != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "ofispec: the lock was not written")
	}
	return exitWith(verdict)
}

func (flags *tlcFlags) heldAgainstLock(run *explore.Run) explore.Report {
	report := run.Report
	if flags.lock == "" && report.Status == explore.Expected {
		if err := run.CheckLock(); err != nil {
			report.Status, report.Problem = explore.Unexpected, err.Error()
		}
	}
	return report
}

// tlcProgress shows TLC's counts on one line, which done erases.
func tlcProgress(cmd *cobra.Command, name string) (progress func(tlc.Stats), done func()) {
	const eraseLine = "\r\x1b[K"
	out := progressTo(cmd)
	fmt.Fprintf(out, "%s: starting TLC", name)
	progress = func(s tlc.Stats) { fmt.Fprintf(out, "%s%s: %d states, depth %d", eraseLine, name, s.States, s.Depth) }
	return progress, func() { fmt.Fprint(out, eraseLine) }
}

func whyStopped(ctx context.Context) string { return budget.Budget{Context: ctx}.Spent() }
