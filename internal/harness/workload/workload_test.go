package workload

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
)

var shape = Shape{Calls: 5000, Threads: 8, Endpoints: 4, Backlog: 64}

func text(t *testing.T, h *history.History) string {
	var file strings.Builder
	require.NoError(t, history.Write(&file, h))
	return file.String()
}

func TestWriteGivesTheSameHistory(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, Write(&file, shape))
	assert.Equal(t, text(t, Concurrent(shape)), file.String())
}

func TestWriteByProcessGivesTheSameCallsInOrderedParts(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, WriteByProcess(&file, shape))
	header, want, _ := strings.Cut(text(t, Concurrent(shape)), "\n")
	parts := strings.Split(file.String(), header+"\n")[1:]
	require.Len(t, parts, shape.Endpoints)
	assert.Equal(t, slices.Sorted(strings.Lines(want)), slices.Sorted(strings.Lines(strings.Join(parts, ""))))

	for i, part := range parts {
		var calls []history.Call
		for line := range strings.Lines(part) {
			var c history.Call
			require.NoError(t, c.UnmarshalJSON([]byte(line)))
			require.True(t, c.Endpoint == endpointName(i) || c.Op == history.Idle, line)
			calls = append(calls, c)
		}
		assert.True(t, slices.IsSortedFunc(calls, func(a, b history.Call) int { return cmp.Compare(a.Start, b.Start) }))
	}
}

// The checker's tests judge the patterns. This one holds the variants to their names.
func TestVariants(t *testing.T) {
	for _, p := range Patterns() {
		t.Run(p.Name, func(t *testing.T) {
			legal, faulty := p.History(6, Variant{}), p.History(6, Variant{Fault: true, NoIDs: true})
			require.NoError(t, legal.Validate())
			require.NoError(t, faulty.Validate())
			assert.Len(t, faulty.Calls, len(legal.Calls)+1)
			assert.False(t, strings.Contains(text(t, faulty), `"msg"`))
			assert.Equal(t, p.Name != "cancel", strings.Contains(text(t, legal), `"msg"`))
		})
	}
}
