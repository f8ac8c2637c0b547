package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/internal/specs/explore"
	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/internal/specs/tlc"
)

// Bounds of the model "scale" that give over one million states, and over ten million.
var (
	speedBounds  = []string{"Sends=3", "Receives=3", "Levels=inject,transmit,delivery,commit", "Modes=plain,inject"}
	memoryBounds = []string{"Sends=3", "Receives=4", "Levels=inject,transmit,delivery,match,persistent,commit", "Modes=plain,inject,quiet"}
)

type exploreReport struct {
	Cores  int            `json:"cores"`
	Speed  *exploreSpeed  `json:"speed,omitempty"`
	Memory *exploreMemory `json:"memory,omitempty"`
}

type exploreSpeed struct {
	Bounds []string `json:"bounds"`
	States int      `json:"states"`
	// Seconds holds one run before TLC's and one after; the ratio uses their mean.
	Seconds    [2]float64 `json:"seconds"`
	TLCSeconds float64    `json:"tlc_seconds"`
	TLCVersion string     `json:"tlc_version"`
	SpeedVsTLC float64    `json:"speed_vs_tlc"`
}

type exploreMemory struct {
	Bounds  []string `json:"bounds"`
	States  int      `json:"states"`
	Seconds float64  `json:"seconds"`
	// BytesPerState counts all that the process ever mapped; the other, the checker's tables.
	BytesPerState      float64 `json:"bytes_per_state"`
	TableBytesPerState float64 `json:"table_bytes_per_state"`
}

func newExploreCommand() *cobra.Command {
	var (
		only, jar string
		settings  []string
		asJSON    bool
	)
	cmd := &cobra.Command{
		Use:   "explore",
		Short: "Measure the built-in model checker beside TLC",
		Long: `Speed: TLC checks Completion.tla and the built-in checker checks the Go model, with the
same bounds, invariants and cores; both must pass and count the same states.
Memory: the built-in checker alone, on ten million states or more.`,
		Example: "  go run ./bench explore --json\n  go run ./bench explore --only speed --set Modes=plain",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !slices.Contains([]string{"", "speed", "memory"}, only) {
				return errors.New("--only takes speed or memory")
			}
			var tool *tlc.Tool
			if only != "memory" {
				if tool, err = tlc.Find(jar); err != nil {
					return fmt.Errorf("%w\n--only memory runs without TLC", err)
				}
			}
			report := exploreReport{Cores: runtime.GOMAXPROCS(0)}
			// Memory goes first, because its figure is the peak of the whole process.
			if only != "speed" {
				if report.Memory, err = measureExploreMemory(cmd.Context(), slices.Concat(memoryBounds, settings)); err != nil {
					return err
				}
			}
			if tool != nil {
				if report.Speed, err = measureExploreSpeed(cmd.Context(), tool, slices.Concat(speedBounds, settings)); err != nil {
					return err
				}
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			}
			report.print(cmd.OutOrStdout())
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&only, "only", "", "measure only `speed` or memory")
	flags.StringArrayVar(&settings, "set", nil, "change a bound, as `NAME=VALUE`")
	flags.StringVar(&jar, "jar", "", "run this tla2tools.jar `file`")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func scaleModel(bounds []string) (*explore.Model, error) {
	models, err := explore.Select([]string{explore.Scale.Name}, bounds)
	if err != nil {
		return nil, err
	}
	return models[0], nil
}

func timeExplore(ctx context.Context, m *explore.Model) (explore.Report, float64, error) {
	runtime.GC()
	start := time.Now()
	report := m.Explore(ctx, modelcheck.Options{})
	if report.Status != explore.Expected {
		return report, 0, errors.New("the built-in checker did not pass: " + report.Summary())
	}
	return report, time.Since(start).Seconds(), nil
}

func measureExploreMemory(ctx context.Context, bounds []string) (*exploreMemory, error) {
	m, err := scaleModel(bounds)
	if err != nil {
		return nil, err
	}
	report, seconds, err := timeExplore(ctx, m)
	if err != nil {
		return nil, err
	}
	// The runtime never unmaps its heap, so this is a high-water mark.
	mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(mapped)
	states := float64(report.States)
	return &exploreMemory{
		Bounds: bounds, States: report.States, Seconds: seconds,
		BytesPerState: float64(mapped[0].Value.Uint64()) / states, TableBytesPerState: float64(report.Bytes) / states,
	}, nil
}

func measureExploreSpeed(ctx context.Context, tool *tlc.Tool, bounds []string) (*exploreSpeed, error) {
	m, err := scaleModel(bounds)
	if err != nil {
		return nil, err
	}
	own, before, err := timeExplore(ctx, m)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	result, err := tool.Run(ctx, m.Job())
	if err != nil {
		return nil, err
	}
	seconds := time.Since(start).Seconds()
	if result.Outcome != tlc.Passed || result.States != own.States {
		return nil, fmt.Errorf("the runs differ: TLC has %d states (%v), the built-in checker %d", result.States, result.Outcome, own.States)
	}
	_, after, err := timeExplore(ctx, m)
	if err != nil {
		return nil, err
	}
	return &exploreSpeed{
		Bounds: bounds, States: own.States, Seconds: [2]float64{before, after},
		TLCSeconds: seconds, TLCVersion: result.Version, SpeedVsTLC: seconds / ((before + after) / 2),
	}, nil
}

func (r exploreReport) print(out io.Writer) {
	if s := r.Speed; s != nil {
		fmt.Fprintf(out, "Speed: %d states on %d cores (%s)\n", s.States, r.Cores, strings.Join(s.Bounds, " "))
		fmt.Fprintf(out, "  TLC %-10s %.1f s\n", s.TLCVersion, s.TLCSeconds)
		fmt.Fprintf(out, "  built-in       %.1f s before it, %.1f s after\n", s.Seconds[0], s.Seconds[1])
		fmt.Fprintf(out, "  speed_vs_tlc   %.1f\n", s.SpeedVsTLC)
	}
	if m := r.Memory; m != nil {
		fmt.Fprintf(out, "Memory: %d states in %.1f s (%s)\n", m.States, m.Seconds, strings.Join(m.Bounds, " "))
		fmt.Fprintf(out, "  bytes_per_state  %.1f for the whole process at its peak, %.1f in tables\n", m.BytesPerState, m.TableBytesPerState)
	}
}
