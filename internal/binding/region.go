//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// region is memory that an endpoint lends to its peers.
type region struct {
	e       *Endpoint
	buf     []byte
	mr      *C.struct_fid_mr
	remote  ofi.Remote
	counter *counter
}

// Register implements [ofi.RMA]. The buffer is pinned until the endpoint is closed,
// since a transfer that is under way may outlast its region.
func (e *Endpoint) Register(buf []byte, opts ofi.Register) (ofi.Region, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	err := errors.Join(e.needs(true, ofi.CapRMA, "RMA"), e.needs(opts.Counted, ofi.CapRegionCounters, "regions' counters"))
	switch {
	case e.closed:
		return nil, ofi.ErrClosed
	case err != nil:
		return nil, err
	case e.ep == nil && e.offer.mrMode&C.FI_MR_ENDPOINT != 0:
		return nil, fmt.Errorf("a region before the connection, under FI_MR_ENDPOINT: %w", ofi.ErrUnsupported)
	}
	r := &region{e: e, buf: buf}
	if err = r.open(opts); err == nil {
		err = e.attach(r.mr)
	}
	if err != nil {
		return nil, errors.Join(err, r.release())
	}
	r.remote.Key = uint64(C.fi_mr_key(r.mr))
	e.regions.Store(r, nil)
	return r, nil
}

func (r *region) open(opts ofi.Register) (err error) {
	var (
		access C.uint64_t
		args   C.struct_shim_post
	)
	if opts.Access&ofi.RemoteRead != 0 {
		access |= C.FI_REMOTE_READ
	}
	if opts.Access&ofi.RemoteWrite != 0 {
		access |= C.FI_REMOTE_WRITE
	}
	pin := new(runtime.Pinner)
	lend(pin, &args, r.buf)
	if _, pinned := r.e.lent.LoadOrStore(unsafe.SliceData(r.buf), pin); pinned {
		pin.Unpin()
	}
	if r.e.offer.mrMode&C.FI_MR_VIRT_ADDR != 0 {
		r.remote.Addr = uint64(args.buf)
	}
	if r.mr, err = r.e.newMR(args, access); err != nil || !opts.Counted {
		return err
	}
	if r.counter, err = r.e.openCounter(); err != nil {
		return err
	}
	return check("fi_mr_bind", C.fi_mr_bind(r.mr, &r.counter.cntr.fid, C.FI_REMOTE_WRITE))
}

// tryCountedRegion finds out whether a region can have a counter, since no capability tells.
func (e *Endpoint) tryCountedRegion() error {
	r := &region{e: e, buf: make([]byte, wordSize)}
	return errors.Join(r.open(ofi.Register{Access: ofi.RemoteWrite, Counted: true}), r.release())
}

// newMR registers the buffer of args. Under FI_MR_PROV_KEY the provider ignores the key that is asked for.
func (e *Endpoint) newMR(args C.struct_shim_post, access C.uint64_t) (*C.struct_fid_mr, error) {
	var mr *C.struct_fid_mr
	if err := check("fi_mr_reg", C.shim_register(e.domain, args.buf, args.len, access, C.uint64_t(e.lastKey.Add(1)), &mr)); err != nil {
		return nil, err
	}
	return mr, nil
}

// attach binds a region to the endpoint, if the provider wants that.
func (e *Endpoint) attach(mr *C.struct_fid_mr) error {
	if e.offer.mrMode&C.FI_MR_ENDPOINT == 0 {
		return nil
	}
	if err := check("fi_mr_bind", C.fi_mr_bind(mr, &e.ep.fid, 0)); err != nil {
		return err
	}
	return check("fi_mr_enable", C.fi_mr_enable(mr))
}

// release leaves the region among the open ones if the provider will not close it.
func (r *region) release() error {
	if r.mr != nil {
		if err := check("fi_close", C.fi_close(&r.mr.fid)); err != nil {
			r.e.regions.Store(r, nil)
			return err
		}
	}
	r.counter.close()
	return nil
}

// closeRegions reports whether there were any. No other call may be under way.
func (e *Endpoint) closeRegions() (some bool) {
	for r := range e.regions.Range {
		if some = true; r.(*region).release() == nil {
			e.regions.Delete(r)
		}
	}
	return e.posts.deregister() || some
}

// unpinRegions hands back the memory of all regions but those that would not close.
func (e *Endpoint) unpinRegions() {
	for r := range e.regions.Range {
		if pin, ok := e.lent.LoadAndDelete(unsafe.SliceData(r.(*region).buf)); ok {
			abandoned.Store(pin, nil)
		}
	}
	for _, pin := range e.lent.Range {
		pin.(*runtime.Pinner).Unpin()
	}
	e.lent.Clear()
}

func (r *region) Close() error {
	r.e.life.RLock()
	defer r.e.life.RUnlock()
	if r.e.closed {
		return ofi.ErrClosed
	}
	if _, open := r.e.regions.LoadAndDelete(r); !open {
		return ofi.ErrClosed
	}
	return r.release()
}

func (r *region) Remote() ofi.Remote { return r.remote }

func (r *region) Counter() ofi.Counter {
	if r.counter == nil {
		return nil
	}
	return r.counter
}

func (r *region) Look(dst []byte, offset int) error {
	part, err := r.part(offset, len(dst))
	copy(dst, part)
	return err
}

func (r *region) Store(src []byte, offset int) error {
	part, err := r.part(offset, len(src))
	copy(part, src)
	return err
}

func (r *region) part(offset, length int) ([]byte, error) {
	if offset < 0 || length > len(r.buf)-offset {
		return nil, fmt.Errorf("%d bytes at offset %d of a region of %d: %w", length, offset, len(r.buf), ofi.ErrInvalid)
	}
	return r.buf[offset:][:length], nil
}
