package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

type bench struct {
	Options
	cpus           []int
	port           int
	libfabric, ucx *peer
	// line is the latest probe of the bare cache line, in nanoseconds.
	line float64
}

// Run measures everything in a child that has a network namespace of its own, or
// here and without the peers if there can be none.
func Run(ctx context.Context, options Options, progress io.Writer) (*Report, error) {
	if _, err := chooseHeats(options.Only); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, options.Self[0], append(options.Self[1:len(options.Self):len(options.Self)], "--isolated", string(encoded))...)
	cmd.SysProcAttr, cmd.Stderr = ownNetwork(), os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	out, err := cmd.Output()
	if cmd.Process == nil {
		return run(ctx, options, progress)
	}
	if err != nil {
		return nil, err
	}
	report := new(Report)
	return report, json.Unmarshal(out, report)
}

// RunIsolated is the child of Run.
func RunIsolated(ctx context.Context, encoded string, out, progress io.Writer) error {
	var options Options
	if err := json.Unmarshal([]byte(encoded), &options); err != nil {
		return err
	}
	report, err := run(ctx, options, progress)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(report)
}

func run(ctx context.Context, options Options, progress io.Writer) (*Report, error) {
	cpus, err := twoCPUs()
	if err != nil {
		return nil, err
	}
	b := &bench{Options: options, cpus: cpus, port: 20000}
	report := &Report{Rounds: options.Rounds, Versions: map[string]string{}}
	b.libfabric, b.ucx = b.findPeers(ctx, report)
	defer fmt.Fprintln(progress)
	if options.Sweep {
		return report, b.sweep(ctx, report, progress)
	}
	return report, b.rounds(ctx, report, progress)
}

// rounds runs each chosen heat once in every round, and again, within reason, if it was unsettled.
func (b *bench) rounds(ctx context.Context, report *Report, progress io.Writer) error {
	const attempts = 3
	chosen, err := chooseHeats(b.Only)
	if err != nil {
		return err
	}
	for round := range b.Rounds {
		fmt.Fprintf(progress, "\rround %d of %d", round+1, b.Rounds)
		for _, measure := range chosen {
			h := b.runHeat(ctx, measure)
			for attempt := 1; attempt < attempts && h.err == nil && h.placement() == unsettled; attempt++ {
				h = b.runHeat(ctx, measure)
			}
			if h.err != nil {
				return h.err
			}
			report.add(h.readings, h.placement())
		}
	}
	return nil
}
