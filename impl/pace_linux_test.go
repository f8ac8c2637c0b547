package impl_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// Long bursts make a stream, which the receiver trails, and short ones with answers teach it patience.
func TestPacingNeverHidesAMessage(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{})
	rng, entries := rand.New(rand.NewPCG(1, 2)), make([]ofi.Entry, 256)
	var sent, read uint64
	for round := range 400 {
		burst := 1 + rng.IntN([]int{2, 200}[round/50%2])
		bufs := make([][]byte, burst)
		for i := range bufs {
			bufs[i] = b.recv(8, ofi.Recv{})
			a.send(binary.NativeEndian.AppendUint64(nil, sent), quiet)
			sent++
		}
		for len(bufs) > 0 {
			n := must(b.Poll(entries))
			require.Positive(t, n, "round %d", round)
			for _, buf := range bufs[:n] {
				require.Equal(t, read, binary.NativeEndian.Uint64(buf))
				read++
			}
			bufs = bufs[n:]
		}
		if burst <= 2 {
			a.recv(0, ofi.Recv{})
			b.send(nil, ofi.Send{To: "A", Inject: true, Quiet: true})
			require.Equal(t, 1, must(a.Poll(entries)), "round %d", round)
			require.Zero(t, must(b.Poll(entries))) // a look that is too early
		}
	}
}
