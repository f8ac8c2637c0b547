package impl_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

func TestEverySizeArrivesWhole(t *testing.T) {
	for _, kind := range []ofi.EndpointType{ofi.Connectionless, ofi.Connected} {
		t.Run(kind.String(), func(t *testing.T) {
			w := newWorld(t, impl.Options{})
			a, b := w.pair(ofi.Config{Type: kind, TxSize: 3})
			const largest = 5<<20 + 1
			for _, source := range [][]byte{make([]byte, largest), a.alloc(largest, ofi.SharedMemory)} {
				for i, size := range []int{0, 1, 48, 49, 256, 257, 16 << 10, 16<<10 + 1, 256 << 10, 256<<10 + 1, largest} {
					for _, early := range []bool{true, false} {
						message := fill(source[largest-size:], byte(i))
						a.send(message, ofi.Send{To: "B", Context: 1, Level: ofi.LevelDelivery})
						if early {
							a.expectSilence()
						}
						got := b.recv(size, ofi.Recv{Context: 2})
						b.expect(received(2, size))
						a.expect(sent(1, ofi.OK))
						require.True(t, bytes.Equal(message, got), "size %d", size)
					}
				}
			}
		})
	}
}

func TestEachLevelWaitsForItsStage(t *testing.T) {
	for level := range ofi.LevelCommit + 1 {
		for _, size := range []int{inline, eager, streamed} {
			t.Run(fmt.Sprint(level, size), func(t *testing.T) {
				a, b := newWorld(t, impl.Options{}).pair(ofi.Config{})
				a.send(payload(size, 1), ofi.Send{To: "B", Context: 1, Level: level})
				if level <= ofi.LevelTransmit && size != streamed {
					a.expect(sent(1, ofi.OK))
					return
				}
				a.expectSilence()
				b.recv(size, ofi.Recv{})
				entry := b.entryWithReceipt()
				if level == ofi.LevelCommit {
					a.expectSilence()
				}
				require.NoError(t, b.Commit(entry.Receipt))
				require.NoError(t, b.Commit(entry.Receipt))
				a.expect(sent(1, ofi.OK))
				a.expectSilence()
				for _, unseen := range []ofi.Receipt{0, entry.Receipt - 1, entry.Receipt + 1} {
					require.ErrorIs(t, b.Commit(unseen), ofi.ErrInvalid)
				}
				require.ErrorIs(t, a.Commit(entry.Receipt), ofi.ErrInvalid)
			})
		}
	}
}

func TestInjectCopiesEvenWhenTheBodyMustWait(t *testing.T) {
	const size, count = 16 << 10, 20 // more than the eager area holds
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{InjectSize: size})
	source := make([]byte, size)
	for i := range byte(count) {
		a.send(fill(source, i), quiet)
	}
	clear(source)
	for i := range byte(count) {
		got := b.recv(size, ofi.Recv{})
		b.expect(received(0, size))
		require.Equal(t, payload(size, i), got)
	}
	a.expectSilence()
}

// A cell that was not freed would fail nothing else: later bodies would only be streamed.
func TestTheEagerAreaIsNeverUsedUp(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{})
	message := payload(200, 1)
	for range 3000 {
		a.send(message, ofi.Send{To: "B", Context: 1, Level: ofi.LevelTransmit})
		a.expect(sent(1, ofi.OK))
		b.recv(len(message), ofi.Recv{})
		b.expect(received(0, len(message)))
	}
}

func TestTruncationKeepsTheFirstBytes(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{})
	for _, message := range [][]byte{payload(inline, 1), payload(eager, 2), payload(streamed, 3), fill(a.alloc(streamed, ofi.SharedMemory), 4)} {
		for _, room := range []int{0, len(message) - 1} {
			got := make([]byte, room+1)
			require.NoError(t, b.Recv(got[:room], ofi.Recv{}))
			a.send(message, ofi.Send{To: "B", Level: ofi.LevelCommit})
			b.expect(ofi.Entry{Kind: ofi.EntryRecv, Err: ofi.ErrTruncated, Len: room, Overflow: len(message) - room, Source: "A"})
			a.expect(sent(0, ofi.ErrTruncated))
			require.True(t, bytes.Equal(append(message[:room:room], 0), got))
		}
	}
}

