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
)

type report struct {
	Provider string
	Rules    []conform.Row
	Findings []finding
}

type finding struct {
	Rule  string
	After []string
}

func main() {
	if err := writeMatrix(os.Stdout, os.Stdin); err != nil {
		log.Fatal(err)
	}
}

func writeMatrix(w io.Writer, in io.Reader) error {
	var (
		reports []report
		rules   []conform.Row
	)
	for decoder := json.NewDecoder(in); decoder.More(); {
		var r report
		if err := decoder.Decode(&r); err != nil {
			return fmt.Errorf("report %d: %w", len(reports)+1, err)
		}
		reports = append(reports, r)
		for _, row := range r.Rules {
			if !slices.ContainsFunc(rules, func(seen conform.Row) bool { return seen.Rule == row.Rule }) {
				rules = append(rules, row)
			}
		}
	}
	if len(reports) == 0 {
		return errors.New("no report on standard input")
	}
	line := func(first string, cell func(report) string) {
		fmt.Fprintf(w, "| %s |", first)
		for _, r := range reports {
			fmt.Fprintf(w, " %s |", cell(r))
		}
		fmt.Fprintln(w)
	}
	line("Rule", func(r report) string { return strings.NewReplacer("(libfabric ", "", ")", "").Replace(r.Provider) })
	line("---", func(report) string { return "---" })
	for _, rule := range rules {
		name := "`" + rule.Rule + "`"
		if rule.Implied {
			name += " †"
		}
		line(name, func(r report) string { return r.cell(rule.Rule) })
	}
	return nil
}

func (r report) cell(rule string) string {
	i := slices.IndexFunc(r.Rules, func(row conform.Row) bool { return row.Rule == rule })
	switch {
	case i < 0: // only a breakdown that happened has a row
		return "none"
	case r.Rules[i].Status != conform.Broken:
		return string(r.Rules[i].Status)
	case slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Rule == rule && len(f.After) == 0 }):
		return "**broken**"
	}
	return "*broken*"
}
