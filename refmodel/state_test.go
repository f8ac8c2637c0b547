package refmodel_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

func applyAll(t *testing.T, s refmodel.State, calls ...history.Call) refmodel.State {
	t.Helper()
	for _, c := range calls {
		next, breach := s.Apply(&c)
		require.Nil(t, breach)
		require.Len(t, next, 1)
		s = next[0]
	}
	return s
}

func TestAMessageClimbsByHiddenSteps(t *testing.T) {
	start := applyAll(t, refmodel.Initial(refmodel.Strict()), openA, openB, send, recv)
	before := start.AppendKey(nil)

	var taken []refmodel.StepKind
	succeedsAfter := 0
	for s := start; len(s.Steps()) > 0; {
		if next, _ := s.Apply(&sendDone); next == nil {
			succeedsAfter++
		}
		step := s.Steps()[0]
		s, taken = s.Take(step), append(taken, step.Kind)
	}
	require.Equal(t, []refmodel.StepKind{refmodel.Copy, refmodel.Arrive, refmodel.Process, refmodel.Claim,
		refmodel.Match, refmodel.Place}, taken)
	require.Equal(t, refmodel.Match, taken[succeedsAfter-1])
	require.Equal(t, before, start.AppendKey(nil), "a state must never change")
}

func TestAPutMovesItsBytesAndCountsByHiddenSteps(t *testing.T) {
	counted := history.Call{Op: history.Open, Endpoint: "A", Binding: &history.Binding{}}
	counted.Binding.Counters[ofi.CountWrite] = "w"
	bytes := func(b ...byte) history.Content { return history.Content{Bytes: b} }
	s := applyAll(t, refmodel.Initial(refmodel.Strict()), counted, openB,
		history.Call{Op: history.Register, Endpoint: "B", Len: 9, OneSided: &history.OneSided{Region: "m", Access: ofi.RemoteWrite, Content: bytes(0)}},
		history.Call{Op: history.Put, Endpoint: "A", Peer: "B", Context: 1, Len: 9, Level: ofi.LevelDelivery, OneSided: &history.OneSided{Content: bytes(1)}})
	look := history.Call{Op: history.Look, Endpoint: "B", Len: 2, OneSided: &history.OneSided{Region: "m", Remote: ofi.Remote{Addr: 7}}}

	var story []string
	for len(s.Steps()) > 0 {
		step := s.Steps()[0]
		s = s.Take(step)
		require.Equal(t, [3]any{ofi.Addr("A"), ofi.Addr("B"), ofi.Context(1)}, [3]any{step.From, step.Endpoint, step.Context})
		story = append(story, fmt.Sprintf("%v%s %d+%d %x", step.Kind, step.Counter, step.Offset, step.Len, s.Answers(look)[0].OneSided.Content.Bytes))
	}
	require.Equal(t, []string{"Copy 0+0 0000", "Arrive 0+0 0000", "Write 0+8 0100", "Write 8+1 0101", "Land 0+0 0101", "CountLocalw 0+0 0101"}, story)

	count := s.Answers(history.Call{Op: history.Count, Endpoint: "A", OneSided: &history.OneSided{Counter: "w"}})[0]
	require.Equal(t, ofi.Some[uint64](1), count.OneSided.Value)
	look.OneSided.Content = bytes(0)
	_, breach := s.Apply(&look)
	require.EqualError(t, breach, `remote-bytes: a look saw 00 at address 7 of region "m", which holds 01 there.`)
}

func TestEqualIgnoresTheOrderOfIndependentCalls(t *testing.T) {
	initial := refmodel.Initial(refmodel.Strict())
	one, other := applyAll(t, initial, openA, openB, send, recv), applyAll(t, initial, openB, recv, openA, send)
	require.True(t, one.Equal(other))
	require.Equal(t, one.AppendKey(nil), other.AppendKey(nil))
	require.False(t, one.Equal(one.Take(one.Steps()[0])))
}

func TestRulesRoundTripByName(t *testing.T) {
	for _, rule := range refmodel.Rules() {
		parsed, err := refmodel.ParseRule(rule.String())
		require.NoError(t, err)
		require.Equal(t, rule, parsed)
		require.NotEmpty(t, rule.Statement())
		require.True(t, rule.StrictOnly() || rule.ManPage() != "", "%v binds libfabric, so it needs a man page", rule)
	}
	_, err := refmodel.ParseRule("twice")
	require.ErrorContains(t, err, `unknown rule "twice"`)
}
