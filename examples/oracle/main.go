// Oracle asks the model, call by call, whether a result is legal and what else would have been.
package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

func main() {
	sendDone := []history.Entry{{Entry: ofi.Entry{Kind: ofi.EntrySend, Context: 1}}}
	oracle := refmodel.NewOracle(refmodel.Strict())
	for _, call := range []history.Call{
		{Op: history.Open, Endpoint: "A"},
		{Op: history.Open, Endpoint: "B"},
		{Op: history.Send, Endpoint: "A", Peer: "B", Context: 1, Len: 8, Level: ofi.LevelMatch},
		{Op: history.Read, Endpoint: "A", Entries: sendDone}, // too soon
		{Op: history.Recv, Endpoint: "B", Context: 2, Len: 8},
		{Op: history.Read, Endpoint: "A", Entries: sendDone},
	} {
		legal, _ := json.Marshal(oracle.Answers(call))
		// A forbidden call leaves the oracle as it was. breach.Story() tells what is wrong with it.
		if breach, ok := errors.AsType[*refmodel.Breach](oracle.Observe(call)); ok {
			fmt.Printf("%s: breaks %s\n  legal instead: %s\n", call.Op, breach.Rule, legal)
		} else {
			fmt.Printf("%s: legal\n", call.Op)
		}
	}
}
