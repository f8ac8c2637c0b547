package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/internal/specs/explore"
	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/linearizability"
)

func newExploreCommand() *cobra.Command {
	var (
		settings     []string
		opts         modelcheck.Options
		maxMiB       int64
		timeout      time.Duration
		list, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "explore [MODEL...]",
		Short: "Check the bounded models with the built-in model checker",
		Long: `Explore visits every state of each model, on the reference model that also judges
histories. It checks the spec's invariants and liveness properties, and that the
state graph is the one that TLC found for the spec. It needs no Java.

A wrong design must break its invariant; name one to read its story, in which the
provider's hidden steps are in parentheses. With no names, all models but "scale"
are explored. Reaching a limit gives "incomplete" and exit status 4.`,
		Example: `  ofispec explore
  ofispec explore best-effort-close
  ofispec explore completion --set Sends=2 --set Levels=transmit,commit`,
		ValidArgsFunction: cobra.FixedCompletions(explore.Names(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, names []string) error {
			if min(opts.Workers, opts.MaxStates, opts.MaxDepth) < 0 || maxMiB < 0 || timeout < 0 {
				return errors.New("a limit cannot be negative")
			}
			if list && len(names) == 0 {
				names = explore.Names()
			}
			models, err := explore.Select(names, settings)
			if err != nil {
				return err
			}
			out, progress, ctx := cmd.OutOrStdout(), progressTo(cmd), cmd.Context()
			if list {
				for _, m := range models {
					fmt.Fprintf(out, "%-26s %s\n", m.Name, m.About())
				}
				return nil
			}
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			opts.MaxBytes = min(maxMiB, 1<<40) << 20
			var reports []explore.Report
			for _, m := range models {
				opts.Progress = func(s modelcheck.Stats) {
					fmt.Fprintf(progress, "\r\x1b[K%s: %d states, depth %d", m.Name, s.States, s.Depth)
				}
				report := m.Explore(ctx, opts)
				fmt.Fprint(progress, "\r\x1b[K")
				reports = append(reports, report)
				if !asJSON {
					report.Write(out, len(names) > 0)
				} else if err := json.NewEncoder(out).Encode(report); err != nil {
					return err
				}
			}
			return exitWith(verdictOfModels(reports))
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&settings, "set", nil, "change a constant of the configuration, as `NAME=VALUE` or NAME=A,B for a set")
	flags.IntVar(&opts.Workers, "workers", 0, "goroutines to search with (default one for each core)")
	flags.IntVar(&opts.MaxStates, "max-states", 0, "stop a model after this many states")
	flags.IntVar(&opts.MaxDepth, "max-depth", 0, "stop a model at this depth")
	flags.Int64Var(&maxMiB, "max-memory", 4096, "stop a model when its tables pass this many `MiB`; 0 is no limit")
	flags.DurationVar(&timeout, "timeout", 0, "stop after this long")
	flags.BoolVar(&list, "list", false, "list the models")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object for each model")
	return cmd
}

func verdictOfModels(reports []explore.Report) linearizability.Verdict {
	switch explore.Worst(reports) {
	case explore.Unexpected:
		return linearizability.Violation
	case explore.Incomplete:
		return linearizability.Unknown
	default:
		return linearizability.OK
	}
}
