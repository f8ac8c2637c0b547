package translate

import (
	"cmp"
	"math"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/codec"
)

// A merge writes the steps of all clocks as one history. It runs each clock until a step needs a cause that has not come,
// and shifts that clock to the moment when it does. With one clock nothing waits, and times are as recorded.
type merge struct {
	world   *world
	out     *codec.Writer
	readers map[*process]*reader
	clocks  []*clock
	runs    byTime[*clock]
	causes  *causes
	namer   namer

	// now is the place in the history of the last step, which was of the clock ran. end is the latest time written.
	now, end int64
	ran      *clock
	cut      bool
	// deaths wait for the history's end, which is the first time by which they are certain.
	deaths []*step
}

func newMerge(w *world, out *codec.Writer) *merge {
	m := &merge{
		world: w, out: out, readers: map[*process]*reader{}, clocks: makeClocks(w.processes),
		namer: namer{world: w, equals: map[envelope]equals{}, flying: map[envelope]int{}},
	}
	w.Clocks, m.causes = len(m.clocks), newCauses(m.readers)
	for _, p := range w.processes {
		m.readers[p] = newReader(w, p)
		p.clock.add(m.readers[p])
	}
	for _, c := range m.clocks {
		m.schedule(c)
	}
	return m
}

func (m *merge) close() {
	for _, r := range m.readers {
		r.stop()
	}
}

func (m *merge) run() error {
	for c := m.next(); c != nil; c = m.next() {
		if err := cmp.Or(m.world.proceed(), m.take(c)); err != nil {
			return err
		}
	}
	for _, c := range m.clocks {
		c.abandon()
		if err := m.flush(c, math.MaxInt64); err != nil {
			return err
		}
	}
	for _, p := range m.world.processes {
		if err := m.readers[p].err; err != nil {
			return err
		}
	}
	return m.writeEnding()
}

func (m *merge) schedule(c *clock) {
	c.doubt = noDoubt
	if s := c.head(); s != nil && s.at-1 <= c.until {
		m.runs.push(c.time(s.at), c)
	} else if c.until != math.MaxInt64 {
		m.cut = true
	}
}

// next returns the clock whose step comes next, or nil at the end.
func (m *merge) next() *clock {
	for !m.runs.empty() || m.excuseOne() {
		c := m.runs.pop()
		if len(m.clocks) == 1 {
			return c
		} else if c.doubt = m.causes.admit(c.head()); c.doubt == noDoubt {
			return c
		}
	}
	return nil
}

// excuseOne is for when all clocks wait, so that no more causes will come. It lets the one with the least doubt go on, for the checker to judge.
func (m *merge) excuseOne() bool {
	var best *clock
	rivals := 0
	for _, c := range m.clocks {
		if c.doubt == noDoubt {
			continue
		}
		if c.doubt <= noBystander {
			rivals++
		}
		if best == nil || c.doubt < best.doubt {
			best = c
		}
	}
	// After a cut, what they wait for may have happened all the same.
	if best == nil || m.cut {
		return false
	}
	if rivals > 1 {
		m.world.Guesses++
	}
	m.causes.excuse(best.head(), best.doubt)
	m.schedule(best)
	return true
}

func (m *merge) take(c *clock) error {
	s := c.head()
	if c != m.ran && m.ran != nil {
		c.delay(s, m.now)
	}
	m.now, m.ran = max(m.now, c.time(s.at)), c
	s.Start = c.time(s.Start)
	m.namer.name(s)
	if s.Op == calls.Crash {
		m.deaths = append(m.deaths, s)
	} else {
		c.open = append(c.open, s)
	}
	if len(m.clocks) > 1 {
		m.wake(s)
	}
	c.advance()
	m.schedule(c)
	return m.flush(c, s.at-1)
}

// wake notes what a step causes, and lets the clocks that may wait for that try again.
func (m *merge) wake(s *step) {
	m.causes.note(s)
	switch s.Op {
	case calls.Send:
		if c := s.peer.process.clock; c.doubt != noDoubt {
			m.schedule(c)
		}
	case calls.Open, calls.Connect, calls.Shutdown, calls.Close, calls.Crash:
		for _, c := range m.clocks {
			if c.doubt != noDoubt {
				m.schedule(c)
			}
		}
	}
}

// flush writes the steps that ended before a time of their clock, since no later shift can move them.
func (m *merge) flush(c *clock, before int64) error {
	for len(c.open) > 0 && (c.open[0].Unreturned || c.open[0].End < before) {
		s := c.open[0]
		if c.open[0], c.open = nil, c.open[1:]; s.Unreturned {
			s.End = 0
		} else {
			s.End = c.time(s.End)
		}
		m.end = max(m.end, s.Start, s.End)
		if err := m.out.Write(&s.Call); err != nil {
			return err
		}
	}
	return nil
}

// abandon drops what a cut has left of a clock. A read or peek that was under way may have taken something, so it stays, unfinished.
func (c *clock) abandon() {
	first := c.head()
	if first == nil {
		return
	}
	stop := min(first.at-1, c.until)
	for s := first; s != nil; s = c.head() {
		if s.Start < stop && (s.Op == calls.Read || s.Op == calls.Peek || s.Op == calls.Discard) {
			cut := &step{Call: s.Call}
			cut.Start, cut.Unreturned, cut.Result, cut.Entries, cut.Found = c.time(s.Start), true, 0, nil, nil
			c.open = append(c.open, cut)
		}
		c.advance()
	}
}
