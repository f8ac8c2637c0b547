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
	Recording *recordingReport `json:"recording,omitempty"`

	provider string // with its version, if the history names it
	hasIdle  bool
	quoted   map[int]string // the calls on the lines of the findings, as far as they are shown
}

func (r *checkReport) describe(t *tape.Tape, profile history.ProfileName) error {
	r.Profile, r.hasIdle, r.quoted = profile, t.HasIdle(), map[int]string{}
	if r.provider = t.Header().Provider; r.provider != "" && t.Header().Version != "" {
		r.provider += " of libfabric " + t.Header().Version
	}
	cited, err := t.Lines(r.citedLines())
	for _, call := range cited {
		r.quoted[call.Line] = printable.Text(quote(call))
	}
	return err
}

// quote returns a call as a line of a history. One that names its function starts with that, as its programmer knows it.
func quote(call history.Call) string {
	var origin string
	if call.Function != "" {
		if origin = call.Function; call.Caller != "" {
			origin += " in " + call.Caller
		}
		origin, call.Function, call.Caller, call.Start, call.End = origin+": ", "", "", 0, 0
	}
	call.Note = ""                // it can hold a whole scenario
	text, _ := call.MarshalJSON() // it cannot fail
	return shortened(origin) + shortened(string(text))
}

// status returns the exit status.
func (r *checkReport) status() int {
	if r.Verdict == linearizability.OK && r.Recording != nil && r.Recording.Failure != "" {
		return exitFailed
	}
	return r.Verdict.ExitCode()
}

func (r *checkReport) citedLines() (lines []int) {
	for _, f := range r.shown() {
		lines = append(lines, f.Lines...)
	}
	for _, n := range r.Notes[:min(len(r.Notes), shownNotes)] {
		lines = append(lines, n.Lines...)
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
	fmt.Fprintf(&b, "%s: %s (%s)\n", printable.Text(r.File), r.headline(), printable.Text(strings.Join(r.summary(), "; ")))
	for _, f := range r.shown() {
		r.printFinding(&b, f)
	}
	r.printNotes(&b)
	_, err := io.WriteString(out, b.String())
	return err
}

func (r *checkReport) headline() string {
	switch {
	case r.status() != exitFailed:
		return r.Verdict.String()
	case r.Recording.hung:
		return "no rule was broken, but the job hung"
	}
	return "no rule was broken, but the job failed"
}

func (r *checkReport) summary() []string {
	var parts []string
	if r.provider != "" {
		parts = append(parts, r.provider)
	}
	if r.Recording != nil {
		parts = append(parts, r.Recording.summary())
	}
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
	if r.Verdict == linearizability.OK && !r.hasIdle && r.Recording == nil {
		parts = append(parts, "it has no idle, so nothing had to complete")
	}
	return parts
}

func (r *checkReport) printFinding(b *strings.Builder, f linearizability.Finding) {
	fmt.Fprintf(b, "\n  %v: the %v's fault", f.Rule, f.Rule.Blame())
	if f.Implied {
		fmt.Fprintf(b, " (the man pages only imply this rule: %s)", f.Rule.ManPage())
	}
	if f.Waived {
		b.WriteString(", waived")
	}
	fmt.Fprintf(b, "\n  %s\n", f.Message)
	r.printLines(b, f.Lines, f.Line)
}

// shownNotes bounds the notes that are printed with their lines: a large job that hangs has some for every rank.
const shownNotes = 20

func (r *checkReport) printNotes(b *strings.Builder) {
	hidden := 0
	for i, n := range r.Notes {
		if i >= shownNotes && (len(n.Lines) > 0 || n.Kind == noteRefused) {
			hidden++
			continue
		}
		if i == 0 || len(n.Lines)+len(r.Notes[i-1].Lines) > 0 {
			b.WriteString("\n")
		}
		fmt.Fprintf(b, "  %s: %s\n", n.Kind, printable.Text(n.Message))
		r.printLines(b, n.Lines, 0)
	}
	if hidden > 0 {
		fmt.Fprintf(b, "  --json has %s.\n", english.Plural(hidden, "more note", ""))
	}
}

func (r *checkReport) printLines(b *strings.Builder, lines []int, guilty int) {
	for _, line := range lines {
		text, marker, width := r.quoted[line], " ", len(strconv.Itoa(lines[len(lines)-1]))
		if line == guilty {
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
