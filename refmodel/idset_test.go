package refmodel

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
)

func TestIDSetMergesIntoOneRun(t *testing.T) {
	const size = 50
	var set idSet
	added := map[history.MsgID]bool{}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(size) {
		id := history.MsgID(i + 1)
		set, added[id] = set.with(id).with(id), true
		for probe := range history.MsgID(size + 2) {
			require.Equal(t, added[probe], set.has(probe))
		}
	}
	require.Equal(t, idSet{{1, size}}, set)
}
