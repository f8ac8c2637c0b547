package impl_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

const readWrite = ofi.RemoteRead | ofi.RemoteWrite

var oneSided = ofi.Config{
	Caps:     ofi.CapRMA | ofi.CapAtomics | ofi.CapData | ofi.CapFence | ofi.CapRegionCounters,
	Counters: ofi.CountKinds{true, true, true, true, true, true},
}

// memoryKind gives a target some memory to register.
type memoryKind func(e *endpoint, size int) []byte

func sharedMemory(e *endpoint, size int) []byte     { return e.alloc(size, ofi.SharedMemory) }
func persistentMemory(e *endpoint, size int) []byte { return e.alloc(size, ofi.PersistentMemory) }
func heapMemory(_ *endpoint, size int) []byte       { return make([]byte, size+16)[:size] }

// eachPath runs a test on direct and on relayed regions, with each type of endpoint.
func eachPath(t *testing.T, test func(t *testing.T, a, b *endpoint, memory memoryKind)) {
	for name, memory := range map[string]memoryKind{"direct": sharedMemory, "persistent": persistentMemory, "relayed": heapMemory} {
		for _, typ := range []ofi.EndpointType{ofi.Connectionless, ofi.Connected} {
			t.Run(fmt.Sprint(name, "-", typ), func(t *testing.T) {
				cfg := oneSided
				cfg.Type = typ
				a, b := newWorld(t, impl.Options{}).pair(cfg)
				test(t, a, b, memory)
			})
		}
	}
}

func (e *endpoint) register(buf []byte, access ofi.Access) ofi.Region {
	e.w.t.Helper()
	r, err := e.Register(buf, ofi.Register{Access: access, Counted: true})
	require.NoError(e.w.t, err)
	return r
}

func (e *endpoint) put(buf []byte, opts ofi.Put) {
	e.w.t.Helper()
	opts.To = "B"
	require.NoError(e.w.t, e.Put(buf, opts))
}

func (e *endpoint) get(size int, opts ofi.Get) []byte {
	e.w.t.Helper()
	buf := make([]byte, size)
	opts.To = "B"
	require.NoError(e.w.t, e.Get(buf, opts))
	return buf
}

func (e *endpoint) atomic(opts ofi.Atomic) {
	e.w.t.Helper()
	opts.To = "B"
	require.NoError(e.w.t, e.Atomic(opts))
}

// alone returns the entries that an endpoint gets while no other makes a call.
func (e *endpoint) alone() (all []ofi.Entry) {
	entries := make([]ofi.Entry, 16)
	for range 64 {
		all = append(all, entries[:must(e.Poll(entries))]...)
	}
	return all
}

func look(r ofi.Region, size int) []byte {
	buf := make([]byte, size)
	check(r.Look(buf, 0))
	return buf
}

func word(v uint64) []byte { return binary.NativeEndian.AppendUint64(nil, v) }

func done(kind ofi.EntryKind, result ofi.Errno) ofi.Entry { return ofi.Entry{Kind: kind, Err: result} }
func fetched(old uint64) ofi.Entry                        { return ofi.Entry{Kind: ofi.EntryAtomic, Old: ofi.Some(old)} }

func notice(size int, data uint64) ofi.Entry {
	return ofi.Entry{Kind: ofi.EntryNotice, Len: size, Source: "A", Data: ofi.Some(data)}
}

var putDone, getDone = done(ofi.EntryPut, ofi.OK), done(ofi.EntryGet, ofi.OK)

func TestPutAndGetMoveJustTheirBytes(t *testing.T) {
	eachPath(t, func(t *testing.T, a, b *endpoint, memory memoryKind) {
		const size = 5<<20 + 100
		buf := memory(b, size+3)
		r, want := b.register(buf[3:], readWrite), make([]byte, size)
		for i, span := range [][2]int{{0, 0}, {size, 0}, {0, 1}, {1, 3}, {5, 8}, {6, 2}, {4, 47}, {size - 2, 2}, {9, 16 << 10}, {7, 300_001}, {0, size}} {
			data := payload(span[1], byte(i))
			copy(want[span[0]:], data)
			a.put(data, ofi.Put{At: r.Remote().Plus(span[0]), Level: ofi.LevelDelivery})
			a.expect(putDone)
			require.True(t, bytes.Equal(want, look(r, size)), "%v", span)
			got := a.get(span[1], ofi.Get{At: r.Remote().Plus(span[0])})
			a.expect(getDone)
			require.True(t, bytes.Equal(data, got), "%v", span)
		}
		require.Equal(t, []byte{0, 0, 0}, buf[:3])
		b.expectSilence()
	})
}

