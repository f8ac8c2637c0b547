package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/perturb"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/internal/record/job"
	"github.com/ofispec/ofispec/linearizability"
)

type perturbFlags struct {
	recordFlags
	runs, repeats int
	seed          uint64
	sameSeed      bool
	only, without []string
}

func newPerturbCommand() *cobra.Command {
	var flags perturbFlags
	var freedoms strings.Builder
	for f := range perturb.Every.All() {
		fmt.Fprintf(&freedoms, "  %v\n%s", f, wrapped("      ", perturb.Describe(f).Does))
	}
	cmd := &cobra.Command{
		Use:   "perturb [flags] -- COMMAND [ARG...]",
		Short: "Run a program on a provider that is as bad as the contract allows",
		Long: `Run an unmodified program many times, with a hook that makes its provider take
the freedoms below. Each run is recorded and judged, which shows that the
provider stayed legal. When one fails, find the fewest freedoms that do it.
The program gets no input, and its output is saved with each recording.
See docs/applications.md.

` + freedoms.String() + `
All but scribble and no-progress are on by default.

Exit status: 0 the program bore it all, 5 it failed or hung, 1 the real provider
broke a rule, 2 bad usage or nothing was recorded, 3 the program broke a rule,
4 nothing was perturbed, or a run was illegal or had no verdict.`,
		Example: `  ofispec perturb --provider tcp -- mpiexec -n 2 ./app
  ofispec perturb --provider shm --runs 100 --without drop-at-close -- mpiexec -n 4 ./app`,
		DisableFlagsInUseLine: true,
		RunE:                  flags.run,
	}
	flags.register(cmd)
	f := cmd.Flags()
	f.IntVar(&flags.runs, "runs", 20, "make this `number` of perturbed runs")
	f.Uint64Var(&flags.seed, "seed", 1, "the first run's `seed`; each later one has the next")
	f.BoolVar(&flags.sameSeed, "same-seed", false, "give every run the first one's seed")
	f.IntVar(&flags.repeats, "repeats", 5, "make this `number` of runs to learn how often something fails")
	f.StringSliceVar(&flags.only, "only", nil, "take only these `freedoms`")
	f.StringSliceVar(&flags.without, "without", nil, "do not take these `freedoms`")
	for name, usage := range map[string]string{
		"out":        "save the report and the recordings in this new or empty `directory` (default: " + perturbDir + ", numbered if taken)",
		"hang-after": "stop a run once every process has polled for this long and nothing has moved (default: by the unperturbed run)",
		"print-env":  "run nothing, and print the shell commands that make a job perturb and record itself, with --seed",
		"json":       "print report.json in place of the text",
		"export":     "write the history of the report's first run to this `file`",
		"html":       "write a page with the timeline of the report's first run to this `file`",
	} {
		f.Lookup(name).Usage = usage
	}
	names := cobra.FixedCompletions(perturb.Every.Names(), cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(errors.Join(cmd.RegisterFlagCompletionFunc("only", names), cmd.RegisterFlagCompletionFunc("without", names)))
	return cmd
}

const perturbDir = "ofispec-perturb"

func (flags *perturbFlags) validate(command []string) error {
	if flags.runs < 1 || flags.repeats < 1 {
		return errors.New("--runs and --repeats must be 1 or more")
	}
	return flags.recordFlags.validate("perturb", command)
}

func (flags *perturbFlags) seeds(yield func(uint64) bool) {
	for i, seed := 0, flags.seed; i < flags.runs && yield(seed); i++ {
		if !flags.sameSeed {
			seed++
		}
	}
}

func (flags *perturbFlags) run(cmd *cobra.Command, command []string) error {
	opts, errCheck := flags.check.options()
	freedoms, errFreedoms := perturb.Choose(flags.only, flags.without)
	if err := errors.Join(errCheck, errFreedoms, flags.validate(command)); err != nil {
		return err
	}
	library, err := hook.BuildPerturbing(cmd.Context(), "")
	if err != nil {
		return err
	}
	if flags.printEnv {
		return flags.record(cmd, nil, opts, hook.Settings{Library: library, Perturbation: perturbation(flags.seed, freedoms, leastHangAfter)})
	}
	dir, err := job.MakeDir(flags.out, perturbDir)
	if err != nil {
		return err
	}
	if err := flags.tryOutputs(dir); err != nil {
		return err
	}
	defer budget.Budget{Memory: opts.MemoryLimit}.Confine()()

	tell := teller(cmd)
	if chosen := job.ProviderEnviron(flags.provider); len(chosen) > 0 {
		tell("setting " + strings.Join(assignments(chosen), " "))
	}
	runner := &trialRunner{flags: flags.recordFlags, cmd: cmd, command: command, library: library, dir: dir, opts: opts}
	found, err := perturb.Search{Seeds: flags.seeds, Freedoms: freedoms, Repeats: flags.repeats, Run: runner.run, Tell: tell}.Do()
	if err != nil {
		return err
	}
	runner.keepOnly(found.Cited())
	report := newPerturbReport(found, command, dir, func(run *perturb.Run) string { return flags.repeatCommand(cmd, command, run) })
	if err := errors.Join(report.save(), report.print(cmd.OutOrStdout(), flags.check.json), flags.writeOutputs(cmd, found, opts)); err != nil {
		return err
	}
	if report.Status == 0 {
		return nil
	}
	return exitCode(report.Status)
}

func (flags *perturbFlags) tryOutputs(dir string) error {
	for _, path := range []string{flags.check.export, flags.check.html} {
		if filepath.Base(path) == perturbReportName && sameFile(filepath.Dir(path), dir) {
			return errors.New("--export or --html names the report itself")
		}
	}
	return errors.Join(writable("--export", flags.check.export), writable("--html", flags.check.html))
}

// writeOutputs writes the history and the page of the most telling run.
func (flags *perturbFlags) writeOutputs(cmd *cobra.Command, found *perturb.Report, opts linearizability.Options) error {
	cited := found.Cited()
	if flags.check.export == "" && flags.check.html == "" || len(cited) == 0 || found.Interrupted {
		return nil
	}
	for _, fault := range found.ProviderFaults {
		if fault != cited[0] {
			opts.Waive = append(opts.Waive, fault.Broken...)
		}
	}
	flags.check.lenient = true
	_, err := flags.check.checkFile(cmd, cited[0].Recording, opts, func(*checkReport) error { return nil })
	return err
}

// repeatCommand returns the shell command that makes a run again, with those of the user's flags that bear on it.
func (flags *perturbFlags) repeatCommand(cmd *cobra.Command, command []string, run *perturb.Run) string {
	words := []string{"ofispec", "perturb", "--seed", strconv.FormatUint(run.Seed, 10), "--same-seed", "--only", strings.Join(run.Freedoms.Names(), ",")}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains([]string{"provider", "hang-after", "payloads", "no-stores", "timeout", "memory-limit"}, f.Name) {
			words = append(words, "--"+f.Name+"="+f.Value.String())
		}
	})
	if len(flags.check.waive) > 0 {
		words = append(words, "--waive="+strings.Join(flags.check.waive, ","))
	}
	return shellLine(slices.Concat(words, []string{"--"}, command))
}
