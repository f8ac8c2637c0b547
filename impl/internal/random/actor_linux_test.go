package random

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

// order is one line from the test to an actor, which answers with how many entries and events it read.
type order struct {
	Do           verb
	Dir, Journal string
	Seed         uint64
	Type         ofi.EndpointType
	Name         ofi.Addr
	Peers        []ofi.Addr
}

type verb uint8

const (
	open verb = iota
	meet
	play
	bury // wait until the peer with this Name is known to be dead
	settle
	survey
)

const (
	steps     = 120
	readWrite = ofi.RemoteRead | ofi.RemoteWrite
	// keyTag marks a message that names a region: its data is the key. Other messages have tag 0.
	keyTag = 1
)

// actor is a process with one endpoint.
type actor struct {
	ofi.Endpoint
	rma     ofi.RMA
	atomics ofi.Atomics
	*rand.Rand
	peers    []ofi.Addr
	memories [][]byte
	regions  []region
	counters []ofi.Counter
	known    []remote
	context  ofi.Context
	read     int
}

type region struct {
	ofi.Region
	size int
}

type remote struct {
	owner ofi.Addr
	key   uint64
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func act() {
	var a actor
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for o := (order{}); in.Decode(&o) == nil; check(out.Encode(a.read)) {
		switch a.read = 0; o.Do {
		case open:
			defer a.open(o).Close()
		case meet:
			a.meet(o)
		case play:
			for range steps {
				a.step()
			}
		case bury:
			for !errors.Is(a.Send(nil, ofi.Send{To: o.Name, Inject: true, Quiet: true}), ofi.ErrPeerGone) {
				a.poll()
				time.Sleep(5 * time.Millisecond)
			}
		case settle:
			a.poll()
		case survey:
			a.survey()
		}
	}
}

func (a *actor) open(o order) *history.Recorder {
	single := (o.Seed/2+uint64(o.Name[0]))%2 == 1
	recorder := must(history.NewRecorder(must(impl.New(impl.Options{Dir: o.Dir, SendTimeout: time.Millisecond, SingleGoroutine: single})), o.Journal))
	a.Endpoint = must(recorder.Open(o.Name, ofi.Config{
		Type: o.Type, TxSize: 64,
		Caps:     ofi.CapRMA | ofi.CapAtomics | ofi.CapData | ofi.CapFence | ofi.CapRegionCounters,
		Counters: ofi.CountKinds{true, true, true, true, true, true},
	}))
	a.Rand, a.peers = rand.New(rand.NewPCG(o.Seed, uint64(o.Name[0]))), o.Peers
	a.rma, _ = ofi.As[ofi.RMA](a.Endpoint)
	a.atomics, _ = ofi.As[ofi.Atomics](a.Endpoint)
	counting, _ := ofi.As[ofi.Counting](a.Endpoint)
	for kind := range ofi.CountRemoteRead + 1 {
		a.counters = append(a.counters, counting.Counter(kind))
	}
	const size = 40 << 10
	a.memories = [][]byte{make([]byte, size), must(a.Endpoint.(ofi.Allocator).Alloc(size, pick(a, ofi.SharedMemory, ofi.PersistentMemory)))}
	return recorder
}

// meet makes every link, and lends each kind of memory.
func (a *actor) meet(o order) {
	switch {
	case o.Type == ofi.Connectionless:
	case o.Name < a.peers[0]:
		check(a.Connect(context.Background(), a.peers[0]))
	default:
		check(a.Listen())
		must(a.Accept(context.Background()))
	}
	for range steps {
		check(a.Recv(nil, ofi.Recv{Filter: ofi.Filter{Tag: ofi.Some[uint64](keyTag)}}))
	}
	for _, memory := range a.memories {
		a.register(memory, readWrite)
	}
}

func pick[T any](a *actor, from ...T) T { return from[a.IntN(len(from))] }
func (a *actor) oneIn(n int) bool       { return a.IntN(n) == 0 }

func (a *actor) bytes(n int) []byte {
	buf := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(a.Uint32()), byte(a.Uint32()), byte(a.Uint32())}).Read(buf)
	return buf
}

func (a *actor) data() ofi.Optional[uint64] {
	return pick(a, ofi.Some(a.Uint64()), ofi.Optional[uint64]{})
}

