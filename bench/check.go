package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/bench/internal/checking"
)

func newCheckCommand() *cobra.Command {
	var opts checking.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Measure the history checker beside plain porcupine",
		Long: `Builds ofispec and times "ofispec check" as a process, reading included, on
generated files: 8 threads on 4 endpoints with a backlog of 64, legal and with
one fault near the end, and a ping-pong with no ids or contexts. Plain porcupine
gets the same model and the same shape of history, as long as it can finish.`,
		Example: "  go run ./bench check --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Calls < checking.MinCalls || opts.Patience <= 0 {
				return fmt.Errorf("--calls must be at least %d, and --patience positive", checking.MinCalls)
			}
			report, err := checking.Measure(cmd.Context(), opts)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			}
			return printCheckReport(cmd.OutOrStdout(), report)
		},
	}
	cmd.Flags().IntVar(&opts.Calls, "calls", 1_000_000, "calls in the longest history")
	cmd.Flags().DurationVar(&opts.Patience, "patience", 10*time.Second, "how long plain porcupine may take on one history")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func printCheckReport(out io.Writer, report checking.Report) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HISTORY\tCALLS\tVERDICT\tSECONDS\tPEAK MiB")
	for _, run := range report.Runs {
		fmt.Fprintf(table, "%s\t%d\t%v\t%.2f\t%.0f\n", run.History, run.Calls, run.Verdict, run.Seconds, run.PeakMiB)
	}
	fmt.Fprintf(table, "\nTen times the calls take %.1f times as long.\n\n", report.TenfoldCost)
	fmt.Fprintln(table, "CALLS\tOURS, SECONDS\tPLAIN PORCUPINE\tOURS OVER THEIRS")
	for _, duel := range report.Porcupine {
		if duel.GaveUp {
			fmt.Fprintf(table, "%d\t%.4f\tgave up at %.0f\tunder %.2g\n", duel.Calls, duel.Seconds, duel.PlainSeconds, duel.Ratio)
		} else {
			fmt.Fprintf(table, "%d\t%.4f\t%.4f\t%.2g\n", duel.Calls, duel.Seconds, duel.PlainSeconds, duel.Ratio)
		}
	}
	return table.Flush()
}
