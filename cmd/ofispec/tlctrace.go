package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/internal/specs/tlc/trace"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/spec"
)

// traceMemory ends the reading of a file that is far too long for TLC.
const traceMemory = 32 << 20

// traceReport is what `ofispec tlc --trace` prints.
type traceReport struct {
	File    string                  `json:"file"`
	Profile history.ProfileName     `json:"profile,omitempty"`
	Verdict linearizability.Verdict `json:"verdict"`
	Line    int                     `json:"line,omitempty"`
	Misuse  []string                `json:"misuse,omitempty"`
	Message string                  `json:"message"`
}

func (flags *tlcFlags) judgeTrace(ctx context.Context, cmd *cobra.Command) error {
	report := traceReport{File: flags.trace, Verdict: linearizability.Unknown}
	h, err := flags.fillTraceReport(ctx, cmd, &report)
	if ctx.Err() != nil && err != nil {
		report.Message = whyStopped(ctx)
	} else if err != nil {
		return err
	}
	if !flags.json {
		report.print(cmd.OutOrStdout(), h)
	} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(report); err != nil {
		return err
	}
	return exitWith(report.Verdict)
}

func (flags *tlcFlags) loadTrace(ctx context.Context, cmd *cobra.Command) (*history.History, error) {
	h, warnings, err := loadHistory(ctx, cmd.InOrStdin(), flags.trace, traceMemory)
	for _, w := range warnings {
		fmt.Fprintf(cmd.ErrOrStderr(), "ofispec: %s: warning: %v\n", printable.Text(flags.trace), w)
	}
	if _, stopped := errors.AsType[stoppedReading](err); stopped {
		return nil, trace.ErrTooLong
	} else if err != nil {
		return nil, err
	}
	h.Profile = cmp.Or(history.ProfileName(flags.profile), h.Profile, history.Strict)
	return h, trace.Admit(h)
}

func (flags *tlcFlags) fillTraceReport(ctx context.Context, cmd *cobra.Command, r *traceReport) (*history.History, error) {
	h, err := flags.loadTrace(ctx, cmd)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", printable.Text(flags.trace), err)
	}
	tool, err := tlc.Find(flags.jar)
	if err != nil {
		return nil, err
	}
	progress, done := tlcProgress(cmd, printable.Text(flags.trace))
	verdicts, err := trace.Judge(ctx, tool, spec.Files(), []*history.History{h}, trace.Options{MaxStates: flags.maxStates, Progress: progress})
	done()
	if err != nil {
		return nil, err
	}
	v := verdicts[0]
	r.Profile, r.Line, r.Misuse = h.Profile, v.Line, v.Misuse
	switch v.Outcome {
	case trace.Explained:
		r.Verdict, r.Message = linearizability.OK, "TLC matched every line"
	case trace.Misused:
		r.Verdict, r.Message = linearizability.Misuse, "TLC matched every line, but only with the application breaking "+strings.Join(v.Misuse, " and ")
	case trace.Unmatched:
		r.Verdict, r.Message = linearizability.Violation, fmt.Sprintf("TLC cannot match line %d", v.Line)
	case trace.Exhausted:
		r.Message = fmt.Sprintf("TLC gave up at line %d after %d states; --max-states allows more", v.Line, flags.maxStates)
	}
	return h, nil
}

func (r *traceReport) print(out io.Writer, h *history.History) {
	fmt.Fprintf(out, "%s: %v (%s)\n", printable.Text(r.File), r.Verdict, r.Message)
	if r.Verdict != linearizability.Violation {
		return
	}
	for _, call := range h.Calls {
		if text, err := call.MarshalJSON(); call.Line == r.Line && err == nil {
			fmt.Fprintf(out, "  > %d  %s\n", call.Line, printable.Text(shortened(string(text))))
		}
	}
}
