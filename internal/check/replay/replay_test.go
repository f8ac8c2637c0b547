package replay_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/check/replay"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

const (
	openA = iota
	openB
	send
	recv
	received
	closeB
)

// witness returns a right one, in which A sends one message to B.
func witness() (moves []*plan.Move, names *calls.Names) {
	names = &calls.Names{}
	a, b, config := names.Of("A"), names.Of("B"), &calls.Extra{Config: calls.DefaultConfig()}
	for i, action := range []calls.Action{
		openA:    {Op: calls.Open, Endpoint: a, Extra: config},
		openB:    {Op: calls.Open, Endpoint: b, Extra: config},
		send:     {Op: calls.Send, Endpoint: a, Peer: b, Context: 1, Len: 8},
		recv:     {Op: calls.Recv, Endpoint: b, Context: 7, Len: 8},
		received: {Op: calls.Read, Endpoint: b, Context: 7, Len: 8, Kind: ofi.EntryRecv, Flags: calls.Answered},
		closeB:   {Op: calls.Close, Endpoint: b},
	} {
		action.Start, action.End, action.Line = int64(i), int64(i), i+1
		moves = append(moves, &plan.Move{Op: infer.NewOp(&action), Departs: i == closeB})
	}
	m, r := moves[send].Op, moves[recv].Op
	moves[received].Message, moves[received].Receive = m, r
	moves[received].Steps = []plan.Step{{Kind: contract.Claim, Message: m, Receive: r}, {Kind: contract.Place, Message: m}}
	return moves, names
}

func TestOnlyARunOfTheContractReplays(t *testing.T) {
	type moves = []*plan.Move
	for complaint, spoil := range map[string]func(moves) moves{
		"":                      func(m moves) moves { return m },
		"has 5 of the 6":        func(m moves) moves { return m[:closeB] },
		"in the witness twice":  func(m moves) moves { return slices.Insert(m, recv, m[send]) },
		"out of order":          func(m moves) moves { m[send], m[recv] = m[recv], m[send]; return m },
		"skipped, but returned": func(m moves) moves { m[closeB].Skipped = true; return m },
		"not enabled":           func(m moves) moves { m[received].Steps = m[received].Steps[1:]; return m },
		"breaks payload":        func(m moves) moves { m[received].Steps = m[received].Steps[:1]; return m },
		"breaks match-order":    func(m moves) moves { m[received].Steps, m[recv].Op.Flags = nil, calls.Tagged; return m },
		"decided too late":      func(m moves) moves { m[received].Steps[0].Late = true; return m },
	} {
		all, names := witness()
		r := replay.Start(contract.Profile{}, names)
		require.NoError(t, r.Add(spoil(all), 0))
		if err := r.Finish(nil, closeB+1); complaint == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, complaint)
		}
	}
}
