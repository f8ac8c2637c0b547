package contract

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// keyed is a state in which A has sent a message to B, and B has a receive for it.
type keyed struct {
	*State
	message, receive Handle
}

func newKeyed(addrs ...ofi.Addr) keyed {
	k := keyed{State: New(Profile{}, &calls.Names{}, false)}
	for _, addr := range addrs {
		k.Apply(&calls.Action{Op: calls.Open, Endpoint: k.Names.Of(addr), Extra: &calls.Extra{}}, Subject{}, 0)
	}
	a, b := k.Names.Of("A"), k.Names.Of("B")
	_, k.message = k.Apply(&calls.Action{Op: calls.Send, Endpoint: a, Peer: b}, Subject{}, 0)
	_, k.receive = k.Apply(&calls.Action{Op: calls.Recv, Endpoint: b}, Subject{}, 0)
	return k
}

// region has B register one.
func (k keyed) region() *calls.Action {
	a := &calls.Action{Op: calls.Register, Endpoint: 2, OneSided: &calls.OneSided{Access: ofi.RemoteRead}}
	k.Apply(a, Subject{}, 0)
	return a
}

// put has A post one.
func (k keyed) put() *Post {
	_, h := k.Apply(&calls.Action{Op: calls.Put, Endpoint: 1, Peer: 2, Len: 1, OneSided: &calls.OneSided{}}, Subject{}, 0)
	return k.Post(h)
}

// distinctKeys fails the test if two changes to a new state give it the same key.
type distinctKeys struct {
	*testing.T
	changes map[string]string
}

func (d distinctKeys) after(name string, change func(keyed)) {
	k := newKeyed("A", "B")
	change(k)
	key := string(k.AppendKey(nil, &Lens{}))
	require.Empty(d, d.changes[key], "has the same key as %s", name)
	d.changes[key] = name
}

