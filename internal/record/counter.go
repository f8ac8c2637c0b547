package record

import (
	"context"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// counter records the calls to one counter.
type counter struct {
	inner ofi.Counter
	owner *endpoint
	name  string
}

func (e *endpoint) Counter(kind ofi.CountKind) ofi.Counter {
	if counting, ok := ofi.As[ofi.Counting](e.inner); ok {
		return e.counter(kind.String(), counting.Counter(kind))
	}
	return nil
}

func (e *endpoint) counter(name string, inner ofi.Counter) ofi.Counter {
	if inner == nil {
		return nil
	}
	return &counter{inner, e, name}
}

func (c *counter) Read() (count ofi.Count, err error) {
	x := &calls.OneSided{Counter: c.name}
	err = c.owner.plain(calls.Call{Op: calls.Count, OneSided: x}, func() error {
		if count, err = c.inner.Read(); err == nil {
			x.Value, x.Errors = ofi.Some(count.Value), ofi.Some(count.Errors)
		}
		return err
	})
	return count, err
}

func (c *counter) Wait(ctx context.Context, threshold uint64) error {
	x := &calls.OneSided{Counter: c.name, Value: ofi.Some(threshold)}
	return c.owner.plain(calls.Call{Op: calls.CountWait, OneSided: x}, func() error { return c.inner.Wait(ctx, threshold) })
}

func (c *counter) Add(count ofi.Count) error { return c.change(calls.CountAdd, count, c.inner.Add) }
func (c *counter) Set(count ofi.Count) error { return c.change(calls.CountSet, count, c.inner.Set) }

func (c *counter) change(op calls.Op, count ofi.Count, do func(ofi.Count) error) error {
	x := &calls.OneSided{Counter: c.name, Value: ofi.Some(count.Value), Errors: ofi.Some(count.Errors)}
	return c.owner.plain(calls.Call{Op: op, OneSided: x}, func() error { return do(count) })
}

// bindingOf returns what a history says of the optional features in cfg.
func bindingOf(cfg *ofi.Config) *calls.Binding {
	var b calls.Binding
	if cfg.Caps&ofi.CapRMA != 0 {
		b.TxOrder, b.RxOrder, b.Limits = ofi.Some(cfg.Order), ofi.Some(cfg.Order), cfg.Limits
	}
	for kind, counted := range cfg.Counters {
		if counted {
			b.Counters[kind] = ofi.CountKind(kind).String()
		}
	}
	if b == (calls.Binding{}) {
		return nil
	}
	return &b
}
