// Command matrix prints the table of docs/libfabric.md. Each argument is a file RELEASE.json
// with the reports that `ofispec conform --json` wrote for that release, one after another.
// The name is needed because a build between releases gives the version of the last.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/harness/conform"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/linearizability"
)

func main() {
	if err := writeMatrix(os.Stdout, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

// A run is the report on one provider of one release.
type run struct {
	conform.Report
	provider, release string
}

func writeMatrix(w io.Writer, paths []string) error {
	var runs []*run
	for _, path := range paths {
		more, err := readRuns(path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		runs = append(runs, more...)
	}
	if len(runs) == 0 {
		return errors.New("no report; usage: matrix RELEASE.json [RELEASE.json ...]")
	}
	var providers, rules, hazards []string
	for _, r := range runs {
		providers = include(providers, r.provider)
		for _, row := range r.Rules {
			rules = include(rules, row.Rule)
		}
		for _, hazard := range r.Hazards {
			hazards = include(hazards, hazard.Rule)
		}
	}
	line := func(first string, cell func(*run) string) {
		fmt.Fprintf(w, "| %s |", first)
		for _, provider := range providers {
			fmt.Fprintf(w, " %s |", merge(runs, provider, cell))
		}
		fmt.Fprintln(w)
	}
	line("Rule", func(r *run) string { return r.provider })
	line("---", func(*run) string { return "---" })
	for _, rule := range rules {
		line("`"+rule+"`", func(r *run) string { return ruleCell(&r.Report, rule) })
	}
	for _, hazard := range hazards {
		line("hazard `"+hazard+"`", func(r *run) string { return hazardCell(&r.Report, hazard) })
	}
	return nil
}

func include(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

func readRuns(path string) (runs []*run, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var r conform.Report
		if err := decoder.Decode(&r); err != nil {
			return nil, fmt.Errorf("report %d: %w", len(runs)+1, err)
		}
		if r.Verdict == linearizability.Unknown {
			return nil, fmt.Errorf("report %d, of %q, has no verdict: %q", len(runs)+1, r.Provider, r.Reason)
		}
		provider := r.Provider
		if r.Library != nil {
			provider = r.Library.Provider
		}
		runs = append(runs, &run{r, plain(provider), plain(strings.TrimSuffix(filepath.Base(path), ".json"))})
	}
	return runs, nil
}

// punctuation keeps a worker's name from acting as Markdown. An underscore within a word does not.
var punctuation = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "[", `\[`, "*", `\*`, "`", "\\`", "&", `\&`)

func plain(name string) string { return punctuation.Replace(printable.Text(name)) }

// merge gives one cell for all runs of a provider. It names releases only where they differ.
func merge(runs []*run, provider string, cell func(*run) string) string {
	var texts []string
	releases := map[string][]string{}
	for _, r := range runs {
		if r.provider == provider {
			text := cell(r)
			texts, releases[text] = include(texts, text), append(releases[text], r.release)
		}
	}
	if len(texts) > 1 {
		for i, text := range texts {
			texts[i] = strings.Join(releases[text], ", ") + ": " + text
		}
	}
	return strings.Join(texts, "<br>")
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
	findings, word := confirmed(r.Findings, rule), "*broken*"
	if first := slices.DeleteFunc(slices.Clone(findings), func(f *conform.Finding) bool { return len(f.After) > 0 }); len(first) > 0 {
		findings, word = first, "**broken**"
	}
	switch {
	case len(findings) == 0:
		return unconfirmed
	case slices.ContainsFunc(findings, func(f *conform.Finding) bool { return f.Standing == conform.Stated }):
		return word
	}
	return word + " †"
}

func hazardCell(r *conform.Report, hazard string) string {
	switch {
	case len(confirmed(r.Hazards, hazard)) > 0:
		return "seen"
	case slices.ContainsFunc(r.Hazards, func(f *conform.Finding) bool { return f.Rule == hazard }):
		return unconfirmed
	}
	return "none"
}

const unconfirmed = "unconfirmed"

// confirmed returns the findings of a rule that may be published as the provider's.
func confirmed(findings []*conform.Finding, rule string) []*conform.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f *conform.Finding) bool { return f.Rule != rule || f.Waived || f.Unconfirmed })
}