func TestAtomicFunctions(t *testing.T) {
	eachPath(t, func(t *testing.T, a, b *endpoint, memory memoryKind) {
		r := b.register(memory(b, 24), readWrite)
		at := r.Remote().Plus(8)
		a.atomic(ofi.Atomic{At: at, Fn: ofi.Sum, Operand: math.MaxUint64})
		a.atomic(ofi.Atomic{At: at, Fn: ofi.Sum, Operand: 6, Quiet: true})
		a.atomic(ofi.Atomic{At: at, Fn: ofi.FetchSum, Operand: 2})
		a.atomic(ofi.Atomic{At: at, Fn: ofi.CompareSwap, Compare: 5, Operand: 100})
		a.atomic(ofi.Atomic{At: at, Fn: ofi.CompareSwap, Compare: 7, Operand: 200})
		a.expect(done(ofi.EntryAtomic, ofi.OK), fetched(5), fetched(7), fetched(7))
		require.Equal(t, bytes.Join([][]byte{word(0), word(200), word(0)}, nil), look(r, 24))
	})
}

func TestADeniedTransferChangesNothing(t *testing.T) {
	eachPath(t, func(t *testing.T, a, b *endpoint, memory memoryKind) {
		const size = 1 << 20
		buf := memory(b, size+16)
		inner := buf[8:][:size]
		open, readOnly, writeOnly := b.register(inner, readWrite), b.register(inner, ofi.RemoteRead), b.register(inner, ofi.RemoteWrite)
		closed := b.register(inner, readWrite)
		a.get(8, ofi.Get{At: closed.Remote()})
		a.expect(getDone)
		require.NoError(t, closed.Close())
		require.ErrorIs(t, closed.Close(), ofi.ErrClosed)
		b.register(inner, readWrite) // it takes over the closed one's slot

		denied := func(at ofi.Remote, size int, kinds ...ofi.EntryKind) {
			t.Helper()
			for _, kind := range kinds {
				data := payload(size, 1)
				switch kind {
				case ofi.EntryPut:
					a.put(data, ofi.Put{At: at, Data: ofi.Some[uint64](1)})
				case ofi.EntryGet:
					require.NoError(t, a.Get(data, ofi.Get{To: "B", At: at}))
				default:
					a.atomic(ofi.Atomic{At: at, Fn: ofi.FetchSum, Operand: 1})
				}
				a.expect(done(kind, ofi.ErrDenied))
				require.True(t, bytes.Equal(payload(size, 1), data))
			}
		}
		all, key := []ofi.EntryKind{ofi.EntryPut, ofi.EntryGet, ofi.EntryAtomic}, open.Remote().Key
		for _, at := range []ofi.Remote{
			{}, {Key: key + 1}, {Key: key + 1<<30}, {Key: key | 1<<62}, {Key: key | 0xffff}, {Key: math.MaxUint64},
			closed.Remote(), open.Remote().Plus(-8), open.Remote().Plus(size + 8), open.Remote().Plus(1 << 32),
		} {
			denied(at, 8, all...)
			denied(at, 0, all[:2]...)
		}
		denied(open.Remote().Plus(size), 8, all...)
		denied(open.Remote().Plus(8), size, all[:2]...)
		denied(readOnly.Remote(), 8, ofi.EntryPut, ofi.EntryAtomic)
		denied(writeOnly.Remote(), 8, ofi.EntryGet, ofi.EntryAtomic)

		a.put(word(1), ofi.Put{At: readOnly.Remote(), Inject: true, Quiet: true})
		a.expectEvent(ofi.EventError, "B")
		b.expectSilence()
		require.Equal(t, len(buf), bytes.Count(buf, []byte{0}))
		require.Zero(t, must(b.Counter(ofi.CountRemoteWrite).Read()))
		a.put(word(1), ofi.Put{At: writeOnly.Remote()})
		a.expect(putDone)
	})
}

