package simulator

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// Provider is a simulated fabric. It is an [ofi.Provider] and an
// [ofi.Recoverer], and its endpoints are [ofi.Allocator]s, [ofi.RMA], [ofi.Atomics] and [ofi.Counting].
//
// The contract decides what may happen, and the provider only chooses among that.
// What it keeps beside the contract's state is buffers, and what it needs to choose.
type Provider struct {
	profile contract.Profile
	habits  habits

	mu        sync.Mutex
	random    *rand.Rand // nil if it is steered
	model     *onesided.State
	state     *contract.State // its core, to ask
	counters  map[onesided.Handle]*counter
	endpoints map[ofi.Addr]*endpoint
	opened    []*endpoint // the same, in an order that repeats
	// lastKey numbers the posts. The contract sees these keys, not the
	// application's contexts, which may repeat.
	lastKey ofi.Context
	// moving holds the posts that may have a step due, and lagging those whose steps wait for all others. For seeking, see match.go.
	moving, lagging, seeking pool[transfer]
	clock
	steering
}

// New returns a provider that keeps the profile and draws its choices from the seed.
func New(profile contract.Profile, seed uint64) *Provider {
	random := rand.New(rand.NewPCG(seed, 0))
	habits := drawHabits(random, profile)
	habits.oneSidedHabits = drawOneSidedHabits(rand.New(rand.NewPCG(seed, 1)), profile)
	p := newProvider(profile, habits)
	p.random = random
	return p
}

func newProvider(profile contract.Profile, habits habits) *Provider {
	// The contract lets a truncated connection act broken one moment and whole the
	// next. A provider does one or the other: see breakConnection.
	model := profile
	model.MaxGap, model.TruncationIsHarmless = habits.maxGap, true
	model.TruncationDisables = profile.TruncationDisables && habits.truncationBreaks == yes
	model.ExactAccess = true // see Open
	state := onesided.New(model, &calls.Names{}, false)
	return &Provider{
		profile: profile, habits: habits, model: state, state: state.Core,
		endpoints: map[ofi.Addr]*endpoint{}, counters: map[onesided.Handle]*counter{},
	}
}

// Open creates an endpoint. A name can be used once, even after its endpoint
// has gone. The sizes default to 64, and there is no limit on peers.
func (p *Provider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case name == "":
		return nil, fmt.Errorf("an endpoint needs a name: %w", ofi.ErrInvalid)
	case p.endpoints[name] != nil:
		return nil, fmt.Errorf("the name %q has been used: %w", name, ofi.ErrInvalid)
	case cfg.Type > ofi.Connected || min(cfg.TxSize, cfg.RxSize, cfg.InjectSize, cfg.MinMultiRecv, cfg.MaxLen) < 0:
		return nil, fmt.Errorf("unknown type or negative size in %+v: %w", cfg, ofi.ErrInvalid)
	case cfg.Caps&^allCaps != 0:
		return nil, fmt.Errorf("unknown features in %#x: %w", cfg.Caps, ofi.ErrUnsupported)
	case cfg.Caps&(ofi.CapRMA|ofi.CapAtomics) == ofi.CapAtomics:
		return nil, fmt.Errorf("CapAtomics needs CapRMA: %w", ofi.ErrInvalid)
	}
	defaults := calls.DefaultConfig()
	cfg.TxSize = cmp.Or(cfg.TxSize, defaults.TxSize)
	cfg.RxSize = cmp.Or(cfg.RxSize, defaults.RxSize)
	cfg.InjectSize = cmp.Or(cfg.InjectSize, defaults.InjectSize)
	cfg.MaxPeers = 0
	e := &endpoint{
		Provider: p, name: p.state.Names.Of(name), config: cfg, number: len(p.opened) + 1,
		lastID: calls.MsgID(len(p.opened)) << 40,
		queued: map[hiddenQueue]int{}, holders: map[ofi.Context]pool[transfer]{},
	}
	e.grantOrder()
	if cfg.Caps&ofi.CapRMA != 0 && e.fated(&p.habits.looseAccess, LooseAccess) {
		p.state.ExactAccess = false // nothing has depended on it before the first such endpoint
	}
	p.passTime()
	e.missesDeath = p.fateIf(!p.profile.ExactShutdownEvent, p.habits.withhold)
	p.endpoints[name], p.opened = e, append(p.opened, e)
	p.act(&calls.Action{Op: calls.Open, Endpoint: e.name, Extra: &calls.Extra{Config: e.config, Bound: boundOf(&e.config)}}, contract.Subject{})
	for kind, name := range e.row().Bound().Counters {
		if name != "" {
			e.counting[kind] = e.newCounter(name)
		}
	}
	return e, nil
}

// Crash kills the named endpoint as if its process had died. Its later calls
// give [ofi.ErrClosed], and none of its buffers is touched again.
func (p *Provider) Crash(name ofi.Addr) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.endpoints[name]
	if e == nil {
		return fmt.Errorf("no endpoint is named %q: %w", name, ofi.ErrInvalid)
	}
	if e.gone() {
		return nil
	}
	p.passTime()
	return e.end(e.call(calls.Crash), ofi.OK)
}
