package sim_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// window is a pair in which A reaches into a region of B.
type window struct {
	*pair
	memory []byte
	region ofi.Region
	at     ofi.Remote
}

func newWindow(t *testing.T, name history.ProfileName, seed uint64, order ofi.Order) *window {
	return newWindowOn(t, simulator(t, name, seed), ofi.Config{Caps: everyCap, Order: order, Counters: ofi.CountKinds{true, true, true, true, true, true}})
}

func newWindowOn(t *testing.T, provider *sim.Provider, cfg ofi.Config) *window {
	w := &window{pair: &pair{Provider: provider, t: t}, memory: make([]byte, 32)}
	var err [2]error
	w.a, err[0] = w.Open("A", cfg)
	w.b, err[1] = w.Open("B", cfg)
	require.NoError(t, errors.Join(err[:]...))
	w.register(ofi.RemoteRead | ofi.RemoteWrite)
	return w
}

func (w *window) register(access ofi.Access) {
	var err error
	w.region, err = as[ofi.RMA](w.t, w.b).Register(w.memory, ofi.Register{Access: access, Counted: true})
	require.NoError(w.t, err)
	w.at = w.region.Remote()
}

// put writes a byte so many times.
func (w *window) put(offset int, b byte, n int, opts ofi.Put) {
	opts.To, opts.At = "B", w.at.Plus(offset)
	w.retry(func() error { return as[ofi.RMA](w.t, w.a).Put(bytes.Repeat([]byte{b}, n), opts) })
}

func (w *window) get(offset, n int) []byte {
	buf := make([]byte, n)
	w.retry(func() error {
		return as[ofi.RMA](w.t, w.a).Get(buf, ofi.Get{To: "B", At: w.at.Plus(offset), Context: 9})
	})
	return buf
}

func (w *window) atomic(opts ofi.Atomic) {
	opts.To, opts.At = "B", w.at
	w.retry(func() error { return as[ofi.Atomics](w.t, w.a).Atomic(opts) })
}

func (w *window) look() []byte {
	seen := make([]byte, len(w.memory))
	require.NoError(w.t, w.region.Look(seen, 0))
	return seen
}

// sees reports whether any of some looks finds the region in a wanted state.
func (w *window) sees(wanted func([]byte) bool) bool {
	for range 100 {
		if wanted(w.look()) {
			return true
		}
	}
	return false
}

func (w *window) count(ep ofi.Endpoint, kind ofi.CountKind) ofi.Count {
	count, err := as[ofi.Counting](w.t, ep).Counter(kind).Read()
	require.NoError(w.t, err)
	return count
}

func (w *window) settled() []byte {
	w.Settle()
	return w.memory
}

const outside = 64 // an offset that is denied

type oneSidedFreedom struct {
	name  string
	taken func(*window) bool
}

