package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/calls/validate"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

type checkFlags struct {
	profile, html, memory, export string
	waive                         []string
	json                          bool
	timeout                       time.Duration
	// lenient judges even a recording with no transfer.
	lenient bool
}

func newCheckCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Judge histories, and recordings of `ofispec record`",
		Long: `Judge each history: could a provider that keeps the contract have produced it?
FILE is in the format of docs/history-format.md, and - is standard input.
It may also be a directory that ` + "`ofispec record`" + ` has saved.

With several files the exit status is the first that applies of
2 (bad input), 1 (violation), 4 (unknown), 3 (misuse), 5 (the recorded program
failed or hung) and 0 (ok).`,
		Example: `  ofispec check run.jsonl
  ofispec check --profile libfabric --waive error-details --html run.html run.jsonl.gz
  ofispec check --export run.jsonl ofispec-recording`,
		Args: cobra.MinimumNArgs(1),
		RunE: flags.run,
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.profile, "profile", "", "judge by this `profile`, strict or libfabric (default: the file's own, else strict)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions(
		[]string{string(history.Strict), string(history.Libfabric)}, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

// register adds the flags that `ofispec record` has too.
func (flags *checkFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&flags.export, "export", "", "write a recording's history, whose lines the findings cite, to this `file`")
	f.BoolVar(&flags.json, "json", false, "print one JSON object for each file")
	f.StringVar(&flags.html, "html", "", "write a page with the verdict and a timeline to this `file`")
	f.StringSliceVar(&flags.waive, "waive", nil, "report this `rule`'s findings, but leave them out of the verdict")
	f.DurationVar(&flags.timeout, "timeout", 5*time.Minute, "give unknown after checking one file for this long; 0 for no limit")
	f.StringVar(&flags.memory, "memory-limit", "4GiB", "give unknown above this `size` of heap; 0 for no limit")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("waive", cobra.FixedCompletions(ruleNames(), cobra.ShellCompDirectiveNoFileComp)))
}

func (flags *checkFlags) options() (linearizability.Options, error) {
	opts := linearizability.Options{Profile: history.ProfileName(flags.profile)}
	if _, err := refmodel.ProfileNamed(opts.Profile); err != nil {
		return opts, err
	}
	for _, name := range flags.waive {
		rule, err := refmodel.ParseRule(name)
		if err != nil {
			return opts, fmt.Errorf("--waive: %w", err)
		}
		opts.Waive = append(opts.Waive, rule)
	}
	limit, err := humanize.ParseBytes(flags.memory)
	if opts.MemoryLimit = int64(limit); err != nil || opts.MemoryLimit < 0 {
		return opts, fmt.Errorf("--memory-limit %q: want a size such as 512MiB", flags.memory)
	}
	if flags.timeout < 0 {
		return opts, fmt.Errorf("--timeout %v: must not be negative", flags.timeout)
	}
	return opts, nil
}

func (flags *checkFlags) run(cmd *cobra.Command, files []string) error {
	opts, err := flags.options()
	if err != nil {
		return err
	}
	if flags.html != "" && len(files) > 1 {
		return errors.New("--html draws one history: give one file")
	}
	if flags.html != "" && sameFile(flags.html, files[0]) {
		return errors.New("--html names the history itself, which it would overwrite")
	}
	if flags.export != "" && (len(files) > 1 || !isDirectory(files[0])) {
		return errors.New("--export writes the history of one recording: give one directory")
	}
	return flags.checkAll(cmd, files, opts)
}

// gravity holds the exit statuses, each of which hides those before it.
var gravity = []int{
	0, exitFailed, linearizability.Misuse.ExitCode(), linearizability.Unknown.ExitCode(), linearizability.Violation.ExitCode(), exitBadInput,
}

