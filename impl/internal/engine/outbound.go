package engine

import (
	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// outbound is the link to a peer.
type outbound struct {
	shm.Sender
	peer   *peer
	memory host.Link
	cells  cellMap
	// unacked counts the sends whose last ack is to come, and awaited those of
	// them that need it for more than their credit.
	unacked, awaited int
	feeding

	// uncommitted counts the quiet sends that are placed and wait for a commit to be counted, and commits those that had one.
	uncommitted, commits uint64

	// held are the posts that have yet to be published or to land, in order.
	held queue[*send]
	// pending counts those, and the transfers that await an answer.
	pending int
	// fencedAt is its position when the receiver was last asked to take in every message.
	fencedAt  uint64
	finishing bool
	relaying
	reaching

	eagerReserved, streamReserved, relayReserved bool
}

// wake follows a write that the receiver may be waiting for.
func (out *outbound) wake() {
	if out.MustRing() {
		out.peer.ring(host.Wrote)
	}
}

// reserve backs an area with memory when it is first used.
func (out *outbound) reserve(done *bool, area func(shm.Geometry) shm.Span) (err error) {
	if !*done {
		err = out.memory.Reserve(area(out.Geometry))
		*done = err == nil
	}
	return err
}

func (out *outbound) release() {
	out.stopReaching()
	out.memory.Unmap()
	out.peer.out, out.peer.deaf = nil, true
}

// expects reports whether anything is waiting for a link's acks.
func (e *Endpoint) expects(out *outbound) bool {
	return out.awaited > 0 || out.uncommitted > 0 || e.creditWaiters > 0 && out.unacked > 0
}

func (e *Endpoint) pollOut(out *outbound, gone bool) error {
	// The status comes first: all that was written before a close is then in view.
	status := out.Peer()
	if !status.Valid() {
		return shm.Corrupt("the receiver's status is %#x", status)
	}
	if err := e.takeAcks(out, allAcks); err != nil {
		return err
	}
	if out.uncommitted > 0 {
		e.takeCommits(out)
	}
	if out.pieces.len() > 0 {
		if err := e.takeAnswers(out); err != nil {
			return err
		}
	}
	switch {
	case gone || status&shm.Closed != 0 && e.cfg.Type == ofi.Connectionless:
		e.endOut(out, ofi.ErrPeerGone)
	case status&shm.Closed != 0:
		e.lose(out.peer)
	default:
		if out.streaming != nil {
			if err := e.feed(out); err != nil {
				return err
			}
		}
		if out.held.len() > 0 {
			return e.advance(out)
		}
	}
	return nil
}

// takeCommits counts the quiet sends that the receiver has committed. It may be ahead of the acks that have been read.
func (e *Endpoint) takeCommits(out *outbound) {
	n := min(out.Commits()-out.commits, out.uncommitted)
	out.commits, out.uncommitted = out.commits+n, out.uncommitted-n
	e.counters[ofi.CountSend].Value += n
	e.moves += n
}

const allAcks = 2 * shm.MaxTxSize

func (e *Endpoint) takeAcks(out *outbound, limit int) error {
	for range limit - e.takeCredits(out, limit) {
		ack := out.LookAck()
		if !out.TakeAck(ack) {
			return out.CheckNoAck(ack)
		}
		e.moves++
		if ack.Descriptor() >= len(e.sends) {
			return shm.Corrupt("an ack for send %d of %d", ack.Descriptor(), len(e.sends))
		}
		s := &e.sends[ack.Descriptor()]
		if s.out != out || s == out.streaming || s.pending != nil {
			return shm.Corrupt("an ack for send %d, which expects none", ack.Descriptor())
		}
		switch ack.Kind() {
		case shm.AckPull:
			if s.mode != shm.Streamed || s.arrived || out.streaming != nil || ack.Len() == 0 || ack.Len() > len(s.body) {
				return shm.Corrupt("a pull of %d bytes from send %d, which has none to give", ack.Len(), ack.Descriptor())
			}
			out.streaming, s.body = s, s.body[:ack.Len()]
		case shm.AckDone:
			e.settle(s, ofi.OK)
		case shm.AckTruncated:
			e.settle(s, ofi.ErrTruncated)
		case shm.AckDropped:
			if !s.canceled {
				return shm.Corrupt("send %d was dropped but not canceled", ack.Descriptor())
			}
			e.settle(s, ofi.ErrCanceled)
		case shm.AckFailed:
			e.settle(s, ofi.ErrIO)
		case shm.AckCopied:
			if s.mode != shm.Direct || s.arrived {
				return shm.Corrupt("a copy of send %d, which has no body to copy", ack.Descriptor())
			}
			e.handOver(s)
		default:
			return shm.Corrupt("an ack of kind %d", ack.Kind())
		}
	}
	return nil
}

// handOver notes that a body has left this side before its last ack.
func (e *Endpoint) handOver(s *send) {
	e.arrive(s)
	if s.owed && s.level <= ofi.LevelTransmit {
		e.report(s, ofi.OK)
	}
	if !s.owed {
		s.awaited = false
		s.out.awaited--
	}
}

func (e *Endpoint) arrive(s *send) {
	if !s.arrived {
		s.arrived, s.body = true, nil
		e.unarrived--
	}
}

// settle ends a send's dealings with its link.
func (e *Endpoint) settle(s *send, result ofi.Errno) {
	out := s.out
	e.arrive(s)
	if s.cells > 0 {
		out.cells.give(s.cell, s.cells)
	}
	if s.awaited {
		out.awaited--
	}
	out.unacked--
	s.out = nil
	switch {
	case !s.owed:
	case s.quiet && s.level == ofi.LevelCommit && result == ofi.OK:
		s.owed = false
		out.uncommitted++
	default:
		// Below delivery, whether a sender hears of truncation would otherwise depend on the message's size.
		if result == ofi.ErrTruncated && s.level < ofi.LevelDelivery {
			result = ofi.OK
		}
		e.report(s, result)
	}
	if s.pending != nil {
		s.pending.buf, s.pending = nil, nil
		out.pending--
	}
	e.recycle(s)
}

// endOut fails every send that a link still has, and frees the link.
func (e *Endpoint) endOut(out *outbound, reason ofi.Errno) {
	for i := 0; i < len(e.sends) && out.unacked > 0; i++ {
		if s := &e.sends[i]; s.out == out {
			if (!s.owed || s.quiet) && e.cfg.Type == ofi.Connectionless {
				e.reportLoss(out.peer.name)
			}
			e.settle(s, reason)
		}
	}
	e.counters[ofi.CountSend].Errors += out.uncommitted
	out.release()
	e.recent = nil
	e.moves++
}
