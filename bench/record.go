package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/spf13/cobra"
)

//go:embed testdata/pingpong.c
var pingpongSource string

// pingpongBatches is BATCHES in that program.
const pingpongBatches = 21

// A recordRow is one size of message. A batch of its trips fills the hook's buffer several times, or else takes far longer than that would.
type recordRow struct {
	name        string
	size, trips int
}

var recordRows = []recordRow{{"8 B", 8, 2000}, {"1 MiB", 1 << 20, 20}}

func newRecordCommand() *cobra.Command {
	var mpicc string
	var rounds int
	cmd := &cobra.Command{
		Use:   "record",
		Short: "Measure what recording costs MPICH on libfabric's shm",
		Long: `Time a ping-pong between two ranks with and without the hook, in a network namespace
that has only lo. Each round runs both, and ratios are taken within a round.
The logs go to $TMPDIR.`,
		Example: "  MPICH_CC=gcc go run ./bench record --mpicc $CONDA_PREFIX/bin/mpicc",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if rounds < 1 {
				return errors.New("--rounds must be positive")
			}
			return benchRecord(cmd.Context(), mpicc, rounds, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&mpicc, "mpicc", "mpicc", "MPICH's compiler, with its mpiexec beside it")
	cmd.Flags().IntVar(&rounds, "rounds", 15, "how often to measure each figure")
	return cmd
}

func benchRecord(ctx context.Context, mpicc string, rounds int, out io.Writer) error {
	dir, err := os.MkdirTemp("", "bench-record")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	p, err := buildPingpong(ctx, mpicc, dir)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "One way\tPlain\tRecorded\tRatio\tQuartiles")
	for _, row := range recordRows {
		var plain, recorded, ratios []float64
		for round := range rounds {
			times := map[bool]float64{}
			for _, record := range []bool{round%2 == 0, round%2 != 0} {
				if times[record], err = p.time(ctx, row, record); err != nil {
					return err
				}
			}
			plain, recorded, ratios = append(plain, times[false]), append(recorded, times[true]), append(ratios, times[true]/times[false])
		}
		fmt.Fprintf(table, "%s\t%.2f µs\t%.2f µs\t%.2f\t%.2f to %.2f\n", row.name, quartile(plain, 2)/1e3, quartile(recorded, 2)/1e3,
			quartile(ratios, 2), quartile(ratios, 1), quartile(ratios, 3))
	}
	return table.Flush()
}

func quartile(samples []float64, n int) float64 {
	return slices.Sorted(slices.Values(samples))[(len(samples)-1)*n/4]
}

type pingpong struct {
	mpiexec, program string
	settings         hook.Settings
}

func buildPingpong(ctx context.Context, mpicc, dir string) (*pingpong, error) {
	mpicc, err := exec.LookPath(mpicc)
	if err != nil {
		return nil, fmt.Errorf("name MPICH's compiler with --mpicc: %w", err)
	}
	bin := filepath.Dir(mpicc)
	p := &pingpong{
		mpiexec: filepath.Join(bin, strings.Replace(filepath.Base(mpicc), "mpicc", "mpiexec", 1)),
		program: filepath.Join(dir, "pingpong"), settings: hook.Settings{Dir: filepath.Join(dir, "logs")},
	}
	cmd := exec.CommandContext(ctx, mpicc, "-O2", "-x", "c", "-", "-x", "none", "-o", p.program, "-Wl,-rpath,"+filepath.Join(bin, "..", "lib"))
	cmd.Stdin = strings.NewReader(pingpongSource)
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", mpicc, err, out)
	}
	p.settings.Library, err = hook.Build(ctx, dir)
	return p, err
}

// time returns the nanoseconds that a message takes one way.
func (p *pingpong) time(ctx context.Context, row recordRow, record bool) (float64, error) {
	if err := os.Mkdir(p.settings.Dir, 0o700); err != nil {
		return 0, err
	}
	defer os.RemoveAll(p.settings.Dir)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	// The namespace of pids ends the ranks with their launcher.
	cmd := exec.CommandContext(ctx, "unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child",
		"sh", "-c", `ip link set lo up && exec "$@"`, "sh",
		p.mpiexec, "-launcher", "fork", "-bind-to", "hwthread", "-n", "2", p.program, strconv.Itoa(row.size), strconv.Itoa(row.trips))
	cmd.Env = append(os.Environ(), "FI_PROVIDER=shm", "MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1")
	if record {
		cmd.Env = append(cmd.Env, p.settings.Environ(os.Getenv)...)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", p.mpiexec, err, &stderr)
	}
	if record {
		if err := p.checkLogs(row); err != nil {
			return 0, err
		}
	}
	return strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
}

// checkLogs makes sure that the hook did the work whose cost is reported.
func (p *pingpong) checkLogs(row recordRow) error {
	var moves uint64
	logs, _ := filepath.Glob(filepath.Join(p.settings.Dir, "*"+hook.Extension))
	for _, path := range logs {
		a, err := hook.Watch(path)
		if err != nil {
			return err
		}
		moves += a.Moves
	}
	// In each trip, each rank sends, receives and reads.
	if want := uint64(2 * 3 * pingpongBatches * row.trips); moves < want {
		return fmt.Errorf("the hook logged %d calls of %d: is this MPICH, built with libfabric?", moves, want)
	}
	return nil
}