func (flags *checkFlags) checkAll(cmd *cobra.Command, files []string, opts linearizability.Options) error {
	defer budget.Budget{Memory: opts.MemoryLimit}.Confine()()

	worst := 0
	for _, file := range files {
		status, err := flags.checkFile(cmd, file, opts, func(r *checkReport) error { return r.print(cmd.OutOrStdout(), flags.json) })
		if err != nil {
			status = exitBadInput
			fmt.Fprintf(cmd.ErrOrStderr(), "ofispec: %s: %v\n", printable.Text(file), err)
			if len(files) > 1 && strings.HasSuffix(err.Error(), validate.NeverOpened) {
				fmt.Fprintln(cmd.ErrOrStderr(), "ofispec: each file is judged alone; if they are the parts of one run, use: cat FILE... | ofispec check -")
			}
		}
		worst = max(worst, slices.Index(gravity, status))
		if cmd.Context().Err() != nil {
			break
		}
	}
	if worst == 0 {
		return nil
	}
	return exitCode(gravity[worst])
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// checkFile delivers the report on a history or a recording, and returns its exit status.
func (flags *checkFlags) checkFile(cmd *cobra.Command, file string, opts linearizability.Options, deliver func(*checkReport) error) (_ int, err error) {
	ctx := cmd.Context()
	if flags.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, flags.timeout)
		defer cancel()
	}
	report := checkReport{File: file, Result: linearizability.Result{Findings: []linearizability.Finding{}}}
	bar := newProgressBar(progressTo(cmd))
	show, erase := bar.phase("reading", humanBytes)
	var t *tape.Tape
	var warnings []history.Warning
	if limits := (budget.Budget{Context: ctx, Memory: opts.MemoryLimit}); isDirectory(file) {
		t, report.Recording, err = flags.loadRecording(limits, file, show)
	} else {
		t, warnings, err = loadTape(limits, cmd.InOrStdin(), file, show)
	}
	erase()
	for _, w := range warnings {
		fmt.Fprintf(cmd.ErrOrStderr(), "ofispec: %s: warning: %v\n", printable.Text(file), w)
	}
	if stop, ok := errors.AsType[stoppedReading](err); ok {
		report.Verdict, report.Reason = linearizability.Unknown, stop.Error()
		return report.status(), deliver(&report)
	} else if err != nil {
		return 0, err
	}
	defer t.Close()

	opts.Profile = cmp.Or(opts.Profile, t.Profile(), history.Strict)
	show, erase = bar.phase("checking", humanize.Comma)
	report.Result, err = judge(ctx, t, opts, func(done int) { show(int64(done), int64(t.Calls())) })
	if erase(); err != nil {
		return 0, err
	}
	if report.Recording != nil {
		report.Recording.qualify(&report.Result)
	}
	if err := report.describe(t, opts.Profile); err != nil {
		return 0, err
	}
	if err := deliver(&report); err != nil || flags.html == "" {
		return report.status(), err
	}
	return report.status(), report.writePage(ctx, flags.html, t)
}

// judge gives the verdict on a tape, and tells progress how many calls are done.
func judge(ctx context.Context, t *tape.Tape, opts linearizability.Options, progress func(int)) (linearizability.Result, error) {
	profile, err := refmodel.ProfileOf(opts.Profile, t.Header().Version)
	if err != nil {
		return linearizability.Result{}, err
	}
	report, err := check.Run(t, check.Options{
		Profile: contract.Profile(profile), Waive: contract.SetOf(opts.Waive),
		Budget: budget.Budget{Context: ctx, Memory: opts.MemoryLimit}, Progress: progress,
	})
	findings := []linearizability.Finding{}
	for _, f := range report.Findings {
		findings = append(findings, linearizability.Finding{
			Rule: refmodel.Rule(f.Rule), Line: f.Line, Lines: f.Lines, Message: f.Message, Waived: f.Waived, Implied: f.Implied,
		})
	}
	result := linearizability.Result{Verdict: linearizability.Verdict(report.Verdict()), Findings: findings, Checked: report.Checked, Reason: report.Stopped}
	for _, n := range report.Notes {
		result.Notes = append(result.Notes, linearizability.Note{Kind: linearizability.NoteKind(n.Kind), Message: n.Message, Lines: n.Lines})
	}
	return result, err
}
