package engine

import (
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// relaying is the initiator's record of the requests that it has made of a target.
type relaying struct {
	pieces queue[piece]
	// acting counts those that are not mere notices.
	acting int
	// The relay area is a ring, with used bytes just before next.
	next, used int
}

// piece is a request, kept where the target cannot change it.
type piece struct {
	shm.Request
	send *send // nil for a notice or a fence
	room int   // what it takes of the relay area
}

// makeRoom reports whether the link has a place for one more request.
func (out *outbound) makeRoom() (bool, error) {
	err := out.reserve(&out.relayReserved, shm.Geometry.Relay)
	return err == nil && out.pieces.len() < out.Geometry.TxSize, err
}

func (out *outbound) request(p piece, payload []byte) {
	if *out.pieces.push() = p; p.Op != shm.OpNotice {
		out.acting++
	}
	out.Request(&p.Request, payload)
}

// requestFence asks the target to take in every message so far, and reports whether it could.
func (e *Endpoint) requestFence(out *outbound) (moved bool, err error) {
	// If they have all been acknowledged, the target need make no call.
	if err := e.takeAcks(out, allAcks); err != nil || out.unacked == out.pending {
		return err == nil, err
	}
	if room, err := out.makeRoom(); !room {
		return err != nil && e.conclude(out, ofi.ErrIO), nil
	}
	out.fencedAt = out.Position()
	out.request(piece{Request: shm.Request{Op: shm.OpFence}}, nil)
	out.wake()
	return true, nil
}

// requestPiece relays the next piece of the first held post, and reports whether it could.
func (e *Endpoint) requestPiece(out *outbound, s *send) (moved bool) {
	if room, err := out.makeRoom(); !room {
		return err != nil && e.conclude(out, ofi.ErrIO)
	}
	t := s.pending
	if t.denied {
		t.Done = t.Len // an empty last piece spares copying the rest
	}
	p := piece{Request: t.Request, send: s}
	p.Piece = e.nextPiece(t)
	if out.used == 0 {
		out.next = 0
	}
	start, size := out.next, out.Geometry.RelaySize
	if p.room = (int(p.Piece) + 7) &^ 7; start+p.room > size {
		start, p.room = 0, p.room+size-start
	}
	if out.used+p.room > size {
		return false
	}
	p.Offset, out.next, out.used = uint32(start), start+(int(p.Piece)+7)&^7, out.used+p.room
	var payload []byte
	if t.Op == shm.OpPut {
		payload = t.buf[t.Done:][:p.Piece]
	}
	out.request(p, payload)
	if t.begun, t.Done = true, t.Done+p.Piece; t.Done == t.Len {
		out.held.pop()
		if e.arrive(s); t.Op == shm.OpPut {
			t.buf = nil
		}
	}
	out.wake()
	return true
}

// takeAnswers reads what the target has served, and ends each transfer with its last piece.
func (e *Endpoint) takeAnswers(out *outbound) error {
	n, err := out.Answered()
	for range n {
		denied, old, err := out.TakeAnswer()
		if err != nil {
			return err
		}
		e.moves++
		p := out.pieces.pop()
		if out.used -= p.room; p.Op != shm.OpNotice {
			out.acting--
		}
		if p.send == nil {
			continue
		}
		t := p.send.pending
		if t.old, t.denied = old, t.denied || denied; p.Op == shm.OpGet && !t.denied {
			out.ReadPiece(t.buf[p.Done:], &p.Request)
		}
		switch {
		case p.Done+p.Piece < p.Len:
		case t.denied:
			e.endTransfer(p.send, ofi.ErrDenied)
		default:
			e.endTransfer(p.send, ofi.OK)
		}
	}
	return err
}

// serveRequests serves those that come before a link's next header, and reports whether that was all of them.
// No more of them than a ring holds can have been made before that header was seen.
func (e *Endpoint) serveRequests(in *inbound) (served bool, err error) {
	var r shm.Request
	for range in.inUse {
		if due, err := in.NextRequest(&r); !due {
			return err == nil, err
		}
		last := r.Done+r.Piece == r.Len
		if r.Notice != 0 && last && e.stalls(in) {
			return false, nil
		}
		var denied bool
		var old uint64
		switch r.Op {
		case shm.OpNotice:
			e.countServed(shm.OpPut, e.counterOf(in, r.Key))
		case shm.OpFence:
			if done, err := e.takeIn(in); !done {
				return false, err
			}
		default:
			region := e.regions[r.Key]
			// A region whose own file has shrunk no longer has the range.
			denied = in.denying || region == nil || !region.allows(&r) || !regardless(func() { old = region.act(&r, in.Piece(&r)) })
			if !denied && last {
				e.countServed(r.Op, region.counter)
			}
			in.denying = denied && !last
		}
		if r.Notice != 0 && last && !denied {
			*e.entries.push() = completion{Entry: ofi.Entry{Kind: ofi.EntryNotice, Len: int(r.Len), Source: in.peer.name, Data: ofi.Some(r.Operand)}}
		}
		e.moves++
		in.Serve(denied, old)
		if in.wake(); !in.HasRequest() {
			in.retired = nil
			break
		}
	}
	return true, nil
}

func (e *Endpoint) countServed(op shm.RequestOp, ofRegion *counter) {
	kind := actions[op].remote
	if e.counters[kind].Value++; kind == ofi.CountRemoteWrite && ofRegion != nil {
		ofRegion.Value++
	}
}

// counterOf returns the counter, if any, of the region in which a direct put has landed. It may have closed since.
func (e *Endpoint) counterOf(in *inbound, key uint64) *counter {
	if i := shm.SlotOf(key); i >= 0 && i < len(e.tenants) && e.tenants[i].key == key {
		return e.tenants[i].counter
	}
	return in.retired[key]
}
