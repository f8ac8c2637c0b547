package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/bench/internal/checking"
)

type checkFlags struct {
	checking.Options
	only string
	json bool
}

func newCheckCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Measure the history checker, the oracle and the simulator",
		Long: `Builds ofispec and times "ofispec check" as a process, reading included, on
generated files. The rows are:

  legal, fault: NAME  8 threads on 4 endpoints with a backlog of 64, with and
                      without ids; a fault is near the end
  ping-pong           no ids or contexts
  one-sided: STYLE    puts, gets and atomics in the shape of "legal", each with an
                      entry, or mostly quiet and counted; with "legal" selected
                      too, it gives the ratio of the two
  memory: NAME        deep backlogs, hot words, many regions and a huge one, each
                      with a wrong word at the end
  streamed: ORDER     ten times the calls, in rough order of time or joined from
                      one ordered part for each process
  shape: NAME         deep queues, wide overlap and many endpoints, each with and
                      without ids and a fault
  oracle: METHOD      messages in flight from two senders, read in reverse
  sim: PROFILE        the simulator with many posts outstanding
  porcupine           plain porcupine on the same model, while it can finish

A row with two sizes gives the ratio of their times. A run fails if its verdict
is wrong or unknown, or its time runs out. The others go on, and the exit status is 2.`,
		Example: `  go run ./bench check --json
  go run ./bench check --only '^(legal|fault)' --baseline ./ofispec-before
  go run ./bench check --only 'shape: tags' --divide 10 --limit 5s`,
		Args: cobra.NoArgs,
		RunE: flags.run,
	}
	f := cmd.Flags()
	f.IntVar(&flags.Calls, "calls", 1_000_000, "calls in the long histories")
	f.IntVar(&flags.Divide, "divide", 1, "divide the sizes of the memory, shape, oracle and sim rows by this")
	f.StringVar(&flags.only, "only", "", "run only the rows whose names match this `regexp`")
	f.StringVar(&flags.Baseline, "baseline", "", "run this other ofispec `binary` on the legal and fault rows too")
	f.DurationVar(&flags.Limit, "limit", time.Minute, "how long one run may take")
	f.DurationVar(&flags.Patience, "patience", 10*time.Second, "how long plain porcupine may take on one history")
	f.BoolVar(&flags.json, "json", false, "print one JSON object")
	return cmd
}

func (flags *checkFlags) validate() (err error) {
	if flags.Calls < checking.MinCalls || flags.Divide <= 0 || flags.Limit <= 0 || flags.Patience <= 0 {
		return fmt.Errorf("--calls must be at least %d, and --divide, --limit and --patience positive", checking.MinCalls)
	}
	if flags.Only, err = regexp.Compile(flags.only); err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	if flags.Baseline != "" {
		if _, err := exec.LookPath(flags.Baseline); err != nil {
			return fmt.Errorf("--baseline: %w", err)
		}
	}
	return nil
}

func (flags *checkFlags) run(cmd *cobra.Command, _ []string) error {
	if err := flags.validate(); err != nil {
		return err
	}
	out, printed := cmd.OutOrStdout(), 0
	report, err := checking.Measure(cmd.Context(), flags.Options, func(run checking.Run) {
		if printed++; !flags.json {
			printRun(out, run, printed == 1)
		}
	})
	if n := report.Failures(); n > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d runs failed", n, len(report.Runs)))
	}
	switch {
	case len(report.Runs)+len(report.Porcupine) == 0:
		return err
	case flags.json:
		return errors.Join(err, json.NewEncoder(out).Encode(report))
	}
	return errors.Join(err, printDuels(out, report.Porcupine))
}

// printRun has columns of fixed width, so that each row can show as soon as it is known.
func printRun(out io.Writer, run checking.Run, first bool) {
	const columns = "%-50s %9v %9v  %-9v %8s %8s  %s"
	if first {
		fmt.Fprintf(out, columns+"\n", "HISTORY", "SIZE", "CALLS", "VERDICT", "SECONDS", "PEAK MiB", "NOTES")
	}
	fmt.Fprintln(out, strings.TrimSpace(fmt.Sprintf(columns, run.History, run.Size, run.Calls, run.Verdict,
		fmt.Sprintf("%.3f", run.Seconds), fmt.Sprintf("%.0f", run.PeakMiB), strings.Join(notes(run), "; "))))
}

func notes(run checking.Run) (notes []string) {
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(run.Failure != "", "FAILED: %s", run.Failure)
	note(run.Growth > 0, "%.1f times the smaller", run.Growth)
	note(run.CostOfNoIDs > 0, "%.1f times that with ids", run.CostOfNoIDs)
	note(run.CostOfOneSided > 0, "%.2f times that of messages", run.CostOfOneSided)
	if b := run.Baseline; b != nil {
		note(true, "baseline %.2f s, %.0f MiB", b.Seconds, b.PeakMiB)
		note(b.Failure != "", "baseline failed: %s", b.Failure)
		note(b.Failure == "" && run.Speedup > 0, "%.1f times as fast", run.Speedup)
	}
	return notes
}

func printDuels(out io.Writer, duels []checking.Duel) error {
	if len(duels) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nCALLS\tOURS, SECONDS\tPLAIN PORCUPINE\tOURS OVER THEIRS")
	for _, duel := range duels {
		if duel.GaveUp {
			fmt.Fprintf(table, "%d\t%.4f\tgave up at %.0f\tunder %.2g\n", duel.Calls, duel.Seconds, duel.PlainSeconds, duel.Ratio)
		} else {
			fmt.Fprintf(table, "%d\t%.4f\t%.4f\t%.2g\n", duel.Calls, duel.Seconds, duel.PlainSeconds, duel.Ratio)
		}
	}
	return table.Flush()
}
