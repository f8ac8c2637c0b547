package faults

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/ofispec/ofispec/ofi"
)

// misreads has bug alter each reading of a counter.
func (m *memory) misreads(bug func(ofi.CountKind, *ofi.Count)) {
	m.counter = func(kind ofi.CountKind) ofi.Counter {
		if inner := m.counting.Counter(kind); inner != nil {
			return misread{inner, func(count *ofi.Count) { bug(kind, count) }}
		}
		return nil
	}
}

type misread struct {
	ofi.Counter
	bug func(*ofi.Count)
}

func (c misread) Read() (ofi.Count, error) {
	count, err := c.Counter.Read()
	c.bug(&count)
	return count, err
}

// trueCount is 0 for a counter that is missing or closed.
func (m *memory) trueCount(kind ofi.CountKind) (count ofi.Count) {
	if counter := m.counting.Counter(kind); counter != nil {
		count, _ = counter.Read()
	}
	return count
}

// tallyPuts counts the accepted puts that match.
func (m *memory) tallyPuts(match func(ofi.Put) bool) *atomic.Uint64 {
	var n atomic.Uint64
	m.put = func(buf []byte, opts ofi.Put) error {
		err := m.rma.Put(buf, opts)
		if err == nil && match(opts) {
			n.Add(1)
		}
		return err
	}
	return &n
}

// doesNotCountInjectWrites counts where it writes an entry.
func doesNotCountInjectWrites(m *memory) {
	missed := m.tallyPuts(func(opts ofi.Put) bool { return opts.Quiet })
	m.misreads(func(kind ofi.CountKind, count *ofi.Count) {
		if kind == ofi.CountWrite {
			count.Value -= min(count.Value, missed.Load())
		}
	})
}

// countsAtThePost counts a put as soon as it has accepted it.
func countsAtThePost(m *memory) {
	posted := m.tallyPuts(func(ofi.Put) bool { return true })
	m.misreads(func(kind ofi.CountKind, count *ofi.Count) {
		if kind == ofi.CountWrite {
			count.Value = max(count.Value, posted.Load())
		}
	})
}

// remoteCountersStay0 binds them and never moves them.
func remoteCountersStay0(m *memory) {
	m.misreads(func(kind ofi.CountKind, count *ofi.Count) {
		if kind >= ofi.CountRemoteWrite {
			*count = ofi.Count{}
		}
	})
}

// countsRemoteReadsAsWrites has one path for all that a target serves.
func countsRemoteReadsAsWrites(m *memory) {
	m.misreads(func(kind ofi.CountKind, count *ofi.Count) {
		switch kind {
		case ofi.CountRemoteWrite:
			count.Value += m.trueCount(ofi.CountRemoteRead).Value
		case ofi.CountRemoteRead:
			count.Value = 0
		}
	})
}

// countsEveryErrorAsASend has one path for all that fails at an initiator.
func countsEveryErrorAsASend(m *memory) {
	m.misreads(func(kind ofi.CountKind, count *ofi.Count) {
		switch kind {
		case ofi.CountSend:
			count.Errors += m.trueCount(ofi.CountWrite).Errors + m.trueCount(ofi.CountRead).Errors
		case ofi.CountWrite, ofi.CountRead:
			count.Errors = 0
		}
	})
}

// onWait replaces a counter's Wait.
func onWait(bug func(ctx context.Context, inner ofi.Counter, threshold uint64) error) wrapper {
	return onMemory(func(m *memory) {
		m.counter = func(kind ofi.CountKind) ofi.Counter {
			if inner := m.counting.Counter(kind); inner != nil {
				return waiter{inner, bug}
			}
			return nil
		}
	})
}

type waiter struct {
	ofi.Counter
	bug func(context.Context, ofi.Counter, uint64) error
}

func (w waiter) Wait(ctx context.Context, threshold uint64) error {
	return w.bug(ctx, w.Counter, threshold)
}

// waitsForOneLess is off by one.
func waitsForOneLess(ctx context.Context, inner ofi.Counter, threshold uint64) error {
	return inner.Wait(ctx, max(threshold, 1)-1)
}

// sleepsThroughErrors looks only at the value.
func sleepsThroughErrors(ctx context.Context, inner ofi.Counter, threshold uint64) error {
	err := inner.Wait(ctx, threshold)
	if errors.Is(err, ofi.ErrIO) {
		<-ctx.Done()
		return ofi.ErrTimeout
	}
	return err
}
