// Package checking measures the history checker, the oracle and the simulator.
package checking

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// MinCalls leaves room for a fault near the end.
const MinCalls = 10_000

// Options sizes a measurement.
type Options struct {
	// Calls is the length of the long histories. Those that are streamed have ten times as many.
	Calls int
	// Divide scales down the sizes of all other rows.
	Divide int
	// Only selects rows by name.
	Only *regexp.Regexp
	// Baseline is another ofispec to run on the long histories, or "".
	Baseline string
	// Limit is the time for one run, and Patience that for plain porcupine.
	Limit, Patience time.Duration
}

// Report is what was measured.
type Report struct {
	Runs []Run `json:"runs"`
	// TenfoldCost is the time for Calls over the time for a tenth of them.
	TenfoldCost float64 `json:"tenfold_cost"`
	Porcupine   []Duel  `json:"porcupine"`
}

// Run is one row at one size. A ratio is absent unless our runs on both its sides gave the right verdict.
type Run struct {
	History string `json:"history"`
	Size    int    `json:"size"`
	Result
	// Growth is the time over that at the row's smaller size.
	Growth float64 `json:"time_vs_smaller,omitempty"`
	// CostOfNoIDs is the time over that for the same history with ids.
	CostOfNoIDs float64 `json:"time_vs_ids,omitempty"`
	// CostOfOneSided is the time over that for as many message calls.
	CostOfOneSided float64 `json:"time_vs_messages,omitempty"`
	Baseline       *Result `json:"baseline,omitempty"`
	// Speedup is the baseline's time over ours. It is a lower bound if the baseline failed.
	Speedup float64 `json:"speedup,omitempty"`
}

// Failures counts the runs that did not give the right verdict. The baseline's do not count.
func (r Report) Failures() (n int) {
	for _, run := range r.Runs {
		if run.Failure != "" {
			n++
		}
	}
	return n
}

// compare returns the time of run over that of an earlier one, or 0.
func (r Report) compare(run Run, name string, size int) float64 {
	i := slices.IndexFunc(r.Runs, func(other Run) bool { return other.History == name && other.Size == size })
	if i < 0 || run.Failure != "" || r.Runs[i].Failure != "" {
		return 0
	}
	return run.Seconds / r.Runs[i].Seconds
}

// Measure runs the benchmark, and calls done after each run. One that fails is in the report, and is no error.
func Measure(ctx context.Context, opts Options, done func(Run)) (report Report, err error) {
	selected := slices.DeleteFunc(rows(opts), func(r row) bool { return !opts.Only.MatchString(r.name) })
	withDuels := opts.Only.MatchString("porcupine")
	if len(selected) == 0 && !withDuels {
		return report, fmt.Errorf("no row's name matches %q", opts.Only)
	}
	b := bench{Options: opts}
	if b.dir, err = os.MkdirTemp("", "ofispec-bench-"); err != nil {
		return report, err
	}
	defer os.RemoveAll(b.dir)
	if err := b.build(ctx); err != nil {
		return report, err
	}
	for _, r := range selected {
		for _, size := range r.sizes {
			run, err := b.run(ctx, r, size)
			if err != nil {
				return report, err
			}
			run.Growth, run.CostOfNoIDs = report.compare(run, r.name, r.sizes[0]), report.compare(run, r.withIDs, size)
			run.CostOfOneSided = report.compare(run, r.withMessages, size)
			if r.name == legal {
				report.TenfoldCost = run.Growth
			}
			report.Runs = append(report.Runs, run)
			done(run)
		}
	}
	if withDuels {
		report.Porcupine, err = duels(ctx, opts.Calls, opts.Patience)
	}
	return report, err
}

// A bench has a directory for the programs that it builds, and for one history at a time.
type bench struct {
	Options
	dir string
}

func (b bench) ofispec() string { return filepath.Join(b.dir, "ofispec.exe") }
func (b bench) drive() string   { return filepath.Join(b.dir, "drive.exe") }

func (b bench) build(ctx context.Context) error {
	for program, pkg := range map[string]string{b.ofispec(): "cmd/ofispec", b.drive(): "bench/internal/checking/drive"} {
		build := exec.CommandContext(ctx, "go", "build", "-o", program, "github.com/ofispec/ofispec/"+pkg)
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w: %s", pkg, err, output)
		}
	}
	return nil
}

func (b bench) run(ctx context.Context, r row, size int) (Run, error) {
	run := Run{History: r.name, Size: size}
	if r.drive != "" {
		run.Result = judge(ctx, b.Limit, r.want, b.drive(), r.drive, strconv.Itoa(size))
		return run, ctx.Err()
	}
	file := filepath.Join(b.dir, "history.jsonl")
	if err := save(file, size, r.write); err != nil {
		return run, err
	}
	check := func(ofispec string) Result {
		return judge(ctx, b.Limit, r.want, ofispec, "check", "--json", "--timeout", "0", file)
	}
	run.Result = check(b.ofispec())
	if b.Baseline != "" && r.baseline && size == b.Calls {
		if run.Baseline = new(check(b.Baseline)); run.Failure == "" {
			run.Speedup = run.Baseline.Seconds / run.Seconds
		}
	}
	return run, ctx.Err()
}

func save(file string, size int, write func(io.Writer, int) error) error {
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	// The sync keeps write-back from running beside the measurement.
	return errors.Join(write(f, size), f.Sync(), f.Close())
}
