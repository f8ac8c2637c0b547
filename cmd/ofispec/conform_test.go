package main

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func runConform(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	code = run(t.Context(), append([]string{"conform", "--out", t.TempDir()}, args...), strings.NewReader(""), &out, &errOut)
	return code, out.String(), errOut.String()
}

func TestConformPrintsJSONAndJUnit(t *testing.T) {
	junit := filepath.Join(t.TempDir(), "report.xml")
	code, stdout, stderr := runConform(t, "--provider", "sim", "--runs", "5", "--shard", "1/20", "--json", "--junit", junit)
	require.Zero(t, code, stderr)
	var report struct {
		Verdict  string
		Findings []json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(stdout), &report))
	require.Equal(t, "ok", report.Verdict)
	require.NotNil(t, report.Findings, "an empty list, not null")
	require.FileExists(t, junit)
}

func TestConformRefusesBadUsage(t *testing.T) {
	for cause, args := range map[string][]string{
		"[provider worker]":  {},
		"shm or sim":         {"--provider", "verbs"},
		"K/N":                {"--provider", "sim", "--shard", "3/2"},
		"--runs":             {"--provider", "sim", "--runs", "-1"},
		"lenient":            {"--provider", "sim", "--profile", "lenient"},
		"not a waiver file":  {"--provider", "sim", "--waivers", "conform.go"},
		"absent.jsonl":       {"--provider", "sim", "--replay", "absent.jsonl"},
		"shard has none":     {"--provider", "sim", "--runs", "0", "--shard", "9999/9999"},
		"Unterminated":       {"--worker", "it's"},
		"command is empty":   {"--worker", " "},
		"no-such-worker-cmd": {"--worker", "no-such-worker-cmd"},
	} {
		code, stdout, stderr := runConform(t, args...)
		require.Equal(t, exitBadInput, code, args)
		require.Empty(t, stdout, args)
		require.Contains(t, stderr, cause, args)
	}
}
