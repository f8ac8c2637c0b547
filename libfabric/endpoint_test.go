//go:build libfabric

package libfabric_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/libfabric"
	"github.com/ofispec/ofispec/ofi"
)

func open(t *testing.T, p ofi.Provider, name ofi.Addr, typ ofi.EndpointType) station {
	ep, err := p.Open(name, ofi.Config{Type: typ})
	require.NoError(t, err)
	return station{ep, patiently(t)}
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestBlockingCallsLookOnce(t *testing.T) {
	p := newProvider(t, "sockets", libfabric.Options{})
	a, listener, caller := open(t, p, "A", ofi.Connectionless), open(t, p, "L", ofi.Connected), open(t, p, "C", ofi.Connected)
	entries := make([]ofi.Entry, 1)
	_, read := a.Read(ended(), entries)
	_, unconnected := caller.Read(ended(), entries)
	_, events := a.ReadEvents(ended(), make([]ofi.Event, 1))
	connect := caller.Connect(ended(), "L")
	require.NoError(t, listener.Listen())
	_, accept := listener.Accept(ended())
	for _, err := range []error{read, unconnected, events, connect, accept} {
		require.ErrorIs(t, err, ofi.ErrTimeout)
		require.ErrorIs(t, err, context.Canceled)
	}

	require.NoError(t, a.Wait(ended(), "", ofi.Credits{Rx: ofi.Some(1)}))
	require.NoError(t, a.Recv(make([]byte, 1), ofi.Recv{Context: 1}))
	require.NoError(t, a.Cancel(1))
	require.Eventually(t, func() bool { n, _ := a.Read(ended(), entries); return n == 1 }, 30*time.Second, time.Millisecond)
	require.Eventually(t, func() bool { return caller.Connect(ended(), "L") == nil }, 30*time.Second, time.Millisecond)
	require.ErrorIs(t, open(t, p, "second", ofi.Connected).Connect(ended(), "L"), ofi.ErrInvalid)
}

func TestReceiveBeforeTheConnectionCanBeCanceled(t *testing.T) {
	a := open(t, newProvider(t, "tcp", libfabric.Options{}), "A", ofi.Connected)
	require.NoError(t, a.Recv(make([]byte, 1), ofi.Recv{Context: 1}))
	require.NoError(t, a.Cancel(1))
	entries := make([]ofi.Entry, 2)
	n, err := a.Poll(entries)
	require.NoError(t, err)
	require.Equal(t, []ofi.Entry{{Kind: ofi.EntryRecv, Context: 1, Err: ofi.ErrCanceled}}, entries[:n])
}

func TestErrorEntryEndsARead(t *testing.T) {
	for _, name := range connectionless {
		a := open(t, newProvider(t, name, libfabric.Options{}), "A", ofi.Connectionless)
		require.NoError(t, a.Recv(make([]byte, 1), ofi.Recv{Context: 1}))
		time.AfterFunc(20*time.Millisecond, func() { assert.NoError(t, a.Cancel(1)) })
		entries := make([]ofi.Entry, 1)
		_, err := a.Read(a.ctx, entries)
		require.NoError(t, err)
		require.NoError(t, a.ctx.Err(), name)
		require.Equal(t, ofi.ErrCanceled, entries[0].Err)
	}
}

func TestCloseEndsEveryCall(t *testing.T) {
	for _, name := range connectionless {
		p := newProvider(t, name, libfabric.Options{})
		a, b := open(t, p, "A", ofi.Connectionless), open(t, p, "B", ofi.Connectionless)
		var sleepers sync.WaitGroup
		sleepers.Go(func() { _, err := a.Read(a.ctx, make([]ofi.Entry, 1)); assert.ErrorIs(t, err, ofi.ErrClosed) })
		sleepers.Go(func() { _, err := a.ReadEvents(a.ctx, make([]ofi.Event, 1)); assert.ErrorIs(t, err, ofi.ErrClosed) })
		time.Sleep(5 * time.Millisecond)
		require.NoError(t, a.Recv(make([]byte, 1), ofi.Recv{}), "a sleeping reader holds up no post")
		require.NoError(t, a.Close())
		sleepers.Wait()

		_, peek := a.Peek(ofi.Filter{Tag: ofi.Some[uint64](1)})
		_, accept := a.Accept(a.ctx)
		for _, err := range []error{
			a.Close(), a.TryClose(), a.Send(nil, ofi.Send{To: "B"}), a.Recv(nil, ofi.Recv{}), a.Cancel(1),
			a.Listen(), a.Connect(a.ctx, "B"), a.Shutdown(), peek, accept,
		} {
			require.ErrorIs(t, err, ofi.ErrClosed)
		}
		require.ErrorIs(t, b.Send(nil, ofi.Send{To: "A"}), ofi.ErrPeerGone)
	}
}

func TestCloseFinishesSends(t *testing.T) {
	p := newProvider(t, "tcp;ofi_rxm", libfabric.Options{})
	a, b := open(t, p, "A", ofi.Connectionless), open(t, p, "B", ofi.Connectionless)
	const size = 1 << 20 // it waits for its receive
	require.NoError(t, a.send(make([]byte, size), ofi.Send{To: "B", Quiet: true}))
	require.ErrorIs(t, a.TryClose(), ofi.ErrAgain)
	closed := make(chan error)
	go func() { closed <- a.Close() }()
	time.Sleep(20 * time.Millisecond)
	got, _, err := b.receive(size, ofi.Recv{})
	require.NoError(t, err)
	require.Len(t, got, size)
	require.NoError(t, <-closed)
}

func TestBadNames(t *testing.T) {
	p := newProvider(t, "shm", libfabric.Options{})
	a := open(t, p, "A", ofi.Connectionless)
	for _, name := range []ofi.Addr{"", "A"} {
		_, err := p.Open(name, ofi.Config{})
		require.ErrorIs(t, err, ofi.ErrInvalid)
	}
	require.ErrorIs(t, a.Send(nil, ofi.Send{To: "B"}), ofi.ErrInvalid)
	require.ErrorIs(t, a.Recv(nil, ofi.Recv{Filter: ofi.Filter{From: "B"}}), ofi.ErrAgain)
}

// Endpoints open at once, and several goroutines send on each.
func TestAnyGoroutine(t *testing.T) {
	const endpoints, senders, messages = 3, 2, 50
	for _, name := range []string{"shm", "tcp;ofi_rxm"} {
		p := newProvider(t, name, libfabric.Options{})
		var (
			stations [endpoints]station
			all      sync.WaitGroup
		)
		nameOf := func(i int) ofi.Addr { return ofi.Addr(fmt.Sprint(i % endpoints)) }
		for i := range stations {
			all.Go(func() { stations[i] = open(t, p, nameOf(i), ofi.Connectionless) })
		}
		all.Wait()
		for i, s := range stations {
			for range senders {
				all.Go(func() {
					for range messages {
						assert.NoError(t, s.send([]byte(nameOf(i)), ofi.Send{To: nameOf(i + 1), Quiet: true}))
					}
				})
			}
			all.Go(func() {
				for range senders * messages {
					from, entry, err := s.receive(8, ofi.Recv{})
					assert.NoError(t, err)
					assert.Equal(t, nameOf(i+endpoints-1), ofi.Addr(from))
					assert.Equal(t, ofi.Addr(from), entry.Source)
				}
			})
		}
		all.Wait()
	}
}
