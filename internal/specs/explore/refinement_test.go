package explore

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/spec"
)

func TestTLCHasCheckedEachRefinementAsItIsNow(t *testing.T) {
	for _, listed := range spec.Refinements() {
		models, err := SelectForTLC([]string{listed.Name}, nil)
		require.NoError(t, err)
		locked, err := models[0].lockedRecord(spec.Files())
		require.NoError(t, err, listed.Name)
		require.Equal(t, listed.Breaks, locked.Property, listed.Name)
		require.Equal(t, listed.Breaks == "", locked.Outcome == modelcheck.Passed.String(), listed.Name)

		modules := map[string][]string{"MCRing": {"Ring", "Completion"}, "MCGate": {"Gate"}}[listed.Module]
		require.NotEmpty(t, modules, listed.Name)
		for _, module := range modules {
			_, err = models[0].lockedRecord(edited(t, module, "EXTENDS Naturals", "EXTENDS Integers"))
			require.Error(t, err, "%s after a change to %s", listed.Name, module)
		}
	}
}

func TestARefinementCannotBeExplored(t *testing.T) {
	_, err := Select([]string{"ring"}, nil)
	require.EqualError(t, err, "only TLC checks the model ring: run `ofispec tlc ring`")
}
