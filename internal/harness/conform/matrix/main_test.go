package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMatrix(t *testing.T) {
	const reports = `
{"libfabric":{"provider":"udp;ofi_rxd","version":"2.6"},"hazards":[{"rule":"error-first"}],
 "findings":[{"rule":"once","standing":"implied"},{"rule":"once","standing":"stated","after":["peek"]}],
 "rules":[{"rule":"once","status":"broken","standing":"stated"},{"rule":"slices","status":"not tested"}]}
{"provider":"b|c","findings":[{"rule":"once","standing":"stated"},{"rule":"hang","standing":"implied","after":["once"]}],
 "rules":[{"rule":"once","status":"broken"},{"rule":"slices","status":"held"},{"rule":"hang","status":"broken","standing":"implied"}]}`
	var table strings.Builder
	require.NoError(t, writeMatrix(&table, strings.NewReader(reports)))
	require.Equal(t, strings.ReplaceAll(`| Rule | udp;ofi_rxd 2.6 | b\|c |
| --- | --- | --- |
| 'once' | **broken** † | **broken** |
| 'slices' | not tested | held |
| 'hang' | none | *broken* † |
| hazard 'error-first' | seen | none |
`, "'", "`"), table.String())

	require.ErrorContains(t, writeMatrix(&table, strings.NewReader("")), "no report")
	require.ErrorContains(t, writeMatrix(&table, strings.NewReader(`{"verdict":"unknown"}`)), "has no verdict")
}
