package impl_test

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

func (w *world) openMany(n int) []ofi.Endpoint {
	all := make([]ofi.Endpoint, n)
	for i := range all {
		all[i] = must(w.Open(ofi.Addr(strconv.Itoa(i)), ofi.Config{}))
	}
	return all
}

// BenchmarkPopulation is by the number of endpoints. A linear cost gives 10 x-small.
func BenchmarkPopulation(b *testing.B) {
	b.Run("open-close", func(b *testing.B) {
		bySize(b, 100, 1000, func(b *testing.B, size int) func() {
			w := newWorld(b, impl.Options{})
			return func() {
				for _, e := range w.openMany(size) {
					check(e.Close())
				}
			}
		})
	})
	// Each peer leaves a send unanswered, and messages that wait, are not committed, and are lost with it.
	b.Run("peers-close", func(b *testing.B) {
		bySize(b, 100, 1000, func(b *testing.B, size int) func() {
			const each = 8
			w, long := newWorld(b, impl.Options{}), make([]byte, 16<<10+1)
			w.Provider = unwatched{must(host.Open(w.dir))} // whose Close does not wait for the long one
			return func() {
				hub, entries := must(w.Open("B", ofi.Config{TxSize: size})), make([]ofi.Entry, each)
				peers := w.openMany(size)
				for i, peer := range peers {
					check(hub.Send(nil, ofi.Send{To: ofi.Addr(strconv.Itoa(i)), Level: ofi.LevelMatch}))
					check(peer.Send(long, ofi.Send{To: "B", Tag: ofi.Some[uint64](1)}))
					for range each {
						check(hub.Recv(nil, ofi.Recv{}))
						check(peer.Send(nil, tagged(2)))
						check(peer.Send(nil, ofi.Send{To: "B", Level: ofi.LevelCommit}))
					}
					for n := 0; n < each; {
						n += must(hub.Poll(entries))
					}
				}
				for _, peer := range peers {
					_ = peer.Close() // it times out
					must(hub.Read(b.Context(), entries))
				}
				check(hub.Close())
			}
		})
	})
}

// plantDead leaves a directory that no process has locked, as a crash does, and returns whether it is still there.
func (w *world) plantDead(name string) (remains func() bool) {
	dir := filepath.Join(w.dir, name+".ep")
	require.NoError(w.t, os.MkdirAll(dir, 0o700))
	require.NoError(w.t, os.WriteFile(filepath.Join(dir, "1.mem"), nil, 0o600))
	return func() bool { return second(os.Stat(filepath.Join(dir, "1.mem"))) == nil }
}

func TestSweepsAreRareAmongManyAndStillCome(t *testing.T) {
	const size = 160
	w := newWorld(t, impl.Options{})
	looks, sinceSweep := 0, 0
	watch := func(live int, call func()) {
		remains := w.plantDead("dead")
		if call(); !remains() {
			looks, sinceSweep = looks+live, 0
			return
		}
		sinceSweep++
		require.Less(t, sinceSweep, size/8)
		require.Greater(t, live, 7)
	}
	for i := range size {
		watch(i, func() { w.endpoint(ofi.Addr(strconv.Itoa(i)), ofi.Config{}) })
	}
	for i, e := range w.open {
		watch(size-1-i, func() { check(e.Close()) })
	}
	require.Less(t, looks, 10*2*size)
	require.Empty(t, w.files())
}

func TestTheDeadGoAtOnceForASuccessorOrANewProvider(t *testing.T) {
	w := newWorld(t, impl.Options{})
	for i := range 60 {
		w.endpoint(ofi.Addr(strconv.Itoa(i)), ofi.Config{})
	}
	w.Provider = must(impl.New(impl.Options{Dir: w.dir}))
	first := w.plantDead("first")
	w.endpoint("new", ofi.Config{})
	require.False(t, first())

	second, third := w.plantDead("second"), w.plantDead("third")
	w.endpoint("second", ofi.Config{})
	require.False(t, second())
	require.True(t, third(), "no sweep was due")
}

func TestACommitAfterItsSenderHasGoneDoesNothing(t *testing.T) {
	w := newWorld(t, impl.Options{})
	b := w.endpoint("B", ofi.Config{})
	var receipts []ofi.Receipt
	for i := range 3 {
		b.recv(0, ofi.Recv{})
		w.endpoint(ofi.Addr(strconv.Itoa(i)), ofi.Config{}).send(nil, ofi.Send{To: "B", Level: ofi.LevelCommit})
		receipts = append(receipts, b.entryWithReceipt().Receipt)
	}
	check(w.open[1].Close())
	check(w.open[2].Close())
	b.expectSilence()
	for _, receipt := range receipts {
		require.NoError(t, b.Commit(receipt))
	}
	w.open[3].expect(sent(0, ofi.OK))
	b.expectSilence()
}

func TestAnOpenThatFindsNoRoomSweeps(t *testing.T) {
	if !confinedWithTmpfs(t) {
		return
	}
	w := newWorld(t, impl.Options{})
	for i := range 60 {
		w.endpoint(ofi.Addr(strconv.Itoa(i)), ofi.Config{})
	}
	w.Provider = must(impl.New(impl.Options{Dir: w.dir}))
	w.endpoint("A", ofi.Config{}) // after which no sweep is due for some calls
	w.plantDead("dead")
	require.ErrorIs(t, os.WriteFile(filepath.Join(w.dir, "dead.ep/1.mem"), make([]byte, 4<<20), 0o600), syscall.ENOSPC)
	w.endpoint("B", ofi.Config{})
}
