package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMatrix(t *testing.T) {
	const reports = `
{"provider":"a (libfabric 2.6)","rules":[{"rule":"once","status":"held","implied":true},{"rule":"slices","status":"not tested"}]}
{"provider":"b","findings":[{"rule":"once"},{"rule":"hang","after":["once"]}],
 "rules":[{"rule":"once","status":"broken"},{"rule":"slices","status":"held"},{"rule":"hang","status":"broken"}]}`
	var table strings.Builder
	require.NoError(t, writeMatrix(&table, strings.NewReader(reports)))
	require.Equal(t, strings.ReplaceAll(`| Rule | a 2.6 | b |
| --- | --- | --- |
| 'once' † | held | **broken** |
| 'slices' | not tested | held |
| 'hang' | none | *broken* |
`, "'", "`"), table.String())

	require.ErrorContains(t, writeMatrix(&table, strings.NewReader("")), "no report")
}
