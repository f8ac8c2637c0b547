package impl_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

var connected = ofi.Config{Type: ofi.Connected}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// inBackground starts a call, and returns a function that waits for its result.
func inBackground(call func() error) func() error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return func() error { return <-result }
}

func TestCloseDrains(t *testing.T) {
	w := newWorld(t, impl.Options{SendTimeout: patience})
	a, b := w.pair(ofi.Config{})
	a.send(payload(streamed, 1), ofi.Send{To: "B"})
	a.send(payload(eager, 2), ofi.Send{To: "B"})
	require.ErrorIs(t, a.TryClose(), ofi.ErrAgain)
	closed := inBackground(a.Close)
	long := b.recv(streamed, ofi.Recv{})
	b.expect(received(0, streamed))
	require.NoError(t, closed())
	short := b.recv(eager, ofi.Recv{})
	b.expect(received(0, eager))
	require.True(t, bytes.Equal(payload(streamed, 1), long))
	require.Equal(t, payload(eager, 2), short)
	require.NoError(t, b.TryClose())
	require.Empty(t, w.files())
}

func TestCloseTimesOutAndTakesItsBuffersBack(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{})
	b.recv(streamed, ofi.Recv{Context: 1})
	a.send(payload(streamed, 1), ofi.Send{To: "B"})
	a.send(a.alloc(streamed, ofi.SharedMemory), ofi.Send{To: "B"})
	a.send(payload(inline, 1), quiet)
	_, _ = b.Poll(nil)
	require.ErrorIs(t, a.Close(), ofi.ErrTimeout)
	b.recv(streamed, ofi.Recv{Context: 2})
	b.expect(ofi.Entry{Kind: ofi.EntryRecv, Context: 1, Err: ofi.ErrPeerGone, Source: "A"})
	entry := b.entry()
	if entry.Err == ofi.ErrPeerGone { // the second claimed it before B heard of the close
		b.recv(streamed, ofi.Recv{Context: 2})
		entry = b.entry()
	}
	require.Equal(t, received(2, inline), entry)
}

func TestTwoClosesDoNotWaitForEachOther(t *testing.T) {
	a, b := newWorld(t, impl.Options{SendTimeout: patience}).pair(ofi.Config{})
	a.send(make([]byte, streamed), ofi.Send{To: "B"})
	b.send(make([]byte, streamed), ofi.Send{To: "A"})
	closed := inBackground(a.Close)
	require.NoError(t, b.Close())
	require.NoError(t, closed())
}

func TestAClosedPeerFailsSendsAndRaisesALateError(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{})
	c := w.endpoint("C", ofi.Config{})
	b.recv(0, ofi.Recv{})
	c.send(nil, quiet)
	b.entry()
	a.send(nil, quiet)
	a.send(nil, ofi.Send{To: "B", Context: 1, Level: ofi.LevelDelivery})
	require.NoError(t, b.Close())
	a.expect(sent(1, ofi.ErrPeerGone))
	a.expectEvent(ofi.EventError, "B")
	c.expectSilence()
	require.ErrorIs(t, c.Send(nil, quiet), ofi.ErrPeerGone)
}

func TestEveryCallAfterCloseIsRefused(t *testing.T) {
	for _, cfg := range []ofi.Config{{}, connected} {
		w := newWorld(t, impl.Options{})
		a, _ := w.pair(cfg)
		ctx := w.context()
		a.send(nil, quiet)
		a.recv(0, ofi.Recv{})
		reading := inBackground(func() error { return second(a.Read(ctx, make([]ofi.Entry, 1))) })
		require.NoError(t, a.Close())
		for i, err := range []error{
			reading(), a.Listen(), second(a.Accept(ctx)), a.Connect(ctx, "B"), a.Send(nil, quiet), a.Recv(nil, ofi.Recv{}),
			second(a.Peek(ofi.Filter{})), a.Cancel(1), a.Commit(1), second(a.Poll(nil)), second(a.Read(ctx, nil)),
			second(a.PollEvents(nil)), second(a.ReadEvents(ctx, nil)), second(a.Credits("")), a.Wait(ctx, "", ofi.Credits{}),
			a.Finish(), a.Shutdown(), a.Close(), a.TryClose(), second(a.Alloc(1, ofi.SharedMemory)),
		} {
			require.ErrorIs(t, err, ofi.ErrClosed, "call %d", i)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestShutdownFlushesBothSides(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(connected)
	a.send(nil, ofi.Send{Context: 1, Level: ofi.LevelMatch, Tag: ofi.Some[uint64](1)})
	a.recv(1, ofi.Recv{Context: 2, Multi: true})
	b.recv(1, ofi.Recv{Context: 3})
	require.ErrorIs(t, a.Shutdown(), ofi.ErrPendingSends)
	entries := make([]ofi.Entry, 4)
	n, err := a.Poll(entries)
	require.NoError(t, err)
	require.Equal(t, []ofi.Entry{sent(1, ofi.ErrCanceled), {Kind: ofi.EntryRecv, Context: 2, Err: ofi.ErrCanceled, Release: true}}, entries[:n])
	require.ErrorIs(t, a.Send(nil, ofi.Send{}), ofi.ErrClosed)
	b.expect(ofi.Entry{Kind: ofi.EntryRecv, Context: 3, Err: ofi.ErrPeerGone})
	b.expectEvent(ofi.EventShutdown, "A")
	require.ErrorIs(t, b.Recv(nil, ofi.Recv{}), ofi.ErrPeerGone)
	require.NoError(t, a.Close())
	b.expectSilence()
}

func TestEndComesAfterTheLastMessage(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(connected)
	a.send(nil, quiet)
	a.send(payload(streamed, 1), ofi.Send{})
	require.NoError(t, a.Finish())
	require.ErrorIs(t, a.Send(nil, quiet), ofi.ErrInvalid)
	b.recv(0, ofi.Recv{})
	b.expect(received(0, 0))
	b.expectSilence()
	b.recv(streamed, ofi.Recv{})
	b.expectEvent(ofi.EventEnd, "A")
	b.expect(received(0, streamed))
	b.expectSilence()
}

func TestNoEndAfterALostMessage(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(connected)
	a.send(payload(streamed, 1), ofi.Send{})
	require.NoError(t, a.Finish())
	require.ErrorIs(t, a.Close(), ofi.ErrPendingSends)
	b.expectEvent(ofi.EventShutdown, "A")
	b.expectSilence()
}

func TestAnOfferIsWithdrawnRenewedOrRefused(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b, c := w.endpoint("A", connected), w.endpoint("B", connected), w.endpoint("C", connected)
	require.ErrorIs(t, a.Connect(ended(), "nobody"), ofi.ErrPeerGone)
	require.ErrorIs(t, second(b.Accept(ended())), ofi.ErrInvalid)
	require.NoError(t, b.Listen())
	err := a.Connect(ended(), "B")
	require.ErrorIs(t, err, ofi.ErrTimeout)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, second(b.Accept(ended())), ofi.ErrTimeout)

	ctx := w.context()
	connecting := inBackground(func() error { return a.Connect(ctx, "B") })
	require.NoError(t, second(b.Accept(ctx)))
	require.NoError(t, connecting())
	require.ErrorIs(t, c.Connect(ctx, "B"), ofi.ErrPeerGone)
	b.recv(0, ofi.Recv{})
	a.send(nil, quiet)
	b.expect(received(0, 0))
}
