package sim_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

const everyCap = ofi.CapRMA | ofi.CapAtomics | ofi.CapData | ofi.CapFence | ofi.CapRegionCounters

// mayhem is chaos for one-sided calls. Post n writes the byte n, and a source buffer is scribbled on the moment it comes back.
type mayhem struct {
	t        *testing.T
	random   *rand.Rand
	provider *sim.Provider
	recorder *history.Recorder // or nil
	hosts    []*host
	posts    int
	// wild has it make transfers that are denied.
	wild bool
}

type host struct {
	ofi.Endpoint
	name     ofi.Addr
	rma      ofi.RMA
	atomics  ofi.Atomics
	regions  []ofi.Region
	counters []ofi.Counter
	sources  map[ofi.Context][]byte
	gone     bool
}

const regionSize = 48

func any1[T any](m *mayhem, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func (m *mayhem) oneIn(n int) bool { return m.random.IntN(n) == 0 }

func (m *mayhem) run(opener ofi.Provider, afterEachMove func()) {
	m.wild = m.oneIn(2)
	m.open(opener)
	moves := []func(*host){
		m.put, m.put, m.put, m.put, m.get, m.get, m.atomic, m.atomic, m.send, m.send, m.recv, m.recv, m.poll, m.poll, m.poll, m.read,
		m.look, m.look, m.look, m.store, m.count, m.count, m.wait, m.peek, m.cancel, func(*host) { m.idle() },
	}
	for range 10 + m.random.IntN(50) {
		move := any1(m, moves...)
		if m.oneIn(15) {
			move = any1(m, m.register, m.register, m.deregister, m.deregister, m.add, m.set, m.close, m.crash, m.shutdown)
		}
		if h := any1(m, m.hosts...); !h.gone {
			move(h)
			afterEachMove()
		}
	}
	m.idle()
	for _, h := range m.hosts {
		for i := 0; i < 8 && !h.gone; i++ {
			m.look(h)
			m.count(h)
		}
	}
}

func (m *mayhem) open(opener ofi.Provider) {
	names, kind := []ofi.Addr{"A", "B", "C"}[:any1(m, 2, 2, 3)], ofi.Connectionless
	if m.oneIn(4) {
		names, kind = names[:2], ofi.Connected
	}
	order := any1(m, 0, ofi.AllOrders, ofi.AllOrders, ofi.Order(m.random.Uint32())&ofi.AllOrders)
	for _, name := range names {
		cfg := ofi.Config{Type: kind, TxSize: any1(m, 2, 64), InjectSize: 16, Caps: everyCap, Order: order}
		for kind := range cfg.Counters {
			cfg.Counters[kind] = m.oneIn(2)
		}
		ep, err := opener.Open(name, cfg)
		require.NoError(m.t, err)
		h := &host{Endpoint: ep, name: name, rma: as[ofi.RMA](m.t, ep), atomics: as[ofi.Atomics](m.t, ep), sources: map[ofi.Context][]byte{}}
		for kind, wanted := range cfg.Counters {
			if wanted {
				h.counters = append(h.counters, as[ofi.Counting](m.t, ep).Counter(ofi.CountKind(kind)))
			}
		}
		m.hosts = append(m.hosts, h)
		m.register(h)
	}
	if kind == ofi.Connected {
		require.NoError(m.t, m.hosts[1].Listen())
		require.NoError(m.t, m.hosts[0].Connect(expired(), "B"))
		_, err := m.hosts[1].Accept(expired())
		require.NoError(m.t, err)
	}
}

func as[T any](t testing.TB, ep ofi.Endpoint) T {
	found, ok := ofi.As[T](ep)
	require.True(t, ok)
	return found
}

func (m *mayhem) register(h *host) {
	opts := ofi.Register{Access: ofi.RemoteRead | ofi.RemoteWrite, Counted: m.oneIn(3)}
	if m.wild && m.oneIn(4) {
		opts.Access = any1(m, ofi.RemoteRead, ofi.RemoteWrite)
	}
	r, err := h.rma.Register(make([]byte, regionSize), opts)
	require.NoError(m.t, err)
	if h.regions = append(h.regions, r); opts.Counted {
		h.counters = append(h.counters, r.Counter())
	}
}

func (m *mayhem) deregister(h *host) {
	if m.wild {
		_ = any1(m, h.regions...).Close() // it may be closed already
	}
}

// peer picks the target of a new post.
func (m *mayhem) peer(h *host) (*host, ofi.Context) {
	m.posts++
	to := any1(m, m.hosts...)
	for to == h {
		to = any1(m, m.hosts...)
	}
	return to, ofi.Context(m.posts)
}

func (m *mayhem) aim(to *host, offset int) ofi.Remote {
	at := any1(m, to.regions...).Remote().Plus(offset)
	if m.wild && m.oneIn(8) {
		return any1(m, ofi.Remote{Key: ^at.Key, Addr: at.Addr}, at.Plus(regionSize-8))
	}
	return at
}

// span keeps clear of the first word, which is for atomics, most of the time.
func (m *mayhem) span() (offset, length int) {
	return any1(m, 8, 8, 8, 11, 16, 16, 24, 0), any1(m, 0, 1, 8, 8, 12, 24)
}

func (m *mayhem) level() ofi.Level {
	return any1(m, ofi.LevelInject, ofi.LevelTransmit, ofi.LevelDelivery, ofi.LevelDelivery, ofi.Level(m.random.IntN(6)))
}

func (m *mayhem) data() ofi.Optional[uint64] {
	return any1(m, ofi.Optional[uint64]{}, ofi.Optional[uint64]{}, ofi.Some(uint64(m.posts)<<56|1))
}

func (h *host) lend(buf []byte, context ofi.Context, kept bool) {
	if kept {
		h.sources[context] = buf
	} else {
		scribbleOn(buf)
	}
}

func (m *mayhem) put(h *host) {
	to, context := m.peer(h)
	offset, length := m.span()
	buf := bytes.Repeat([]byte{byte(context)}, length)
	opts := ofi.Put{To: to.name, At: m.aim(to, offset), Context: context, Level: m.level(), Inject: m.oneIn(3), Fence: m.oneIn(6), Data: m.data()}
	opts.Quiet = opts.Inject && m.oneIn(2) || m.oneIn(12)
	h.lend(buf, context, h.rma.Put(buf, opts) == nil && !opts.Inject)
}

func (m *mayhem) get(h *host) {
	to, context := m.peer(h)
	offset, length := m.span()
	_ = h.rma.Get(make([]byte, length), ofi.Get{To: to.name, At: m.aim(to, offset), Context: context, Fence: m.oneIn(6)}) // the history has it
}

func (m *mayhem) atomic(h *host) {
	to, context := m.peer(h)
	opts := ofi.Atomic{
		To: to.name, At: m.aim(to, 0), Context: context, Fn: any1(m, ofi.Sum, ofi.FetchSum, ofi.CompareSwap),
		Operand: any1[uint64](m, 1, 2, 1<<40), Compare: any1[uint64](m, 0, 1), Fence: m.oneIn(6),
	}
	if opts.Fn == ofi.Sum {
		opts.Level, opts.Quiet = m.level(), m.oneIn(3)
	}
	_ = h.atomics.Atomic(opts)
}

func (m *mayhem) send(h *host) {
	to, context := m.peer(h)
	buf := bytes.Repeat([]byte{byte(context)}, any1(m, 8, 8, 8, 24))
	opts := ofi.Send{To: to.name, Context: context, Level: min(m.level(), ofi.LevelPersistent), Inject: m.oneIn(3), Fence: m.oneIn(6), Data: m.data()}
	opts.Quiet = opts.Inject && m.oneIn(2)
	h.lend(buf, context, h.Send(buf, opts) == nil && !opts.Inject)
}

func (m *mayhem) recv(h *host) {
	m.posts++
	_ = h.Recv(make([]byte, any1(m, 16, 24, 24, 24)), ofi.Recv{Context: ofi.Context(m.posts), Multi: m.oneIn(8)})
}

func (h *host) take(read func([]ofi.Entry) (int, error)) int {
	out := make([]ofi.Entry, 2)
	n, _ := read(out)
	for _, entry := range out[:n] {
		scribbleOn(h.sources[entry.Context])
	}
	return n
}

func (m *mayhem) poll(h *host) { h.take(h.Poll) }

func (m *mayhem) read(h *host) {
	h.take(func(out []ofi.Entry) (int, error) { return h.Read(expired(), out) })
}

func (m *mayhem) look(h *host) {
	require.NoError(m.t, any1(m, h.regions...).Look(make([]byte, regionSize), 0))
}

func (m *mayhem) store(h *host) {
	m.posts++
	offset, length := m.span()
	require.NoError(m.t, any1(m, h.regions...).Store(bytes.Repeat([]byte{byte(m.posts)}, length), offset))
}

func (m *mayhem) withCounter(h *host, use func(ofi.Counter) error) {
	if len(h.counters) > 0 {
		if err := use(any1(m, h.counters...)); !errors.Is(err, ofi.ErrTimeout) && !errors.Is(err, ofi.ErrIO) {
			require.NoError(m.t, err)
		}
	}
}

func (m *mayhem) count(h *host) {
	m.withCounter(h, func(c ofi.Counter) error { _, err := c.Read(); return err })
}

func (m *mayhem) wait(h *host) {
	m.withCounter(h, func(c ofi.Counter) error { return c.Wait(expired(), m.random.Uint64N(4)) })
}

func (m *mayhem) add(h *host) {
	m.withCounter(h, func(c ofi.Counter) error { return c.Add(ofi.Count{Value: 2, Errors: m.random.Uint64N(2)}) })
}

func (m *mayhem) set(h *host) {
	m.withCounter(h, func(c ofi.Counter) error { return c.Set(ofi.Count{}) })
}

func (m *mayhem) peek(h *host)     { _, _ = h.Peek(ofi.Filter{}) }
func (m *mayhem) cancel(h *host)   { _ = h.Cancel(ofi.Context(max(1, m.posts-m.random.IntN(3)))) }
func (m *mayhem) shutdown(h *host) { _ = h.Shutdown() }

func (m *mayhem) close(h *host) {
	_ = h.Close()
	h.gone = true
}

func (m *mayhem) crash(h *host) {
	kill := func() error { return m.provider.Crash(h.name) }
	if h.gone = true; m.recorder == nil {
		require.NoError(m.t, kill())
	} else {
		require.NoError(m.t, m.recorder.Crash(kill, h.name))
	}
}

func (m *mayhem) idle() {
	m.provider.Settle()
	for news := 1; news > 0; {
		news = 0
		for _, h := range m.hosts {
			if !h.gone {
				n, _ := h.PollEvents(make([]ofi.Event, 2))
				news += n + h.take(h.Poll)
			}
		}
	}
	if m.recorder != nil {
		m.recorder.Idle()
	}
	require.NoError(m.t, m.provider.Idle())
}

func newMayhem(t *testing.T, profile refmodel.Profile, seed uint64) *mayhem {
	return &mayhem{t: t, random: rand.New(rand.NewPCG(seed, 4)), provider: sim.New(profile, seed)}
}

// At each idle the model must agree that nothing is owed, and until then no step or entry that it allows may drop out of the pools.
func TestNoOneSidedChoiceIsOverlooked(t *testing.T) {
	for seed := range *seeds / 4 {
		for name, profile := range map[string]refmodel.Profile{
			"strict": refmodel.Strict(), "libfabric": refmodel.Libfabric(), "older": olderPages(), "mixed": mixedProfile(seed),
		} {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				m := newMayhem(t, profile, seed)
				m.run(m.provider, func() { require.NoError(t, m.provider.Overlooked()) })
			})
		}
	}
}