func TestADirectTransferNeedsNoCallAtTheTarget(t *testing.T) {
	a, b := newUnwatchedWorld(t).pair(oneSided)
	buf := b.alloc(8<<20, ofi.SharedMemory)
	r, next := b.register(buf[:len(buf)-8], readWrite), b.register(buf[len(buf)-8:], readWrite)
	a.send(make([]byte, streamed), ofi.Send{To: "B"}) // unwanted
	data := payload(len(buf)-8, 1)
	a.put(data, ofi.Put{At: r.Remote(), Level: ofi.LevelDelivery, Data: ofi.Some[uint64](9)})
	got := a.get(len(data), ofi.Get{At: r.Remote()})
	a.atomic(ofi.Atomic{At: next.Remote(), Fn: ofi.FetchSum})
	require.Equal(t, []ofi.Entry{putDone, getDone, fetched(0)}, a.alone())
	require.True(t, bytes.Equal(data, got))
	for range 1000 { // more than it has credits
		a.atomic(ofi.Atomic{At: next.Remote(), Operand: 1, Quiet: true})
	}
	require.Equal(t, word(1000), look(next, 8))
	b.expect(notice(len(data), 9))
}

func TestTransfersAndMessagesKeepTheirOrder(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(oneSided)
	const size = 1 << 20
	buf := b.alloc(size, ofi.SharedMemory)
	heap := make([]byte, size)
	direct, relayed := b.register(buf, readWrite), b.register(heap, readWrite)
	a.send(make([]byte, streamed), ofi.Send{To: "B", Tag: ofi.Some[uint64](1)}) // unwanted

	first, flag, short := payload(size, 1), word(7), word(8)
	a.put(first, ofi.Put{At: relayed.Remote(), Data: ofi.Some[uint64](1)})
	got := a.get(size, ofi.Get{At: relayed.Remote()})
	a.put(payload(size, 2), ofi.Put{At: relayed.Remote()})
	a.put(flag, ofi.Put{At: direct.Remote(), Inject: true, Quiet: true, Data: ofi.Some[uint64](2)})
	a.send(short, quiet)
	clear(flag)
	clear(short)
	require.Empty(t, a.alone())
	require.Equal(t, word(0), look(direct, 8), "the flag has overtaken the data")

	message := b.recv(8, ofi.Recv{})
	b.expect(notice(size, 1), notice(8, 2), received(0, 8))
	require.True(t, bytes.Equal(payload(size, 2), look(relayed, size)))
	require.Equal(t, word(7), look(direct, 8))
	require.Equal(t, word(8), message)
	a.expect(putDone, getDone, putDone)
	require.True(t, bytes.Equal(first, got))
}

func TestAShortMessageStaysBehindAPut(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(oneSided)
	r := b.register(heapMemory(b, 8), readWrite)
	for i := range uint64(100) {
		b.recv(0, ofi.Recv{})
		b.recv(0, ofi.Recv{})
		a.send(nil, quiet)
		a.put(word(i+1), ofi.Put{At: r.Remote(), Inject: true, Quiet: true})
		a.send(nil, quiet)
		for n := 0; n < 2; {
			n += must(b.Poll(make([]ofi.Entry, 4)))
		}
		require.Equal(t, word(i+1), look(r, 8))
	}
}

func TestAFenceTakesEarlierMessagesIn(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(oneSided)
	r := b.register(b.alloc(8, ofi.SharedMemory), readWrite)
	a.put(word(1), ofi.Put{At: r.Remote(), Fence: true})
	require.Equal(t, []ofi.Entry{putDone}, a.alone(), "with nothing before it")

	sources := [][]byte{payload(streamed, 1), fill(a.alloc(streamed, ofi.SharedMemory), 2), payload(streamed, 3)}
	for _, source := range sources {
		a.send(source, ofi.Send{To: "B", Level: ofi.LevelTransmit})
	}
	a.put(word(2), ofi.Put{At: r.Remote(), Fence: true})
	require.Empty(t, a.alone())
	w.turn()
	got := [][]byte{b.recv(streamed, ofi.Recv{})} // while its body is on the way to the heap
	a.expect(sent(0, ofi.OK), sent(0, ofi.OK), sent(0, ofi.OK), putDone)
	require.NoError(t, a.TryClose())
	clear(sources[1])
	got = append(got, b.recv(streamed, ofi.Recv{}), b.recv(streamed, ofi.Recv{}))
	for i := range got {
		b.expect(received(0, streamed))
		require.True(t, bytes.Equal(payload(streamed, byte(i+1)), got[i]))
	}
}