var oneSidedFreedomsOfBoth = []oneSidedFreedom{
	{"reads the source late", func(w *window) bool {
		source := []byte{1}
		w.retry(func() error { return as[ofi.RMA](w.t, w.a).Put(source, ofi.Put{To: "B", At: w.at}) })
		source[0] = 2
		return w.settled()[0] == 2
	}},
	{"succeeds at transmit with no byte in", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{Level: ofi.LevelTransmit})
		return w.next(w.a).Kind == ofi.EntryPut && w.memory[0] == 0
	}},
	{"lands the last byte first", func(w *window) bool {
		w.put(0, 1, 32, ofi.Put{})
		return w.sees(func(b []byte) bool { return b[0] == 0 && b[31] == 1 })
	}},
	{"lets a flag overtake its data", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{})
		w.put(8, 1, 8, ofi.Put{})
		return w.sees(func(b []byte) bool { return b[0] == 0 && b[8] == 1 })
	}},
	{"flushes nothing with a get elsewhere", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{Inject: true, Quiet: true})
		w.get(8, 8)
		return w.next(w.a).Kind == ofi.EntryGet && w.memory[0] == 0
	}},
	{"tears a get", func(w *window) bool {
		buf := w.get(0, 32)
		require.NoError(w.t, w.region.Store(bytes.Repeat([]byte{1}, 32), 0))
		w.next(w.a)
		return buf[0] != buf[31]
	}},
	{"counts a later put first", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{Level: ofi.LevelDelivery})
		w.put(8, 1, 8, ofi.Put{Level: ofi.LevelDelivery})
		require.NoError(w.t, as[ofi.Counting](w.t, w.a).Counter(ofi.CountWrite).Wait(expired(), 1))
		return w.memory[0] == 0
	}},
	{"counts before the entry is read", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{})
		return w.count(w.a, ofi.CountWrite).Value == 1
	}},
	{"counts at the target after the notice", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{Data: ofi.Some[uint64](5)})
		return w.next(w.b).Kind == ofi.EntryNotice && w.count(w.b, ofi.CountRemoteWrite).Value == 0
	}},
	{"lets a denied put succeed", func(w *window) bool {
		w.put(outside, 1, 8, ofi.Put{})
		return w.next(w.a) == ofi.Entry{Kind: ofi.EntryPut}
	}},
	{"cuts a put short at deregister", func(w *window) bool {
		w.put(0, 1, 32, ofi.Put{Level: ofi.LevelDelivery})
		require.NoError(w.t, w.region.Close())
		return w.next(w.a).Err != ofi.OK && slices.Contains(w.settled(), 1) && slices.Contains(w.memory, 0)
	}},
	{"writes after the error entry", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{Context: 1})
		w.retry(func() error { return w.a.Cancel(1) })
		return w.next(w.a).Err != ofi.OK && w.memory[0] == 0 && w.settled()[0] == 1
	}},
	{"gives out a closed key again", func(w *window) bool {
		old := w.at.Key
		require.NoError(w.t, w.region.Close())
		w.register(ofi.RemoteRead)
		return w.at.Key == old
	}},
	{"starts a region at an address", func(w *window) bool { return w.at.Addr != 0 }},
	{"loses a dead initiator's put", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{})
		w.crash("A")
		return w.settled()[0] == 0
	}},
}

