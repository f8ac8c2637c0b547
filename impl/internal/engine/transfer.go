package engine

import (
	"fmt"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// A put, a get or an atomic is carried out by its initiator if that can map the
// region (direct.go), and else by its target (relay.go). A link keeps both in order
// with its messages by holding each post until those before it are out of the way:
//
//	a message or a relayed piece   until they are published, since the target takes a link in order
//	a direct piece                 until their pieces are answered, too
//	anything fenced                until the target has taken their messages in, too

// transfer is what a descriptor needs while its post is held or relayed.
type transfer struct {
	opts ofi.Send
	// message says that it is one, and has no Request.
	message bool
	// Request describes it. Done is how many bytes have been moved or requested.
	shm.Request
	buf []byte
	old uint64

	begun, relayed, denied bool
}

// actions says what each kind of transfer needs of a region, and how it is reported.
var actions = [...]struct {
	needs         ofi.Access
	entry         ofi.EntryKind
	local, remote ofi.CountKind
}{
	shm.OpPut:         {ofi.RemoteWrite, ofi.EntryPut, ofi.CountWrite, ofi.CountRemoteWrite},
	shm.OpGet:         {ofi.RemoteRead, ofi.EntryGet, ofi.CountRead, ofi.CountRemoteRead},
	shm.OpSum:         {ofi.RemoteRead | ofi.RemoteWrite, ofi.EntryAtomic, ofi.CountWrite, ofi.CountRemoteWrite},
	shm.OpFetchSum:    {ofi.RemoteRead | ofi.RemoteWrite, ofi.EntryAtomic, ofi.CountRead, ofi.CountRemoteRead},
	shm.OpCompareSwap: {ofi.RemoteRead | ofi.RemoteWrite, ofi.EntryAtomic, ofi.CountRead, ofi.CountRemoteRead},
}

// The three calls set a transfer's fields one by one. A literal is built aside and copied, which takes a quarter of a short put's time.

// Put implements [ofi.RMA].
func (e *Endpoint) Put(buf []byte, opts ofi.Put) error {
	var t transfer
	t.aim(shm.OpPut, opts.To, opts.At, len(buf))
	t.opts.Context, t.opts.Level, t.opts.Fence = opts.Context, opts.Level, opts.Fence
	t.opts.Inject, t.opts.Quiet = opts.Inject, opts.Quiet
	if opts.Data.Present {
		t.opts.Data, t.Notice, t.Operand = opts.Data, 1, opts.Data.Value
	}
	return e.transfer(buf, &t)
}

// Get implements [ofi.RMA].
func (e *Endpoint) Get(buf []byte, opts ofi.Get) error {
	var t transfer
	t.aim(shm.OpGet, opts.To, opts.At, len(buf))
	t.opts.Context, t.opts.Fence = opts.Context, opts.Fence
	return e.transfer(buf, &t)
}

// Atomic implements [ofi.Atomics].
func (e *Endpoint) Atomic(opts ofi.Atomic) error {
	op := notAnOp
	if opts.Fn <= ofi.CompareSwap {
		op = shm.OpSum + shm.RequestOp(opts.Fn)
	}
	var t transfer
	t.aim(op, opts.To, opts.At, 8)
	t.opts.Context, t.opts.Level, t.opts.Fence = opts.Context, opts.Level, opts.Fence
	t.opts.Inject, t.opts.Quiet = true, opts.Quiet
	t.Operand, t.Compare = opts.Operand, opts.Compare
	return e.transfer(nil, &t)
}

func (t *transfer) aim(op shm.RequestOp, to ofi.Addr, at ofi.Remote, size int) {
	t.Op, t.opts.To, t.Key, t.Addr, t.Len = op, to, at.Key, at.Addr, uint32(size)
}

const notAnOp = ^shm.RequestOp(0)

func (e *Endpoint) transfer(buf []byte, t *transfer) error {
	e.enter()
	if out := e.recent; out != nil && out.viewKey == t.Key && t.Op != shm.OpGet {
		// The target may be polling that word. Its line is on the way while the call is checked.
		shm.WarmForWrite(out.view.buf, t.Addr-out.view.base)
	}
	e.heedAlert()
	defer e.unlock()
	switch {
	case e.phase != open || e.shutDown:
		return ofi.ErrClosed
	case e.cfg.Caps&ofi.CapRMA == 0:
		return notAskedFor("CapRMA")
	case t.opts.Level == ofi.LevelCommit:
		return fmt.Errorf("%w: only a message can be committed", ofi.ErrUnsupported)
	case t.Op <= shm.OpGet:
	case e.cfg.Caps&ofi.CapAtomics == 0:
		return notAskedFor("CapAtomics")
	case t.Op == notAnOp:
		return fmt.Errorf("%w: an atomic is a Sum, a FetchSum or a CompareSwap", ofi.ErrUnsupported)
	case t.Addr%8 != 0:
		return invalid("the address of an atomic, %#x, is not a multiple of 8", t.Addr)
	case t.opts.Quiet && t.Op != shm.OpSum:
		return invalid("an atomic that fetches cannot be quiet, or nothing would bring its result")
	}
	if out := e.straight(t); out != nil && e.checkSend(len(buf), &t.opts) == nil {
		if result, ended := e.landStraight(out, t, buf); ended {
			e.endStraight(out.peer, t, result)
			return nil
		}
	}
	return e.send(buf, &t.opts, t)
}

// hold accepts a transfer, or a message if t is nil, and takes it as far as it can go.
func (e *Endpoint) hold(out *outbound, buf []byte, opts *ofi.Send, t *transfer) {
	if e.transfers == nil {
		e.transfers = make([]transfer, len(e.sends))
	}
	s := e.takeDescriptor()
	if s.pending = &e.transfers[s.index]; t != nil {
		*s.pending = *t
	} else if *s.pending = (transfer{opts: *opts, message: true}); opts.Fence {
		s.pending.opts.Level = max(opts.Level, ofi.LevelDelivery)
	}
	s.pending.buf = buf
	s.out, s.context, s.level, s.cells = out, opts.Context, opts.Level, 0
	s.quiet, s.owed, s.awaited, s.arrived, s.canceled = opts.Quiet, true, true, false, false
	out.unacked, out.awaited, out.pending = out.unacked+1, out.awaited+1, out.pending+1
	e.unarrived++
	*out.held.push() = s
	e.recent = nil

	var err error
	if out.acting > 0 || out.pieces.len() >= out.Geometry.TxSize {
		err = e.takeAnswers(out)
	}
	if err == nil {
		err = e.advance(out)
	}
	if err != nil {
		e.fail(out.peer, err)
		return
	}
	if out.held.len() == 0 && !out.peer.gone {
		e.recent, e.recentTo = out, opts.To
	}
	if s.pending != nil {
		e.noteCancelable(s)
		if opts.Inject && !s.arrived {
			s.pending.buf = e.inject(s, buf)
		}
		e.heat(out.peer)
	}
}

// advance starts or finishes a link's held posts, in order, as far as it can.
func (e *Endpoint) advance(out *outbound) error {
	for budget := e.settings.CopyBudget; out.held.len() > 0 && budget > 0; budget -= e.settings.PieceSize {
		s := *out.held.first()
		t := s.pending
		var moved bool
		var err error
		switch {
		case s.canceled && !t.begun:
			moved = e.conclude(out, ofi.ErrCanceled)
		case t.opts.Fence && !t.begun && out.fencedAt != out.Position() && out.unacked > out.pending:
			moved, err = e.requestFence(out)
		case t.opts.Fence && !t.begun && out.acting > 0:
		case t.message:
			moved = e.release(out, s)
		case t.relayed || shm.SlotOf(t.Key) < 0:
			moved = e.requestPiece(out, s)
		case out.acting == 0:
			moved, err = e.movePiece(out, t)
		}
		if !moved || out.peer.out != out {
			return err
		}
		e.moves++
	}
	out.markEnd()
	return nil
}

// conclude ends the first held post, which has no piece unanswered, and reports true.
func (e *Endpoint) conclude(out *outbound, result ofi.Errno) bool {
	e.endTransfer(*out.held.pop(), result)
	return true
}

func (e *Endpoint) endTransfer(s *send, result ofi.Errno) {
	if s.quiet {
		e.endQuietly(s.out.peer, result)
	}
	e.settle(s, result)
}

// endStraight is endTransfer for one that has no descriptor yet.
func (e *Endpoint) endStraight(p *peer, t *transfer, result ofi.Errno) {
	e.counters[actions[t.Op].local].count(result)
	if t.opts.Quiet {
		e.endQuietly(p, result)
		return
	}
	s := e.takeDescriptor()
	s.context = t.opts.Context
	e.queueEntry(s, actions[t.Op].entry, result, t.fetched(result))
}

func (e *Endpoint) endQuietly(p *peer, result ofi.Errno) {
	// On a connection, the shutdown event tells of a peer that has gone.
	if result != ofi.OK && (result != ofi.ErrPeerGone || e.cfg.Type == ofi.Connectionless) {
		e.reportLoss(p.name)
	}
}

// fetched returns what an atomic brings back, if anything.
func (t *transfer) fetched(result ofi.Errno) ofi.Optional[uint64] {
	if result == ofi.OK && (t.Op == shm.OpFetchSum || t.Op == shm.OpCompareSwap) {
		return ofi.Some(t.old)
	}
	return ofi.Optional[uint64]{}
}

// release publishes the first held post, a message, and reports true.
func (e *Endpoint) release(out *outbound, s *send) bool {
	t := s.pending
	if e.publish(out, s, t.buf, &t.opts) != nil {
		return e.conclude(out, ofi.ErrIO)
	}
	out.held.pop()
	s.pending, t.buf = nil, nil
	out.unacked, out.awaited, out.pending = out.unacked-1, out.awaited-1, out.pending-1
	e.unarrived--
	e.track(out, s, &t.opts)
	e.published(out)
	return true
}

// nextPiece returns the length of a transfer's next piece, which splits no word.
func (e *Endpoint) nextPiece(t *transfer) uint32 {
	return min(t.Len-t.Done, uint32(e.settings.PieceSize)-(uint32(t.Addr)+t.Done)%8)
}

// window is a region's memory, as its owner or an initiator has it mapped.
type window struct {
	buf []byte
	// base is the address that initiators give for the first byte. It keeps words aligned as they are in memory.
	base   uint64
	access ofi.Access
}

// allows reports whether the region has the range and the right for the whole of a transfer.
func (w *window) allows(r *shm.Request) bool {
	offset, needs := r.Addr-w.base, actions[r.Op].needs
	return offset <= uint64(len(w.buf)) && uint64(r.Len) <= uint64(len(w.buf))-offset && w.access&needs == needs
}

// act carries out a piece of a transfer that is allowed, and returns what an atomic fetched.
func (w *window) act(r *shm.Request, piece []byte) (old uint64) {
	offset := int(r.Addr-w.base) + int(r.Done)
	switch r.Op {
	case shm.OpPut:
		shm.WriteWords(w.buf, offset, piece)
	case shm.OpGet:
		shm.ReadWords(piece, w.buf, offset)
	case shm.OpCompareSwap:
		word := shm.WordAt(w.buf, offset)
		for old = word.Load(); old == r.Compare && !word.CompareAndSwap(old, r.Operand); {
			old = word.Load()
		}
	default:
		old = shm.WordAt(w.buf, offset).Add(r.Operand)
	}
	return old
}