func TestAMessageThatAFenceTookInCannotBeCanceled(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(oneSided)
	a.send(make([]byte, streamed), ofi.Send{To: "B", Context: 1, Level: ofi.LevelTransmit})
	require.NoError(t, a.Cancel(1))
	a.put(nil, ofi.Put{Fence: true})
	a.expect(sent(1, ofi.OK), done(ofi.EntryPut, ofi.ErrDenied))
	require.Equal(t, streamed, must(b.Peek(ofi.Filter{})).Len)
}

func TestDataTravelsWithAMessage(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(oneSided)
	for _, size := range []int{0, 40, 41, 48, eager, streamed} {
		data := ofi.Some(math.MaxUint64 - uint64(size))
		a.send(payload(size, 1), ofi.Send{To: "B", Data: data})
		require.Equal(t, ofi.Envelope{Source: "A", Len: size, Data: data}, must(b.Peek(ofi.Filter{})))
		got, entries := b.recv(size, ofi.Recv{}), make([]ofi.Entry, 1)
		entries[0] = b.entry()
		require.Equal(t, data, entries[0].Data)
		require.True(t, bytes.Equal(payload(size, 1), got))

		b.recv(0, ofi.Recv{})
		a.send(nil, quiet)
		require.Equal(t, 1, must(b.Poll(entries)))
		require.Zero(t, entries[0].Data, "the caller's old entry shows through")
	}
}

func TestCounters(t *testing.T) {
	eachPath(t, func(t *testing.T, a, b *endpoint, memory memoryKind) {
		r := b.register(memory(b, 8), readWrite)
		at := r.Remote()
		b.recv(1, ofi.Recv{})
		b.recv(1, ofi.Recv{})
		b.recv(1, ofi.Recv{})
		a.send(nil, quiet)
		a.send(nil, quiet)
		a.send(word(0), ofi.Send{To: "B", Inject: true, Quiet: true, Level: ofi.LevelDelivery})
		a.put(word(1), ofi.Put{At: at, Inject: true, Quiet: true})
		a.atomic(ofi.Atomic{At: at})
		a.put(word(1), ofi.Put{At: at.Plus(1)})
		a.get(8, ofi.Get{At: at})
		a.atomic(ofi.Atomic{At: at, Fn: ofi.FetchSum})
		a.atomic(ofi.Atomic{At: at, Fn: ofi.CompareSwap})
		for range 5 {
			a.entry()
		}
		require.Equal(t, ofi.Count{Value: 2, Errors: 1}, must(a.Counter(ofi.CountWrite).Read()))
		require.Equal(t, ofi.Count{Value: 3}, must(a.Counter(ofi.CountRead).Read()))
		require.Equal(t, ofi.Count{Value: 2, Errors: 1}, must(b.Counter(ofi.CountRecv).Read()))
		require.Equal(t, ofi.Count{Value: 2, Errors: 1}, must(a.Counter(ofi.CountSend).Read()))
		require.Equal(t, ofi.Count{Value: 2}, must(b.Counter(ofi.CountRemoteWrite).Read()))
		require.Equal(t, ofi.Count{Value: 3}, must(b.Counter(ofi.CountRemoteRead).Read()))
		require.NoError(t, a.Counter(ofi.CountWrite).Wait(ended(), 2))
		require.ErrorIs(t, a.Counter(ofi.CountWrite).Wait(ended(), 3), ofi.ErrIO)
		require.ErrorIs(t, a.Counter(ofi.CountRead).Wait(ended(), 4), ofi.ErrTimeout)

		require.NoError(t, r.Close())
		heir := b.register(memory(b, 8), readWrite)
		a.put(nil, ofi.Put{At: heir.Remote()})
		a.expect(putDone)
		require.Equal(t, ofi.Count{Value: 2}, must(r.Counter().Read()))
		require.NoError(t, heir.Counter().Set(ofi.Count{Value: 10}))
		require.NoError(t, heir.Counter().Add(ofi.Count{Value: 5, Errors: 1}))
		require.Equal(t, ofi.Count{Value: 15, Errors: 1}, must(heir.Counter().Read()))
		require.NoError(t, b.Close())
		require.ErrorIs(t, second(heir.Counter().Read()), ofi.ErrClosed)
	})
}

