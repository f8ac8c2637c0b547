package linearizability

import (
	"fmt"
	"io"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability/internal/timeline"
)

// WriteHTML writes one self-contained page under the title name: the result of
// checking h, then a timeline in which the calls of each finding are marked.
// Of a long history it shows the parts around the findings.
func WriteHTML(w io.Writer, name string, h *history.History, r Result) error {
	if err := h.Validate(); err != nil {
		return err
	}
	report := timeline.Report{Name: name, Verdict: r.Verdict.String(), Summary: htmlSummary(r, len(h.Calls))}
	if r.Reason != "" {
		report.Stopped = r.Checked
	}
	for _, f := range r.Findings {
		finding := timeline.Finding{
			Rule: f.Rule.String(), Blame: string(f.Rule.Blame()), Statement: f.Rule.Statement(),
			Message: f.Message, Waived: f.Waived, Line: f.Line, Lines: f.Lines,
		}
		report.Findings = append(report.Findings, finding)
	}
	for _, n := range r.Notes {
		report.Findings = append(report.Findings, timeline.Finding{Rule: string(n.Kind), Message: n.Message, Lines: n.Lines, Note: true})
	}
	return timeline.Write(w, h, report)
}

func htmlSummary(r Result, calls int) string {
	var summary string
	switch {
	case r.Verdict == Violation:
		summary = "No correct provider could have given these results."
	case r.Verdict == Misuse:
		summary = "The application broke a rule; no fault of the provider was found."
	case r.Verdict == Unknown:
		summary = "There is no verdict."
	case len(r.Findings) > 0:
		summary = "Apart from the waived findings, a correct provider could have given these results."
	default:
		summary = "A correct provider could have given these results."
	}
	if r.Reason != "" && r.Checked >= calls {
		summary += " The reason: " + r.Reason + "."
	} else if r.Reason != "" {
		summary += fmt.Sprintf(" The check stopped after %d of %d calls: %s.", r.Checked, calls, r.Reason)
	}
	return summary
}
