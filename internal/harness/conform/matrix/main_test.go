package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMatrix(t *testing.T) {
	const reports = `
{"libfabric":{"provider":"udp;ofi_rxd","version":"2.6"},"hazards":[{"rule":"error-first"}],
 "findings":[{"rule":"once","standing":"implied"},{"rule":"once","standing":"stated","after":["peek"]}],
 "rules":[{"rule":"once","status":"broken","standing":"stated"},{"rule":"slices","status":"not tested"}]}
{"provider":"b|c","findings":[{"rule":"once","standing":"stated"},{"rule":"hang","standing":"implied","after":["once"]},
 {"rule":"slices","standing":"stated","unconfirmed":true}],"hazards":[{"rule":"error-first","unconfirmed":true}],
 "rules":[{"rule":"once","status":"broken"},{"rule":"slices","status":"broken"},{"rule":"hang","status":"broken","standing":"implied"}]}`
	const later = `{"libfabric":{"provider":"udp;ofi_rxd","version":"2.6"},
 "rules":[{"rule":"once","status":"held"},{"rule":"slices","status":"not tested"}]}`
	file := func(name, text string) string {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	var table strings.Builder
	require.NoError(t, writeMatrix(&table, []string{file("2.6.json", reports), file("a.json", later), file("b.json", later)}))
	require.Equal(t, strings.ReplaceAll(`| Rule | udp;ofi_rxd | b\|c |
| --- | --- | --- |
| 'once' | 2.6: **broken** †<br>a, b: held | **broken** |
| 'slices' | not tested | unconfirmed |
| 'hang' | none | *broken* † |
| hazard 'error-first' | 2.6: seen<br>a, b: none | unconfirmed |
`, "'", "`"), table.String())

	require.ErrorContains(t, writeMatrix(&table, nil), "no report")
	require.ErrorContains(t, writeMatrix(&table, []string{file("a.json", `{"verdict":"unknown"}`)}), "has no verdict")
}
