package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// region implements [ofi.Region].
type region struct {
	window
	e       *Endpoint
	key     uint64
	counter *counter
	// allocation holds it, at span of its file, if it is from Alloc.
	allocation *allocation
	span       shm.Span
	// direct says that initiators may touch it themselves.
	direct bool
}

// Register implements [ofi.RMA].
func (e *Endpoint) Register(buf []byte, opts ofi.Register) (ofi.Region, error) {
	e.lock()
	defer e.unlock()
	switch {
	case e.phase != open:
		return nil, ofi.ErrClosed
	case e.cfg.Caps&ofi.CapRMA == 0:
		return nil, notAskedFor("CapRMA")
	case opts.Counted && e.cfg.Caps&ofi.CapRegionCounters == 0:
		return nil, notAskedFor("CapRegionCounters")
	case opts.Access > ofi.RemoteRead|ofi.RemoteWrite:
		return nil, invalid("unknown Access %#x", uint8(opts.Access))
	}
	r := &region{e: e, window: window{buf: buf, access: opts.Access}}
	if a, offset := e.allocationOf(buf); a != nil {
		r.allocation, r.span, r.base = a, shm.Span{Offset: a.offset + offset, Len: len(buf)}, uint64(offset%8)
	} else {
		r.base = uint64(shm.Address(buf) % 8)
	}
	if opts.Counted {
		r.counter = &counter{e: e}
	}
	if e.regions == nil {
		// Keys start far from those of the name's other owners.
		e.regions, e.lastKey = map[uint64]*region{}, uint64(e.settings.ID)<<20|uint64(e.settings.ID)>>36
	}
	e.lastKey++
	r.key = shm.NewKey(e.lastKey, -1)
	if r.allocation.reachable(r.span, e.settings.PageSize) {
		if err := e.lend(r); err != nil {
			return nil, err
		}
	}
	e.regions[r.key] = r
	return r, nil
}

func (r *region) Remote() ofi.Remote { return ofi.Remote{Key: r.key, Addr: r.base} }

func (r *region) Counter() ofi.Counter {
	if r.counter == nil {
		return nil
	}
	return r.counter
}

func (r *region) Look(dst []byte, offset int) error {
	return r.touch(offset, len(dst), func() { shm.ReadWords(dst, r.buf, offset) })
}

func (r *region) Store(src []byte, offset int) error {
	return r.touch(offset, len(src), func() { shm.WriteWords(r.buf, offset, src) })
}

func (r *region) touch(offset, n int, access func()) error {
	r.e.lock()
	defer r.e.unlock()
	// The access is a plain one, and in the single mode no lock keeps it in its place.
	shm.Fence()
	defer shm.Fence()
	switch {
	case offset < 0 || offset > len(r.buf) || n > len(r.buf)-offset:
		return invalid("%d bytes at %d are outside a region of %d", n, offset, len(r.buf))
	case r.allocation != nil && r.allocation.freed:
		return invalid("the region's memory has been freed")
	case !regardless(access):
		return fmt.Errorf("%w: the file behind the memory has shrunk", ofi.ErrIO)
	}
	return nil
}

func (r *region) Close() error {
	e := r.e
	e.lock()
	defer e.unlock()
	if e.regions[r.key] == r {
		e.shut(r)
	} else if !slices.Contains(e.closing, r) {
		return ofi.ErrClosed
	}
	if !r.direct {
		return nil
	}
	return e.revoke([]*region{r}, e.settings.Grace)
}

// openRegions returns the regions in an order that does not vary between runs.
func (e *Endpoint) openRegions() (regions []*region) {
	for _, key := range slices.Sorted(maps.Keys(e.regions)) {
		regions = append(regions, e.regions[key])
	}
	return regions
}
