package engine

import (
	"maps"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// inbound is the link from a peer.
type inbound struct {
	shm.Receiver
	peer    *peer
	memory  host.Mapping
	buffers mappings
	// inUse marks the descriptors whose last ack is to come. It bounds what a sender can make this side hold.
	inUse []bool
	// claims are served in order, which is the order of their entries.
	claims list[message]
	// spilling is the message whose body a fence is moving to the heap.
	spilling *node[message]
	// held counts its messages that are waiting or in claims.
	held        int
	cancelsSeen uint16
	// calm is a status of the sender's that calls for nothing more. At first it is one that no sender has.
	calm shm.Status
	// ended says that the sender will write no more. The link stays while arrived messages wait.
	ended bool
	lossy bool
	// denying says that an earlier piece of the transfer being served was denied.
	denying bool
	// retired holds, by key, the counters of regions that have lost their slots while notices waited here.
	retired map[uint64]*counter
}

// finish writes a message's last ack.
func (in *inbound) finish(descriptor int, kind shm.AckKind) {
	in.inUse[descriptor] = false
	if !in.ended {
		in.Ack(kind, descriptor, 0)
	}
}

func (in *inbound) release() {
	in.buffers.unmap()
	in.memory.Unmap()
	in.peer.in = nil
}

func (e *Endpoint) pollIn(in *inbound, gone bool) error {
	var status shm.Status
	if !in.ended {
		// The status comes first: all that was published before it is then in view.
		if status = in.Peer(); !status.Valid() {
			return shm.Corrupt("the sender's status is %#x", status)
		}
		if gone || status&shm.Closed != 0 {
			e.endIn(in)
		}
	}
	if in.claims.first != nil {
		if err := e.serveClaims(in); err != nil {
			return err
		}
	}
	if status != 0 {
		emptied, err := e.takeHeaders(in)
		if err != nil {
			return err
		}
		if emptied && (status.Cancels() != in.cancelsSeen || status&shm.Finished != 0) {
			e.heed(in, status)
		}
		if emptied && (status&shm.Finished == 0 || e.sawEnd) {
			in.calm = status
		}
	}
	if in.ended && in.held == 0 {
		in.release()
		e.moves++
	} else if in.HasAcks() {
		in.publishAcks()
	}
	return nil
}

func (in *inbound) publishAcks() {
	in.PublishAcks()
	in.wake()
}

// wake follows a write that the sender may be waiting for.
func (in *inbound) wake() {
	if !in.ended && in.MustRing() {
		in.peer.ring(host.Wrote)
	}
}

// stalls reports whether a backlog of unread entries holds up a link. It never holds up the last look.
func (e *Endpoint) stalls(in *inbound) bool {
	if e.entries.len() < e.maxEntries || in.ended {
		return false
	}
	e.stalled = true
	return true
}

// takeHeaders matches the messages and serves the requests in a link, in the order
// posted, and reports whether that was all that had been there.
func (e *Endpoint) takeHeaders(in *inbound) (emptied bool, err error) {
	for taken := 0; ; taken++ {
		empty := in.Empty(in.Look())
		if in.HasRequest() {
			if served, err := e.serveRequests(in); !served {
				return false, err
			}
		}
		if empty || taken == len(in.inUse) {
			return true, nil
		}
		if e.stalls(in) {
			return false, nil
		}
		n := e.messages.get()
		m := &n.value
		m.in, m.position, m.copied, m.pulled = in, in.Position(), 0, false
		if err := in.Next(&m.Header, &m.inline); err != nil {
			return false, err
		}
		if in.inUse[m.Descriptor] {
			return false, shm.Corrupt("a second message for send %d", m.Descriptor)
		}
		in.inUse[m.Descriptor] = true
		in.held++
		e.moves++
		if in.ended && m.Mode > shm.Eager {
			in.lossy = true
			e.discard(n)
			continue
		}
		e.match(n)
		if in.claims.first == n {
			if err := e.serveClaims(in); err != nil {
				return false, err
			}
		}
	}
}

// heed acts on the cancels and the end mark in a status, all of whose headers have been taken.
func (e *Endpoint) heed(in *inbound, status shm.Status) {
	e.heedCancels(in, status.Cancels())
	if status&shm.Finished != 0 && in.peer == e.partner && in.held == 0 && !in.lossy && !e.sawEnd {
		e.sawEnd = true
		*e.events.push() = ofi.Event{Kind: ofi.EventEnd, Peer: in.peer.name}
		e.moves++
	}
}

// endIn drops the waiting messages whose bytes were still with a sender that has gone.
func (e *Endpoint) endIn(in *inbound) {
	in.ended = true
	e.moves++
	e.dropWaiting(in, shm.Streamed)
	if len(e.uncommitted) > 2*e.uncommittedKept { // not each time, so that many can end at once
		maps.DeleteFunc(e.uncommitted, func(_ ofi.Receipt, u uncommitted) bool { return u.in.ended })
		e.uncommittedKept = len(e.uncommitted)
	}
	if in.peer == e.partner {
		e.lose(in.peer)
	}
}

// dropWaiting drops a link's waiting messages of some mode or a later one.
func (e *Endpoint) dropWaiting(in *inbound, from shm.Mode) {
	e.eachWaiting(in, func(n *node[message]) {
		if n.value.Mode >= from && n != in.spilling {
			in.lossy = true
			e.waiting.remove(n)
			e.discard(n)
		}
	})
}

// abandonIn loses every message that a link still has, and frees the link.
func (e *Endpoint) abandonIn(in *inbound, reason ofi.Errno) {
	in.spilling = nil
	e.endIn(in)
	e.dropWaiting(in, shm.Inline)
	for m := range in.claims.all {
		e.deliver(m, reason)
	}
	in.release()
}
