package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/harness/workload"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

func TestAnArrayOnOneLineGivesTheSameFindings(t *testing.T) {
	clean, err := os.ReadFile(example("once.illegal"))
	require.NoError(t, err)
	want := ofispec(t.Context(), bytes.NewReader(clean), "check", "-")
	got := ofispec(t.Context(), strings.NewReader("["+strings.ReplaceAll(string(clean), "\n", ",")+"]"), "check", "-")
	assert.Equal(t, want.stdout, got.stdout)
	assert.Contains(t, got.stdout, `{"op":"read"`)
	assert.Contains(t, got.stderr, "several objects")
}

func TestMemoryLimitEndsAFileWithNoEnd(t *testing.T) {
	got := ofispec(t.Context(), &endlessNames{}, "check", "--memory-limit", "32MiB", "-")
	assert.Equal(t, 4, got.code)
	assert.Contains(t, got.stdout, "over the memory limit of 32 MiB while reading")
}

// endlessNames is a file in which every line names another endpoint.
type endlessNames struct {
	bytes.Buffer
	lines int64
}

func (e *endlessNames) Read(p []byte) (int, error) {
	for ; e.Len() < len(p); e.lines++ {
		e.WriteString(`{"op":"read","ep":"` + humanize.Comma(e.lines) + "\"}\n")
	}
	return e.Buffer.Read(p)
}

func TestAPageOfAHugeHistoryIsAnExcerpt(t *testing.T) {
	long, err := tape.Of(workload.Concurrent(workload.Shape{Calls: 25_000, Threads: 4, Endpoints: 2, Backlog: 4}))
	require.NoError(t, err)
	report := checkReport{File: "long", Result: linearizability.Result{
		Verdict:  linearizability.Violation,
		Findings: []linearizability.Finding{{Rule: refmodel.Once, Line: 3456, Lines: []int{1234, 3456}}},
	}}
	path := filepath.Join(t.TempDir(), "run.html")
	require.NoError(t, report.writePage(t.Context(), path, long))
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, want := range []string{"an excerpt of its 25,0", ">1234<", ">3456<"} {
		assert.True(t, bytes.Contains(page, []byte(want)), want)
	}
}

func TestProgressBar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		show, erase := newProgressBar(&screen).phase("checking", humanize.Comma)
		show(1, 4000)
		assert.Empty(t, screen.String(), "quick work draws nothing")

		time.Sleep(time.Second)
		show(1000, 4000)
		show(1001, 4000)
		erase()
		time.Sleep(time.Second)
		show(2000, 4000)
		const line = "checking [=====               ] 1,000 of 4,000"
		assert.Equal(t, "\r"+line+"\r\r"+strings.Repeat(" ", len(line))+"\r", screen.String())
	})
}
