package budget

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

var sink []byte

func TestMemoryIsJudgedAsItIsNow(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	b := Budget{Context: t.Context(), Memory: 32 << 20}
	for range 100 {
		sink = make([]byte, 1<<20)
		assert.Empty(t, b.Spent(), "garbage does not count")
	}
	held := make([]byte, 40<<20)
	assert.Equal(t, "over the memory limit of 32 MiB", b.Spent(), "though no collection has seen it")
	runtime.KeepAlive(held)
	assert.Empty(t, b.Spent(), "though the last collection saw more")
}

func TestContext(t *testing.T) {
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	assert.Equal(t, "out of time", Budget{Context: late, Memory: 1}.Spent())
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, "interrupted", Budget{Context: canceled}.Spent())
}

func TestConfineOnlyTightens(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	for memory, want := range map[int64]int64{0: 1 << 30, 64 << 20: 80 << 20, 1 << 40: 1 << 30, 1<<63 - 1: 1 << 30} {
		undo := Budget{Memory: memory}.Confine()
		assert.Equal(t, want, debug.SetMemoryLimit(-1))
		undo()
		assert.EqualValues(t, 1<<30, debug.SetMemoryLimit(-1))
	}
}

func BenchmarkSpent(b *testing.B) {
	budget := Budget{Context: b.Context(), Memory: 1 << 30}
	for b.Loop() {
		budget.Spent()
	}
}
