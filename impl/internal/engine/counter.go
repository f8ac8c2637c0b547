package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

type counting struct {
	// counters has every kind, since to count costs less than to ask whether to.
	counters [len(ofi.CountKinds{})]counter
	// watched has each counter that a call is waiting on.
	watched []*counter
}

// counter implements [ofi.Counter].
type counter struct {
	ofi.Count
	e       *Endpoint
	waiters int
	// shared, if set, is where initiators count their direct transfers. Value includes it up to seen.
	shared *shm.Word
	seen   uint64
}

// Counter implements [ofi.Counting].
func (e *Endpoint) Counter(kind ofi.CountKind) ofi.Counter {
	if int(kind) >= len(e.counters) || !e.cfg.Counters[kind] {
		return nil
	}
	return &e.counters[kind]
}

func (c *counter) count(result ofi.Errno) {
	if result == ofi.OK {
		c.Value++
	} else {
		c.Errors++
	}
}

func (c *counter) gather() {
	if c.shared != nil {
		regardless(func() {
			now := c.shared.Load()
			c.Value, c.seen = c.Value+now-c.seen, now
		})
	}
}

func (c *counter) Read() (ofi.Count, error) {
	c.e.lock()
	defer c.e.unlock()
	if c.e.phase != open {
		return ofi.Count{}, ofi.ErrClosed
	}
	c.e.progress()
	c.gather()
	return c.Count, nil
}

func (c *counter) Wait(ctx context.Context, threshold uint64) error {
	e := c.e
	e.lock()
	defer e.unlock()
	if e.phase != open {
		return ofi.ErrClosed
	}
	if c.waiters++; c.waiters == 1 {
		e.watched = append(e.watched, c)
	}
	defer func() {
		if c.waiters--; c.waiters == 0 {
			e.watched = slices.DeleteFunc(e.watched, func(w *counter) bool { return w == c })
		}
	}()
	if err := e.await(ctx, goal{kind: aCount, counter: c, threshold: threshold}); err != nil || c.Value >= threshold {
		return err
	}
	return fmt.Errorf("%w: the counter has %d errors, and its value is %d", ofi.ErrIO, c.Errors, c.Value)
}

func (c *counter) Add(n ofi.Count) error {
	return c.change(func() { c.Value, c.Errors = c.Value+n.Value, c.Errors+n.Errors })
}

func (c *counter) Set(n ofi.Count) error { return c.change(func() { c.Count = n }) }

func (c *counter) change(how func()) error {
	c.e.lock()
	defer c.e.unlock()
	if c.e.phase != open {
		return ofi.ErrClosed
	}
	c.gather()
	how()
	return nil
}