// A key leaves out what is zero and packs what is small, so each fact is tried alone, on both sides of each limit.
func TestAKeyTellsEachFactApart(t *testing.T) {
	keys := distinctKeys{t, map[string]string{}}
	keys.after("nothing", func(keyed) {})
	for name, set := range map[string]func(k keyed, n int){
		"send context":   func(k keyed, n int) { k.Post(k.message).Call.Context = ofi.Context(n) },
		"send id":        func(k keyed, n int) { k.Post(k.message).Call.Msg = calls.MsgID(n) },
		"send length":    func(k keyed, n int) { k.Post(k.message).Call.Len = n },
		"send tag":       func(k keyed, n int) { k.Post(k.message).Call.Tag = uint64(n) },
		"holder context": func(k keyed, n int) { k.Post(k.message).holderContext = ofi.Context(n) },
		"recv context":   func(k keyed, n int) { k.Post(k.receive).Call.Context = ofi.Context(n) },
		"recv length":    func(k keyed, n int) { k.Post(k.receive).Call.Len = n },
		"recv tag":       func(k keyed, n int) { r := k.Post(k.receive).Call; r.Flags, r.Tag = calls.Tagged, uint64(n) },
		"recv mask":      func(k keyed, n int) { r := k.Post(k.receive).Call; r.Flags, r.Ignore = calls.Tagged, uint64(n) },
		"tx size":        func(k keyed, n int) { k.Endpoint(1).config.TxSize = n },
		"rx size":        func(k keyed, n int) { k.Endpoint(1).config.RxSize = n },
		"inject size":    func(k keyed, n int) { k.Endpoint(1).config.InjectSize = n },
		"least room":     func(k keyed, n int) { k.Endpoint(1).config.MinMultiRecv = n },
		"longest":        func(k keyed, n int) { k.Endpoint(1).config.MaxLen = n },
		"most peers":     func(k keyed, n int) { k.Endpoint(1).config.MaxPeers = n },
		"tx promise":     func(k keyed, n int) { k.Endpoint(1).tx.left = n },
		"rx promise":     func(k keyed, n int) { k.Endpoint(1).rx.left = n },
		"peer promise":   func(k keyed, n int) { k.editLink(1, 2).promisedUntil = k.Endpoint(1).sends + n },
		"quiet":          func(k keyed, n int) { k.editLink(1, 2).quiet = n },
		"quiet and cut":  func(k keyed, n int) { k.editLink(1, 2).quietCut = n },
		"data":           func(k keyed, n int) { m := k.Post(k.message).Call; m.Flags, m.Data = calls.HasData, uint64(n) },
		"tally":          func(k keyed, n int) { k.setTally(counter{of: 1}, uint64(n)) },
		"tally's value":  func(k keyed, n int) { k.setTally(counter{of: 1, value: uint64(n)}, 1) },
		"denials":        func(k keyed, n int) { k.editLink(1, 2).linkFacts = linkFacts{denied: true, denials: n} },
		"region key":     func(k keyed, n int) { k.region().OneSided.Remote.Key = uint64(n) },
		"region base":    func(k keyed, n int) { k.region().OneSided.Remote.Addr = uint64(n) },
		"region length":  func(k keyed, n int) { k.region().Len = n },
		"region name":    func(k keyed, n int) { k.region().OneSided.Region = fmt.Sprint(n) },
		"put key":        func(k keyed, n int) { k.put().Call.OneSided.Remote.Key = uint64(n) },
		"put address":    func(k keyed, n int) { k.put().Call.OneSided.Remote.Addr = uint64(n) },
		"put part":       func(k keyed, n int) { k.put().Call.OneSided.Parts = []calls.Part{{Len: n}} },
		"seen":           func(k keyed, n int) { k.noteSeen(2, calls.MsgID(n), false) },
		"seen cut":       func(k keyed, n int) { k.noteSeen(2, calls.MsgID(n), true) },
	} {
		for _, n := range []int{1, 14, 15, 16, 17, 127, 128, 256, math.MaxInt32} {
			keys.after(fmt.Sprint(name, " ", n), func(k keyed) { set(k, n) })
		}
	}
	for flag := Outstanding; flag <= jumbled; flag <<= 1 {
		keys.after(fmt.Sprint("message flag ", flag), func(k keyed) { k.Post(k.message).flags ^= flag })
		keys.after(fmt.Sprint("receive flag ", flag), func(k keyed) { k.Post(k.receive).flags ^= flag })
	}
	for _, flag := range []calls.Flags{calls.Tagged, calls.Inject, calls.Forgettable} {
		keys.after(fmt.Sprint("send flag ", flag), func(k keyed) { k.Post(k.message).Call.Flags = flag })
	}
	for _, flag := range []calls.Flags{calls.Tagged, calls.Multi} {
		keys.after(fmt.Sprint("recv flag ", flag), func(k keyed) { k.Post(k.receive).Call.Flags = flag })
	}
	for field := range reflect.TypeFor[endpointFlags]().Fields() {
		keys.after(field.Name, func(k keyed) { *(*bool)(unsafe.Add(unsafe.Pointer(&k.Endpoint(1).endpointFlags), field.Offset)) = true })
	}
	for name, change := range map[string]func(keyed){
		"stage":       func(k keyed) { k.Post(k.message).Stage = Arrived },
		"level":       func(k keyed) { k.Post(k.message).Call.Level = ofi.LevelMatch },
		"holder":      func(k keyed) { k.Post(k.message).Holder = k.receive },
		"status":      func(k keyed) { k.Post(k.receive).Status = released },
		"source":      func(k keyed) { k.Post(k.receive).Call.Peer = 1 },
		"life":        func(k keyed) { k.Endpoint(1).life = killed },
		"peer":        func(k keyed) { k.Endpoint(1).Peer = 2 },
		"type":        func(k keyed) { k.Endpoint(1).config.Type = ofi.Connected },
		"tx returned": func(k keyed) { k.Endpoint(1).tx.returned = true },
		"rx returned": func(k keyed) { k.Endpoint(1).rx.returned = true },
		"truncated":   func(k keyed) { k.editLink(1, 2).truncated = true },
		"canceled":    func(k keyed) { k.editLink(1, 2).canceled = true },
		"dropped":     func(k keyed) { k.editLink(1, 2).dropped = true },
		"named":       func(k keyed) { k.editLink(1, 2).named = true },
		"denied":      func(k keyed) { k.editLink(1, 2).denied = true },
		"region":      func(k keyed) { k.region() },
		"rights":      func(k keyed) { k.region().OneSided.Access = ofi.RemoteWrite },
		"put":         func(k keyed) { k.put() },
		"permitted":   func(k keyed) { k.put().barred = 0 },
		"get":         func(k keyed) { k.put().Call.Op = calls.Get },
		"sum":         func(k keyed) { k.put().Call.Op = calls.Atomic },
		"fetch":       func(k keyed) { a := k.put().Call; a.Op, a.OneSided.Fn = calls.Atomic, ofi.FetchSum },
		"misuse":      func(k keyed) { k.misuse = 1 << ContextInUse },
	} {
		keys.after(name, change)
	}
	none := ofi.Some(ofi.Order(0))
	for _, bound := range []calls.Bound{
		{AV: 1}, {TxQueue: 1}, {RxQueue: 1}, {Terms: calls.Terms{TxOrder: none}}, {Terms: calls.Terms{RxOrder: none}},
		{Terms: calls.Terms{DataSize: ofi.Some(4)}}, {Terms: calls.Terms{Format: calls.FormatMsg}}, {Terms: calls.Terms{Source: true}},
		{Domain: 1}, {Terms: calls.Terms{RxCQData: true}}, {Terms: calls.Terms{RxSelective: true}}, {Terms: calls.Terms{MRCache: true}},
	} {
		keys.after(fmt.Sprint(bound), func(k keyed) { k.Endpoint(1).bound = &bound })
	}
	for _, withheld := range []bool{false, true} {
		for _, post := range []func(keyed) Handle{func(k keyed) Handle { return k.message }, func(k keyed) Handle { return k.receive }} {
			keys.after(fmt.Sprint("batch ", withheld), func(k keyed) {
				p := k.Post(post(k))
				p.Call.Flags = calls.More
				*k.Endpoint(p.From()).batch(p.Call) = batch{p.Call, p.serial + 1 - bit(withheld)}
			})
		}
	}
}

func TestALensSaysWhatAKeyHolds(t *testing.T) {
	k, swapped := newKeyed("A", "B"), newKeyed("B", "A")
	require.Equal(t, k.AppendKey(nil, &Lens{Spelled: true}), swapped.AppendKey(nil, &Lens{Spelled: true}))

	for _, h := range []Handle{k.message, k.receive} {
		labelled := &Lens{Label: func(p *Post) uint64 { return bit(p == k.Post(h)) }}
		require.NotEqual(t, k.AppendKey(nil, &Lens{}), k.AppendKey(nil, labelled))
	}
}
