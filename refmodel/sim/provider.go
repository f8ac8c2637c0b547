package sim

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Provider is a simulated fabric. It is an [ofi.Provider] and an
// [ofi.Recoverer], and its endpoints are [ofi.Allocator]s.
//
// The model decides what may happen, and the provider only chooses among that.
// What it keeps beside the model is buffers, and what it needs to choose.
type Provider struct {
	profile refmodel.Profile
	habits  habits

	mu        sync.Mutex
	random    *rand.Rand
	state     refmodel.State
	endpoints map[ofi.Addr]*endpoint
	// messages holds those that can still take a step.
	messages map[history.MsgID]*message
	// lastKey numbers the posts. The model sees these keys, not the
	// application's contexts, which may repeat.
	lastKey ofi.Context

	atRest     bool // no step is due
	settled    bool // polls hold nothing back
	emptyPolls int  // in a row
	settles    int  // calls of Settle, which is all the time there is
	// changed, if anyone sleeps, is closed when the state changes.
	changed chan struct{}
}

// New returns a provider that keeps the profile and draws its choices from the seed.
func New(profile refmodel.Profile, seed uint64) *Provider {
	random := rand.New(rand.NewPCG(seed, 0))
	habits := drawHabits(random, profile)
	// The model lets a truncated connection act broken one moment and whole the
	// next. A provider does one or the other: see breakConnection.
	model := profile
	model.MaxGap, model.TruncationIsHarmless = habits.maxGap, true
	return &Provider{
		profile: profile, habits: habits, random: random, state: refmodel.Initial(model),
		endpoints: map[ofi.Addr]*endpoint{}, messages: map[history.MsgID]*message{},
	}
}

// Profile names the profile by which a record of this provider is to be judged.
// A [history.Recorder] asks for it. Anything short of strict counts as libfabric.
func (p *Provider) Profile() history.ProfileName {
	if p.profile == refmodel.Strict() {
		return history.Strict
	}
	return history.Libfabric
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
	}
	defaults := history.DefaultConfig()
	cfg.TxSize = cmp.Or(cfg.TxSize, defaults.TxSize)
	cfg.RxSize = cmp.Or(cfg.RxSize, defaults.RxSize)
	cfg.InjectSize = cmp.Or(cfg.InjectSize, defaults.InjectSize)
	cfg.MaxPeers = 0

	p.passTime()
	p.accept(history.Call{Op: history.Open, Endpoint: name, Config: &cfg})
	e := &endpoint{
		Provider: p, name: name, config: cfg,
		lastID: history.MsgID(len(p.endpoints)) << 40,
		queued: map[hiddenQueue]int{}, sends: map[ofi.Context]*message{}, receives: map[ofi.Context]*receive{},
		missesDeath: !p.profile.ExactShutdownEvent && p.chance(p.habits.withhold),
	}
	p.endpoints[name] = e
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
	if !e.gone {
		p.passTime()
		p.accept(history.Call{Op: history.Crash, Endpoint: name})
		e.depart()
	}
	return nil
}

// Settle lets a long time pass. Everything happens that was ever going to, and
// polls then hold nothing back until the next call that changes something. So
// after Settle, once a round of polls on every live endpoint has found neither
// entry nor event, the system is idle in the contract's sense.
//
// A draining close times out only on a message that was held through a Settle.
func (p *Provider) Settle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settles++
	p.settled = true
	p.runToRest()
}

// patience is how many empty polls in a row settle the provider, so that a
// recorder that finds idle by polling needs no call of Settle.
const patience = 16

// passTime is what happens between two calls.
func (p *Provider) passTime() {
	if !p.settled {
		p.drift()
		return
	}
	p.runToRest()
	// The application may have seen an idle, which raises its promises. The
	// model refuses this while something is left to read.
	p.allows(history.Call{Op: history.Idle})
}

// allows applies the call if the model accepts it.
func (p *Provider) allows(call history.Call) bool {
	next, _ := p.state.Apply(&call)
	if len(next) == 0 {
		return false
	}
	p.state = next[0]
	return true
}

// decide applies the call with the first of these results that the model accepts.
func (p *Provider) decide(call history.Call, results ...ofi.Errno) ofi.Errno {
	for _, call.Result = range results {
		if !p.allows(call) {
			continue
		}
		asksOnly := call.Op == history.Credits || call.Op == history.Wait
		if tookEffect(call.Result) && !asksOnly {
			p.settled, p.emptyPolls = false, 0
			p.announce()
		}
		return call.Result
	}
	_, breach := p.state.Apply(&call)
	panic(fmt.Sprintf("sim: the model allows none of %v for %v: %v", results, call.Op, breach))
}

// accept applies a call that cannot be refused.
func (p *Provider) accept(call history.Call) { _ = p.decide(call, ofi.OK) }

func tookEffect(result ofi.Errno) bool {
	return result == ofi.OK || result == ofi.ErrPendingSends || result == ofi.ErrTimeout
}

func asError(result ofi.Errno) error {
	if result == ofi.OK {
		return nil
	}
	return result
}

// announce wakes the sleepers after a change.
func (p *Provider) announce() {
	p.atRest = false
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// await takes hidden steps until ready holds, and sleeps when there are none.
func (e *endpoint) await(ctx context.Context, ready func() bool) error {
	for !e.gone {
		if e.driveUntil(ready) {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ofi.ErrTimeout, ctx.Err())
		}
		if e.changed == nil {
			e.changed = make(chan struct{})
		}
		changed := e.changed
		e.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		e.mu.Lock()
	}
	return ofi.ErrClosed
}
