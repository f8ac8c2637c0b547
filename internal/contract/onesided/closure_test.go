package onesided_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/refmodel"
)

var strict, libfabric = contract.Profile(refmodel.Strict()), contract.Profile(refmodel.Libfabric())

func parse(t *testing.T, names *calls.Names, lines ...string) (actions []calls.Action) {
	t.Helper()
	h, warnings, err := history.Parse(strings.NewReader(`{"ofispec":2}` + "\n" + strings.Join(lines, "\n")))
	require.NoError(t, err)
	require.Empty(t, warnings)
	for i := range h.Calls {
		actions = tape.Split(actions, &h.Calls[i], names)
	}
	return actions
}

func keyOf(s *onesided.State) string { return string(s.AppendKey(nil, &contract.Lens{})) }

// closure returns the states, and all that hidden steps lead to.
func closure(states []*onesided.State) (all []*onesided.State) {
	known := map[string]bool{}
	add := func(s *onesided.State) {
		if key := keyOf(s); !known[key] {
			known[key], all = true, append(all, s)
		}
	}
	for _, s := range states {
		add(s)
	}
	for done := 0; done < len(all); {
		s := all[done]
		for _, step := range s.Steps(nil) {
			next := s.Clone(false)
			next.Take(step)
			add(next)
		}
		done++
	}
	return all
}

// refusal follows every run through some lines. It returns how many actions are left at the
// first that no run allows, and the rules that they break with it.
func refusal(t *testing.T, p contract.Profile, lines ...string) (left int, broken contract.RuleSet) {
	t.Helper()
	names := &calls.Names{}
	actions, states := parse(t, names, lines...), []*onesided.State{onesided.New(p, names, false)}
	for i := range actions {
		var next []*onesided.State
		broken = 0
		for _, s := range closure(states) {
			for about := range s.Core.Subjects(&actions[i]) {
				after := s.Clone(false)
				rules, _ := after.Apply(&actions[i], about, 0)
				if broken |= rules; rules == 0 {
					next = append(next, after)
				} else {
					require.Equal(t, keyOf(s), keyOf(after), "an action that is refused must change nothing")
					require.NotContains(t, contract.Gravest(s.Breaches(&actions[i], about)).Story, "%!")
				}
			}
		}
		if states = next; next == nil {
			return len(actions) - i, broken
		}
	}
	return 0, 0
}
