package engine

import (
	"fmt"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
)

// mappings holds a peer's shared buffers, by number.
type mappings map[uint64]host.Mapping

// maxMappings bounds the mappings kept of buffers that the peer may have freed.
const maxMappings = 256

// get returns a buffer. It may unmap all that it returned before.
func (m *mappings) get(remote host.Remote, number uint64, writable bool) ([]byte, error) {
	if buffer, ok := (*m)[number]; ok {
		return buffer.Bytes(), nil
	}
	if *m == nil || len(*m) == maxMappings {
		m.unmap()
		*m = mappings{}
	}
	buffer, err := remote.MapShared(number, writable)
	if err != nil {
		return nil, fmt.Errorf("map its buffer: %w", err)
	}
	(*m)[number] = buffer
	return buffer.Bytes(), nil
}

func (m *mappings) unmap() {
	for _, buffer := range *m {
		buffer.Unmap()
	}
	*m = nil
}

func (m *mappings) hold(addr uintptr) bool {
	for _, buffer := range *m {
		if holds(buffer, addr) {
			return true
		}
	}
	return false
}

func holds(m host.Mapping, addr uintptr) (within bool) {
	if m != nil {
		_, within = shm.Offset(m.Bytes(), addr)
	}
	return within
}
