package conform

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

func TestAFindingCitesThePageOfItsCase(t *testing.T) {
	overrun := Finding{When: []Trait{TraitMulti}, symptom: scenario.Symptom{Rule: refmodel.HandsOff}}
	require.Equal(t, "fi_msg(3), FLAGS", overrun.citation())

	for _, c := range []struct {
		file string
		rule refmodel.Rule
		when []Trait
		page string
	}{
		{"shm-2.6.payload", refmodel.Payload, []Trait{TraitClose}, "fi_endpoint(3), fi_close"},
		{"tcp-2.6.match-order", refmodel.MatchOrder, nil, "fi_getinfo(3), FI_DIRECTED_RECV"},
		{"shm-2.6.match-order", refmodel.MatchOrder, nil, "fi_msg(3), fi_recv"},
	} {
		file, err := os.Open("../../../docs/findings/" + c.file + ".jsonl")
		require.NoError(t, err)
		h, _, err := history.Parse(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		result, err := linearizability.Check(t.Context(), h, linearizability.Options{})
		require.NoError(t, err)
		f := Finding{When: c.when, symptom: scenario.Symptom{Rule: c.rule}, outcome: &scenario.Outcome{History: h, Result: result}}
		f.Message = breachOf(f.outcome, f.symptom).Message
		require.Equal(t, c.page, f.citation(), c.file)
	}
}
