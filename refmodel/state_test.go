package refmodel_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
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
