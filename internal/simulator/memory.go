package simulator

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// persistence holds an endpoint's persistent buffers that have messages in them.
type persistence struct {
	// byPage lists a buffer under each page that it covers, so that a post need not look at them all.
	byPage map[uintptr][]*receive
	placed int // messages so far
}

// persisted is a whole message in a persistent buffer.
type persisted struct {
	ofi.Recovered
	offset, serial int
}

// Alloc returns ordinary memory: within one process all of it is shared, and outlives a crash.
func (e *endpoint) Alloc(size int, class ofi.Memory) ([]byte, error) {
	if size < 0 || class > ofi.PersistentMemory {
		return nil, fmt.Errorf("cannot allocate %d bytes of %v memory: %w", size, class, ofi.ErrInvalid)
	}
	return make([]byte, size), nil
}

func (e *endpoint) Free(buf []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.overwrite(buf)
	return nil
}

func (e *endpoint) persist(m *message, r *receive, offset int) {
	if e.byPage == nil {
		e.byPage = map[uintptr][]*receive{}
	}
	if len(r.persisted) == 0 {
		for page := range pages(r.buf) {
			e.byPage[page] = append(e.byPage[page], r)
		}
	}
	e.placed++
	found := ofi.Recovered{Context: r.Context, Source: m.owner.addr(), Tag: tagOf(m.call), Data: m.data}
	r.persisted = append(r.persisted, persisted{found, offset, e.placed})
}

// overwrite forgets the messages in a buffer that is reposted or freed.
func (e *endpoint) overwrite(buf []byte) {
	if len(buf) == 0 || len(e.byPage) == 0 {
		return
	}
	for page := range pages(buf) {
		for _, r := range slices.Clone(e.byPage[page]) {
			if Overlap(r.buf, buf) {
				e.forget(r)
			}
		}
	}
}

func (e *endpoint) forget(r *receive) {
	r.persisted = nil
	for page := range pages(r.buf) {
		if e.byPage[page] = slices.DeleteFunc(e.byPage[page], func(other *receive) bool { return other == r }); len(e.byPage[page]) == 0 {
			delete(e.byPage, page)
		}
	}
}

func address(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }

// Overlap reports whether two buffers share a byte.
func Overlap(a, b []byte) bool {
	return address(a) < address(b)+uintptr(len(b)) && address(b) < address(a)+uintptr(len(a))
}

const pageSize = 1024

func firstPage(buf []byte) uintptr { return address(buf) / pageSize }

// pages yields the pages that a buffer covers. An empty one lies in one page.
func pages(buf []byte) iter.Seq[uintptr] {
	return func(yield func(uintptr) bool) {
		last := (address(buf) + uintptr(max(len(buf), 1)) - 1) / pageSize
		for page := firstPage(buf); page <= last; page++ {
			if !yield(page) {
				return
			}
		}
	}
}

// Recover returns the messages that were placed whole in the persistent buffers
// of a gone endpoint, and that its application has not written over.
func (p *Provider) Recover(name ofi.Addr) ([]ofi.Recovered, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e, err := p.departed(name)
	if err != nil {
		return nil, err
	}
	var found []ofi.Recovered
	for _, kept := range e.intact() {
		kept.Data = bytes.Clone(kept.Data)
		found = append(found, kept.Recovered)
	}
	return found, nil
}

func (e *endpoint) intact() (intact []persisted) {
	for page, buffers := range e.byPage {
		for _, r := range buffers {
			if page == firstPage(r.buf) {
				intact = append(intact, r.intact()...)
			}
		}
	}
	slices.SortFunc(intact, func(a, b persisted) int { return cmp.Compare(a.serial, b.serial) })
	return intact
}

func (r *receive) intact() []persisted {
	return slices.DeleteFunc(slices.Clone(r.persisted), func(p persisted) bool { return !bytes.HasPrefix(r.buf[p.offset:], p.Data) })
}

// Discard forgets the persistent buffers of a gone endpoint.
func (p *Provider) Discard(name ofi.Addr) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	e, err := p.departed(name)
	if err == nil {
		e.byPage = nil
	}
	return err
}

func (p *Provider) departed(name ofi.Addr) (*endpoint, error) {
	if e := p.endpoints[name]; e != nil && e.gone() {
		return e, nil
	}
	return nil, fmt.Errorf("no endpoint named %q has closed or crashed: %w", name, ofi.ErrInvalid)
}