func TestAQuietSendCountsOnlyOnceCommitted(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(oneSided)
	var receipts []ofi.Receipt
	for range 2 {
		b.recv(0, ofi.Recv{})
		a.send(nil, ofi.Send{To: "B", Inject: true, Quiet: true, Level: ofi.LevelCommit})
		receipts = append(receipts, b.entryWithReceipt().Receipt)
	}
	counter := a.Counter(ofi.CountSend)
	require.Equal(t, a.Config().TxSize, must(a.Credits("")).Tx.Value)
	require.Zero(t, must(counter.Read()))
	require.NoError(t, b.Commit(receipts[0]))
	require.NoError(t, b.Close())
	require.ErrorIs(t, counter.Wait(a.w.context(), 2), ofi.ErrIO)
	require.Equal(t, ofi.Count{Value: 1, Errors: 1}, must(counter.Read()))
}

func TestACountWakesItsWaiter(t *testing.T) {
	eachPath(t, func(t *testing.T, a, b *endpoint, memory memoryKind) {
		r, ctx := b.register(memory(b, 8), readWrite), a.w.context()
		for i := range uint64(20) {
			woken := make(chan error, 2)
			go func() { woken <- r.Counter().Wait(ctx, i+1) }()
			go func() { woken <- b.Counter(ofi.CountRemoteWrite).Wait(ctx, i+1) }()
			if i%5 == 0 {
				doze()
			}
			a.put(word(i), ofi.Put{At: r.Remote(), Inject: true, Quiet: true})
			require.NoError(t, <-woken)
			require.NoError(t, <-woken)
			require.Equal(t, word(i), look(r, 8))
			require.NoError(t, a.Counter(ofi.CountWrite).Wait(ctx, i+1))
		}
	})
}

func TestCreditsCancelAndCloseCoverTransfers(t *testing.T) {
	cfg := oneSided
	cfg.TxSize = 3
	a, b := newWorld(t, impl.Options{}).pair(cfg)
	r, source := b.register(make([]byte, streamed), readWrite), a.alloc(streamed, ofi.SharedMemory)
	a.put(source, ofi.Put{At: r.Remote(), Context: 1})
	a.put(word(1), ofi.Put{At: r.Remote(), Context: 2})
	a.send(nil, ofi.Send{To: "B", Context: 3})
	require.ErrorIs(t, a.Put(word(2), ofi.Put{To: "B", At: r.Remote()}), ofi.ErrAgain)
	require.ErrorIs(t, a.TryClose(), ofi.ErrAgain)
	require.ErrorIs(t, a.Free(source), ofi.ErrInvalid)
	for context := range ofi.Context(4) {
		require.NoError(t, a.Cancel(context))
	}
	a.expect(ofi.Entry{Kind: ofi.EntryPut, Context: 2, Err: ofi.ErrCanceled}, sent(3, ofi.ErrCanceled), ofi.Entry{Kind: ofi.EntryPut, Context: 1})
	require.Equal(t, word(0), look(r, 8))
	require.Equal(t, 3, must(a.Credits("")).Tx.Value)

	a.put(word(3), ofi.Put{At: r.Remote(), Data: ofi.Some[uint64](1)})
	require.NoError(t, a.TryClose(), "it has arrived")
	b.expect(notice(8, 1))
	require.Equal(t, word(3), look(r, 8))
}

