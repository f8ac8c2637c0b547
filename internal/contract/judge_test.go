package contract

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
)

// One closure that holds a judge, in any op, would move the judge of every call to the heap.
func TestApplyAllocatesNoJudge(t *testing.T) {
	s, read := newWalker(1).State, &calls.Action{Op: calls.Read, Endpoint: 1}
	require.Zero(t, testing.AllocsPerRun(10, func() { s.Apply(read, Subject{}, 0) }))
}
