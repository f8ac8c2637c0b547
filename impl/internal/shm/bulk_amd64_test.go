package shm

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"
)

func TestBulkCopiesTouchTheirOwnBytesOnly(t *testing.T) {
	if !cpu.X86.HasAVX {
		t.Skip("the bulk copies need AVX")
	}
	source := make([]byte, manyPages+3*lineSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	for name, copyTo := range map[string]func(dst, src []byte){
		"uncached": writeUncached,
		"ahead":    func(dst, src []byte) { require.Equal(t, len(src), ReadBulk(dst, src)) },
	} {
		for _, offset := range []int{0, 1, 32, lineSize - 1} {
			for _, n := range []int{pageSize, manyPages, manyPages + 1, manyPages + lineSize - 1} {
				got, want := make([]byte, len(source)), make([]byte, len(source))
				copyTo(got[offset:][:n], source[7:][:n])
				copy(want[offset:], source[7:][:n])
				require.True(t, bytes.Equal(want, got), "%s: %d bytes at %d", name, n, offset)
			}
		}
	}
}

func TestACostFallsAtOnceAndRisesSlowly(t *testing.T) {
	var cost time.Duration
	for _, step := range []struct{ took, want time.Duration }{{400, 400}, {200, 200}, {90_000, 300}, {900, 450}, {500, 500}} {
		learn(&cost, step.took)
		require.Equal(t, step.want, cost)
	}
}

// The times were measured on two cores of an EPYC, and the answer is the way that gave more bandwidth.
func TestOnlyFarProcessorsPassTheCache(t *testing.T) {
	for _, near := range []bulkWriter{{cached: 124, uncached: 185}, {cached: 150, uncached: 95}, {cached: 195, uncached: 100}} {
		require.False(t, near.passCache(), "%+v", near)
	}
	for _, far := range []bulkWriter{{cached: 616, uncached: 125}, {cached: 622, uncached: 288}} {
		require.True(t, far.passCache(), "%+v", far)
	}
}
