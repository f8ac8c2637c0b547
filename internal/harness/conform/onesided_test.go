package conform

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/faults"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/linearizability"
)

func TestOneSidedFindings(t *testing.T) {
	all := faults.All()
	stay0 := all[slices.IndexFunc(all, func(f faults.Fault) bool { return f.Name == "remote-counters-stay-0" })]
	target, err := selftest.Simulation{Profile: history.Libfabric, OneSided: true, Wrap: stay0.Wrap}.Target()
	require.NoError(t, err)
	report := mustRun(t, target, Options{})
	require.Equal(t, linearizability.Violation, report.Verdict)

	var traits [][]Trait
	for _, f := range report.Findings {
		assert.Equal(t, "count", f.Rule)
		assert.Equal(t, Stated, f.Standing)
		assert.Contains(t, f.ManPage, "fi_cntr(3)")
		traits = append(traits, f.When)
	}
	assert.Subset(t, traits, [][]Trait{{TraitPut, TraitCounter}, {TraitGet, TraitCounter}})
	assert.Equal(t, Broken, report.row("count").Status)
	assert.Equal(t, Held, report.row("fence").Status)
	assert.Equal(t, NotTested, report.row("reserve").Status)

	var junit bytes.Buffer
	require.NoError(t, report.WriteJUnit(&junit))
	assert.Regexp(t, `name="count" [^>]*>\s*<failure`, junit.String())
	assert.Regexp(t, `name="reserve" [^>]*>\s*<skipped`, junit.String())
}

func TestWordingKeepsNoBytes(t *testing.T) {
	assert.Equal(t, wordingOf(`a look saw fd at address 0 of region "m". It had to be ae from register (line 4).`),
		wordingOf(`a look saw 03 at address 32 of region "good". It had to be 00 from register (line 9).`))
}
