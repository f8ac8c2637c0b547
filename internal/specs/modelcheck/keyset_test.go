package modelcheck

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEqualHashesHideNoKey(t *testing.T) {
	var set keySet
	key := func(id stateID) []byte { return fmt.Appendf(nil, "%1000d", id) }
	for id := range stateID(300) {
		set.forget(keyAllowance{})
		ref, added := set.add(7, key(id), key)
		require.True(t, added)
		set.setID(ref, id)
	}
	require.Greater(t, set.forgottenKeys, 150)
	for id := range stateID(300) {
		ref, added := set.add(7, key(id), key)
		require.False(t, added)
		require.Equal(t, id, set.id(ref))
	}
}

// ring has long keys, and steps that lead far back.
type ring struct{}

const ringSize = 10_007

func (ring) Initial() int                         { return 1 }
func (ring) AppendActions(buf []int, _ int) []int { return append(buf, 2, 3, 5) }
func (ring) Next(s, factor int) (int, bool)       { return s * factor % ringSize, true }

func (ring) AppendKey(buf []byte, s int) []byte {
	return append(append(buf, make([]byte, 2000)...), byte(s), byte(s>>8))
}

func TestForgettingKeysChangesNoResult(t *testing.T) {
	keeping := CheckPure(t.Context(), ring{}, Properties[int, int]{}, Options{Graph: true})
	s := newSearch(stacked[int, int]{ring{}}, Properties[*stack[int], int]{}, Options{Graph: true})
	s.allowance = keyAllowance{}
	forgetting := s.check(t.Context())
	require.Equal(t, ringSize-1, forgetting.States)
	require.Equal(t, keeping.Graph, forgetting.Graph)
	require.Less(t, forgetting.Bytes, keeping.Bytes*2/3)
}
