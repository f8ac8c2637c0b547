package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// memory tracks the buffers that an endpoint has allocated.
type memory struct {
	regions    []*region // by address
	lastRegion uint64
	lastRecord uint64
	scratch    shm.RecordScratch
}

type region struct {
	number uint64
	buf    []byte
	file   host.Buffer
	store  *store // nil for shared memory
}

const maxAlloc = min(1<<40, int(^uint(0)>>2))

// Alloc implements [ofi.Allocator].
func (e *Endpoint) Alloc(size int, class ofi.Memory) ([]byte, error) {
	e.mu.Lock()
	defer e.unlock()
	switch {
	case e.phase != open:
		return nil, ofi.ErrClosed
	case size < 0 || size > maxAlloc || class > ofi.PersistentMemory:
		return nil, invalid("cannot allocate %d bytes of %v memory", size, class)
	}
	e.lastRegion++
	r := &region{number: e.lastRegion}
	var err error
	// Even an empty buffer gets a byte, so that it has an address of its own.
	if class == ofi.PersistentMemory {
		err = e.newStore(r, size)
	} else if r.file, err = e.home.Share(r.number, max(size, 1)); err == nil {
		r.buf = r.file.Bytes()[:size:max(size, 1)]
	}
	if err != nil {
		return nil, fmt.Errorf("%w: allocate %v memory: %w", ofi.ErrIO, class, err)
	}
	i, _ := e.searchRegions(r.buf)
	e.regions = slices.Insert(e.regions, i, r)
	return r.buf, nil
}

// Free implements [ofi.Allocator].
func (e *Endpoint) Free(buf []byte) error {
	e.mu.Lock()
	defer e.unlock()
	i, found := e.searchRegions(buf)
	if !found {
		return invalid("the buffer is not from this endpoint's Alloc, or is already free")
	}
	r := e.regions[i]
	if e.inUse(r) {
		return invalid("the buffer belongs to an outstanding post")
	}
	r.file.Free()
	e.regions = slices.Delete(e.regions, i, i+1)
	return nil
}

// inUse reports whether this endpoint may yet touch a region, or have a peer do so.
func (e *Endpoint) inUse(r *region) bool {
	within := func(buf []byte) bool {
		owner, _ := e.regionOf(buf)
		return owner == r
	}
	for i := range e.sends {
		if s := &e.sends[i]; s.out != nil && !s.arrived && within(s.body) {
			return true
		}
	}
	for n := range e.posted.all {
		if within(n.value.buf) {
			return true
		}
	}
	for _, p := range e.peers {
		if p.in == nil {
			continue
		}
		for m := range p.in.claims.all {
			if within(m.value.receive.value.buf) {
				return true
			}
		}
	}
	return false
}

func (m *memory) searchRegions(buf []byte) (int, bool) {
	return slices.BinarySearchFunc(m.regions, shm.Address(buf), func(r *region, addr uintptr) int {
		return cmp.Compare(shm.Address(r.buf), addr)
	})
}

// regionOf returns the region that holds all of buf, and where, or nil.
func (m *memory) regionOf(buf []byte) (*region, int) {
	i, found := m.searchRegions(buf)
	if !found {
		i--
	}
	if i < 0 {
		return nil, 0
	}
	r := m.regions[i]
	offset := shm.Address(buf) - shm.Address(r.buf)
	if offset > uintptr(len(r.buf)) || len(buf) > len(r.buf)-int(offset) {
		return nil, 0
	}
	return r, int(offset)
}
