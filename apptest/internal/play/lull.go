package play

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// lull lasts while nothing changes in the provider. It is how polling is told from progress.
type lull struct {
	changes int
	since   time.Time
	// vain holds the calls that have changed nothing in it. If one comes again, it waits until nothing else can move.
	vain []site
	// spins counts those that came again, and nextTick is the count at which time passes.
	spins, nextTick int
}

// site is where a goroutine calls from.
type site struct {
	goroutine int
	endpoint  string
	stack     stack
}

func (c *call) site() site { return site{c.goroutine.number, string(c.endpoint), c.stack} }

func (l *lull) inVain(c *call) bool { return len(l.vain) > 0 && slices.Contains(l.vain, c.site()) }

func (l *lull) noteVain(c *call) {
	if !l.inVain(c) {
		l.vain = append(l.vain, c.site())
	}
}

// noteChange ends the lull if the provider has changed, and reports whether it has.
func (r *run) noteChange() bool {
	changes := r.provider.Changes()
	if changes == r.changes {
		return false
	}
	r.lull = lull{changes: changes, since: time.Now()}
	return true
}

const (
	// freeSpins is how often the application may poll in vain before that takes time.
	freeSpins = 128
	// hangEffort stands for the timers that may have fired all through a hang.
	hangEffort = 2000
)

// idle is the move when there is no other than the futile ones.
func (r *run) idle(futile []mover) {
	length := time.Since(r.since)
	switch {
	case length >= r.Patience:
		r.Effort += hangEffort
		r.fail(Hang, fmt.Sprintf("hang: nothing has happened for %v", r.Patience), r.waits()...)
	case len(futile) == 0 && !r.bubble.Spinning():
		r.sleep(r.Patience - length)
	case len(futile) > 0 && r.spins < freeSpins+r.nextTick:
		r.spins++
		r.carryOut(futile[0].call)
	default:
		// The polls of a long lull take ever longer, so that a few thousand reach any deadline.
		if r.nextTick += 4; length > time.Second {
			r.nextTick += 60
		}
		r.sleep(max(length/16, 100*time.Microsecond))
	}
}

// sleep is passTime with no step due.
func (r *run) sleep(d time.Duration) {
	r.provider.Pause()
	r.lingered = false
	r.passTime(d)
}

// passTime lets up to d pass, until a goroutine makes a call or the context of one ends.
func (r *run) passTime(d time.Duration) {
	if r.seeMemory(); !r.proceeds() {
		return
	}
	for _, c := range r.calls {
		if c.ctx != nil && c.ctx.Err() == nil {
			defer context.AfterFunc(c.ctx, r.poke)()
		}
	}
	before := time.Now()
	if err := r.bubble.Sleep(d, r.wake); err != nil {
		r.fail(Undecided, "undecided: "+err.Error(), r.waits()...)
	}
	see(r, time.Since(before))
	r.Story.slept(time.Since(before), r.lingered, r.outstanding)
}
