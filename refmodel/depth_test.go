package refmodel_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/workload"
	"github.com/ofispec/ofispec/refmodel"
)

func pattern(name string, size int) []history.Call {
	patterns := workload.Patterns()
	return patterns[slices.IndexFunc(patterns, func(p workload.Pattern) bool { return p.Name == name })].History(size, workload.Variant{}).Calls
}

func receipts(answers []history.Call) (entries []history.Entry) {
	for _, answer := range answers {
		if len(answer.Entries) > 0 && answer.Entries[0].Msg != 0 {
			entries = append(entries, answer.Entries[0])
		}
	}
	return entries
}

// Two senders race for 64 receives, whose entries are read in reverse.
func TestOracleFollowsManyMessagesInFlight(t *testing.T) {
	const messages = 64
	oracle, first := refmodel.NewOracle(refmodel.Libfabric()), true
	for _, call := range pattern("wildcards", messages) {
		if len(call.Entries) > 0 && call.Entries[0].Msg != 0 {
			offered := receipts(oracle.Answers(history.Call{Op: history.Read, Endpoint: call.Endpoint}))
			require.Contains(t, offered, call.Entries[0])
			if first {
				// Either sender's kth message can be in the kth receive, or in any of the next 32.
				require.Len(t, offered, messages*(messages/2+1))
			}
			wrong := call
			wrong.Entries = []history.Entry{call.Entries[0]}
			if wrong.Entries[0].Msg, wrong.Entries[0].Source = 1, ""; first {
				requireBreach(t, refmodel.MatchOrder, oracle.Observe(wrong))
			}
			first = false
		}
		require.NoError(t, oracle.Observe(call))
	}
}

func TestOracleFollowsALongRun(t *testing.T) {
	observeAll(t, refmodel.Strict(), pattern("ring", 40)...)
	observeAll(t, refmodel.Strict(), pattern("unexpected", 500)...)
}
