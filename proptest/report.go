package proptest

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/refmodel"
)

const (
	shrinkBudget = 20 * time.Second
	// replays is how often a saved scenario is run, since it may depend on a race.
	replays = 50
)

// run plays the budget, or the scenario to replay, and reports to t.
func (c config) run(t testing.TB) scenario.Report {
	t.Helper()
	scenarios := c.scenarios()
	if c.replay != "" {
		saved, err := scenario.Load(c.replay)
		if err != nil {
			t.Fatal(err)
		}
		scenarios = slices.Values(slices.Repeat([]scenario.Scenario{saved}, replays))
	}
	report, err := c.runner.RunAll(t.Context(), scenarios, c.parallel, func(o *scenario.Outcome) bool {
		if len(o.Unconfirmed) > 0 {
			t.Logf("%s showed %v with short idles, but not with long ones", o.Scenario.Name, o.Unconfirmed)
		}
		return o.Clean() || o.Skipped != ""
	})
	switch {
	case err != nil:
		t.Fatal(err)
	case len(report.Failed) > 0 && c.replay != "":
		t.Fatal(report.Failed[0].Describe())
	case len(report.Failed) > 0:
		t.Fatal(c.shrinkAndSave(t, report.Failed[0]))
	case report.Histories == 0 || c.replay == "" && report.Coverage[refmodel.Payload] == 0:
		t.Fatalf("nothing was tested: no message got through in %d scenarios, and %d more could not run", report.Histories, report.Skipped)
	case report.Refusals.Total() != "":
		t.Fatal(report.Refusals.Total())
	}
	t.Log(c.summary(report))
	return report
}

func (c config) shrinkAndSave(t testing.TB, failed *scenario.Outcome) string {
	c.runner.ShrinkBudget = shrinkBudget
	shrunk := c.runner.ShrinkFirst(t.Context(), failed)

	name := regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(t.Name()+"-"+shrunk.Scenario.Name, "-")
	path, err := filepath.Abs(filepath.Join("testdata", "ofispec", name+".jsonl"))
	if err == nil {
		err = shrunk.Save(path)
	}
	if err != nil {
		return fmt.Sprintf("%sThe history could not be saved: %v", shrunk.Describe(), err)
	}
	return fmt.Sprintf("%sTo replay it, in %s:\n  %s=%s go test -count=1 -run %s",
		shrunk.Describe(), filepath.Dir(filepath.Dir(filepath.Dir(path))), replayVariable,
		filepath.Join("testdata", "ofispec", filepath.Base(path)), shellQuote(runPattern(t)))
}

// runPattern is the value of -run that selects t alone.
func runPattern(t testing.TB) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func timesTested(n int) string {
	if n == 0 {
		return "NOT TESTED"
	}
	return fmt.Sprintf("tested %d times", n)
}

func (c config) summary(report scenario.Report) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d histories, %d calls, %d kills; %d scenarios moved no message and %d could not run; %d alarms went away with longer idles",
		report.Histories, report.Calls, report.Kills, report.Empty, report.Skipped, report.Unconfirmed)
	for _, rule := range scenario.ProviderRules(c.runner.Profile) {
		status := timesTested(report.Coverage[rule])
		if slices.Contains(c.runner.Waive, rule) {
			status = "waived"
		}
		fmt.Fprintf(&text, "\n%-16s %s", rule, status)
		for _, clause := range scenario.Clauses(c.runner.Profile) {
			if clause.Rule == rule && !slices.Contains(c.runner.Waive, rule) {
				fmt.Fprintf(&text, "\n  %s: %s", clause.Name, timesTested(report.Clauses[clause]))
			}
		}
	}
	return text.String()
}
