package simulator

import (
	"context"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// clock is all that the provider knows of time.
type clock struct {
	settles int // calls of Settle
	lull
	changes   int  // to the state, so far
	idleTried bool // since the last change
	// changed, if anyone sleeps, is closed when the state changes.
	changed chan struct{}
}

// lull lasts until the application makes a call that changes something.
type lull struct {
	settled    bool // no step is due, and polls hold nothing back
	declared   bool // by a call of Settle
	emptyPolls int  // in a row
}

// patience is how many empty polls in a row settle the provider, so that a
// recorder that finds idle by polling needs no call of Settle.
const patience = 16

// Settle takes every step that is due, and has polls hold nothing back until the next change.
func (p *Provider) Settle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settles++
	p.settled, p.declared = true, true
	p.runToRest()
}

func (p *Provider) countEmptyPoll() {
	if p.emptyPolls++; p.emptyPolls >= patience && !p.steered() {
		p.settled = true
		p.runToRest()
	}
}

// passTime is what happens between two calls.
func (p *Provider) passTime() {
	if !p.settled {
		p.drift()
		return
	}
	p.runToRest()
	// The application may have seen an idle, which raises its promises. The contract
	// looks at every post to judge one, so it is asked only when that can be so.
	if !p.idleTried && (p.declared || p.emptyPolls >= patience) && !slices.ContainsFunc(p.opened, (*endpoint).hasEntry) {
		p.idleTried = true
		p.allows(&calls.Action{Op: calls.Idle})
	}
}

func (e *endpoint) hasEntry() bool {
	if e.steered() {
		return e.unowned || len(e.reporters()) > 0
	}
	_, ok := e.drawEntry()
	return ok
}

// announce wakes the sleepers after a change.
func (p *Provider) announce() {
	p.changes, p.idleTried = p.changes+1, false
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// await takes hidden steps until ready holds, and sleeps when there are none.
func (e *endpoint) await(ctx context.Context, ready func() bool) error {
	if probe, ok := ctx.(*probe); ok {
		probe.blocks = !ready()
		return errProbed
	}
	for !e.gone() {
		if e.steered() && ready() || !e.steered() && e.driveUntil(ready) {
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
