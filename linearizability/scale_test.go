package linearizability_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/workload"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// longCalls is enough for the checker to have forgotten the start, and put its planner aside.
const longCalls = 12_000

var shapes = map[string]workload.Shape{
	"plain":  {Threads: 8, Endpoints: 4, Backlog: 64},
	"pair":   {Threads: 8, Endpoints: 2, Backlog: 64},
	"reused": {Threads: 8, Endpoints: 4, Backlog: 64, ReuseContexts: true},
	"tagged": {Threads: 8, Endpoints: 4, Backlog: 64, Tags: 3},
	"multi":  {Threads: 8, Endpoints: 4, Backlog: 16, Slices: 4},
}

func long(shape workload.Shape) *history.History {
	shape.Calls = longCalls
	return workload.Concurrent(shape)
}

func check(t *testing.T, h *history.History, opts linearizability.Options) linearizability.Result {
	t.Helper()
	result, err := linearizability.Check(t.Context(), h, opts)
	require.NoError(t, err)
	return result
}

func TestLongLegalHistories(t *testing.T) {
	for name, shape := range shapes {
		for _, profile := range []history.ProfileName{history.Strict, history.Libfabric} {
			t.Run(name+"/"+string(profile), func(t *testing.T) {
				h := long(shape)
				result := check(t, h, linearizability.Options{Profile: profile})
				require.Equal(t, linearizability.OK, result.Verdict, "%+v", result)
				require.Equal(t, len(h.Calls), result.Checked)
				workload.DropIDs(h)
				require.Equal(t, result, check(t, h, linearizability.Options{Profile: profile}), "with no ids")
			})
		}
	}
}

func TestLongOneSidedHistories(t *testing.T) {
	shape := workload.Shape{Calls: longCalls, Threads: 8, Endpoints: 4, Backlog: 64}
	for _, style := range []workload.Style{workload.Awaited, workload.Counted, workload.Blind} {
		t.Run(style.String(), func(t *testing.T) {
			result := check(t, workload.OneSided(shape, style), linearizability.Options{})
			require.Equal(t, linearizability.OK, result.Verdict, "%+v", result)
			for _, fault := range workload.OneSidedFaults() {
				if fault.NeedsIDs && style == workload.Blind || testing.Short() {
					continue
				}
				h := workload.OneSided(shape, style)
				fault.Plant(h, longCalls-1500)
				result := check(t, h, linearizability.Options{})
				require.Equal(t, linearizability.Violation, result.Verdict, "%s: %+v", fault.Name, result)
			}
		})
	}
}

func TestOneFaultInALongHistory(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	for name, shape := range shapes {
		for _, fault := range workload.Faults() {
			omits := fault.Name == "silent" || fault.Name == "lost"
			if omits && shape.ReuseContexts {
				continue // the application would seem to repost a context still in use
			}
			t.Run(name+"/"+fault.Name, func(t *testing.T) {
				h := long(shape)
				line := fault.Plant(h, longCalls-1500) + 2
				result := check(t, h, linearizability.Options{})
				require.Equal(t, linearizability.Violation, result.Verdict, "%+v", result)
				if !omits { // an omission shows only later
					require.Equal(t, line, result.Findings[0].Line, "%+v", result)
				}
				if workload.DropIDs(h); !fault.NeedsIDs {
					require.Equal(t, linearizability.Violation, check(t, h, linearizability.Options{}).Verdict, "with no ids")
				}
			})
		}
	}
}

func TestWaivingOneOfTwoFaultsLeavesTheOther(t *testing.T) {
	faults := slices.DeleteFunc(workload.Faults(), func(f workload.Fault) bool { return f.Name != "twice" && f.Name != "corrupt" && f.Name != "refused" })
	for i, first := range faults {
		h := long(shapes["plain"])
		first.Plant(h, longCalls/2)
		line := faults[(i+1)%len(faults)].Plant(h, longCalls-1500) + 2
		waived := check(t, h, linearizability.Options{}).Findings[0].Rule
		result := check(t, h, linearizability.Options{Waive: []refmodel.Rule{waived}})
		require.Equal(t, linearizability.Violation, result.Verdict, "%+v", result)
		require.Len(t, result.Findings, 2)
		require.Equal(t, line, result.Findings[1].Line)
		require.Equal(t, len(h.Calls), result.Checked)
	}
}

func TestHardPatternsAreDecided(t *testing.T) {
	for _, p := range workload.Patterns() {
		for _, v := range []workload.Variant{{}, {NoIDs: true}, {Fault: true}, {Fault: true, NoIDs: true}} {
			if p.Name == "endpoints" && v != (workload.Variant{}) {
				continue // it is long at any size
			}
			want, h := linearizability.OK, p.History(min(p.Small, 1500), v)
			if v.Fault {
				want = linearizability.Violation
			}
			result := check(t, h, linearizability.Options{})
			require.Equal(t, want, result.Verdict, "%s %+v: %+v", p.Name, v, result)
			require.Equal(t, len(h.Calls), result.Checked, "%s %+v", p.Name, v)
		}
	}
}

func TestHistoriesWithoutIDsOrContexts(t *testing.T) {
	for _, depth := range []int{1, 16} {
		require.Equal(t, linearizability.OK, check(t, workload.PingPong(longCalls, depth), linearizability.Options{}).Verdict)

		h := workload.PingPong(longCalls, depth)
		last := &h.Calls[len(h.Calls)-2]
		last.Entries = append(last.Entries, last.Entries[0])
		result := check(t, h, linearizability.Options{})
		require.Equal(t, linearizability.Violation, result.Verdict, "%+v", result)
		require.Equal(t, len(h.Calls), result.Findings[0].Line)
	}
}

func TestLimitsGiveUnknown(t *testing.T) {
	h := long(shapes["plain"])
	expired, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	result, err := linearizability.Check(expired, h, linearizability.Options{})
	require.NoError(t, err)
	require.Equal(t, linearizability.Unknown, result.Verdict)
	require.Contains(t, result.Reason, "out of time at line")
	require.Less(t, result.Checked, len(h.Calls))

	runtime.GC() // the live heap is known only after a collection
	result = check(t, h, linearizability.Options{MemoryLimit: 1})
	require.Equal(t, linearizability.Unknown, result.Verdict)
	require.Contains(t, result.Reason, "memory limit")
}

func BenchmarkCheck(b *testing.B) {
	shape := shapes["plain"]
	shape.Calls = 200_000
	h := workload.Concurrent(shape)
	for b.Loop() {
		result, err := linearizability.Check(b.Context(), h, linearizability.Options{})
		require.NoError(b, err)
		require.Equal(b, linearizability.OK, result.Verdict)
	}
}
