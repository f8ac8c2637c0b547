package play

import (
	"context"
	"fmt"

	"github.com/ofispec/ofispec/ofi"
)

// The optional interfaces of an endpoint.

func (e *endpoint) Alloc(size int, class ofi.Memory) ([]byte, error) {
	return e.inner.Alloc(size, class)
}

func (e *endpoint) Free(buf []byte) error {
	return e.do("Free", func() string { return tellSize(buf) }, func() error {
		e.run.checkFree(buf)
		return e.inner.Free(buf)
	})
}

func (e *endpoint) Put(buf []byte, opts ofi.Put) error {
	return e.do("Put", func() string { return tellPut(buf, opts) }, func() error { return e.inner.Put(buf, opts) })
}

func (e *endpoint) Get(buf []byte, opts ofi.Get) error {
	return e.do("Get", func() string { return tellGet(buf, opts) }, func() error { return e.inner.Get(buf, opts) })
}

func (e *endpoint) Atomic(opts ofi.Atomic) error {
	return e.do("Atomic", func() string { return tellAtomic(opts) }, func() error { return e.inner.Atomic(opts) })
}

func (e *endpoint) Register(buf []byte, opts ofi.Register) (ofi.Region, error) {
	r := &region{owner: e}
	err := e.do("Register", func() string { return tellSize(buf) }, func() (err error) {
		if r.inner, err = e.inner.Register(buf, opts); err == nil {
			see(e.run, r.inner.Remote())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

type region struct {
	owner *endpoint
	inner ofi.Region
}

func (r *region) Remote() ofi.Remote   { return r.inner.Remote() }
func (r *region) Counter() ofi.Counter { return r.owner.counter(r.inner.Counter()) }
func (r *region) Close() error         { return r.owner.do("Region.Close", nil, r.inner.Close) }

func (r *region) Look(dst []byte, offset int) error {
	look := func(context.Context) (string, error) {
		r.owner.run.seeMemory()
		err := r.inner.Look(dst, offset)
		r.owner.run.inspectLoans()
		return string(dst), err
	}
	_, err := query(r.owner.run, r.owner.call("Region.Look", func() string { return tellRange(dst, offset) }), look, tellBytes)
	return err
}

func (r *region) Store(src []byte, offset int) error {
	return r.owner.do("Region.Store", func() string { return tellRange(src, offset) }, func() error {
		r.owner.run.seeMemory()
		defer r.owner.run.inspectLoans() // this write is the application's
		return r.inner.Store(src, offset)
	})
}

func (e *endpoint) Counter(kind ofi.CountKind) ofi.Counter { return e.counter(e.inner.Counter(kind)) }

func (e *endpoint) counter(inner ofi.Counter) ofi.Counter {
	if inner == nil {
		return nil
	}
	return counter{e, inner}
}

type counter struct {
	owner *endpoint
	inner ofi.Counter
}

func (c counter) Read() (ofi.Count, error) {
	return query(c.owner.run, c.owner.call("Counter.Read", nil), func(context.Context) (ofi.Count, error) { return c.inner.Read() }, tellCount)
}

func (c counter) Wait(ctx context.Context, threshold uint64) error {
	wait := func(ctx context.Context) error { return c.inner.Wait(ctx, threshold) }
	return c.owner.wait(ctx, "Counter.Wait", func() string { return fmt.Sprint(threshold) }, wait)
}

func (c counter) Add(n ofi.Count) error {
	return c.owner.do("Counter.Add", func() string { return tellCount(n) }, func() error { return c.inner.Add(n) })
}

func (c counter) Set(n ofi.Count) error {
	return c.owner.do("Counter.Set", func() string { return tellCount(n) }, func() error { return c.inner.Set(n) })
}