func TestFinishAndShutdownCoverTransfers(t *testing.T) {
	cfg := oneSided
	cfg.Type = ofi.Connected
	a, b := newWorld(t, impl.Options{}).pair(cfg)
	r := b.register(make([]byte, streamed), readWrite)
	b.recv(0, ofi.Recv{})
	a.put(payload(streamed, 1), ofi.Put{At: r.Remote()})
	a.send(nil, quiet)
	require.NoError(t, a.Finish())
	require.ErrorIs(t, a.Put(nil, ofi.Put{At: r.Remote()}), ofi.ErrInvalid)
	b.expectEvent(ofi.EventEnd, "A")
	require.Len(t, b.alone(), 1)
	require.True(t, bytes.Equal(payload(streamed, 1), look(r, streamed)))

	require.NoError(t, b.Get(make([]byte, 8), ofi.Get{}))
	require.ErrorIs(t, b.Shutdown(), ofi.ErrPendingSends)
	require.Equal(t, []ofi.Entry{done(ofi.EntryGet, ofi.ErrCanceled)}, b.alone())
}

func TestRegionsBeyondTheTableAreRelayed(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(oneSided)
	buf := b.alloc(8, ofi.SharedMemory)
	var regions []ofi.Region
	for range 1025 {
		regions = append(regions, b.register(buf, readWrite))
	}
	require.ErrorIs(t, b.Free(buf), ofi.ErrInvalid)
	a.atomic(ofi.Atomic{At: regions[1024].Remote(), Fn: ofi.FetchSum, Operand: 1})
	a.atomic(ofi.Atomic{At: regions[0].Remote(), Fn: ofi.FetchSum, Operand: 1})
	require.Empty(t, a.alone())
	a.expect(fetched(0), fetched(1))
}

func TestBadOneSidedCalls(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, plain := w.endpoint("A", oneSided), w.endpoint("B", ofi.Config{})
	bare := w.endpoint("C", ofi.Config{Caps: ofi.CapRMA})
	buf := must(a.Alloc(8, ofi.SharedMemory))
	r := a.register(buf, readWrite)
	for i, err := range []error{
		second(plain.Register(nil, ofi.Register{})), plain.Put(nil, ofi.Put{To: "A"}), plain.Get(nil, ofi.Get{To: "A"}),
		plain.Send(nil, ofi.Send{To: "A", Fence: true}), plain.Send(nil, ofi.Send{To: "A", Data: ofi.Some[uint64](0)}),
		bare.Atomic(ofi.Atomic{To: "A"}), second(bare.Register(nil, ofi.Register{Counted: true})),
		a.Put(nil, ofi.Put{To: "B", Level: ofi.LevelCommit}), a.Atomic(ofi.Atomic{To: "B", Fn: ofi.OtherAtomic}),
		second(w.Open("D", ofi.Config{Caps: 1 << 7})),
	} {
		require.ErrorIs(t, err, ofi.ErrUnsupported, "call %d", i)
	}
	for i, err := range []error{
		a.Put(nil, ofi.Put{To: "B", Quiet: true}), a.Put(make([]byte, 257), ofi.Put{To: "B", Inject: true}),
		a.Atomic(ofi.Atomic{To: "B", At: ofi.Remote{Addr: 4}}), a.Atomic(ofi.Atomic{To: "B", Fn: ofi.FetchSum, Quiet: true}),
		second(a.Register(nil, ofi.Register{Access: 4})), r.Look(word(0), 1), r.Store(nil, -1), r.Look(nil, 9),
		second(w.Open("D", ofi.Config{Caps: ofi.CapAtomics})),
	} {
		require.ErrorIs(t, err, ofi.ErrInvalid, "call %d", i)
	}
	require.Nil(t, plain.Counter(ofi.CountSend))
	require.Nil(t, must(bare.Register(nil, ofi.Register{})).Counter())
	require.Equal(t, ofi.AllOrders, bare.Config().Order)

	a.put(nil, ofi.Put{At: r.Remote()})
	a.expect(done(ofi.EntryPut, ofi.ErrDenied))
	require.NoError(t, r.Close())
	require.NoError(t, a.Free(buf))
	require.ErrorIs(t, r.Look(word(0), 0), ofi.ErrInvalid)
}
