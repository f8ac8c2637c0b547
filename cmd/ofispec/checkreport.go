package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// checkReport is what `ofispec check` prints about one file.
type checkReport struct {
	File    string              `json:"file"`
	Profile history.ProfileName `json:"profile,omitempty"`
	linearizability.Result

	hasIdle bool
	quoted  map[int]string // the calls on the lines of the findings, as far as they are shown
}

func (r *checkReport) describe(t *tape.Tape, profile history.ProfileName) error {
	r.Profile, r.hasIdle, r.quoted = profile, t.HasIdle(), map[int]string{}
	cited, err := t.Lines(r.citedLines())
	for _, call := range cited {
		call.Note = "" // it can hold a whole scenario
		if text, err := call.MarshalJSON(); err == nil {
			r.quoted[call.Line] = printable.Text(shortened(string(text)))
		}
	}
	return err
}

func (r *checkReport) citedLines() (lines []int) {
	for _, f := range r.shown() {
		lines = append(lines, f.Lines...)
	}
	return lines
}

// shown returns the findings that count, and the first few of each waived rule.
func (r *checkReport) shown() (findings []linearizability.Finding) {
	const shownWaivers = 3
	waivers := map[refmodel.Rule]int{}
	for _, f := range r.Findings {
		if waivers[f.Rule]++; !f.Waived || waivers[f.Rule] <= shownWaivers {
			findings = append(findings, f)
		}
	}
	return findings
}

func (r *checkReport) print(out io.Writer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(out).Encode(r)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %v (%s)\n", printable.Text(r.File), r.Verdict, strings.Join(r.summary(), "; "))
	for _, f := range r.shown() {
		r.printFinding(&b, f)
	}
	_, err := io.WriteString(out, b.String())
	return err
}

func (r *checkReport) summary() []string {
	var parts []string
	if r.Profile != "" {
		parts = append(parts, fmt.Sprintf("%s %s, %s profile",
			humanize.Comma(int64(r.Checked)), english.PluralWord(r.Checked, "call", ""), r.Profile))
	}
	unwaived := slices.DeleteFunc(slices.Clone(r.Findings), func(f linearizability.Finding) bool { return f.Waived })
	if n := len(r.Findings) - len(unwaived); n > 0 {
		parts = append(parts, english.Plural(n, "finding", "")+" waived")
	}
	if r.Reason != "" {
		parts = append(parts, r.Reason)
	}
	if r.Verdict == linearizability.OK && !r.hasIdle {
		parts = append(parts, "it has no idle, so nothing had to complete")
	}
	return parts
}

func (r *checkReport) printFinding(b *strings.Builder, f linearizability.Finding) {
	fmt.Fprintf(b, "\n  %v: the %v's fault", f.Rule, f.Rule.Blame())
	if f.Rule.Implied() && r.Profile == history.Libfabric {
		fmt.Fprintf(b, " (the man pages only imply this rule: %s)", f.Rule.ManPage())
	}
	if f.Waived {
		b.WriteString(", waived")
	}
	fmt.Fprintf(b, "\n  %s\n", f.Message)
	width := len(strconv.Itoa(slices.Max(f.Lines)))
	for _, line := range f.Lines {
		text, marker := r.quoted[line], " "
		if line == f.Line {
			marker = ">"
		}
		if text != "" {
			fmt.Fprintf(b, "  %s %*d  %s\n", marker, width, line, text)
		}
	}
}

func shortened(text string) string {
	const longest = 240
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return text
}
