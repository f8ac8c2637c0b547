package transport

import (
	"time"
)

// clock numbers a leader's messages, and times those after a warm-up.
type clock struct {
	duration      time.Duration
	origin, start time.Time
	number        uint64
	firstTimed    uint64
	// The time is read only when number&mask is zero.
	mask uint64
}

func (j job) newClock() *clock {
	c := &clock{duration: j.Duration, origin: time.Now(), start: time.Now(), mask: 1023}
	if j.Size > stampEvery {
		c.mask = 7
	}
	return c
}

// next returns the next message's number.
func (c *clock) next() uint64 {
	if c.number++; c.number&c.mask != 0 {
		return c.number
	}
	switch elapsed := time.Since(c.start); {
	case c.firstTimed == 0 && elapsed > c.duration/8:
		c.start, c.firstTimed = time.Now(), c.number
	case c.firstTimed != 0 && elapsed > c.duration:
		return c.number | lastMessage
	}
	return c.number
}

// each returns the nanoseconds for each timed message, once the last has ended.
func (c *clock) each() float64 {
	return float64(time.Since(c.start)) / float64(c.number-c.firstTimed+1)
}