func TestCancelEndsAnUnmatchedSend(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{TxSize: 1})
	for _, size := range []int{inline, eager, streamed} {
		a.send(payload(size, 1), ofi.Send{To: "B", Context: 1, Level: ofi.LevelMatch})
		require.NoError(t, a.Cancel(1))
		a.expect(sent(1, ofi.ErrCanceled))
		// The same descriptor and context again: the old request must not hit it.
		a.send(payload(3, 2), ofi.Send{To: "B", Context: 1, Level: ofi.LevelMatch})
		a.expectSilence()
		b.recv(size, ofi.Recv{})
		b.expect(received(0, 3))
		a.expect(sent(1, ofi.OK))
	}
}

func TestCreditsReturnWhenMatchedAndRead(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{TxSize: 2, RxSize: 1})
	expect := func(e *endpoint, tx, rx int) {
		t.Helper()
		w.turn()
		credits, err := e.Credits("")
		require.NoError(t, err)
		require.Equal(t, ofi.Credits{Tx: ofi.Some(tx), Rx: ofi.Some(rx)}, credits)
	}
	expect(a, 2, 1)
	a.send(nil, quiet)
	a.send(nil, ofi.Send{To: "B"})
	require.ErrorIs(t, a.Send(nil, quiet), ofi.ErrAgain)
	b.recv(0, ofi.Recv{})
	require.ErrorIs(t, b.Recv(nil, ofi.Recv{}), ofi.ErrAgain)
	expect(a, 1, 1)
	expect(b, 2, 0)
	b.entry()
	b.recv(0, ofi.Recv{})
	b.entry()
	expect(a, 1, 1)
	a.entry()
	expect(a, 2, 1)
	expect(b, 2, 1)
}

func TestSendToSelf(t *testing.T) {
	a := newWorld(t, impl.Options{}).endpoint("A", ofi.Config{})
	got := a.recv(streamed, ofi.Recv{Context: 2})
	a.send(payload(streamed, 1), ofi.Send{To: "A", Context: 1, Level: ofi.LevelMatch})
	a.expect(received(2, streamed), sent(1, ofi.OK))
	require.True(t, bytes.Equal(payload(streamed, 1), got))
}

func TestRefusalsNameTheirCause(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, _ := w.pair(ofi.Config{InjectSize: 4, MaxLen: 8, MaxPeers: 1})
	w.endpoint("C", ofi.Config{})
	w.endpoint("M", ofi.Config{Type: ofi.Connected})
	a.send(nil, quiet)
	openErr := func(cfg ofi.Config) error {
		_, err := w.Open("A", cfg)
		return err
	}
	for cause, err := range map[string]error{
		"MaxLen":          a.Send(make([]byte, 9), ofi.Send{To: "B"}),
		"InjectSize":      a.Send(make([]byte, 5), quiet),
		"quiet":           a.Send(nil, ofi.Send{To: "B", Quiet: true}),
		"level":           a.Send(nil, ofi.Send{To: "B", Level: 9}),
		"MaxPeers":        a.Send(nil, ofi.Send{To: "C"}),
		"not of type rdm": a.Send(nil, ofi.Send{To: "M"}),
		`name ""`:         a.Send(nil, ofi.Send{}),
		"persistent":      a.Recv(make([]byte, 1), ofi.Recv{Persistent: true}),
		"credits":         a.Wait(w.context(), "", ofi.Credits{Tx: ofi.Some(1 << 20)}),
		"connectionless":  a.Shutdown(),
		"Alloc":           a.Free(make([]byte, 1)),
		"TxSize":          openErr(ofi.Config{TxSize: -1}),
		"has that name":   openErr(ofi.Config{}),
	} {
		require.ErrorIs(t, err, ofi.ErrInvalid, cause)
		require.ErrorContains(t, err, cause)
	}
	require.ErrorIs(t, a.Send(nil, ofi.Send{To: "nobody"}), ofi.ErrPeerGone)
	a.expectSilence()
}

func TestMaxPeersCountsAGoneSenderWhoseMessageWaits(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{MaxPeers: 1})
	c := w.endpoint("C", ofi.Config{})
	a.send(nil, quiet)
	w.turn()
	b.send(nil, ofi.Send{To: "A", Inject: true, Quiet: true})
	require.NoError(t, a.Close())
	w.turn()
	err := c.Send(nil, quiet)
	require.ErrorIs(t, err, ofi.ErrInvalid)
	require.ErrorContains(t, err, "MaxPeers")
	b.recv(0, ofi.Recv{})
	b.expect(received(0, 0))
	w.until("room for C", func() bool { return c.Send(nil, quiet) == nil })
	b.recv(0, ofi.Recv{})
	require.Equal(t, ofi.Addr("C"), b.entry().Source)
}
