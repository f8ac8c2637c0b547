package play

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
)

// lull lasts while nothing changes in the provider. It is how polling is told from progress.
type lull struct {
	changes int
	since   time.Time
	// vain holds the calls that have changed nothing in it. If one comes again, it waits until nothing else can move.
	vain []site
	// spins counts those that came again, and nextTick is the count at which time passes.
	spins, nextTick int
	// stalls counts the moves since the clock last could.
	stalls int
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
	// mostStalls is how many moves it gets to set a stopped clock free. With no move to make it still gets
	// fewestStalls, in case the mutex is one of a library, and its holder outside the bubble.
	mostStalls, fewestStalls = 100, 10
	// shortWait is the longest wait that is cut short for that.
	shortWait = time.Second
	// hangEffort stands for the timers that may have fired all through a hang.
	hangEffort = 2000
)

// idle is the move when there is no other than the futile ones.
func (r *run) idle(futile []mover) {
	if r.holdouts != nil {
		r.stall(futile)
		return
	}
	r.stalls = 0
	length := time.Since(r.since)
	switch {
	case length >= r.Patience:
		r.Effort += hangEffort
		r.fail(Hang, fmt.Sprintf("hang: nothing has happened for %v", r.Patience), r.waits()...)
	case len(futile) == 0:
		r.sleep(r.Patience - length)
	case r.spins < freeSpins+r.nextTick:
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

// sleep lets up to d pass, until a goroutine makes a call or the context of one ends.
func (r *run) sleep(d time.Duration) {
	r.provider.Pause()
	if r.seeMemory(); !r.proceeds() {
		return
	}
	for _, c := range r.calls {
		if c.ctx != nil && c.ctx.Err() == nil {
			defer context.AfterFunc(c.ctx, r.poke)()
		}
	}
	before := time.Now()
	r.bubble.Sleep(d, r.wake)
	see(r, time.Since(before))
	r.Story.slept(time.Since(before), r.outstanding)
}

// stall is idle while the clock is stopped, mostly by a goroutine that waits for a mutex. Its holder
// may be polling, or in a short wait for an entry, and lets go of the mutex when that call returns.
func (r *run) stall(futile []mover) {
	r.stalls++
	r.seeMemory()
	switch short := r.shortestWait(); {
	case r.stalls > mostStalls:
		r.failStalled()
	case short != nil && (len(futile) == 0 || r.stalls%8 == 0):
		r.Story.note(func() string {
			return fmt.Sprintf("%v times out early, as the clock stands while a mutex is waited for", short)
		})
		short.ctx = expired{short.ctx}
		r.carryOut(short)
	case len(futile) > 0:
		r.carryOut(futile[0].call)
	case r.stalls > fewestStalls && !slices.ContainsFunc(r.holdouts, bubble.Goroutine.Yielding):
		r.failStalled()
	}
}

func (r *run) shortestWait() (shortest *call) {
	end := time.Now().Add(shortWait + 1)
	for _, c := range r.calls {
		if c.ctx == nil || c.ctx.Err() != nil {
			continue
		}
		if deadline, ok := c.ctx.Deadline(); ok && deadline.Before(end) {
			shortest, end = c, deadline
		}
	}
	return shortest
}

type expired struct{ context.Context }

func (expired) Err() error { return context.DeadlineExceeded }

func (r *run) failStalled() {
	const why = "Go's test clock stands still while a goroutine waits for a mutex, spins, or waits for something made outside the function."
	if slices.ContainsFunc(r.bubble.Goroutines(), r.needsClock) {
		r.fail(Undecided, "undecided: a goroutine may be waiting for a timer, and the clock cannot move",
			append(r.waits(), why, "Hold no mutex while you wait, or lock with a channel.")...)
	} else {
		r.fail(Hang, "hang: no goroutine can go on", append(r.waits(), "No timer was tried: "+why)...)
	}
}

// needsClock reports whether g sleeps. Any channel may be a timer's, which is suspected until the game is gentle.
func (r *run) needsClock(g bubble.Goroutine) bool {
	inState := func(prefix string) bool { return strings.HasPrefix(g.State, prefix) }
	onChannel := (inState("select") || inState("chan receive")) && r.callOf(g) == nil && sourceOf(g.Frames(), 1) != ""
	return inState("sleep") || onChannel && !r.Gentle
}
