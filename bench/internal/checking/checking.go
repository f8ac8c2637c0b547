// Package checking measures the history checker.
package checking

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/workload"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// MinCalls leaves room for a fault near the end.
const MinCalls = 10_000

// Options sizes a measurement.
type Options struct {
	Calls    int
	Patience time.Duration
}

// Report is what was measured.
type Report struct {
	Runs []Run `json:"runs"`
	// TenfoldCost is the time for Calls over the time for a tenth of them.
	TenfoldCost float64 `json:"tenfold_cost"`
	Porcupine   []Duel  `json:"porcupine"`
}

// Run is one run of the command.
type Run struct {
	History string                  `json:"history"`
	Calls   int                     `json:"calls"`
	Verdict linearizability.Verdict `json:"verdict"`
	Seconds float64                 `json:"seconds"`
	// PeakMiB is the resident set, or 0 where the system does not report it.
	PeakMiB float64 `json:"peak_mib"`
}

// Duel is one legal history, judged in memory by both.
type Duel struct {
	Calls        int     `json:"calls"`
	Seconds      float64 `json:"seconds"`
	PlainSeconds float64 `json:"plain_seconds"`
	GaveUp       bool    `json:"plain_gave_up"`
	Ratio        float64 `json:"time_vs_porcupine"`
}

func concurrent(calls int) *history.History {
	return workload.Concurrent(workload.Shape{Calls: calls, Threads: 8, Endpoints: 4, Backlog: 64})
}

type subject struct {
	name string
	want linearizability.Verdict
	make func() *history.History
}

func subjects(calls int) []subject {
	all := []subject{
		{"legal", linearizability.OK, func() *history.History { return concurrent(calls / 10) }},
		{"legal", linearizability.OK, func() *history.History { return concurrent(calls) }},
		{"ping-pong, no ids", linearizability.OK, func() *history.History { return workload.PingPong(calls/10, 1) }},
	}
	for _, fault := range workload.Faults() {
		all = append(all, subject{"fault: " + fault.Name, linearizability.Violation, func() *history.History {
			h := concurrent(calls)
			fault.Plant(h, calls-1500)
			return h
		}})
	}
	return all
}

// Measure runs the benchmark. A wrong verdict is an error.
func Measure(ctx context.Context, opts Options) (report Report, err error) {
	dir, err := os.MkdirTemp("", "ofispec-bench-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(dir)
	command, file := filepath.Join(dir, "ofispec.exe"), filepath.Join(dir, "history.jsonl")
	build := exec.CommandContext(ctx, "go", "build", "-o", command, "github.com/ofispec/ofispec/cmd/ofispec")
	if output, err := build.CombinedOutput(); err != nil {
		return report, fmt.Errorf("building ofispec: %w: %s", err, output)
	}
	for _, s := range subjects(opts.Calls) {
		if err := save(file, s.make()); err != nil {
			return report, err
		}
		run, err := check(ctx, command, file)
		if run.History = s.name; err != nil {
			return report, err
		} else if run.Verdict != s.want {
			return report, fmt.Errorf("%s: the verdict is %v, not %v", s.name, run.Verdict, s.want)
		}
		report.Runs = append(report.Runs, run)
	}
	report.TenfoldCost = report.Runs[1].Seconds / report.Runs[0].Seconds
	report.Porcupine, err = duels(ctx, opts.Patience)
	return report, err
}

func save(file string, h *history.History) error {
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := history.Write(f, h); err != nil {
		return err
	}
	return f.Sync() // so that no write-back runs beside the measurement
}

func check(ctx context.Context, command, file string) (Run, error) {
	debug.FreeOSMemory()
	cmd, start := exec.CommandContext(ctx, command, "check", "--json", file), time.Now()
	output, peak, runErr := outputAndPeak(cmd)
	seconds := time.Since(start).Seconds()
	var result linearizability.Result
	if err := json.Unmarshal(output, &result); err != nil {
		return Run{}, fmt.Errorf("ofispec check gave no verdict: %w", runErr)
	}
	return Run{Calls: result.Checked, Verdict: result.Verdict, Seconds: seconds, PeakMiB: peak}, nil
}

// duels doubles the history until plain porcupine gives up.
func duels(ctx context.Context, patience time.Duration) ([]Duel, error) {
	var all []Duel
	for calls := 125; ctx.Err() == nil; calls *= 2 {
		h, start := concurrent(calls), time.Now()
		result, err := linearizability.Check(ctx, h, linearizability.Options{})
		duel := Duel{Calls: calls, Seconds: time.Since(start).Seconds()}
		if err != nil || result.Verdict != linearizability.OK {
			return nil, fmt.Errorf("%d legal calls: %v (%w)", calls, result.Verdict, err)
		}
		start = time.Now()
		operations, err := linearizability.Operations(h)
		if err != nil {
			return nil, err
		}
		plain := porcupine.CheckOperationsTimeout(linearizability.Model(refmodel.Strict()), operations, patience)
		if plain == porcupine.Illegal {
			return nil, fmt.Errorf("plain porcupine rejects %d legal calls", calls)
		}
		duel.PlainSeconds, duel.GaveUp = time.Since(start).Seconds(), plain == porcupine.Unknown
		duel.Ratio = duel.Seconds / duel.PlainSeconds
		if all = append(all, duel); duel.GaveUp {
			return all, nil
		}
	}
	return nil, ctx.Err()
}
