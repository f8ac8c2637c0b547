package engine

import (
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// serveClaims fills a link's claimed slices in order, as far as their bytes are to be had.
func (e *Endpoint) serveClaims(in *inbound) error {
	if in.spilling != nil {
		if err := e.spill(in); err != nil || in.spilling != nil {
			return err
		}
	}
	for n := in.claims.first; n != nil; n = in.claims.first {
		m := &n.value
		dst := m.receive.value.buf[m.start:][:m.room]
		var err error
		switch m.Mode {
		case shm.Inline:
			if m.spilled != nil {
				m.copied = copy(dst, m.spilled)
			} else {
				m.copied = copy(dst, m.inline[:])
			}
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
	descriptor, commit, quiet := m.Descriptor, m.Commit, m.Quiet
	result, ack := ofi.OK, shm.AckDone
	if m.room < m.Len {
		result, ack = ofi.ErrTruncated, shm.AckTruncated
	} else if m.receive.value.store != nil && e.record(m, data) != nil {
		result, ack = ofi.ErrIO, shm.AckFailed
	}
	receipt := e.deliver(n, result)
	if commit && result == ofi.OK && !in.ended {
		if e.uncommitted[receipt] = (uncommitted{in, descriptor, quiet}); !quiet {
			return
		}
	}
	in.finish(descriptor, ack)
}

// takeIn moves the body of each of a link's messages off its sender, as a fence
// requires, and reports whether that is done. One with no receive goes to the heap.
func (e *Endpoint) takeIn(in *inbound) (done bool, err error) {
	for {
		if err := e.serveClaims(in); err != nil || in.spilling != nil || in.claims.first != nil {
			return false, err
		}
		if in.spilling = e.unfetched(in); in.spilling == nil {
			return true, nil
		}
		in.spilling.value.spilled = make([]byte, in.spilling.value.Len)
	}
}

// spill goes on with the body that takeIn has begun. Its message may have claimed a receive meanwhile.
func (e *Endpoint) spill(in *inbound) (err error) {
	m := &in.spilling.value
	if m.Mode == shm.Streamed {
		err = e.pull(in, m, m.spilled)
	} else {
		err = e.fetch(in, m, m.spilled)
	}
	if err != nil || m.copied < m.Len && !in.ended {
		return err
	}
	if m.copied == m.Len {
		if m.Mode == shm.Direct {
			in.Ack(shm.AckCopied, m.Descriptor, 0)
		}
		m.Mode = shm.Inline
	}
	in.spilling, m.copied, m.pulled = nil, 0, false
	if in.ended {
		e.dropWaiting(in, shm.Streamed)
	}
	return nil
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
	for budget := e.settings.CopyBudget; m.copied < len(dst) && (budget > 0 || in.ended); {
		n, err := in.Consume(dst[m.copied:min(len(dst), m.copied+e.settings.ChunkSize)])
		if n == 0 {
			return err
		}
		e.moves++
		m.copied += n
		budget -= n
		in.wake()
	}
	return nil
}

// fetch copies part of a message straight from the sender's shared buffer.
func (e *Endpoint) fetch(in *inbound, m *message, dst []byte) error {
	p := in.peer
	if in.ended || p.gone || len(dst) == 0 {
		return nil
	}
	e.moves++ // whatever happens, the next poll has something to do
	source, err := in.buffers.get(p.remote, m.Buffer, false)
	if err != nil && !p.remote.Alive() {
		e.bury(p)
		return nil
	}
	var n int
	if err == nil {
		if m.Offset+m.Len > len(source) {
			return shm.Corrupt("a body of %d bytes at %d is outside its buffer of %d", m.Len, m.Offset, len(source))
		}
		n = shm.ReadBulk(dst[m.copied:], source[m.Offset+m.copied:][:min(m.Len-m.copied, e.settings.CopyBudget)])
	}
	// A sender that closes takes its buffers back, so the copy counts only if it
	// had not closed by the end.
	shm.Fence()
	if in.Peer()&shm.Closed != 0 {
		return nil
	}
	m.copied += n
	return err
}
