// These tests hold the rule catalogue, its examples, the seeded faults and
// the pages together: a rule that is missing from one of them fails here.
package rules_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/harness/faults"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

func TestEveryRuleThatScenariosTestHasAFault(t *testing.T) {
	forEachRule(t, func(t *testing.T, rule refmodel.Rule) {
		seeded := slices.ContainsFunc(faults.All(), func(f faults.Fault) bool { return f.Rule == rule })
		assert.Equal(t, slices.Contains(scenario.ProviderRules(history.Strict), rule), seeded, "has a fault in internal/harness/faults")
	})
}

func TestLegalExamplePasses(t *testing.T) {
	forEachRule(t, func(t *testing.T, rule refmodel.Rule) {
		result := check(t, rule.String()+".legal.jsonl")
		assert.Equal(t, linearizability.OK, result.Verdict)
		assert.Empty(t, result.Findings)
	})
}

func TestIllegalExampleBreaksItsRuleAlone(t *testing.T) {
	forEachRule(t, func(t *testing.T, rule refmodel.Rule) {
		want := linearizability.Violation
		if rule.Blame() == refmodel.BlameApplication {
			want = linearizability.Misuse
		}
		result := check(t, rule.String()+".illegal.jsonl")
		assert.Equal(t, want, result.Verdict)
		require.Len(t, result.Findings, 1)
		assert.Equal(t, rule, result.Findings[0].Rule, result.Findings[0].Message)
	})
}

func TestSectionAgreesWithTheCatalogue(t *testing.T) {
	forEachRule(t, func(t *testing.T, rule refmodel.Rule) {
		text := section(t, rule)
		for _, part := range []string{"**Why.** ", "**Strict:** ", "**libfabric:** ", "**Man page:** " + rule.ManPage()} {
			assert.Contains(t, text, part)
		}
		assert.Equal(t, rule.Implied(), strings.Contains(text, "(implied)"), "marked as implied")
		assert.Contains(t, text, "```jsonl\n"+read(t, rule.String()+".illegal.jsonl")+"```")
		assert.Contains(t, text, "("+rule.String()+".legal.jsonl)")
	})
}

func TestSectionNamesAPropertyOfTheSpecs(t *testing.T) {
	reference := regexp.MustCompile("\\*\\*TLA\\+:\\*\\* `(\\w+)` in \\[.+\\]\\((.+)\\)")
	forEachRule(t, func(t *testing.T, rule refmodel.Rule) {
		found := reference.FindStringSubmatch(section(t, rule))
		require.NotNil(t, found, "the section names no TLA+ property")
		property, module := found[1], found[2]
		defined := regexp.MustCompile(`(?m)^` + property + `(\(\w+\))?\s*==`).MatchString(read(t, module))
		assert.True(t, defined, "%s does not define %s", module, property)
	})
}

func TestEveryExampleBelongsToARule(t *testing.T) {
	files, err := filepath.Glob("*.jsonl")
	require.NoError(t, err)
	assert.Len(t, files, 2*len(refmodel.Rules()))
}

func TestTheIndexLinksEveryRule(t *testing.T) {
	forEachRule(t, func(t *testing.T, rule refmodel.Rule) {
		assert.Contains(t, read(t, "../semantics.md"), "(rules/"+pageOf(rule)+"#"+rule.String()+")")
	})
}

func pageOf(rule refmodel.Rule) string { return filepath.Base(contract.Rule(rule).Page()) }

func forEachRule(t *testing.T, test func(*testing.T, refmodel.Rule)) {
	for _, rule := range refmodel.Rules() {
		t.Run(rule.String(), func(t *testing.T) { test(t, rule) })
	}
}

// section returns the text under the rule's heading.
func section(t *testing.T, rule refmodel.Rule) string {
	t.Helper()
	_, rest, found := strings.Cut(read(t, pageOf(rule)), "\n## "+rule.String()+"\n")
	require.True(t, found, "%s has no section for this rule", pageOf(rule))
	text, _, _ := strings.Cut(rest, "\n#")
	return text
}

func check(t *testing.T, file string) linearizability.Result {
	t.Helper()
	h, warnings, err := history.Parse(strings.NewReader(read(t, file)))
	require.NoError(t, err)
	require.Empty(t, warnings)
	result, err := linearizability.Check(t.Context(), h, linearizability.Options{})
	require.NoError(t, err)
	return result
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}
