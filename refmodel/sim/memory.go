package sim

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// persisted is a whole message in a persistent buffer.
type persisted struct {
	ofi.Recovered
	buf    []byte
	offset int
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
	found := ofi.Recovered{Context: r.Context, Source: m.from.name, Tag: m.Tag, Data: m.data}
	e.persisted = append(e.persisted, persisted{found, r.buf, offset})
}

// overwrite forgets the messages in a buffer that is reposted or freed.
func (e *endpoint) overwrite(buf []byte) {
	e.persisted = slices.DeleteFunc(e.persisted, func(p persisted) bool { return overlap(p.buf, buf) })
}

func overlap(a, b []byte) bool {
	startA, startB := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return startA < startB+uintptr(len(b)) && startB < startA+uintptr(len(a))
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
	for _, kept := range e.persisted {
		if bytes.HasPrefix(kept.buf[kept.offset:], kept.Data) {
			kept.Data = bytes.Clone(kept.Data)
			found = append(found, kept.Recovered)
		}
	}
	return found, nil
}

// Discard forgets the persistent buffers of a gone endpoint.
func (p *Provider) Discard(name ofi.Addr) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	e, err := p.departed(name)
	if err == nil {
		e.persisted = nil
	}
	return err
}

func (p *Provider) departed(name ofi.Addr) (*endpoint, error) {
	if e := p.endpoints[name]; e != nil && e.gone {
		return e, nil
	}
	return nil, fmt.Errorf("no endpoint named %q has closed or crashed: %w", name, ofi.ErrInvalid)
}
