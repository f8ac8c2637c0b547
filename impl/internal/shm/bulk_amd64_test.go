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
