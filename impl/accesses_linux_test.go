package impl_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/impl/internal/engine"
	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// unwatched opens endpoints that have no goroutine of their own, so that the hook can be set while they are open.
type unwatched struct{ host.Host }

func newUnwatchedWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, impl.Options{})
	w.Provider = unwatched{must(host.Open(w.dir))}
	return w
}

func (u unwatched) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	tuning := engine.DefaultTuning()
	tuning.Grace = tuning.CloseGrace
	return openOn(u, name, cfg, tuning)
}

func openOn(h host.Host, name ofi.Addr, cfg ofi.Config, tuning engine.Tuning) (ofi.Endpoint, error) {
	return engine.Open(name, cfg, engine.Settings{
		Host: h, ID: rand.N[host.ID](1 << host.IDBits), Tuning: tuning,
		DrainContext: func() (context.Context, context.CancelFunc) { return ended(), func() {} },
	})
}

func (u unwatched) Claim(name string, id host.ID, card []byte) (host.Home, error) {
	home, err := u.Host.Claim(name, id, card)
	return unwatchedHome{home}, err
}

type unwatchedHome struct{ host.Home }

func (unwatchedHome) Watch(func()) {}

// watchAccesses calls see for each access to shared memory that work makes.
func watchAccesses(see func(op shm.Op, size int), work func()) {
	shm.Hook = func(op shm.Op, _ unsafe.Pointer, size int) { see(op, size) }
	defer func() { shm.Hook = nil }()
	work()
}

func TestSilentPeersCostNothing(t *testing.T) {
	w := newUnwatchedWorld(t)
	b := w.endpoint("B", ofi.Config{})
	accessesPerPoll := func(morePeers int) (accesses int) {
		for range morePeers {
			b.recv(0, ofi.Recv{})
			w.endpoint(ofi.Addr(fmt.Sprint(len(w.open))), ofi.Config{}).send(nil, quiet)
			b.entry()
		}
		for range 2000 {
			must(b.Poll(nil))
		}
		watchAccesses(func(shm.Op, int) { accesses++ }, func() { must(b.Poll(nil)) })
		return accesses
	}
	require.Equal(t, accessesPerPoll(5), accessesPerPoll(100))
	for _, peer := range w.open[1:] { // and each is still heard at once
		b.recv(0, ofi.Recv{})
		peer.send(nil, quiet)
		require.Equal(t, 1, must(b.Poll(make([]ofi.Entry, 1))))
	}
}

func TestAMessageFromSharedMemoryIsCopiedOnce(t *testing.T) {
	a, b := newUnwatchedWorld(t).pair(ofi.Config{})
	copies := func(source []byte) int {
		b.recv(streamed, ofi.Recv{})
		moved := 0
		watchAccesses(func(op shm.Op, size int) {
			if op == shm.OpRead || op == shm.OpWrite {
				moved += size
			}
		}, func() {
			a.send(source, ofi.Send{To: "B"})
			b.expect(received(0, streamed))
		})
		return moved / streamed
	}
	require.Equal(t, 2, copies(make([]byte, streamed)))
	require.Equal(t, 1, copies(a.alloc(streamed, ofi.SharedMemory)))
}

func TestABufferTakenBackDuringItsCopyIsNotDelivered(t *testing.T) {
	a, b := newUnwatchedWorld(t).pair(ofi.Config{})
	source := a.alloc(streamed, ofi.SharedMemory)
	b.recv(streamed, ofi.Recv{})
	a.send(source, ofi.Send{To: "B"})
	watchAccesses(func(op shm.Op, size int) {
		if op == shm.OpRead && size == streamed {
			require.ErrorIs(t, a.Close(), ofi.ErrTimeout)
			fill(source, 1)
		}
	}, func() { require.Equal(t, ofi.ErrPeerGone, b.entry().Err) })
}
