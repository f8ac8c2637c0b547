package transport

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

// sampleReport has four rounds with UCX and without libfabric.
func sampleReport() *Report {
	report := &Report{Rounds: 4, Missing: []string{"libfabric: not found"}}
	for i, p := range []placement{near, far, unsettled, near} {
		report.add([]reading{
			{sharedRatios, "put_latency_vs_ucx", 1},
			{heapRatios, "latency_vs_ucx", []float64{2, 1, 9, 3}[i]},
			{heapRatios, "latency_vs_libfabric", math.Inf(1)},
		}, p)
		report.add([]reading{{heapRatios, "rate_vs_ucx", 4}}, far)
	}
	return report
}

func TestTheTextLeadsWithTheHeapAndShowsPlacementsApart(t *testing.T) {
	var text bytes.Buffer
	require.NoError(t, sampleReport().WriteText(&text))
	require.Regexp(t, `^ratio, on heap buffers .*
latency_vs_ucx +2.50 +1.00 +9.00 +2.50 \(2\) +1.00 \(1\)
rate_vs_ucx +4.00 +4.00 +4.00 +- +4.00 \(4\)

ratio, on shared buffers .*
put_latency_vs_ucx `, text.String())
	require.Contains(t, text.String(), "Missing libfabric: not found.")
}

func TestJSONHasNullForAFigureWithNoSample(t *testing.T) {
	var encoded bytes.Buffer
	require.NoError(t, sampleReport().WriteJSON(&encoded))
	var object map[string]any
	require.NoError(t, json.Unmarshal(encoded.Bytes(), &object))
	require.Subset(t, object, map[string]any{"rounds": 4.0, "unsettled": 1.0, "latency_vs_ucx": 2.5, "latency_vs_libfabric": nil})
	require.Subset(t, object["ranges"], map[string]any{"latency_vs_ucx": []any{1.0, 9.0}})
	require.Subset(t, object["far"], map[string]any{"latency_vs_ucx": 1.0, "rate_vs_ucx": 4.0})
	require.Subset(t, object["near"], map[string]any{
		"latency_vs_ucx": 2.5, "rate_vs_ucx": nil,
		"rounds": map[string]any{"latency_vs_ucx": 2.0, "put_latency_vs_ucx": 2.0, "rate_vs_ucx": 0.0, "latency_vs_libfabric": 0.0},
	})
}

func TestPlacementNeedsEveryProbeToAgree(t *testing.T) {
	require.Equal(t, near, classify([]float64{45, 60, 50}))
	require.Equal(t, far, classify([]float64{210, 270, 250}))
	require.Equal(t, unsettled, classify([]float64{50, 250, 50}))
}
