package conform

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ofispec/ofispec/internal/printable"
)

// stderrLines is how much of a dead worker's last words the text shows.
const stderrLines = 4

// WriteText writes the report for a person.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	if len(r.Rules) > 0 {
		fmt.Fprintf(&text, "%s, judged by the %s profile\n\n", printable.Text(r.Provider), r.Profile)
		r.writeTable(&text)
	}
	for _, finding := range slices.Concat(r.Findings, r.Hazards) {
		fmt.Fprintf(&text, "\n%s\n", finding.title())
		for _, line := range finding.details() {
			fmt.Fprintf(&text, "  %s\n", line)
		}
	}
	text.WriteString("\n")
	for _, waiver := range r.UnusedWaivers {
		fmt.Fprintf(&text, "unused waiver: %s%s\n", waiver.ID+waiver.Rule, with(waiver.When))
	}
	n := r.Scenarios
	fmt.Fprintf(&text, "scenarios: %d planned, %d passed, %d failed, %d moved no message, %d skipped as unsupported, %d undecided, %d aborted\n",
		n.Planned, n.Passed, n.Failed, n.Empty, n.Skipped, n.Undecided, n.Aborted)
	fmt.Fprintf(&text, "verdict: %s", r.Verdict)
	if r.Reason != "" {
		fmt.Fprintf(&text, " (%s)", printable.Text(r.Reason))
	}
	_, err := fmt.Fprintln(w, text.String())
	return err
}

func (r *Report) writeTable(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tSTATUS\tTIMES HELD")
	footnote := ""
	for _, row := range r.Rules {
		if row.Implied {
			row.Rule += " †"
			footnote = "† The man pages imply this rule, wholly or in part, rather than state it.\n"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\n", row.Rule, row.Status, row.Held)
	}
	table.Flush()
	fmt.Fprint(w, footnote)
}

func (f *Finding) title() string {
	title := f.Rule + with(f.When)
	if f.Standing == Hazard {
		title = "note: " + title
	}
	if f.Unconfirmed {
		title += " (unconfirmed)"
	}
	if f.Waived {
		title += " (waived: " + printable.Text(f.WaiverReason) + ")"
	}
	return title
}

func with(traits []Trait) string {
	var text strings.Builder
	separator := ", with "
	for _, trait := range traits {
		text.WriteString(separator + string(trait))
		separator = " and "
	}
	return text.String()
}

func (f *Finding) details() []string {
	lines := []string{printable.Text(f.Message)}
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, fmt.Sprintf("%-9s %s", label+":", printable.Text(value)))
		}
	}
	add("id", f.ID)
	add("call", f.Function)
	if len(f.After) > 0 {
		add("after", f.afterPhrase())
	}
	add("standing", f.Standing.phrase())
	add("man page", f.ManPage)
	add("caveat", f.Caveat)
	for _, line := range firstLines(f.Stderr, stderrLines) {
		add("stderr", line)
	}
	if f.File != "" {
		add("history", fmt.Sprintf("%s (%d calls)", f.File, f.Calls))
	}
	if f.Reproducer != "" {
		add("program", fmt.Sprintf("%s (%s)", f.Reproducer, f.Reproduction))
	} else if f.Reproduction != nil {
		add("program", f.Reproduction.Problem)
	}
	add("warning", f.doubt())
	add("report", f.BugReport)
	add("replay", f.Replay)
	return lines
}

func (f *Finding) afterPhrase() string {
	return strings.Join(f.After, ", ") + ", of which this may be a consequence"
}

// firstLines leaves out those that are blank.
func firstLines(text string, most int) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && len(lines) < most {
			lines = append(lines, line)
		}
	}
	return lines
}
