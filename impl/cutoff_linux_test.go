package impl_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/impl/internal/engine"
	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// Where an initiator that has marked its gate can be stopped.
const (
	beforeChecking = shm.OpLoad
	beforeWriting  = shm.OpStore
)

// stopInGate starts a put of one word in another goroutine, and returns once that is stopped. It goes on at resume.
func stopInGate(a *endpoint, next shm.Op, at ofi.Remote) (resume func()) {
	inside, proceed, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var stored *uint64
	shm.Hook = func(op shm.Op, word unsafe.Pointer, _ int) {
		if op == next && stored != nil && *stored == at.Key|shm.Inside {
			shm.Hook = nil
			close(inside)
			<-proceed
		} else if op == shm.OpStore {
			stored = (*uint64)(word)
		}
	}
	go func() {
		defer close(ended)
		check(a.Put(word(1), ofi.Put{To: "B", At: at}))
	}()
	<-inside
	return sync.OnceFunc(func() {
		close(proceed)
		<-ended
	})
}

// mappingsIn counts the kernel's mappings that begin in a buffer.
func mappingsIn(buf []byte) (n int) {
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/maps")))) {
		var start uintptr
		must(fmt.Sscanf(line, "%x-", &start))
		if _, within := shm.Offset(buf, start); within {
			n++
		}
	}
	return n
}

// A process has about 65,000 mappings, and the Go runtime dies without them.
func TestACutTakesFewMappingsAndKeepsTheBytes(t *testing.T) {
	w := newUnwatchedWorld(t)
	a, b := w.pair(oneSided)
	c := w.endpoint("C", oneSided)
	page := os.Getpagesize()
	buf := b.alloc(64*page, ofi.SharedMemory)
	inner, whole := b.register(buf[20*page:][:page], readWrite), b.register(buf, readWrite)
	want := payload(len(buf), 1)
	copy(buf, want)
	peers := must(os.OpenFile(filepath.Join(w.dir, "B.ep", "1.mem"), os.O_WRONLY, 0))
	defer peers.Close()
	defer stopInGate(a, beforeWriting, whole.Remote())()
	defer stopInGate(c, beforeWriting, inner.Remote())()
	require.NoError(t, b.TryClose())
	require.LessOrEqual(t, mappingsIn(buf), 3)
	must(peers.Write(make([]byte, len(buf))))
	require.True(t, bytes.Equal(want, buf))
}

func TestAPutThatComesTooLateCostsNoPage(t *testing.T) {
	a, b := newUnwatchedWorld(t).pair(oneSided)
	buf := b.alloc(16, ofi.SharedMemory)
	r, near := b.register(buf[:8], readWrite), b.register(buf[8:], readWrite)

	// It comes once Close has found every gate clear.
	loads, resume := 0, func() {}
	shm.Hook = func(op shm.Op, _ unsafe.Pointer, _ int) {
		if op == shm.OpLoad {
			if loads++; loads > engine.DefaultTuning().Gates {
				resume = stopInGate(a, beforeChecking, r.Remote())
			}
		}
	}
	require.NoError(t, r.Close())
	shm.Hook = nil
	resume()
	require.Equal(t, []ofi.Entry{done(ofi.EntryPut, ofi.ErrDenied)}, a.alone())

	a.put(word(2), ofi.Put{At: near.Remote()})
	require.Equal(t, []ofi.Entry{putDone}, a.alone())
}

func TestFreeEmptiesAFileOfWhichAPageWasWithdrawn(t *testing.T) {
	w, page := newWorld(t, impl.Options{}), os.Getpagesize()
	home := must(must(host.Open(w.dir)).Claim("B", 1, shm.Card{ID: 1}.Encode()))
	defer func() { home.Close()() }()
	buffer := must(home.Share(1, 4*page))
	require.NoError(t, buffer.Lend())
	peers := must(os.Open(filepath.Join(w.dir, "B.ep", "1.mem")))
	defer peers.Close()
	require.NoError(t, buffer.Withdraw(shm.Span{Len: page}))
	buffer.Free()
	require.Zero(t, must(peers.Stat()).Sys().(*syscall.Stat_t).Blocks)
}

// stalemate is a region whose Close has timed out: A is stopped inside it, and C in its neighbour.
type stalemate struct {
	a, b, c          *endpoint
	buf              []byte
	region, near     ofi.Region
	resumeA, resumeC func()
}

func newStalemate(t *testing.T) (s stalemate) {
	w := newUnwatchedWorld(t)
	s.a, s.b = w.pair(oneSided)
	s.c, s.buf = w.endpoint("C", oneSided), s.b.alloc(16, ofi.SharedMemory)
	s.region, s.near = s.b.register(s.buf[:8], readWrite), s.b.register(s.buf[8:], readWrite)
	s.resumeA, s.resumeC = stopInGate(s.a, beforeWriting, s.region.Remote()), stopInGate(s.c, beforeWriting, s.near.Remote())
	t.Cleanup(s.resumeA)
	t.Cleanup(s.resumeC)
	for range 2 {
		require.ErrorIs(t, s.region.Close(), ofi.ErrTimeout)
	}
	return s
}

func TestCloseTimesOutOnTwoStoppedInitiatorsOfOnePage(t *testing.T) {
	denied := []ofi.Entry{done(ofi.EntryPut, ofi.ErrDenied)}
	t.Run("the neighbour resumes", func(t *testing.T) {
		s := newStalemate(t)
		s.resumeC()
		s.c.put(word(2), ofi.Put{At: s.near.Remote()})
		s.c.put(word(2), ofi.Put{At: s.region.Remote()})
		require.Equal(t, append([]ofi.Entry{putDone, putDone}, denied...), s.c.alone())
		require.NoError(t, s.region.Close())
		require.ErrorIs(t, s.region.Close(), ofi.ErrClosed)
		s.resumeA()
		require.Equal(t, denied, s.a.alone())
		require.Equal(t, append(word(0), word(2)...), s.buf)
	})
	t.Run("the endpoint closes", func(t *testing.T) {
		s := newStalemate(t)
		s.resumeC()
		require.NoError(t, s.b.Close())
		require.ErrorIs(t, s.region.Close(), ofi.ErrClosed)
		s.resumeA()
		require.Equal(t, append(word(0), word(1)...), s.buf)
	})
	t.Run("both regions close", func(t *testing.T) {
		s := newStalemate(t)
		require.NoError(t, s.near.Close())
		require.NoError(t, s.region.Close())
		s.resumeA()
		s.resumeC()
		require.Equal(t, denied, s.c.alone())
		require.Equal(t, make([]byte, 16), s.buf)
	})
	t.Run("the buffer is freed", func(t *testing.T) {
		s := newStalemate(t)
		s.resumeC()
		require.NoError(t, s.near.Close())
		require.NoError(t, s.b.Free(s.buf))
		require.NoError(t, s.region.Close())
		s.resumeA()
		require.Equal(t, denied, s.a.alone())
	})
}
