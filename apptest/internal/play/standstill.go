package play

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
	"github.com/ofispec/ofispec/ofi"
)

// standstill is what a run has done about a clock that cannot move, mostly because a goroutine waits for a mutex.
type standstill struct {
	// cuts are the waits that were timed out early and have not been made again, as one in a polling loop would be.
	cuts []cut
}

type cut struct {
	*call
	provoked bool
}

const (
	// mostStalls is how many moves a run gets to set the clock free. With no move to make it still gets
	// fewestStalls, in case the mutex is one of a library, and its holder outside the bubble.
	mostStalls, fewestStalls = 100, 10
	// shortWait is the longest wait that is cut short for that.
	shortWait = time.Second
)

const (
	whyStill = "Go's test clock stands still while a goroutine waits for a mutex, spins, or waits for something made outside the function."
	cure     = "If this is no fault of the application, hold no mutex while you wait for a timer, or lock with a channel."
)

// stall is idle while the clock stands. The holder of the mutex may be polling,
// or in a short wait for an entry, and lets go when that call returns.
func (r *run) stall(futile []mover) {
	r.stalls++
	r.seeMemory()
	switch short := r.shortestWait(); {
	case r.stalls > mostStalls:
		r.failStalled()
	case short != nil && (len(futile) == 0 || r.stalls%8 == 0):
		r.cutShort(short)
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

func (r *run) cutShort(c *call) {
	r.Story.note(func() string {
		return fmt.Sprintf("%v times out early, as the clock stands while a mutex is waited for", c)
	})
	r.cuts = append(r.cuts, cut{c, r.provoked()})
	c.ctx = expired{c.ctx}
	r.carryOut(c)
}

// forgive forgets the cuts that these calls show to have done no harm.
func (s *standstill) forgive(arrived []*call) {
	for _, again := range arrived {
		s.cuts = slices.DeleteFunc(s.cuts, func(c cut) bool { return c.site() == again.site() })
	}
}

// doubt takes back a failure that a cut may have caused. A misuse stands, as any wait may time out.
func (r *run) doubt() {
	if len(r.cuts) == 0 || !r.Failed() || r.Kind == Misuse {
		return
	}
	first := r.cuts[0]
	r.Details = slices.Concat([]string{r.Headline}, r.Details, []string{whyStill, cure})
	r.Kind, r.Provoked = Undecided, first.provoked
	r.Headline = fmt.Sprintf("undecided: the run failed, but only after %v had to be timed out early", first)
}

func (r *run) failStalled() {
	if slices.ContainsFunc(r.bubble.Goroutines(), r.mayNeedClock) {
		r.Provoked = r.provoked() || len(r.cuts) > 0 && r.cuts[0].provoked
		r.fail(Undecided, "undecided: this is a hang unless a timer would end it, and the clock cannot move", append(r.waits(), whyStill, cure)...)
	} else {
		r.fail(Hang, "hang: no goroutine can go on", append(r.waits(), "No timer was tried: "+whyStill)...)
	}
}

// mayNeedClock reports whether g might go on if time passed. One that polls or spins may be watching the clock.
func (r *run) mayNeedClock(g bubble.Goroutine) bool {
	c := r.callOf(g)
	switch {
	case c == nil:
		return mayBeAsleep(g) || g.Yielding()
	case c.ctx == nil:
		return true
	}
	_, timed := c.ctx.Deadline()
	return timed
}

// mayBeAsleep is for a goroutine that is in no call. Any channel of the application may be a timer's.
func mayBeAsleep(g bubble.Goroutine) bool {
	inState := func(prefix string) bool { return strings.HasPrefix(g.State, prefix) }
	return slices.ContainsFunc([]string{"sleep", "select", "chan receive"}, inState) && sourceOf(g.Frames(), 1) != ""
}

// provoked reports whether a goroutine may be asleep after a refusal or an empty poll, which a gentle game would spare it.
func (r *run) provoked() bool {
	return !r.Gentle && slices.ContainsFunc(r.bubble.Goroutines(), func(g bubble.Goroutine) bool {
		caller := r.goroutines[g.ID]
		return caller != nil && caller.putOff && r.callOf(g) == nil && mayBeAsleep(g)
	})
}

// putOff reports whether a call that has been made was refused, or was a poll that found nothing.
func (c *call) putOff() bool { return errors.Is(c.err, ofi.ErrAgain) || c.blocking != nil && c.vain }
