package chart

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTicksEncloseTheValues(t *testing.T) {
	require.Equal(t, []float64{10, 100, 1000, 10000}, LogTicks(95, 1001))
	require.Equal(t, []float64{100, 1000}, LogTicks(100, 100))
	require.Equal(t, []float64{0, 5, 10, 15, 20, 25}, LinearTicks(21))
	require.Equal(t, []float64{0, 1, 2, 3, 4, 5, 6, 7, 8}, LinearTicks(8))
}

func TestPointsLieWhereTheAxesSay(t *testing.T) {
	label := func(tick float64) string { return fmt.Sprint(tick) }
	var svg bytes.Buffer
	require.NoError(t, Grid{
		Caption: []string{"a <b> & c"},
		Series:  []string{"absent", "present"},
		Columns: []string{"only"},
		X:       Axis{Log: true, Ticks: []float64{1, 100}, Label: label},
		Rows: []Row{{
			Y:      Axis{Ticks: []float64{0, 10}, Label: label},
			Panels: []Panel{{nil, {{1, 0}, {10, 1}, {100, 10}}}},
		}},
	}.WriteSVG(&svg))

	var picture struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(svg.Bytes(), &picture))
	require.Contains(t, picture.Texts, "a <b> & c")
	require.Contains(t, svg.String(), `class="s1" points="0,300 428,270 856,0 "`)
	require.Contains(t, svg.String(), "present")
	require.NotContains(t, svg.String(), "absent")
}