var oneSidedFreedomsOfLibfabric = []oneSidedFreedom{
	{"tears a word", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{})
		return w.sees(func(b []byte) bool { return b[0] != b[7] })
	}},
	{"writes a byte twice", func(w *window) bool {
		w.put(0, 1, 1, ofi.Put{})
		return w.sees(func(b []byte) bool { return b[0] == 1 }) && w.region.Store([]byte{2}, 0) == nil && w.settled()[0] == 1
	}},
	{"swaps two puts", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{})
		w.put(0, 2, 8, ofi.Put{})
		return w.settled()[0] == 1
	}},
	{"lets a get overtake a put", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{})
		buf := w.get(0, 8)
		w.Settle()
		return buf[0] == 0
	}},
	{"lets a send overtake a put", func(w *window) bool {
		w.recv(8, ofi.Recv{Context: 7})
		w.put(0, 1, 8, ofi.Put{})
		w.send(8, ofi.Send{})
		return w.next(w.b).Context == 7 && w.memory[0] == 0
	}},
	{"swaps two atomics", func(w *window) bool {
		w.atomic(ofi.Atomic{Fn: ofi.FetchSum, Operand: 1, Context: 1})
		w.atomic(ofi.Atomic{Fn: ofi.FetchSum, Operand: 1, Context: 2})
		return slices.Contains(w.drain(w.a), ofi.Entry{Kind: ofi.EntryAtomic, Context: 2, Old: ofi.Some[uint64](0)})
	}},
	{"shows anything under an atomic", func(w *window) bool {
		w.atomic(ofi.Atomic{Operand: 1})
		return w.sees(func(b []byte) bool { return binary.NativeEndian.Uint64(b) > 1 })
	}},
	{"spoils an atomic that races with a put", func(w *window) bool {
		w.put(0, 0, 8, ofi.Put{})
		w.atomic(ofi.Atomic{Operand: 1})
		return binary.NativeEndian.Uint64(w.settled()) > 1
	}},
	{"shows nothing behind a fence below delivery", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{Inject: true, Quiet: true})
		w.put(8, 1, 8, ofi.Put{Fence: true, Level: ofi.LevelTransmit})
		return w.next(w.a).Kind == ofi.EntryPut && w.memory[0] == 0
	}},
	{"reorders notices", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{Data: ofi.Some[uint64](1)})
		w.put(8, 1, 8, ofi.Put{Data: ofi.Some[uint64](2)})
		return w.next(w.b).Data.Value == 2
	}},
	{"omits a notice's source", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{Data: ofi.Some[uint64](1)})
		return w.next(w.b).Source == ""
	}},
	{"holds a put behind an unwanted message", func(w *window) bool {
		w.send(8, ofi.Send{})
		w.put(0, 1, 8, ofi.Put{})
		return w.settled()[0] == 0
	}},
	{"lands a put after deregister", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{})
		require.NoError(w.t, w.region.Close())
		return w.memory[0] == 0 && w.settled()[0] == 1
	}},
	{"leaves bytes of a refused put", func(w *window) bool {
		return as[ofi.RMA](w.t, w.a).Put([]byte{1}, ofi.Put{To: "B", At: w.at}) != nil && w.settled()[0] == 1
	}},
	{"writes the inside of an overrun", func(w *window) bool {
		w.put(31, 1, 8, ofi.Put{})
		return w.settled()[31] == 1
	}},
	{"reads a write-only region", func(w *window) bool {
		w.register(ofi.RemoteWrite)
		w.get(0, 8)
		return w.next(w.a).Err == ofi.OK
	}},
	{"denies an empty put", func(w *window) bool {
		w.put(0, 1, 0, ofi.Put{Level: ofi.LevelDelivery})
		return w.next(w.a).Err != ofi.OK
	}},
	{"gives a denial another name", func(w *window) bool {
		w.get(outside, 8)
		return w.next(w.a).Err != ofi.ErrDenied
	}},
	{"keeps a denial silent", func(w *window) bool {
		w.put(outside, 1, 8, ofi.Put{Inject: true, Quiet: true})
		return len(w.drain(w.a)) == 0 && len(w.events(w.a)) == 0
	}},
	{"fails a denial's neighbour", func(w *window) bool {
		w.get(outside, 8)
		w.put(0, 1, 8, ofi.Put{Context: 1})
		return slices.ContainsFunc(w.drain(w.a), func(e ofi.Entry) bool { return e.Context == 1 && e.Err != ofi.OK })
	}},
	{"loses a denial's neighbour with no entry", func(w *window) bool {
		w.get(outside, 8)
		w.put(0, 1, 8, ofi.Put{Context: 1})
		return len(w.drain(w.a)) == 1
	}},
	{"counts after the entry is read", func(w *window) bool {
		w.put(0, 1, 8, ofi.Put{})
		return w.next(w.a).Kind == ofi.EntryPut && w.count(w.a, ofi.CountWrite).Value == 0
	}},
	{"counts a peek", func(w *window) bool {
		_, _ = w.b.Peek(ofi.Filter{})
		return w.count(w.b, ofi.CountRecv).Value == 1
	}},
	{"counts a denial at the target", func(w *window) bool {
		w.put(outside, 1, 8, ofi.Put{})
		w.Settle()
		return w.count(w.b, ofi.CountRemoteWrite).Errors == 1
	}},
	{"counts a fetch on a region", func(w *window) bool {
		w.atomic(ofi.Atomic{Fn: ofi.FetchSum})
		return w.region.Counter().Wait(expired(), 1) == nil
	}},
	{"waits through an old error", func(w *window) bool {
		c := as[ofi.Counting](w.t, w.a).Counter(ofi.CountRead)
		w.get(outside, 8)
		require.ErrorIs(w.t, c.Wait(expired(), 1), ofi.ErrIO)
		return errors.Is(c.Wait(expired(), 1), ofi.ErrTimeout)
	}},
	{"withholds a bit", func(w *window) bool { return w.a.Config().Order&ofi.OrderRAR == 0 }},
	{"grants two endpoints different bits", func(w *window) bool { return w.a.Config().Order != w.b.Config().Order }},
	{"sets a limit", func(w *window) bool { return w.a.Config().Limits.WAW < ofi.NoLimit }},
}

