package graph

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func canonical(t require.TestingT, g Graph) Canonical {
	c, err := g.Canonical()
	require.NoError(t, err)
	return c
}

func TestEqualCountsAreNotEnough(t *testing.T) {
	a := canonical(t, Graph{{{"x", 1}}, {{"y", 2}}, {{"z", 0}}})
	b := canonical(t, Graph{{{"x", 1}}, {{"y", 2}}, {{"z", 1}}})
	require.Equal(t, a.Summary().Nodes, b.Summary().Nodes)
	require.Equal(t, a.Summary().Edges, b.Summary().Edges)
	require.NotEqual(t, a.Summary().Digest, b.Summary().Digest)
	require.Equal(t, &Difference{Path: []string{"x", "y", "z"}, Step: "x", InFirst: true}, Diff(a, b))
	require.Equal(t, &Difference{Path: []string{"x", "y", "z"}, Step: "x"}, Diff(b, a))
}

func TestALabelWithTwoOutcomesIsRefused(t *testing.T) {
	_, err := Graph{{{"x", 1}}, {{"y", 2}, {"y", 3}}, {{"z", 2}}, {}}.Canonical()
	require.EqualError(t, err, `the step "y" has two different outcomes after ["x"]`)
}

func randomGraph(t *rapid.T) Graph {
	g := make(Graph, rapid.IntRange(1, 6).Draw(t, "nodes"))
	for n := range g {
		for _, label := range []string{"x", "y"} {
			if to := rapid.IntRange(-1, len(g)-1).Draw(t, "to"); to >= 0 {
				g[n] = append(g[n], Edge{label, to})
			}
		}
	}
	return g
}

func TestBookkeepingDoesNotShow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph(t)
		// The same graph, with a meaningless bit in each state.
		doubled := make(Graph, 2*len(g))
		for n := range doubled {
			for _, e := range rapid.Permutation(g[n/2]).Draw(t, "order") {
				doubled[n] = append(doubled[n], Edge{e.Label, 2*e.To + rapid.IntRange(0, 1).Draw(t, "bit")})
			}
		}
		require.Equal(t, canonical(t, g).Summary(), canonical(t, doubled).Summary())
	})
}

func TestDigestsDifferExactlyIfAStepDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := canonical(t, randomGraph(t)), canonical(t, randomGraph(t))
		require.Equal(t, a.Summary() == b.Summary(), Diff(a, b) == nil)
	})
}
