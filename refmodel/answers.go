package refmodel

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/ofi"
)

// question returns a call without its result.
func question(call history.Call) *history.Call {
	call.Result, call.Unreturned, call.Entries, call.Events, call.Found = ofi.OK, false, nil, nil, nil
	return &call
}

// answered returns the call once with each of the results.
func answered(call history.Call, results []calls.Action, names *calls.Names) (answers []history.Call) {
	for i := range results {
		answer, result := *question(call), tape.Join(results[i:i+1], names)
		answer.Result, answer.Entries, answer.Events, answer.Found = result.Result, result.Entries, result.Events, result.Found
		answer.Credits, answer.OneSided = result.Credits, result.OneSided
		answers = append(answers, answer)
	}
	return answers
}