func (f oneSidedFreedom) takenIn(t *testing.T, name history.ProfileName) bool {
	for seed := range uint64(300) {
		if f.taken(newWindow(t, name, seed, ofi.OrderRAR)) {
			return true
		}
	}
	return false
}

func TestTakesEveryOneSidedFreedom(t *testing.T) {
	for _, f := range oneSidedFreedomsOfBoth {
		assert.True(t, f.takenIn(t, history.Strict), "strict never %s", f.name)
		assert.True(t, f.takenIn(t, history.Libfabric), "libfabric never %s", f.name)
	}
	for _, f := range oneSidedFreedomsOfLibfabric {
		assert.False(t, f.takenIn(t, history.Strict), "strict %s", f.name)
		assert.True(t, f.takenIn(t, history.Libfabric), "libfabric never %s", f.name)
	}
}

// ways are the right ways to put 1 and then 2 over the region, each of which returns once the target may look.
var ways = map[string]func(*window){
	"entries at delivery": func(w *window) {
		for b := range byte(2) {
			w.put(0, b+1, 32, ofi.Put{Level: ofi.LevelDelivery})
			require.Equal(w.t, ofi.Entry{Kind: ofi.EntryPut}, w.next(w.a))
		}
	},
	"notices": func(w *window) {
		for b := range byte(2) {
			w.put(0, b+1, 32, ofi.Put{Data: ofi.Some(uint64(b) << 60)})
			require.Equal(w.t, ofi.Some(uint64(b)<<60), w.next(w.b).Data)
		}
	},
	"the region's counter, polled": func(w *window) {
		for b := range byte(2) {
			w.put(0, b+1, 32, ofi.Put{Inject: true, Quiet: true})
			for count := (ofi.Count{}); count.Value <= uint64(b); {
				count, _ = w.region.Counter().Read()
			}
		}
	},
	"the initiator's counter": func(w *window) {
		for b := range byte(2) {
			w.put(0, b+1, 32, ofi.Put{Inject: true, Quiet: true, Level: ofi.LevelDelivery})
			require.NoError(w.t, as[ofi.Counting](w.t, w.a).Counter(ofi.CountWrite).Wait(expired(), uint64(b)+1))
		}
	},
	"a fence at delivery": func(w *window) {
		if w.Profile() == history.Strict {
			w.send(8, ofi.Send{Inject: true, Quiet: true}) // that nothing receives
		}
		w.put(0, 1, 32, ofi.Put{Inject: true, Quiet: true})
		w.put(0, 2, 32, ofi.Put{Fence: true, Level: ofi.LevelDelivery})
		require.Equal(w.t, ofi.Entry{Kind: ofi.EntryPut}, w.next(w.a))
	},
	"the bits if they were granted, or else fences": func(w *window) {
		a, b := w.a.Config(), w.b.Config()
		bits := a.Order & b.Order
		w.recv(8, ofi.Recv{})
		w.put(0, 1, 32, ofi.Put{})
		w.put(0, 2, 32, ofi.Put{Fence: bits&ofi.OrderWAW == 0 || min(a.Limits.WAW, b.Limits.WAW) <= 32})
		w.send(8, ofi.Send{Fence: bits&ofi.OrderSAW == 0, Level: ofi.LevelDelivery, Data: ofi.Some[uint64](3)})
		require.Equal(w.t, ofi.Some[uint64](3), w.next(w.b).Data)
	},
}

func TestEachRightWayToShowAWriteWorks(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
		for way, write := range ways {
			for seed := range uint64(200) {
				w := newWindow(t, name, seed, ofi.AllOrders)
				write(w)
				want := bytes.Repeat([]byte{2}, 32)
				require.Equal(t, want, w.look(), "%s, seed %d", way, seed)
				require.Equal(t, want, w.settled(), "%s, seed %d", way, seed)
			}
		}
	})
}

