package onesided_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/check/onesided"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/harness/workload"
	"github.com/ofispec/ofispec/ofi"
)

func busy(calls int) *history.History {
	return workload.OneSided(workload.Shape{Calls: calls, Threads: 8, Endpoints: 4, Backlog: 64}, workload.Awaited)
}

func TestLongPatternsHaveJustTheirFault(t *testing.T) {
	for _, p := range workload.MemoryPatterns() {
		legal, faulty := run(t, p.History(3000, false), check.Options{}), p.History(3000, true)
		assert.Equal(t, check.OK, legal.Verdict(), "%s: %+v", p.Name, legal)
		if found := run(t, faulty, check.Options{}).Findings; assert.Len(t, found, 1, p.Name) {
			assert.Equal(t, len(faulty.Calls)+1, found[0].Line, p.Name)
		}
	}
}

// Far into a history the monitor has no effort to spare, and must find these by its bounds alone.
func TestFaultsLateInABusyHistoryAreFound(t *testing.T) {
	h := busy(40_000)
	report := run(t, h, check.Options{})
	require.Equal(t, check.OK, report.Verdict(), "%+v", report)
	require.Empty(t, report.Notes)
	var planted []int
	plant := func(from int, change func(*history.Call) bool) {
		for !change(&h.Calls[from]) {
			from++
		}
		planted = append(planted, from+2)
	}
	plant(36_000, func(c *history.Call) bool {
		if c.Op == history.Look {
			c.OneSided.Content = history.Content{Word: ofi.Some[uint64](12345)}
		}
		return c.Op == history.Look
	})
	plant(37_000, func(c *history.Call) bool {
		fetched := len(c.Entries) == 1 && c.Entries[0].Old.Present
		if fetched {
			c.Entries[0].Old.Value += 50_000
		}
		return fetched
	})
	plant(38_000, func(c *history.Call) bool {
		if c.Op == history.Count {
			c.OneSided.Value.Value += 100
		}
		return c.Op == history.Count
	})
	var lines []int
	for _, f := range run(t, h, check.Options{}).Findings {
		lines = append(lines, f.Line)
	}
	assert.Equal(t, planted, lines)
}

// held returns how many bytes a monitor holds after some calls.
func held(t *testing.T, h *history.History, n int) int64 {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	names := &calls.Names{}
	s := onesided.NewSequence(profileOf(t, h), names)
	before := heap()
	for i := range h.Calls[:n] {
		require.Nil(t, s.Take(tape.Split(nil, &h.Calls[i], names)))
	}
	defer runtime.KeepAlive(h)
	defer runtime.KeepAlive(s)
	return heap() - before
}

func TestMemoryDoesNotFollowTheLength(t *testing.T) {
	steady := map[string]*history.History{"messages": workload.Concurrent(workload.Shape{Calls: 20_000, Threads: 8, Endpoints: 4, Backlog: 8})}
	for _, p := range workload.MemoryPatterns() {
		if p.Name == "hot lock" || p.Name == "one key" {
			steady[p.Name] = p.History(10_000, false)
		}
	}
	require.Len(t, steady, 3)
	for name, h := range steady {
		assert.Less(t, held(t, h, 20_000), held(t, h, 5_000)+200_000, name)
	}
}

// It has more quiet puts than the monitor would hold, and no idle: only the waits show that they have landed.
func TestBytesAreJudgedLateInACountedHistory(t *testing.T) {
	h := workload.OneSided(workload.Shape{Calls: 150_000, Threads: 8, Endpoints: 4, Backlog: 64}, workload.Counted)
	late := 149_000 + slices.IndexFunc(h.Calls[149_000:], func(c history.Call) bool { return c.Op == history.Look })
	h.Calls[late].OneSided.Content.Bytes = []byte{0} // as it was at the register
	breaches, notes := watch(t, h)
	require.Len(t, breaches, 1)
	assert.Equal(t, late+2, breaches[0].Action.Line)
	assert.Empty(t, notes)
}

func TestAnEndlessBacklogIsAbandonedUntilAnIdle(t *testing.T) {
	h := workload.OneSided(workload.Shape{Calls: 150_000, Threads: 8, Endpoints: 4, Backlog: 64}, workload.Blind)
	end := h.Calls[len(h.Calls)-1].End
	for i := range int64(2) {
		h.Calls = append(h.Calls, history.Call{Op: history.Look, Endpoint: "E0", Len: 1, Start: end + 1 + i, End: end + 1 + i, OneSided: &history.OneSided{
			Region: "window", Content: history.Content{Bytes: []byte{byte(i)}},
		}})
	}
	breaches, notes := watch(t, h)
	require.Len(t, breaches, 1)
	assert.Equal(t, len(h.Calls)+1, breaches[0].Action.Line)
	assert.Contains(t, fmt.Sprint(notes), "had shown no landing")
}

func wrongLooks(n int) *history.History {
	h := &history.History{Calls: []history.Call{
		{Op: history.Open, Endpoint: "B"},
		{Op: history.Register, Endpoint: "B", Len: n, OneSided: &history.OneSided{Region: "m", Content: history.Content{Bytes: []byte{0}}}},
	}}
	for i := range uint64(n) {
		h.Calls = append(h.Calls, history.Call{Op: history.Look, Endpoint: "B", Len: 1, OneSided: &history.OneSided{
			Region: "m", Remote: ofi.Remote{Addr: i}, Content: history.Content{Bytes: []byte{1}},
		}})
	}
	return h
}

func TestOnlyFindingsThatCountEndTheCheck(t *testing.T) {
	report := run(t, wrongLooks(300), check.Options{})
	assert.Len(t, report.Findings, 100)
	assert.Contains(t, report.Stopped, "too many findings")

	report = run(t, wrongLooks(300), check.Options{Waive: 1 << contract.RemoteBytes})
	assert.Len(t, report.Findings, 300)
	assert.Equal(t, check.OK, report.Verdict())
}

func TestAnInterruptedCheckIsNotOK(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	report := run(t, wrongLooks(300), check.Options{Budget: budget.Budget{Context: ctx}})
	assert.Equal(t, check.Unknown, report.Verdict())
	assert.NotEmpty(t, report.Stopped)
}

func BenchmarkBusy(b *testing.B) {
	h := busy(300_000)
	b.ReportAllocs()
	for b.Loop() {
		watch(b, h)
	}
}
