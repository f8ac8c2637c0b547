package impl_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// These tests are of regions in persistent memory.

func (w *world) stores() []string { return must(filepath.Glob(filepath.Join(w.dir, "B.keep", "*"))) }

func TestMessagesOutlastAnInitiatorThatWasCutOff(t *testing.T) {
	w := newUnwatchedWorld(t)
	a, b := w.pair(oneSided)
	c, page := w.endpoint("C", oneSided), os.Getpagesize()
	memory := b.alloc(2*page, ofi.PersistentMemory)
	deliver := func(context ofi.Context, at int, data string) {
		require.NoError(t, b.Recv(memory[at:][:8], ofi.Recv{Context: context, Persistent: true}))
		a.send([]byte(data), quiet)
		b.entry()
	}
	deliver(1, 0, "inside")
	deliver(2, page, "reposted")
	deliver(3, 16, "written")
	memory[16]++
	r, far := b.register(memory[:8], readWrite), b.register(memory[2*page-8:], readWrite)
	resume := stopInGate(c, beforeWriting, r.Remote())
	defer resume()
	require.NoError(t, r.Close())
	want := []ofi.Recovered{kept(1, "inside")}
	require.NoError(t, b.Recv(memory[page:][:8], ofi.Recv{Context: 4, Persistent: true}))
	require.NoError(t, b.Cancel(4))
	b.entry()
	for i := range 40 { // enough for the journal to grow
		deliver(5, 24+8*i, "later")
		want = append(want, kept(5, "later"))
	}
	resume()
	require.Equal(t, []ofi.Entry{done(ofi.EntryPut, ofi.ErrDenied)}, c.alone())
	require.Equal(t, "inside", string(memory[:6]))

	a.put(word(7), ofi.Put{At: far.Remote()})
	require.Equal(t, []ofi.Entry{putDone}, a.alone())
	require.Equal(t, word(7), look(far, 8))

	w.expectRecovered()
	require.NoError(t, b.Close())
	w.expectRecovered(want...)
	require.NoError(t, b.Free(memory))
	require.Empty(t, w.stores())
}

func TestCloseFailsIfAStoreCannotMove(t *testing.T) {
	w := newUnwatchedWorld(t)
	a, b := w.pair(oneSided)
	memory := b.alloc(8, ofi.PersistentMemory)
	r := b.register(memory, readWrite)
	resume := stopInGate(a, beforeWriting, r.Remote())
	defer resume()
	keep := filepath.Join(w.dir, "B.keep")
	require.NoError(t, os.Chmod(keep, 0o777)) // which the transport refuses to use
	require.ErrorIs(t, r.Close(), ofi.ErrIO)
	require.NoError(t, os.Chmod(keep, 0o700))
	require.NoError(t, r.Close())
	resume()
	require.Equal(t, word(0), memory)
}

// archivist lends A the persistent memory in which it then receives a message.
func archivist(ep ofi.Endpoint, _ ofi.Addr) {
	memory := must(ep.(ofi.Allocator).Alloc(8, ofi.PersistentMemory))
	tell(ep, "A", must(ep.(ofi.RMA).Register(memory, ofi.Register{Access: readWrite})))
	check(ep.Recv(memory, ofi.Recv{Context: 1, Persistent: true}))
	ready()
	readForever(ep)
}

func TestAPutLeavesTheStoreOfADeadTargetAlone(t *testing.T) {
	w := newUnwatchedWorld(t)
	a := w.endpoint("A", oneSided)
	b := w.start("archivist", "B").awaitReady().proceed()
	at := hear(a)
	a.send([]byte("survives"), ofi.Send{To: "B", Level: ofi.LevelPersistent})
	a.expect(sent(0, ofi.OK))
	got := a.get(8, ofi.Get{At: at})
	a.expect(getDone)
	require.Equal(t, "survives", string(got))
	b.kill()
	a.put(word(1), ofi.Put{At: at})
	a.expect(done(ofi.EntryPut, ofi.ErrPeerGone))
	w.expectRecovered(kept(1, "survives"))
}

func TestAShrunkStoreGivesErrors(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(oneSided)
	c := w.endpoint("C", oneSided)
	r := b.register(b.alloc(8, ofi.PersistentMemory), readWrite)
	a.put(word(1), ofi.Put{At: r.Remote()})
	a.expect(putDone)
	require.NoError(t, os.Truncate(w.stores()[0], 0))

	a.put(word(2), ofi.Put{At: r.Remote()})
	a.expect(done(ofi.EntryPut, ofi.ErrIO))
	c.put(word(3), ofi.Put{At: r.Remote()}) // it cannot map the file, and so asks B
	c.expect(done(ofi.EntryPut, ofi.ErrDenied))
	require.ErrorIs(t, r.Look(make([]byte, 8), 0), ofi.ErrIO)
	require.ErrorIs(t, r.Store(word(4), 0), ofi.ErrIO)
	require.NoError(t, r.Close())
}

func TestFreeEmptiesAStoreThatAPeerHasMapped(t *testing.T) {
	const size = 1 << 20
	w := newWorld(t, impl.Options{})
	b := w.endpoint("B", oneSided)
	memory := b.alloc(size, ofi.PersistentMemory)
	peers := must(os.Open(w.stores()[0]))
	defer peers.Close()
	require.NoError(t, b.Free(memory))
	require.Less(t, must(peers.Stat()).Sys().(*syscall.Stat_t).Blocks*512, int64(size/4))
}
