package modelcheck_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/internal/specs/modelcheck"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// twoPhase is two-phase commit as Gray and Lamport specify it, whose state
// counts are well known. A hasty coordinator does not wait for the last manager.
type twoPhase struct {
	managers int
	hasty    bool
}

type phase uint8

const (
	working phase = iota
	prepared
	committed
	aborted
)

type commitState struct {
	managers    [10]phase
	coordinator phase
	sent, heard uint16 // "prepared" messages, by manager
}

type commitVerb uint8

const (
	decideCommit commitVerb = iota
	decideAbort
	hear
	prepare
	giveUp
	obey
)

type commitAction struct {
	verb    commitVerb
	manager uint8
}

func (twoPhase) Initial() commitState { return commitState{} }

func (m twoPhase) AppendActions(buf []commitAction, _ commitState) []commitAction {
	buf = append(buf, commitAction{verb: decideCommit}, commitAction{verb: decideAbort})
	for i := range uint8(m.managers) {
		buf = append(buf, commitAction{hear, i}, commitAction{prepare, i}, commitAction{giveUp, i}, commitAction{obey, i})
	}
	return buf
}

func (m twoPhase) Next(s commitState, a commitAction) (commitState, bool) {
	undecided, bit, was := s.coordinator == working, uint16(1)<<a.manager, s.managers[a.manager]
	switch a.verb {
	case decideCommit:
		all := uint16(1)<<m.managers - 1
		s.coordinator = committed
		return s, undecided && (s.heard == all || m.hasty && s.heard == all>>1)
	case decideAbort:
		s.coordinator = aborted
		return s, undecided
	case hear:
		s.heard |= bit
		return s, undecided && s.sent&bit != 0
	case prepare:
		s.managers[a.manager], s.sent = prepared, s.sent|bit
		return s, was == working
	case giveUp:
		s.managers[a.manager] = aborted
		return s, was == working
	default:
		s.managers[a.manager] = s.coordinator
		return s, !undecided
	}
}

func (m twoPhase) AppendKey(buf []byte, s commitState) []byte {
	for _, p := range s.managers[:m.managers] {
		buf = append(buf, byte(p))
	}
	return append(buf, byte(s.coordinator), byte(s.sent), byte(s.sent>>8), byte(s.heard), byte(s.heard>>8))
}

type commitProperties = modelcheck.Properties[commitState, commitAction]

var consistent = commitProperties{Always: []modelcheck.Predicate[commitState]{{
	Name: "Consistent",
	Holds: func(s commitState) bool {
		return !slices.Contains(s.managers[:], committed) || !slices.Contains(s.managers[:], aborted)
	},
}}}

func TestTwoPhaseCommitHasItsKnownSize(t *testing.T) {
	for managers, states := range map[int]int{3: 288, 5: 8832, 7: 296448} {
		t.Run(fmt.Sprint(managers), func(t *testing.T) {
			result := modelcheck.CheckPure(t.Context(), twoPhase{managers: managers}, consistent, modelcheck.Options{})
			require.Equal(t, modelcheck.Passed, result.Outcome)
			require.Equal(t, states, result.States)
			require.Equal(t, 3*managers+2, result.Depth)
		})
	}
}

func TestCounterexampleIsShortestAndTheSameForAnyWorkers(t *testing.T) {
	model := twoPhase{managers: 6, hasty: true}
	alone := modelcheck.CheckPure(t.Context(), model, consistent, modelcheck.Options{Workers: 1})
	require.Equal(t, modelcheck.InvariantBroken, alone.Outcome)
	require.Equal(t, "Consistent", alone.Property)
	// Five managers prepare and are heard; then a decision, one that obeys and one that gives up.
	require.Len(t, alone.Trace.Actions, 5*2+3)
	require.False(t, consistent.Always[0].Holds(modelcheck.StatesOf(t, model, alone.Trace)[13]))
	for _, workers := range []int{2, 7, 100} {
		require.Equal(t, alone, withBytes(modelcheck.CheckPure(t.Context(), model, consistent, modelcheck.Options{Workers: workers}), alone.Bytes))
	}
}

// withBytes hides the one figure that depends on the hash seed.
func withBytes[A comparable](r modelcheck.Result[A], bytes int64) modelcheck.Result[A] {
	r.Bytes = bytes
	return r
}

func TestGraphIsTheSameForAnyWorkers(t *testing.T) {
	run := func(workers int) *modelcheck.Graph[commitAction] {
		return modelcheck.CheckPure(t.Context(), twoPhase{managers: 5}, consistent, modelcheck.Options{Workers: workers, Graph: true}).Graph
	}
	alone := run(1)
	require.Equal(t, 8832, alone.Len())
	require.Equal(t, alone, run(5))
}

func BenchmarkTwoPhaseCommit(b *testing.B) {
	for b.Loop() {
		result := modelcheck.CheckPure(b.Context(), twoPhase{managers: 8}, consistent, modelcheck.Options{})
		b.ReportMetric(float64(result.Bytes)/float64(result.States), "B/state")
	}
}
