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
	allocations []*allocation // by address
	lastNumber  uint64
	lastRecord  uint64
	scratch     shm.RecordScratch
}

type allocation struct {
	number uint64
	// buf lies in file, at an offset.
	buf    []byte
	file   host.Shared
	offset int
	store  *store // if it is persistent
	// withdrawn holds the offsets in the file of the pages that peers no longer share.
	withdrawn map[int]bool
	freed     bool
}

// reachable reports whether peers can map some bytes of the file of an allocation, which may be nil.
func (a *allocation) reachable(span shm.Span, pageSize int) bool {
	if a == nil {
		return false
	}
	if len(a.withdrawn) > 0 {
		for page := pages(span, pageSize); page.Len > 0; page.Offset, page.Len = page.Offset+pageSize, page.Len-pageSize {
			if a.withdrawn[page.Offset] {
				return false
			}
		}
	}
	return true
}

// withdraw takes from peers those of some whole pages that they still share.
func (a *allocation) withdraw(span shm.Span, pageSize int) (err error) {
	if a.withdrawn == nil {
		a.withdrawn = map[int]bool{}
	}
	for at := span.Offset; at < span.End(); {
		// Each call costs one of the few mappings that a process may have, so it takes all the pages that it can.
		run := shm.Span{Offset: at, Len: pageSize}
		for run.End() < span.End() && a.withdrawn[run.End()] == a.withdrawn[at] {
			run.Len += pageSize
		}
		if !a.withdrawn[at] {
			if regardless(func() { err = a.file.Withdraw(run) }); err != nil {
				return err
			}
		}
		for ; at < run.End(); at += pageSize {
			a.withdrawn[at] = true
		}
	}
	return nil
}

// pages widens a span to whole pages.
func pages(span shm.Span, pageSize int) shm.Span {
	if span.Len == 0 {
		return shm.Span{}
	}
	from := span.Offset / pageSize * pageSize
	return shm.Span{Offset: from, Len: (span.End()+pageSize-1)/pageSize*pageSize - from}
}

const maxAlloc = min(1<<40, int(^uint(0)>>2))

// Alloc implements [ofi.Allocator].
func (e *Endpoint) Alloc(size int, class ofi.Memory) ([]byte, error) {
	e.lock()
	defer e.unlock()
	switch {
	case e.phase != open:
		return nil, ofi.ErrClosed
	case size < 0 || size > maxAlloc || class > ofi.PersistentMemory:
		return nil, invalid("cannot allocate %d bytes of %v memory", size, class)
	}
	e.lastNumber++
	r := &allocation{number: e.lastNumber}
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
	i, _ := e.searchAllocations(r.buf)
	e.allocations = slices.Insert(e.allocations, i, r)
	return r.buf, nil
}

// Free implements [ofi.Allocator].
func (e *Endpoint) Free(buf []byte) error {
	e.lock()
	defer e.unlock()
	i, found := e.searchAllocations(buf)
	if !found {
		return invalid("the buffer is not from this endpoint's Alloc, or is already free")
	}
	r := e.allocations[i]
	if e.inUse(r) {
		return invalid("the buffer belongs to an outstanding post or an open region")
	}
	if r.file.Free(); r.store != nil && r.store.moved() {
		r.store.file.Free()
	}
	r.freed = true
	e.allocations = slices.Delete(e.allocations, i, i+1)
	return nil
}

// inUse reports whether this endpoint may yet touch an allocation, or have a peer do so.
func (e *Endpoint) inUse(r *allocation) bool {
	within := func(buf []byte) bool {
		owner, _ := e.allocationOf(buf)
		return owner == r
	}
	for i := range e.sends {
		if s := &e.sends[i]; s.out != nil && (!s.arrived && within(s.body) || s.pending != nil && within(s.pending.buf)) {
			return true
		}
	}
	for _, region := range e.regions {
		if region.allocation == r {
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

func (m *memory) searchAllocations(buf []byte) (int, bool) {
	return slices.BinarySearchFunc(m.allocations, shm.Address(buf), func(r *allocation, addr uintptr) int {
		return cmp.Compare(shm.Address(r.buf), addr)
	})
}

// allocationOf returns the allocation that holds all of buf, and where, or nil.
func (m *memory) allocationOf(buf []byte) (*allocation, int) {
	i, found := m.searchAllocations(buf)
	if !found {
		i--
	}
	if i < 0 {
		return nil, 0
	}
	r := m.allocations[i]
	offset := shm.Address(buf) - shm.Address(r.buf)
	if offset > uintptr(len(r.buf)) || len(buf) > len(r.buf)-int(offset) {
		return nil, 0
	}
	return r, int(offset)
}
