package transport

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReportShowsMissesAndMissingPeers(t *testing.T) {
	report := &Report{
		Rounds:  4,
		Missing: []string{"libfabric: not found"},
		Figures: map[string]Figure{
			"latency_vs_ucx": summarize([]float64{2, 1, 9, 3}),
			"rate_vs_ucx":    summarize([]float64{2.5}),
		},
	}
	var text, encoded bytes.Buffer
	require.NoError(t, report.WriteText(&text))
	require.Regexp(t, `latency_vs_ucx +2.50 +1.00 +9.00 +at most 1.2: MISSED`, text.String())
	require.Contains(t, text.String(), "at least 0.8: met")
	require.Contains(t, text.String(), "Missing libfabric: not found.")

	require.NoError(t, report.WriteJSON(&encoded))
	var object map[string]any
	require.NoError(t, json.Unmarshal(encoded.Bytes(), &object))
	require.Equal(t, 2.5, object["latency_vs_ucx"])
	require.Contains(t, object, "latency_vs_libfabric")
	require.Nil(t, object["latency_vs_libfabric"])
}
