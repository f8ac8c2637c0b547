package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/workload"
	"github.com/ofispec/ofispec/refmodel"
)

// consult shows an oracle messages from two senders, all in flight at once and
// read in reverse. With ask, it first asks what each read may return.
func consult(messages int, ask bool) (calls int, took time.Duration, err error) {
	patterns := workload.Patterns()
	wildcards := patterns[slices.IndexFunc(patterns, func(p workload.Pattern) bool { return p.Name == "wildcards" })]
	h := wildcards.History(messages, workload.Variant{})

	oracle, start := refmodel.NewOracle(refmodel.Libfabric()), time.Now()
	for i, call := range h.Calls {
		if ask && call.Op == history.Read && !offers(oracle, call) {
			return i, time.Since(start), fmt.Errorf("the answers lack the entry of call %d", i+1)
		}
		if err := oracle.Observe(call); err != nil {
			return i, time.Since(start), err
		}
	}
	return len(h.Calls), time.Since(start), nil
}

func offers(oracle *refmodel.Oracle, read history.Call) bool {
	want := read.Entries[0]
	return slices.ContainsFunc(oracle.Answers(history.Call{Op: history.Read, Endpoint: read.Endpoint}), func(answer history.Call) bool {
		return slices.ContainsFunc(answer.Entries, func(e history.Entry) bool {
			return e.Kind == want.Kind && e.Context == want.Context && e.Msg == want.Msg && e.Err == want.Err
		})
	})
}
