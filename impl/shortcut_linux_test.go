package impl_test

import (
	"context"
	"testing"
	"time"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// Where a link holds the number of a descriptor.
const (
	inFirstHeader = headersAt + 4
	inFirstAck    = acksAt + 2
)

// The short cuts serve only a link that is already in use, and must leave these cases to the general path.

// warmPair has passed one message from A to B.
func (w *world) warmPair(cfg ofi.Config) (a, b *endpoint) {
	w.t.Helper()
	a, b = w.pair(cfg)
	a.send(nil, quiet)
	b.recv(0, ofi.Recv{})
	b.expect(received(0, 0))
	return a, b
}

// atOnce returns the entries of one poll. Any turn before it would take the general path.
func (e *endpoint) atOnce() []ofi.Entry {
	entries := make([]ofi.Entry, 4)
	entries = entries[:must(e.Poll(entries))]
	for i := range entries {
		entries[i].Receipt = 0
	}
	return entries
}

func TestShortMessagesShareAMultiReceiveBuffer(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).warmPair(ofi.Config{MinMultiRecv: 16, InjectSize: eager})
	b.recv(2*eager, ofi.Recv{Context: 1, Multi: true})
	a.send(payload(inline, 1), quiet)
	a.send(payload(eager, 2), quiet)
	require.Equal(t, []ofi.Entry{slice(1, 0, inline, false), slice(1, inline, eager, false)}, b.atOnce())
}

func TestAShortFencedMessageWaitsForItsReceive(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).warmPair(oneSided)
	a.send(payload(inline, 1), ofi.Send{To: "B", Context: 1, Fence: true})
	a.expectSilence()
	b.recv(inline, ofi.Recv{})
	a.expect(sent(1, ofi.OK))
}

func TestAKeyWorksOnlyAtItsOwnTarget(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(oneSided)
	w.endpoint("C", oneSided)
	memory := b.alloc(8, ofi.SharedMemory)
	at := b.register(memory, readWrite).Remote()
	a.put(word(1), ofi.Put{At: at})
	a.expect(putDone)
	require.NoError(t, a.Put(word(2), ofi.Put{To: "C", At: at}))
	a.expect(done(ofi.EntryPut, ofi.ErrDenied))
	require.Equal(t, word(1), memory)
}

func TestAShortMessageWithABusyDescriptorFailsItsPeer(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.warmPair(ofi.Config{})
	a.send(nil, ofi.Send{To: "B", Level: ofi.LevelCommit})
	b.recv(0, ofi.Recv{})
	b.expect(received(0, 0))
	link := w.onlyLink()

	b.recv(0, ofi.Recv{})
	a.send(nil, quiet)
	descriptor := make([]byte, 2)
	must(link.ReadAt(descriptor, inFirstHeader+headerSize))
	must(link.WriteAt(descriptor, inFirstHeader+2*headerSize))
	require.Empty(t, b.atOnce())
	b.expectEvent(ofi.EventError, "A")
}

func TestACreditForAnotherDescriptorFailsItsPeer(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, _ := w.warmPair(ofi.Config{})
	link, descriptor := w.onlyLink(), make([]byte, 1)
	must(link.ReadAt(descriptor, inFirstAck))
	descriptor[0] ^= 2
	must(link.WriteAt(descriptor, inFirstAck))
	require.Equal(t, a.Config().TxSize, must(a.Credits("")).Tx.Value)
	a.expectEvent(ofi.EventError, "B")
}

func TestCreditsReturnAfterALinkHadNoneOut(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).warmPair(ofi.Config{TxSize: 2})
	for range 2 { // the first takes the ack, and the second finds that none is due
		must(a.Credits(""))
	}
	for range 5 {
		a.send(nil, quiet)
		b.recv(0, ofi.Recv{})
		b.expect(received(0, 0))
	}
}

func TestAWaiterHearsOfTheCreditOfALaterShortMessage(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.warmPair(ofi.Config{TxSize: 2})
	receive := func() {
		b.recv(0, ofi.Recv{})
		b.expect(received(0, 0))
	}
	a.send(nil, ofi.Send{To: "B", Context: 1}) // its entry holds a credit until it is read
	ctx := w.context()
	waiting := inBackground(func() error { return a.Wait(ctx, "", ofi.Credits{Tx: ofi.Some(2)}) })
	doze()
	receive()
	doze()
	a.send(nil, quiet)
	a.expect(sent(1, ofi.OK))
	receive()
	require.NoError(t, waiting())
}

func TestASingleEndpointThatOnlyPollsHearsOfADeath(t *testing.T) {
	w := newWorld(t, single)
	dead, a := w.start("idle", "C").awaitReady(), w.endpoint("A", ofi.Config{})
	a.send(nil, ofi.Send{To: "C", Context: 1, Level: ofi.LevelMatch})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, second(a.Read(ctx, make([]ofi.Entry, 1))), ofi.ErrTimeout, "which leaves C parked")
	dead.kill()
	a.expect(sent(1, ofi.ErrPeerGone))
}

func TestAPutToTheRegionLastUsedIsCheckedAndGoesInPieces(t *testing.T) {
	cfg := oneSided
	cfg.TxSize = 1
	a, b := newUnwatchedWorld(t).pair(cfg)
	put := ofi.Put{To: "B", At: b.register(b.alloc(streamed, ofi.SharedMemory), readWrite).Remote()}
	a.put(word(1), put)
	require.ErrorIs(t, a.Put(word(2), put), ofi.ErrAgain)
	a.expect(putDone)
	require.ErrorIs(t, a.Put(word(3), ofi.Put{To: "B", At: put.At, Quiet: true}), ofi.ErrInvalid)

	run, longest := 0, 0
	watchAccesses(func(op shm.Op, size int) {
		if run += size; op == shm.OpLoad {
			run = 0
		}
		longest = max(longest, run)
	}, func() { a.put(make([]byte, streamed), put) })
	require.Equal(t, 16<<10, longest, "bytes written with no look at the table")
}
