package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/conform"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/refmodel"
)

type conformFlags struct {
	conform.Options
	provider, profile      string
	workers                []string
	waivers, replay, junit string
	json, verbose          bool
}

func newConformCommand() *cobra.Command {
	var f conformFlags
	cmd := &cobra.Command{
		Use:   "conform (--provider NAME | --worker COMMAND)",
		Short: "Test a provider against the contract",
		Long: `Runs a directed scenario for each rule and then random ones, and reports each
rule as held, broken, waived or not tested. A hang, a crash or garbage from a
worker is a finding too. Each finding is shrunk and saved as a history, with the
command that replays it. One in libfabric also gets a C program, which is compiled
with cc and run, and a bug report in Markdown.

A worker's command is split into words as a shell would, but nothing is expanded.
See docs/conformance.md, and docs/worker-protocol.md to write a worker.`,
		Example: `  ofispec conform --provider shm
  ofispec conform --worker 'ofispec-libfabric --provider sockets' --junit report.xml
  ofispec conform --worker ./my-worker --runs 100000 --shard 2/8 --waivers known.json
  ofispec conform --worker ./my-worker --replay ofispec-findings/once.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.provider, "provider", "", "test a built-in provider by `name`: shm or sim")
	flags.StringArrayVar(&f.workers, "worker", nil, "test the worker that this `command` starts; endpoints take several in turn")
	flags.StringVar(&f.profile, "profile", "", "judge by this `profile`, strict or libfabric (default: the provider's own)")
	flags.Uint64Var(&f.Seed, "seed", 1, "seed of the first random scenario")
	flags.IntVar(&f.Runs, "runs", 100, "number of random scenarios")
	flags.TextVar(&f.Shard, "shard", conform.Shard{}, "run only part `K/N` of the scenarios")
	flags.IntVar(&f.Jobs, "jobs", 4, "scenarios to run at once")
	flags.DurationVar(&f.Settle, "settle", 2*time.Millisecond, "silence that counts as idle")
	flags.DurationVar(&f.Confirm, "confirm", 2*time.Second, "silence needed before a finding may rest on an idle")
	flags.DurationVar(&f.Watchdog, "watchdog", conform.DefaultWatchdog, "time after which a call is a hang")
	flags.StringVar(&f.waivers, "waivers", "", "accept the findings listed in this `file`")
	flags.StringVar(&f.replay, "replay", "", "run only the scenario of this finding's history `file`")
	flags.StringVar(&f.Out, "out", "ofispec-findings", "save the findings' files in this `directory`")
	flags.StringVar(&f.junit, "junit", "", "also write a JUnit report to this `file`")
	flags.BoolVar(&f.json, "json", false, "print the report as one JSON object")
	flags.BoolVar(&f.verbose, "verbose", false, "log each scenario to standard error")
	cmd.MarkFlagsOneRequired("provider", "worker")
	cmd.MarkFlagsMutuallyExclusive("provider", "worker")
	for _, planning := range []string{"seed", "runs", "shard"} {
		cmd.MarkFlagsMutuallyExclusive("replay", planning)
	}
	return cmd
}

func (f *conformFlags) run(cmd *cobra.Command) (err error) {
	if err := f.resolve(); err != nil {
		return err
	}
	f.Command = f.replayCommand(cmd)
	progress := progressTo(cmd)
	if f.verbose {
		progress, f.Log = io.Discard, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	}
	f.Progress = func(p conform.Progress) {
		if p.Programs > 0 {
			fmt.Fprintf(progress, "\rran %d of %d reproducers\x1b[K", p.Ran, p.Programs)
			return
		}
		fmt.Fprintf(progress, "\rtried %d of %d scenarios, %d findings\x1b[K", p.Tried, p.Planned, p.Findings)
	}
	target, err := f.target(cmd.Context())
	if errors.Is(err, context.Canceled) {
		report := conform.Interrupted(f.Options)
		return cmp.Or(f.print(cmd, report), exitWith(report.Verdict))
	} else if err != nil {
		return err
	}
	var report *conform.Report
	if f.replay != "" {
		report, err = conform.Replay(cmd.Context(), target, f.replay, f.Options)
	} else {
		report, err = conform.Run(cmd.Context(), target, f.Options)
	}
	fmt.Fprint(progress, "\r\x1b[K")
	if err == nil {
		err = f.print(cmd, report)
	}
	if err = errors.Join(err, target.Close()); err != nil {
		return err
	}
	return exitWith(report.Verdict)
}

// resolve checks the flags, and fills in the options that they name.
func (f *conformFlags) resolve() error {
	if f.Runs < 0 || f.Jobs < 1 || f.Jobs > 1024 || min(f.Settle, f.Confirm, f.Watchdog) <= 0 {
		return errors.New("--runs must not be negative, --jobs must be from 1 to 1024, and times must be positive")
	}
	if f.Profile = history.ProfileName(f.profile); f.Profile != "" {
		if _, err := refmodel.ProfileNamed(f.Profile); err != nil {
			return err
		}
	}
	if f.waivers == "" {
		return nil
	}
	data, err := os.ReadFile(f.waivers)
	if err != nil {
		return err
	}
	if f.Waivers, err = conform.ParseWaivers(data); err != nil {
		return fmt.Errorf("%s: %w", f.waivers, err)
	}
	return nil
}

func (f *conformFlags) target(ctx context.Context) (*scenario.Target, error) {
	switch {
	case f.provider == "shm":
		return selftest.Transport(ctx)
	case f.provider == "sim" && f.Profile == "":
		return selftest.Simulation{Profile: history.Strict, OneSided: true}.Target()
	case f.provider == "sim":
		return selftest.Simulation{Profile: f.Profile, OneSided: true}.Target()
	case len(f.workers) == 0:
		return nil, fmt.Errorf("--provider is shm or sim, not %q; test any other through --worker", f.provider)
	}
	var commands []worker.Command
	for _, line := range f.workers {
		argv, err := shellquote.Split(line)
		if err != nil {
			return nil, fmt.Errorf("--worker %q: %w", line, err)
		}
		commands = append(commands, worker.Command{Argv: argv})
	}
	return scenario.Processes(ctx, commands...)
}

// replayCommand repeats the flags that choose the provider and how it is judged.
func (f *conformFlags) replayCommand(cmd *cobra.Command) []string {
	command := []string{cmd.Root().Name(), cmd.Name()}
	for _, line := range f.workers {
		command = append(command, "--worker", line)
	}
	for _, name := range []string{"provider", "profile", "settle", "confirm", "watchdog"} {
		if flag := cmd.Flag(name); flag.Changed {
			command = append(command, "--"+name, flag.Value.String())
		}
	}
	return command
}

func (f *conformFlags) print(cmd *cobra.Command, report *conform.Report) (err error) {
	if f.json {
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	} else {
		err = report.WriteText(cmd.OutOrStdout())
	}
	if err != nil || f.junit == "" {
		return err
	}
	var document bytes.Buffer
	if err := report.WriteJUnit(&document); err != nil {
		return err
	}
	return os.WriteFile(f.junit, document.Bytes(), 0o666)
}
