package modelcheck_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/modelcheck"
)

// table is a model given by its edges: table[state][action] is the next state.
type table []map[rune]int

type (
	properties = modelcheck.Properties[int, rune]
	predicates = []modelcheck.Predicate[int]
)

func (table) Initial() int                           { return 0 }
func (table) AppendActions(buf []rune, _ int) []rune { return append(buf, 'a', 'b', 'c') }
func (table) AppendKey(buf []byte, s int) []byte     { return append(buf, byte(s)) }

func (m table) Next(s int, a rune) (int, bool) {
	next, ok := m[s][a]
	return next, ok
}

// counter counts up to its limit, with keys of the given length.
type counter struct{ limit, keyLen int }

func (counter) Initial() int                           { return 0 }
func (counter) AppendActions(buf []rune, _ int) []rune { return append(buf, '+') }
func (c counter) Next(s int, _ rune) (int, bool)       { return s + 1, s < c.limit }

func (c counter) AppendKey(buf []byte, s int) []byte {
	return binary.AppendUvarint(append(buf, bytes.Repeat([]byte{7}, c.keyLen)...), uint64(s))
}

func is(state int) func(int) bool { return func(s int) bool { return s == state } }

func TestSafety(t *testing.T) {
	model := table{{'a': 1, 'b': 2}, {'a': 2}, {'c': 3}, {}}
	check := func(props properties) modelcheck.Result[rune] {
		return modelcheck.CheckPure(t.Context(), model, props, modelcheck.Options{})
	}

	stuck := check(properties{MayStop: is(0)})
	require.Equal(t, modelcheck.Deadlock, stuck.Outcome)
	require.Equal(t, &modelcheck.Trace[rune]{Actions: []rune("bc"), Loop: -1}, stuck.Trace)
	require.Equal(t, modelcheck.Passed, check(properties{MayStop: is(3)}).Outcome)

	atOnce := check(properties{Always: predicates{{Name: "One", Holds: is(1)}}})
	require.Equal(t, modelcheck.InvariantBroken, atOnce.Outcome)
	require.Equal(t, &modelcheck.Trace[rune]{Loop: -1}, atOnce.Trace)

	vacuous := check(properties{Sometimes: predicates{{Name: "Three", Holds: is(3)}, {Name: "Four", Holds: is(4)}}})
	require.Equal(t, modelcheck.Vacuous, vacuous.Outcome)
	require.Equal(t, "Four", vacuous.Property)
}

func TestLimitsAreNeverAPass(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for reason, run := range map[string]struct {
		ctx  context.Context
		opts modelcheck.Options
	}{
		"more than 99 states":         {t.Context(), modelcheck.Options{MaxStates: 99, Graph: true}},
		"deeper than 99 states":       {t.Context(), modelcheck.Options{MaxDepth: 99}},
		"more than 9 bytes of memory": {t.Context(), modelcheck.Options{MaxBytes: 9}},
		"context canceled":            {ended, modelcheck.Options{}},
	} {
		result := modelcheck.CheckPure(run.ctx, counter{limit: 99}, properties{}, run.opts)
		require.Equal(t, modelcheck.Incomplete, result.Outcome)
		require.Equal(t, reason, result.Reason)
		require.Nil(t, result.Graph)
	}
	exact := modelcheck.CheckPure(t.Context(), counter{limit: 99}, properties{}, modelcheck.Options{MaxStates: 100, MaxDepth: 100})
	require.Equal(t, modelcheck.Passed, exact.Outcome)
}

func TestProgressIsReported(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var reported modelcheck.Stats
	result := modelcheck.CheckPure(ctx, counter{limit: 1 << 30}, properties{}, modelcheck.Options{
		Progress: func(stats modelcheck.Stats) { reported = stats; cancel() },
	})
	require.Equal(t, result.States, reported.States)
}

func TestKeysLongerThanABlock(t *testing.T) {
	result := modelcheck.CheckPure(t.Context(), counter{limit: 199, keyLen: 70_000}, properties{}, modelcheck.Options{Graph: true})
	require.Equal(t, 200, result.States)
	for _, next := range result.Graph.Edges(198) {
		require.Equal(t, 199, next)
	}
}

// TestLivenessAgainstBruteForce compares the search by components with the
// definition, tried on every set of states, and checks each lasso step by step.
func TestLivenessAgainstBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[modelcheck.Outcome]int{}
	for range 3000 {
		model := make(table, 1+random.IntN(6))
		for s := range model {
			model[s] = map[rune]int{}
			for _, a := range "abc" {
				if random.IntN(4) > 0 {
					model[s][a] = random.IntN(len(model))
				}
			}
		}
		from, to := random.Uint(), random.Uint()&random.Uint()
		props := properties{LeadsTo: []modelcheck.LeadsTo[int]{
			{Name: "Trivial", To: func(int) bool { return true }},
			{Name: "Random", From: in(from), To: in(to)},
		}}
		for range random.IntN(4) {
			set := random.Uint()
			props.Fair = append(props.Fair, func(a rune) bool { return in(set)(int(a - 'a')) })
		}
		result := modelcheck.CheckPure(t.Context(), model, props, modelcheck.Options{})
		outcomes[result.Outcome]++
		require.Equal(t, model.starves(from, to, props.Fair), result.Outcome == modelcheck.LivenessBroken, "%v", model)
		if trace := result.Trace; trace != nil {
			states := modelcheck.StatesOf(t, model, trace)
			require.Equal(t, "Random", result.Property)
			require.Equal(t, states[trace.Loop], states[len(states)-1])
			owed := false
			for _, s := range states {
				owed = (owed || in(from)(s)) && !in(to)(s)
			}
			loop := states[trace.Loop:]
			require.True(t, owed && !slices.ContainsFunc(loop, in(to)))
			for _, set := range props.Fair {
				fair := slices.ContainsFunc(loop, func(s int) bool { return model.targets(s, set) == 0 })
				for i, a := range trace.Actions[trace.Loop:] {
					fair = fair || set(a) && loop[i] != loop[i+1]
				}
				require.True(t, fair, "%v", model)
			}
		}
	}
	require.Greater(t, outcomes[modelcheck.Passed], 500)
	require.Greater(t, outcomes[modelcheck.LivenessBroken], 500)
}

// Below, a uint is a set of states.
func in(set uint) func(int) bool { return func(s int) bool { return set>>s&1 != 0 } }

func (m table) targets(s int, actions func(rune) bool) (set uint) {
	for a, next := range m[s] {
		if actions(a) && next != s {
			set |= 1 << next
		}
	}
	return set
}

func (m table) reach(set, within uint) uint {
	for range m {
		for s := range m {
			if in(set)(s) {
				set |= m.targets(s, func(rune) bool { return true }) & within
			}
		}
	}
	return set
}

func (m table) starves(from, to uint, fair []func(rune) bool) bool {
	owing := m.reach(m.reach(1, ^uint(0))&from&^to, ^to)
	for loop := uint(1); loop < 1<<len(m); loop++ {
		var members []int
		for rest := loop; rest != 0; rest &= rest - 1 {
			members = append(members, bits.TrailingZeros(rest))
		}
		connected := !slices.ContainsFunc(members, func(s int) bool { return m.reach(1<<s, loop) != loop })
		unfair := slices.ContainsFunc(fair, func(set func(rune) bool) bool {
			return !slices.ContainsFunc(members, func(s int) bool { return m.targets(s, set) == 0 || m.targets(s, set)&loop != 0 })
		})
		if loop&^owing == 0 && connected && !unfair {
			return true
		}
	}
	return false
}
