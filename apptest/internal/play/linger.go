package play

import (
	"slices"
	"time"

	"github.com/ofispec/ofispec/internal/simulator"
)

// If the clock never moved while a step was due, a goroutine that sleeps before each poll would find every
// transfer finished. So transfers may stand until the next poll, which costs the application no more time than an empty poll.

// pace is how a goroutine polls.
type pace struct {
	last time.Time     // that it made a call
	nap  time.Duration // its latest pause before a poll
}

// longestNap is the longest pause that is taken to be one of a polling loop.
const longestNap = 100 * time.Millisecond

func (r *run) notePace(c *call) {
	p := &c.goroutine.pace
	if p.last.IsZero() {
		p.last = r.start
	}
	if c.poll && time.Since(p.last) > 0 {
		p.nap = time.Since(p.last)
	}
	p.last = time.Now()
}

// untilPolls returns how long it is until each goroutine that naps between polls has made one more, or zero if there is none.
func (r *run) untilPolls() (d time.Duration) {
	for _, g := range r.goroutines {
		if g.nap <= longestNap && !slices.ContainsFunc(r.calls, func(c *call) bool { return c.goroutine == g }) {
			d = max(d, time.Until(g.last.Add(g.nap)))
		}
	}
	return d
}

// lingers may let time pass if only posts can move, once between two hidden steps. It reports whether it did.
func (r *run) lingers(movers []mover) bool {
	if r.lingered || slices.ContainsFunc(movers, func(m mover) bool { return m.call != nil }) {
		return false
	}
	d := r.untilPolls()
	if d == 0 || r.Choose(movers[0].post.Question(simulator.Linger, 2)) == 0 {
		return false
	}
	r.lingered = true
	r.passTime(d)
	return true
}
