package translate

import (
	"cmp"
	"math"
	"slices"
)

// A clock is the processes whose times can be compared, and the map from their times to the history's.
// That map only ever shifts forward, so it keeps the order and the overlaps of their calls.
type clock struct {
	readers byTime[*reader]
	shifts  []shift
	// until is the time past which some log of it lacks calls.
	until int64
	// open holds the steps that have begun, until the shift at their end is known.
	open []*step
	// doubt is why it waits, if it does.
	doubt doubt
}

// A shift is added to the times from one on.
type shift struct{ from, by int64 }

// makeClocks groups the processes. Each clock starts at 1 in the history.
func makeClocks(processes []*process) (clocks []*clock) {
	named := map[string]*clock{}
	for _, p := range processes {
		if p.clock = named[p.Clock]; p.clock == nil {
			p.clock = &clock{shifts: []shift{{math.MinInt64, math.MinInt64}}, until: math.MaxInt64}
			named[p.Clock], clocks = p.clock, append(clocks, p.clock)
		}
		p.clock.shifts[0].by = max(p.clock.shifts[0].by, 1-p.first)
		if p.Stopped != 0 {
			p.clock.until = min(p.clock.until, p.wholeUntil())
		}
	}
	return clocks
}

// wholeUntil returns a time before which a log that was cut has every call. Each thread may have begun one as its last ended.
func (p *process) wholeUntil() int64 {
	if len(p.threads) == 0 {
		return p.Started
	}
	until := p.Stopped
	for _, end := range p.threads {
		until = min(until, end)
	}
	return until
}

func (c *clock) time(own int64) int64 {
	later, _ := slices.BinarySearchFunc(c.shifts, own+1, func(s shift, t int64) int { return cmp.Compare(s.from, t) })
	return own + c.shifts[later-1].by
}

// delay makes a step, down to the end of a read, come after a time of the history.
func (c *clock) delay(s *step, after int64) {
	if from := s.at - 1; c.time(from) <= after {
		c.shifts = append(c.shifts, shift{from, after + 1 - from})
	}
}

func (c *clock) add(r *reader) {
	if s := r.head(); s != nil {
		c.readers.push(s.at, r)
	}
}

// head returns the next step, or nil.
func (c *clock) head() *step {
	if c.readers.empty() {
		return nil
	}
	_, r := c.readers.first()
	return r.head()
}

func (c *clock) advance() {
	r := c.readers.pop()
	r.advance()
	c.add(r)
}
