package apptest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// chaos returns an application with one goroutine at each endpoint, which makes so many calls at
// random, and abuses nothing. A seed decides them, and which features it uses.
func chaos(seed uint64, calls int) func(ofi.Provider) error {
	return func(p ofi.Provider) error {
		random := rand.New(rand.NewPCG(seed, 0))
		cfg := ofi.Config{Type: ofi.EndpointType(random.IntN(2)), TxSize: 2, RxSize: 3, InjectSize: 8, MinMultiRecv: 8}
		if random.IntN(2) == 0 {
			cfg.Caps, cfg.Order = ofi.CapRMA|ofi.CapAtomics|ofi.CapData|ofi.CapFence|ofi.CapRegionCounters, ofi.Order(random.IntN(2))*ofi.OrderWAW
			cfg.Counters[random.IntN(len(cfg.Counters))] = true
		}
		actors := []*actor{{name: "a"}, {name: "b"}, {name: "c"}}
		if cfg.Type == ofi.Connected || random.IntN(2) == 0 {
			actors = actors[:2]
		}
		for i, a := range actors {
			a.Rand, a.provider, a.ep = rand.New(rand.NewPCG(seed, uint64(i+1))), p, must(p.Open(a.name, cfg))
			a.peer, a.last = actors[1-min(i, 1)], ofi.Context(100*i)
			a.register()
			a.first = a.region
		}
		if cfg.Type == ofi.Connected {
			_, _ = actors[1].ep.Listen(), actors[0].ep.Connect(context.Background(), "b")
			must(actors[1].ep.Accept(context.Background()))
		}
		var all sync.WaitGroup
		for _, a := range actors {
			all.Go(func() {
				for i := range calls {
					a.act(i >= calls*3/4)
				}
			})
		}
		all.Wait()
		return nil
	}
}

type actor struct {
	*rand.Rand
	provider      ofi.Provider
	name          ofi.Addr
	ep            ofi.Endpoint
	peer          *actor
	first, region ofi.Region
	last          ofi.Context
}

func (a *actor) oneIn(n int) bool { return a.IntN(n) == 0 }

func (a *actor) context() ofi.Context {
	a.last++
	return a.last
}

func (a *actor) payload() []byte {
	return fmt.Appendf(nil, "%08d%08d", a.context(), a.last)[:8+8*a.IntN(2)]
}

func (a *actor) register() {
	if rma, _ := ofi.As[ofi.RMA](a.ep); a.ep.Config().Caps != 0 {
		a.region, _ = rma.Register(make([]byte, 24), ofi.Register{Access: ofi.RemoteRead | ofi.RemoteWrite, Counted: a.oneIn(3)})
	}
}

// act makes one call. Any may fail.
func (a *actor) act(mayEnd bool) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(a.last%100+1)*time.Millisecond+time.Duration(a.name[0]))
	defer cancel()
	entries, ep := make([]ofi.Entry, 2), a.ep
	switch move := a.IntN(16); {
	case a.first != nil && a.oneIn(2):
		a.actOneSided(ctx)
	case move < 4:
		quiet := a.oneIn(5)
		_ = ep.Send(a.payload(), ofi.Send{To: a.peer.name, Context: a.context(), Level: ofi.Level(a.IntN(4)), Quiet: quiet, Inject: quiet})
	case move < 7:
		size := [...]int{8, 16, 16, 100}[a.IntN(4)]
		_ = ep.Recv(make([]byte, size), ofi.Recv{Context: a.context(), Multi: a.oneIn(3)})
	case move < 9:
		_, _ = ep.Read(ctx, entries)
	case move < 11:
		_, _ = ep.Poll(entries)
	case move == 11:
		_ = ep.Cancel(a.last - ofi.Context(a.IntN(2)))
	case move == 12:
		_, _ = ep.Peek(ofi.Filter{})
	case move == 13:
		_, _ = ep.Credits("")
	case move == 14 || !mayEnd:
		_, _ = ep.PollEvents(make([]ofi.Event, 1))
	default:
		_ = [...]func() error{ep.Close, ep.TryClose, ep.Shutdown, ep.Finish, a.crash}[a.IntN(5)]()
	}
}

func (a *actor) crash() error { return a.provider.(crashable).Crash(a.name) }

func (a *actor) actOneSided(ctx context.Context) {
	rma, _ := ofi.As[ofi.RMA](a.ep)
	atomics, _ := ofi.As[ofi.Atomics](a.ep)
	counting, _ := ofi.As[ofi.Counting](a.ep)
	to, at := a.peer.name, a.peer.first.Remote().Plus(8*a.IntN(3))
	switch move := a.IntN(9); {
	case move < 3:
		put := ofi.Put{To: to, At: at, Context: a.context(), Level: ofi.Level(a.IntN(3)), Fence: a.oneIn(6)}
		put.Data.Present = a.oneIn(3)
		_ = rma.Put(a.payload(), put)
	case move == 3:
		_ = rma.Get(make([]byte, 16), ofi.Get{To: to, At: at, Context: a.context()})
	case move == 4:
		_ = atomics.Atomic(ofi.Atomic{To: to, At: at, Context: a.context(), Fn: ofi.AtomicFn(a.IntN(3)), Operand: 1})
	case a.region == nil:
	case move == 5 && a.oneIn(2):
		_ = a.region.Close()
		a.register()
	case move < 7:
		_ = a.region.Look(make([]byte, 24), 0)
	case a.region.Counter() != nil:
		_, _ = a.region.Counter().Read()
	default:
		for kind := range ofi.CountRemoteRead + 1 {
			if counter := counting.Counter(kind); counter != nil {
				count, _ := counter.Read()
				_ = counter.Wait(ctx, count.Value+1)
			}
		}
	}
}
