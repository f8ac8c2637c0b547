package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// serveClaims fills a link's claimed slices in order, as far as their bytes are to be had.
func (e *Endpoint) serveClaims(in *inbound) error {
	for n := in.claims.first; n != nil; n = in.claims.first {
		m := &n.value
		dst := m.receive.value.buf[m.start:][:m.room]
		var err error
		switch m.Mode {
		case shm.Inline:
			m.copied = copy(dst, m.inline[:])
		case shm.Eager:
			in.ReadEager(dst, &m.Header)
			m.copied = m.room
		case shm.Streamed:
			err = e.pull(in, m, dst)
		case shm.Direct:
			err = e.fetch(in, m, dst)
		}
		switch {
		case err != nil:
			return err
		case m.copied == m.room:
			e.complete(in, n, dst)
		case in.ended:
			in.lossy = true
			e.deliver(n, ofi.ErrPeerGone)
		default:
			return nil
		}
	}
	return nil
}

// complete delivers a message that is in place. The ack comes last, since it may tell the sender that the message is safe.
func (e *Endpoint) complete(in *inbound, n *node[message], data []byte) {
	m := &n.value
	descriptor, commit := m.Descriptor, m.Commit
	result, ack := ofi.OK, shm.AckDone
	if m.room < m.Len {
		result, ack = ofi.ErrTruncated, shm.AckTruncated
	} else if m.receive.value.store != nil && e.record(m, data) != nil {
		result, ack = ofi.ErrIO, shm.AckFailed
	}
	receipt := e.deliver(n, result)
	if commit && result == ofi.OK && !in.ended {
		e.uncommitted[receipt] = uncommitted{in, descriptor}
	} else {
		in.finish(descriptor, ack)
	}
}

// pull takes what the stream has of a message, after asking for it.
func (e *Endpoint) pull(in *inbound, m *message, dst []byte) error {
	if !m.pulled {
		if len(dst) > 0 && !in.ended {
			m.pulled = true
			e.moves++
			in.Ack(shm.AckPull, m.Descriptor, len(dst))
		}
		return nil
	}
	for budget := copyBudget; m.copied < len(dst) && (budget > 0 || in.ended); {
		n, err := in.Consume(dst[m.copied:min(len(dst), m.copied+e.settings.ChunkSize)])
		if n == 0 {
			return err
		}
		e.moves++
		m.copied += n
		budget -= n
		if !in.ended && in.MustRing() {
			in.peer.ring(host.Wrote)
		}
	}
	return nil
}

// fetch copies part of a message straight from the sender's shared region.
func (e *Endpoint) fetch(in *inbound, m *message, dst []byte) error {
	p := in.peer
	if in.ended || p.gone || len(dst) == 0 {
		return nil
	}
	e.moves++ // whatever happens, the next poll has something to do
	region, err := in.region(m.Region)
	if err != nil && !p.remote.Alive() {
		e.bury(p)
		return nil
	}
	var n int
	if err == nil {
		if m.Offset+m.Len > len(region) {
			return shm.Corrupt("a body of %d bytes at %d is outside its region of %d", m.Len, m.Offset, len(region))
		}
		n = shm.Read(dst[m.copied:], region[m.Offset+m.copied:][:min(m.Len-m.copied, copyBudget)])
	}
	// A sender that closes takes its buffers back, so the copy counts only if it
	// had not closed by the end. The store keeps the copy ahead of that load.
	var fence atomic.Bool
	fence.Store(true)
	if in.Peer()&shm.Closed != 0 {
		return nil
	}
	m.copied += n
	return err
}

// maxMappedRegions bounds the mappings kept of regions that a sender may have freed.
const maxMappedRegions = 256

func (in *inbound) region(number uint64) ([]byte, error) {
	if region, ok := in.regions[number]; ok {
		return region.Bytes(), nil
	}
	if in.regions == nil || len(in.regions) == maxMappedRegions {
		in.unmapRegions()
		in.regions = map[uint64]host.Mapping{}
	}
	region, err := in.peer.remote.MapShared(number)
	if err != nil {
		return nil, fmt.Errorf("map its region: %w", err)
	}
	in.regions[number] = region
	return region.Bytes(), nil
}

func (in *inbound) unmapRegions() {
	for _, region := range in.regions {
		region.Unmap()
	}
	in.regions = nil
}