func TestFetchSumsGiveOutEachTicketOnce(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
		for seed := range uint64(200) {
			w := newWindow(t, name, seed, 0)
			var tickets []uint64
			for range 5 {
				w.atomic(ofi.Atomic{Fn: ofi.FetchSum, Operand: 1})
			}
			for _, entry := range w.rest(w.a) {
				tickets = append(tickets, entry.Old.Value)
			}
			require.ElementsMatch(t, []uint64{0, 1, 2, 3, 4}, tickets, "seed %d", seed)
			for _, compare := range []uint64{4, 5} {
				w.atomic(ofi.Atomic{Fn: ofi.CompareSwap, Compare: compare, Operand: 9})
				require.Equal(t, ofi.Some[uint64](5), w.next(w.a).Old)
			}
			require.EqualValues(t, 9, binary.NativeEndian.Uint64(w.look()))
		}
	})
}

func TestOneSidedRefusals(t *testing.T) {
	w := newWindow(t, history.Strict, 0, 0)
	bare := w.open("C", rdm)
	_, register := as[ofi.RMA](t, bare).Register(nil, ofi.Register{})
	_, rights := as[ofi.RMA](t, w.a).Register(nil, ofi.Register{Access: 4})
	_, atomicsAlone := w.Open("D", ofi.Config{Caps: ofi.CapAtomics})
	_, unknownCap := w.Open("D", ofi.Config{Caps: 0x80})
	for want, errs := range map[ofi.Errno][]error{
		ofi.ErrUnsupported: {
			register, unknownCap, as[ofi.RMA](t, bare).Put(nil, ofi.Put{To: "B"}), bare.Send(nil, ofi.Send{To: "B", Fence: true}),
			bare.Send(nil, ofi.Send{To: "B", Data: ofi.Some[uint64](0)}), as[ofi.RMA](t, w.a).Put(nil, ofi.Put{To: "B", Level: ofi.LevelCommit}),
		},
		ofi.ErrInvalid: {
			rights, atomicsAlone, w.region.Look(make([]byte, 2), 31), w.region.Store(nil, -1), as[ofi.RMA](t, w.a).Get(nil, ofi.Get{To: "nobody"}),
			as[ofi.Atomics](t, w.a).Atomic(ofi.Atomic{To: "B", At: w.at.Plus(1)}), as[ofi.Atomics](t, w.a).Atomic(ofi.Atomic{To: "B", Fn: ofi.OtherAtomic}),
		},
		ofi.OK:        {w.region.Close(), w.b.Close(), w.region.Look(make([]byte, 32), 0)},
		ofi.ErrClosed: {w.region.Close(), w.region.Counter().Add(ofi.Count{})},
	} {
		for i, err := range errs {
			assert.Equal(t, want, ofi.ErrnoOf(err), "case %d", i)
		}
	}
	assert.Nil(t, as[ofi.Counting](t, bare).Counter(ofi.CountWrite))
}

func TestAPeekCountsAtMostOnce(t *testing.T) {
	for seed := range uint64(50) {
		w := newWindow(t, history.Libfabric, seed, 0)
		c := w.open("C", rdm)
		w.send(8, ofi.Send{})
		w.retry(func() error { return c.Send(nil, ofi.Send{To: "B"}) })
		for _, ep := range []ofi.Endpoint{w.b, w.a, w.a} {
			_, _ = ep.Peek(ofi.Filter{Tag: ofi.Some[uint64](1)})
		}
		require.LessOrEqual(t, w.count(w.b, ofi.CountRecv).Value, uint64(1), "seed %d", seed)
	}
}

func TestAMessageAheadOfAFenceIsReceived(t *testing.T) {
	for seed := range uint64(300) {
		w := newWindowOn(t, simulator(t, history.Strict, seed), ofi.Config{Caps: everyCap})
		w.recv(8, ofi.Recv{Context: 7})
		w.send(8, ofi.Send{})
		w.put(0, 1, 8, ofi.Put{})
		w.put(0, 2, 8, ofi.Put{Fence: true})
		require.EqualValues(t, 7, w.next(w.b).Context, "seed %d", seed)
	}
}
