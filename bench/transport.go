package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ofispec/ofispec/bench/internal/transport"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func newTransportCommand() *cobra.Command {
	var options transport.Options
	var asJSON bool
	var plot, job, isolated string
	cmd := &cobra.Command{
		Use:   "transport",
		Short: "Measure the shared-memory transport beside libfabric and UCX",
		Long: `Measure latency, message rate, puts, bandwidth and the cost of each completion level,
between two processes pinned to the first two CPUs allowed (choose them with taskset).
Each round also runs libfabric's and UCX's own tools, in a network namespace that
has only lo, and ratios are taken within a round. The rounds in which the two CPUs
were near each other, and those in which they were far apart, are also shown apart.`,
		Example: `  go run ./bench transport --libfabric-lib $CONDA_PREFIX/lib --json
  go run ./bench transport --only latency,rate --rounds 5
  go run ./bench transport --plot transport.svg`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			progress := io.Discard
			if term.IsTerminal(int(os.Stderr.Fd())) {
				progress = os.Stderr
			}
			switch {
			case job != "":
				return transport.Serve(job, cmd.OutOrStdout())
			case isolated != "":
				return transport.RunIsolated(cmd.Context(), isolated, cmd.OutOrStdout(), progress)
			case options.Rounds < 1 || options.Duration < time.Millisecond || options.Duration > 5*time.Second:
				return errors.New("--rounds must be positive, and --duration from 1ms to 5s")
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			options.Self = []string{self, cmd.Name()}
			if cmd.Flags().Changed("plot") {
				return plotTransport(cmd, options, plot, progress)
			}
			report, err := transport.Run(cmd.Context(), options, progress)
			if err != nil {
				return err
			}
			if asJSON {
				return report.WriteJSON(cmd.OutOrStdout())
			}
			return report.WriteText(cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	flags.IntVar(&options.Rounds, "rounds", 15, "how often to measure each figure")
	flags.StringSliceVar(&options.Only, "only", nil, "run only these heats: latency, rate, put, bandwidth, tails, levels")
	flags.StringVar(&plot, "plot", "", "draw latency and bandwidth against size in this SVG `file` instead, in about 90 s")
	flags.DurationVar(&options.Duration, "duration", 50*time.Millisecond, "length of one measurement")
	flags.StringVar(&options.FiPingpong, "fi-pingpong", "fi_pingpong", "libfabric's benchmark tool")
	flags.StringVar(&options.LibfabricLib, "libfabric-lib", "", "directory of the libfabric for that tool to load")
	flags.StringVar(&options.UCXPerftest, "ucx-perftest", "ucx_perftest", "UCX's benchmark tool")
	flags.StringVar(&job, "job", "", "")
	flags.StringVar(&isolated, "isolated", "", "")
	flags.Lookup("job").Hidden, flags.Lookup("isolated").Hidden = true, true
	for _, other := range []string{"json", "only", "duration"} {
		cmd.MarkFlagsMutuallyExclusive("plot", other)
	}
	return cmd
}

// plotTransport replaces the file only once there is a picture.
func plotTransport(cmd *cobra.Command, options transport.Options, path string, progress io.Writer) error {
	if filepath.Ext(path) != ".svg" {
		return errors.New("--plot needs a file name that ends in .svg")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return err
	}
	options.Sweep = true
	report, err := transport.Run(cmd.Context(), options, progress)
	if err != nil {
		return err
	}
	for _, missing := range report.Missing {
		cmd.PrintErrf("Missing %s.\n", missing)
	}
	var picture bytes.Buffer
	if err := report.WritePlot(&picture); err != nil {
		return err
	}
	return os.WriteFile(path, picture.Bytes(), 0o644)
}
