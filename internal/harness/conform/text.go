package conform

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/ofispec/ofispec/internal/printable"
)

// stderrLines is how much of a dead worker's last words the text shows.
const stderrLines = 4

// WriteText writes the report for a person.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, judged by the %s profile\n\n", printable.Text(r.Provider), r.Profile)
	r.writeTable(&text)
	for _, finding := range r.Findings {
		fmt.Fprintf(&text, "\n%s\n", finding.title())
		for _, line := range finding.details() {
			fmt.Fprintf(&text, "  %s\n", line)
		}
	}
	text.WriteString("\n")
	for _, waiver := range r.UnusedWaivers {
		fmt.Fprintf(&text, "unused waiver: %s%s\n", waiver.Rule, with(waiver.When))
	}
	n := r.Scenarios
	fmt.Fprintf(&text, "scenarios: %d planned, %d passed, %d failed, %d skipped as unsupported, %d undecided, %d aborted\n",
		n.Planned, n.Passed, n.Failed, n.Skipped, n.Undecided, n.Aborted)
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
	lines := []string{f.Message}
	if len(f.After) > 0 {
		lines = append(lines, "after:    "+strings.Join(f.After, ", ")+", of which this may be a consequence")
	}
	if f.Implied {
		lines = append(lines, "man page: only implied by "+f.ManPage)
	} else if f.ManPage != "" {
		lines = append(lines, "man page: "+f.ManPage)
	}
	shown := 0
	for line := range strings.Lines(f.Stderr) {
		if line = strings.TrimSpace(line); line != "" && shown < stderrLines {
			lines, shown = append(lines, "stderr:   "+line), shown+1
		}
	}
	if f.File != "" {
		lines = append(lines, fmt.Sprintf("history:  %s (%d calls)", f.File, f.Calls))
	}
	lines = append(lines, "replay:   "+f.Replay)
	for i := range lines {
		lines[i] = printable.Text(lines[i])
	}
	return lines
}
