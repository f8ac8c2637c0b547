package linearizability

import (
	"cmp"
	"context"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/refmodel"
)

// Options adjusts a check. The zero Options judges by the history's own profile.
type Options struct {
	// Profile overrides the one in the history's header.
	Profile history.ProfileName
	// Waive lists rules whose findings are reported but do not count towards the verdict.
	Waive []refmodel.Rule
	// MemoryLimit, if positive, ends the check once the live heap of the process
	// exceeds this many bytes.
	MemoryLimit int64
}

// Check judges a history. It returns an error only for bad input. When ctx ends
// it returns at once, with the findings so far or else [Unknown].
//
// Calls with no Line are numbered as [history.Write] would place them.
func Check(ctx context.Context, h *history.History, opts Options) (Result, error) {
	profile, err := refmodel.ProfileOf(cmp.Or(opts.Profile, h.Profile), h.Version)
	if err != nil {
		return Result{}, err
	}
	t, err := tape.Of(h)
	if err != nil {
		return Result{}, err
	}
	report, err := check.Run(t, check.Options{
		Profile: contract.Profile(profile), Waive: contract.SetOf(opts.Waive), Budget: budget.Budget{Context: ctx, Memory: opts.MemoryLimit},
	})
	result := Result{Verdict: Verdict(report.Verdict()), Findings: []Finding{}, Checked: report.Checked, Reason: report.Stopped}
	for _, f := range report.Findings {
		result.Findings = append(result.Findings, Finding{refmodel.Rule(f.Rule), f.Line, f.Lines, f.Message, f.Waived, f.Implied})
	}
	for _, n := range report.Notes {
		result.Notes = append(result.Notes, Note{NoteKind(n.Kind), n.Message, n.Lines})
	}
	return result, err
}
