package check_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// script is a long timed history, one call after another.
type script struct{ history.History }

func (s *script) add(calls ...history.Call) {
	for _, c := range calls {
		c.Start, c.End = int64(len(s.Calls)), int64(len(s.Calls))
		s.Calls = append(s.Calls, c)
	}
}

// requireFindings checks the script with work in proportion to its length, by how often the limit is asked.
func (s *script) requireFindings(t *testing.T, rules ...contract.Rule) {
	s.Timed = true
	tp, err := tape.Of(&s.History)
	require.NoError(t, err)
	got, _ := check.RunUntil(tp, check.Options{Profile: contract.Profile(refmodel.Libfabric())}, 20*tp.Len())
	require.Empty(t, got.Stopped)
	var found []contract.Rule
	for _, f := range got.Findings {
		found = append(found, f.Rule)
	}
	require.Equal(t, rules, found)
}

func received(entry history.Entry) history.Call {
	entry.Kind = ofi.EntryRecv
	return history.Call{Op: history.Read, Endpoint: "R", Entries: []history.Entry{entry}}
}

// MPI's receives from any source name no sender, and only the CQ data tells them apart.
func TestAFloodOfEqualMessagesFromTwoSenders(t *testing.T) {
	const n = 3000
	var s script
	s.add(history.Call{Op: history.Open, Endpoint: "R"})
	for from := range uint64(2) {
		s.add(history.Call{Op: history.Open, Endpoint: ofi.Addr(fmt.Sprint(from))})
		for range n {
			s.add(history.Call{Op: history.Send, Endpoint: ofi.Addr(fmt.Sprint(from)), Peer: "R", Len: 4, Data: ofi.Some(from), Inject: true, Quiet: true})
		}
	}
	for i := range 2 * n {
		s.add(history.Call{Op: history.Recv, Endpoint: "R", Context: ofi.Context(1 + i), Len: 4})
	}
	for i := range 2 * n {
		s.add(received(history.Entry{Entry: ofi.Entry{Context: ofi.Context(1 + i), Len: 4, Data: ofi.Some(uint64(1 - i/n))}}))
	}
	s.requireFindings(t)
}

func TestFaultsLongAfterARemove(t *testing.T) {
	var s script
	insert := func(index uint64) history.Call {
		return history.Call{Op: history.Insert, AV: "v", Peer: "R", Index: ofi.Some(index)}
	}
	remove := history.Call{Op: history.Remove, AV: "v", Peer: "R"}
	s.add(history.Call{Op: history.Open, Endpoint: "R"}, history.Call{Op: history.Open, Endpoint: "S", Binding: &history.Binding{AV: "v"}}, insert(0), remove, insert(0))
	const n = 4000
	for id := range history.MsgID(n) {
		s.add(history.Call{Op: history.Recv, Endpoint: "R", Context: 1}, history.Call{Op: history.Send, Endpoint: "S", Peer: "R", Context: 1, Msg: id + 1},
			received(history.Entry{Entry: ofi.Entry{Context: 1, Data: ofi.Optional[uint64]{Present: id == n-1}}, Msg: id + 1}),
			history.Call{Op: history.Read, Endpoint: "S", Entries: []history.Entry{{Entry: ofi.Entry{Context: 1}}}})
	}
	s.add(remove, insert(1))
	s.requireFindings(t, contract.RemoteData, contract.Address)
}
