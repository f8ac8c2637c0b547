package record

import (
	"fmt"
	"unsafe"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Unwrap lets [ofi.As] see which of the optional interfaces the provider has.
func (e *endpoint) Unwrap() ofi.Endpoint { return e.inner }

// lacks reports whether a transfer uses a feature that its endpoint does not have.
func (e *endpoint) lacks(c *calls.Call, needed ofi.Caps) bool {
	if c.Fence {
		needed |= ofi.CapFence
	}
	if c.Data.Present {
		needed |= ofi.CapData
	}
	return needed&^e.caps != 0
}

func (e *endpoint) Put(buf []byte, opts ofi.Put) error {
	c := &calls.Call{
		Op: calls.Put, Peer: opts.To, Context: opts.Context, Len: len(buf), Level: opts.Level,
		Inject: opts.Inject, Quiet: opts.Quiet, Fence: opts.Fence, Data: opts.Data,
		OneSided: &calls.OneSided{Remote: opts.At, Content: contentOf(opts.At.Addr, buf)},
	}
	rec := &record{Call: c, Sum: checksum(buf), refusable: e.lacks(c, ofi.CapRMA)}
	return e.post(rec, buf, func() error {
		return calls.With(e.inner, func(rma ofi.RMA) error { return rma.Put(buf, opts) })
	})
}

func (e *endpoint) Get(buf []byte, opts ofi.Get) error {
	c := &calls.Call{
		Op: calls.Get, Peer: opts.To, Context: opts.Context, Len: len(buf), Fence: opts.Fence, OneSided: &calls.OneSided{Remote: opts.At},
	}
	rec := &record{Call: c, refusable: e.lacks(c, ofi.CapRMA)}
	return e.post(rec, buf, func() error {
		return calls.With(e.inner, func(rma ofi.RMA) error { return rma.Get(buf, opts) })
	})
}

func (e *endpoint) Atomic(opts ofi.Atomic) error {
	do := func() error {
		return calls.With(e.inner, func(atomics ofi.Atomics) error { return atomics.Atomic(opts) })
	}
	if opts.Fn > ofi.CompareSwap {
		return do() // nonsense, which the provider will refuse
	}
	c := &calls.Call{
		Op: calls.Atomic, Peer: opts.To, Context: opts.Context, Len: calls.WordSize, Level: opts.Level,
		Quiet: opts.Quiet, Fence: opts.Fence,
		OneSided: &calls.OneSided{Remote: opts.At, Fn: opts.Fn, Operand: opts.Operand, Compare: opts.Compare},
	}
	refusable := e.lacks(c, ofi.CapRMA|ofi.CapAtomics) || opts.At.Addr%calls.WordSize != 0 || opts.Quiet && opts.Fn.Fetches()
	return e.post(&record{Call: c, refusable: refusable}, nil, do)
}

// region records the calls to one region.
type region struct {
	ofi.Region
	owner *endpoint
	name  string
	buf   []byte
	id    uint64 // of its register

	open, shared bool // under the lock of buffers
}

func (e *endpoint) Register(buf []byte, opts ofi.Register) (ofi.Region, error) {
	r := &region{owner: e, name: fmt.Sprint("mr", e.regions.Add(1)), buf: buf}
	x := &calls.OneSided{Region: r.name, Access: opts.Access, At: ofi.Some(uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buf)))))}
	if opts.Counted {
		x.Counter = r.name
	}
	rec := &record{Call: &calls.Call{Op: calls.Register, Len: len(buf), OneSided: x}, refusable: true}
	register := func(rma ofi.RMA) (err error) {
		// Once it is registered, or if it already is, a plain read could race with a transfer.
		if r.id = rec.ID; e.recorder.buffers.lend(r) {
			x.Content = contentOf(0, buf)
		}
		if r.Region, err = rma.Register(buf, opts); err != nil {
			e.recorder.buffers.takeBack(r)
			return err
		}
		x.Remote = r.Remote()
		return nil
	}
	if err := e.record(rec, func() error { return calls.With(e.inner, register) }, nil); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *region) Close() error {
	rec := &record{Call: &calls.Call{Op: calls.Deregister, OneSided: &calls.OneSided{Region: r.name}}, refusable: true}
	if !r.owner.recorder.buffers.takeBack(r) {
		return r.Region.Close()
	}
	return r.owner.record(rec, r.Region.Close, nil)
}

func (r *region) Look(dst []byte, offset int) error {
	return r.observe(calls.Look, dst, offset, r.Region.Look)
}

func (r *region) Store(src []byte, offset int) error {
	return r.observe(calls.Store, src, offset, r.Region.Store)
}

func (r *region) observe(op calls.Op, buf []byte, offset int, do func([]byte, int) error) error {
	if offset < 0 || len(buf) > len(r.buf)-offset {
		return do(buf, offset) // which the provider will refuse
	}
	addr := r.Remote().Plus(offset).Addr
	x := &calls.OneSided{Region: r.name, Remote: ofi.Remote{Addr: addr}}
	rec := &record{Call: &calls.Call{Op: op, Len: len(buf), OneSided: x}, refusable: true}
	return r.owner.record(rec, func() error { return do(buf, offset) }, func() { x.Content = contentOf(addr, buf) })
}

func (r *region) Counter() ofi.Counter { return r.owner.counter(r.name, r.Region.Counter()) }
