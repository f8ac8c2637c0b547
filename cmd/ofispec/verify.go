package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/internal/specs/explore"
	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/linearizability"
)

func newVerifyCommand() *cobra.Command {
	var opts selftest.Options
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the models and the transport, with only Go installed",
		Long: `Verify explores every bounded model and holds its state graph against the one that
TLC found for the spec. Then it runs directed and random scenarios on the
shared-memory transport, across real processes that it also kills, and checks each
recorded history. Where the transport is not supported, it uses the simulator.`,
		Example: "  ofispec verify\n  ofispec verify --seed 7 --time 5m",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Budget <= 0 {
				return errors.New("--time must be positive")
			}
			models, err := verifyModels(cmd)
			if err != nil {
				return err
			}
			transport, err := verifyTransport(cmd, opts)
			if err != nil {
				return err
			}
			verdict := graver(models, transport)
			fmt.Fprintf(cmd.OutOrStdout(), "verdict    %v\n", verdict)
			return exitWith(verdict)
		},
	}
	cmd.Flags().Uint64Var(&opts.Seed, "seed", 1, "seed of the first random scenario")
	cmd.Flags().DurationVar(&opts.Budget, "time", 10*time.Second, "how long to run scenarios")
	return cmd
}

func count(n int) string { return humanize.Comma(int64(n)) }

// status replaces the line of progress, or clears it if the format is empty.
func status(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(progressTo(cmd), "\r\x1b[K"+format, args...)
}

func verifyModels(cmd *cobra.Command) (linearizability.Verdict, error) {
	models, err := explore.Select(nil, nil)
	if err != nil {
		return 0, err
	}
	var reports []explore.Report
	var states, transitions, sound, wrong int
	for _, m := range models {
		status(cmd, "exploring %s", m.Name)
		report := m.Explore(cmd.Context(), modelcheck.Options{})
		status(cmd, "")
		reports, states, transitions = append(reports, report), states+report.States, transitions+report.Transitions
		switch {
		case report.Status != explore.Expected:
			report.Write(cmd.OutOrStdout(), true)
		case m.Breaks != "":
			wrong++
		default:
			sound++
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "models     %s states and %s transitions in %d models\n"+
		"           %d keep every property and have the graph that TLC found; %d wrong designs fail as they must\n",
		count(states), count(transitions), len(models), sound, wrong)
	return verdictOfModels(reports), nil
}

func verifyTransport(cmd *cobra.Command, opts selftest.Options) (linearizability.Verdict, error) {
	opts.Progress = func(done int) { status(cmd, "%s scenarios", count(done)) }
	summary, err := selftest.Verify(cmd.Context(), opts)
	status(cmd, "")
	if errors.Is(err, context.Canceled) {
		summary.Verdict = linearizability.Unknown
	} else if err != nil {
		return 0, err
	}
	out, where := cmd.OutOrStdout(), "the shared-memory transport, across processes"
	if summary.Fallback != "" {
		where = "the simulator, since " + summary.Fallback
	}
	fmt.Fprintf(out, "scenarios  %s histories, %s calls and %s kills on %s\n",
		count(summary.Histories), count(summary.Calls), count(summary.Kills), where)
	fmt.Fprintf(out, "           %d rules on the provider were put to the test, and not %v\n", len(summary.Coverage), summary.Coverage.Untested(history.Strict))
	return summary.Verdict, saveFailures(out, summary)
}

func saveFailures(out io.Writer, summary selftest.Summary) error {
	for _, failed := range summary.Failed {
		fmt.Fprintf(out, "\n%s\n", failed.Describe())
		dir, err := os.MkdirTemp("", "ofispec-")
		if err != nil {
			return err
		}
		path := filepath.Join(dir, "failure.jsonl")
		if err := failed.Save(path); err != nil {
			return err
		}
		fmt.Fprintf(out, "Saved as %s, for `ofispec check` and `ofispec conform --replay`.\n\n", path)
	}
	return nil
}
