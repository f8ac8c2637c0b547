package explore

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/internal/specs/tlc/tlctest"
)

var smallScale = []string{"Sends=2", "Receives=2", "Levels=inject,delivery,commit", "Modes=plain", "Long=", "Extras="}

func TestScaleHasTheGraphOfCompletion(t *testing.T) {
	for _, more := range [][]string{nil, {"Profile=libfabric"}, {"Levels=transmit", "Modes=inject,quiet"}} {
		settings := slices.Concat(smallScale, more)
		require.Equal(t, graphOf(t, one(t, "completion", settings...)).Summary(), graphOf(t, one(t, "scale", settings...)).Summary())
	}
}

func TestScaleCountsTheStatesThatTLCCounts(t *testing.T) {
	t.Parallel()
	m := one(t, "scale", smallScale...)
	run, err := m.RunTLC(t.Context(), tlctest.Tool(t), nil)
	require.NoError(t, err)
	require.Equal(t, Expected, run.Status)
	report := m.Explore(t.Context(), modelcheck.Options{})
	require.Equal(t, Expected, report.Status)
	require.Equal(t, [2]int{run.States, run.Depth}, [2]int{report.States, report.Depth})
}

func BenchmarkScale(b *testing.B) {
	m := one(b, "scale", "Modes=plain")
	b.ReportAllocs()
	var report Report
	for b.Loop() {
		report = m.Explore(b.Context(), modelcheck.Options{Workers: 1})
	}
	require.Equal(b, Expected, report.Status)
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*report.States), "ns/state")
	b.ReportMetric(float64(report.Bytes)/float64(report.States), "B/state")
}