func (a *actor) register(memory []byte, access ofi.Access) {
	r := must(a.rma.Register(memory, ofi.Register{Access: access, Counted: true}))
	a.regions, a.counters = append(a.regions, region{r, len(memory)}), append(a.counters, r.Counter())
	for _, peer := range a.peers {
		_ = a.Send(nil, ofi.Send{To: peer, Tag: ofi.Some[uint64](keyTag), Data: ofi.Some(r.Remote().Key), Inject: true, Quiet: true})
	}
}

// step makes one call. The checker judges its result.
func (a *actor) step() {
	if a.oneIn(4) {
		time.Sleep(time.Microsecond) // which lets another process have the processor
	}
	a.context++
	to, at := pick(a, a.peers...), ofi.Remote{Key: a.Uint64(), Addr: pick[uint64](a, 0, 0, 8, 16, 64)}
	if len(a.known) > 0 && !a.oneIn(30) {
		r := pick(a, a.known...)
		to, at.Key = r.owner, r.key
	}
	r, fence, quiet := pick(a, a.regions...), a.oneIn(8), a.oneIn(4)
	size, level := pick(a, 0, 3, 8, 8, 16, 24, 45, 20<<10), pick(a, ofi.LevelInject, ofi.LevelTransmit, ofi.LevelDelivery, ofi.LevelMatch)
	quiet = quiet && size < 256
	switch a.IntN(24) {
	case 0, 1, 2, 3:
		at = at.Plus(pick(a, 0, 0, 0, 3))
		_ = a.rma.Put(a.bytes(size), ofi.Put{To: to, At: at, Context: a.context, Level: level, Inject: quiet, Quiet: quiet, Fence: fence, Data: a.data()})
	case 4, 5:
		_ = a.rma.Get(make([]byte, size), ofi.Get{To: to, At: at, Context: a.context, Fence: fence})
	case 6, 7, 8:
		op := ofi.Atomic{To: to, At: at, Context: a.context, Fn: pick(a, ofi.Sum, ofi.FetchSum, ofi.CompareSwap), Operand: 1 + a.Uint64N(3), Compare: a.Uint64N(3), Fence: fence}
		if op.Fn == ofi.Sum {
			op.Level, op.Quiet = level, quiet
		}
		_ = a.atomics.Atomic(op)
	case 9, 10:
		_ = a.Send(a.bytes(size), ofi.Send{To: to, Context: a.context, Tag: ofi.Some[uint64](0), Level: level, Inject: quiet, Quiet: quiet, Fence: fence, Data: a.data()})
	case 11:
		_ = a.Recv(make([]byte, pick(a, 16, 20<<10, 20<<10)), ofi.Recv{Context: a.context, Filter: ofi.Filter{Tag: ofi.Some[uint64](0)}})
	case 12:
		_, _ = a.Peek(ofi.Filter{Tag: ofi.Some[uint64](0)})
		_ = a.Cancel(a.context - ofi.Context(a.IntN(3)))
	case 13, 14:
		_ = r.Look(make([]byte, min(r.size, 64)), 0)
	case 15:
		_ = r.Store(a.bytes(8), pick(a, 0, 8, 13))
	case 16:
		_, _ = pick(a, a.counters...).Read()
	case 17:
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = pick(a, a.counters...).Wait(ended, a.Uint64N(8))
	case 18:
		if a.oneIn(6) {
			_ = r.Close()
			_ = r.Look(make([]byte, min(r.size, 64)), 0)
		} else if a.oneIn(3) {
			a.register(pick(a, a.memories...)[pick(a, 0, 8):][:pick(a, 32, 30<<10)], pick(a, ofi.RemoteRead, ofi.RemoteWrite, readWrite, readWrite))
		}
	default:
		a.poll()
	}
}

func (a *actor) poll() {
	entries := make([]ofi.Entry, 16)
	entries = entries[:must(a.Poll(entries))]
	a.read += len(entries) + must(a.PollEvents(make([]ofi.Event, 4)))
	for _, e := range entries {
		if r := (remote{e.Source, e.Data.Value}); e.Err == ofi.OK && e.Tag.Value == keyTag && !slices.Contains(a.known, r) {
			a.known = append(a.known, r)
		}
	}
}

// survey shows the checker all that an idle has settled.
func (a *actor) survey() {
	for _, c := range a.counters {
		must(c.Read())
	}
	for _, r := range a.regions {
		check(r.Look(make([]byte, r.size), 0))
	}
	_, _ = a.Credits("")
}
