package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkRuns returns the runs as plain JSON, whose keys are what scripts depend on.
func checkRuns(t *testing.T, args ...string) (runs []map[string]any, tenfold float64, err error) {
	var out bytes.Buffer
	cmd := newCheckCommand()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(append(args, "--json", "--calls", "10000", "--divide", "100"))
	err = cmd.ExecuteContext(t.Context())
	var report struct {
		Runs    []map[string]any `json:"runs"`
		Tenfold float64          `json:"tenfold_cost"`
	}
	require.NoError(t, json.Unmarshal(out.Bytes(), &report), err)
	return report.Runs, report.Tenfold, err
}

func TestCheckHoldsTheBaselineToTheVerdictToo(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the baseline is a shell script")
	}
	credulous := filepath.Join(t.TempDir(), "ofispec")
	require.NoError(t, os.WriteFile(credulous, []byte("#!/bin/sh\necho '{\"verdict\":\"ok\"}'\n"), 0o777))
	runs, tenfold, err := checkRuns(t, "--only", "^(legal|fault: twice|oracle: answers)$", "--baseline", credulous)
	require.NoError(t, err)
	require.Len(t, runs, 4)
	for _, key := range []string{"history", "calls", "verdict", "seconds", "peak_mib", "speedup"} {
		assert.Contains(t, runs[1], key)
	}
	assert.Equal(t, runs[1]["seconds"].(float64)/runs[0]["seconds"].(float64), tenfold)
	assert.NotContains(t, runs[1]["baseline"], "failure")
	assert.Equal(t, "ok, not violation", runs[2]["baseline"].(map[string]any)["failure"])
}

func TestCheckComparesOneSidedCallsWithMessages(t *testing.T) {
	runs, _, err := checkRuns(t, "--only", "^(legal|one-sided: awaited)$")
	require.NoError(t, err)
	require.Len(t, runs, 4)
	assert.Equal(t, runs[3]["seconds"].(float64)/runs[1]["seconds"].(float64), runs[3]["time_vs_messages"])
}

func TestCheckGoesOnAfterAFailedRun(t *testing.T) {
	runs, _, err := checkRuns(t, "--only", "^shape: posted$", "--limit", "1ns")
	require.EqualError(t, err, "2 of 2 runs failed")
	for _, run := range runs {
		assert.Equal(t, "unknown", run["verdict"])
		assert.Equal(t, "stopped after 1ns", run["failure"])
	}
}
