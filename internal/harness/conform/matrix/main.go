// Command matrix prints the provider-by-rule table of docs/conformance.md from
// reports that `ofispec conform --json` wrote, one after another, on standard input.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/harness/conform"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/linearizability"
)

func main() {
	if err := writeMatrix(os.Stdout, os.Stdin); err != nil {
		log.Fatal(err)
	}
}

func writeMatrix(w io.Writer, in io.Reader) error {
	reports, err := readReports(in)
	if err != nil {
		return err
	}
	var rules, hazards []string
	for _, r := range reports {
		for _, row := range r.Rules {
			if !slices.Contains(rules, row.Rule) {
				rules = append(rules, row.Rule)
			}
		}
		for _, hazard := range r.Hazards {
			hazards = append(hazards, hazard.Rule)
		}
	}
	slices.Sort(hazards)
	line := func(first string, cell func(*conform.Report) string) {
		fmt.Fprintf(w, "| %s |", first)
		for _, r := range reports {
			fmt.Fprintf(w, " %s |", cell(r))
		}
		fmt.Fprintln(w)
	}
	line("Rule", heading)
	line("---", func(*conform.Report) string { return "---" })
	for _, rule := range rules {
		line("`"+rule+"`", func(r *conform.Report) string { return ruleCell(r, rule) })
	}
	for _, hazard := range slices.Compact(hazards) {
		line("hazard `"+hazard+"`", func(r *conform.Report) string {
			if slices.ContainsFunc(r.Hazards, func(f *conform.Finding) bool { return f.Rule == hazard }) {
				return "seen"
			}
			return "none"
		})
	}
	return nil
}

func readReports(in io.Reader) (reports []*conform.Report, _ error) {
	for decoder := json.NewDecoder(in); decoder.More(); {
		var r conform.Report
		if err := decoder.Decode(&r); err != nil {
			return nil, fmt.Errorf("report %d: %w", len(reports)+1, err)
		}
		if r.Verdict == linearizability.Unknown {
			return nil, fmt.Errorf("report %d, of %q, has no verdict: %q", len(reports)+1, r.Provider, r.Reason)
		}
		reports = append(reports, &r)
	}
	if len(reports) == 0 {
		return nil, errors.New("no report on standard input")
	}
	return reports, nil
}

// punctuation keeps a worker's name from acting as Markdown. An underscore within a word does not.
var punctuation = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "[", `\[`, "*", `\*`, "`", "\\`", "&", `\&`)

func heading(r *conform.Report) string {
	name := r.Provider
	if r.Library != nil {
		name = r.Library.Provider + " " + r.Library.Version
	}
	return punctuation.Replace(printable.Text(name))
}

// ruleCell gives a broken rule its gravest standing. A finding that may be
// another's consequence counts only if there is no other, and is in italics.
func ruleCell(r *conform.Report, rule string) string {
	i := slices.IndexFunc(r.Rules, func(row conform.Row) bool { return row.Rule == rule })
	if i < 0 { // only a breakdown that happened has a row
		return "none"
	}
	if r.Rules[i].Status != conform.Broken {
		return string(r.Rules[i].Status)
	}
	first := slices.DeleteFunc(slices.Clone(r.Findings), func(f *conform.Finding) bool { return f.Rule != rule || f.Waived || len(f.After) > 0 })
	switch {
	case slices.ContainsFunc(first, func(f *conform.Finding) bool { return f.Standing == conform.Stated }):
		return "**broken**"
	case len(first) > 0:
		return "**broken** †"
	case r.Rules[i].Standing == conform.Stated:
		return "*broken*"
	}
	return "*broken* †"
}
