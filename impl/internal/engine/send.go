package engine

import (
	"runtime/debug"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// send is a descriptor. It is free once its last ack and its entry have both been read.
type send struct {
	index int
	out   *outbound // nil once the last ack is read or the link has ended
	// pending is set for a put, a get or an atomic, and for a message until it is published.
	pending  *transfer
	context  ofi.Context
	position uint64
	// body is what the receiver has yet to get from this side.
	body        []byte
	cell, cells int
	level       ofi.Level
	mode        shm.Mode

	quiet    bool
	owed     bool // its outcome has yet to be counted, and queued unless it is quiet
	unread   bool // its entry is in the queue
	arrived  bool
	awaited  bool // it counts in out.awaited
	canceled bool
}

// send is the general path of Send, and with t that of a put, a get or an atomic.
func (e *Endpoint) send(buf []byte, opts *ofi.Send, t *transfer) error {
	if err := e.checkSend(len(buf), opts); err != nil {
		return err
	}
	if len(e.freeSends) == 0 {
		e.heatDebtors()
		if e.progress(); len(e.freeSends) == 0 {
			return ofi.ErrAgain
		}
	}
	p := e.partner
	switch {
	case p != nil:
	case e.recent != nil && identical(opts.To, e.recentTo):
		p = e.recent.peer
	default:
		p = e.named[opts.To]
	}
	if p != nil && p.out != nil && !p.gone {
		if accepted, err := e.post(p, buf, opts, t); accepted || err != nil {
			return err
		}
	}
	return e.sendAfresh(buf, opts, t)
}

func (e *Endpoint) checkSend(size int, opts *ofi.Send) error {
	switch {
	case e.phase != open || e.shutDown:
		return ofi.ErrClosed
	case size > e.cfg.MaxLen:
		return invalid("a transfer of %d bytes is longer than MaxLen, %d", size, e.cfg.MaxLen)
	case opts.Inject && size > e.cfg.InjectSize:
		return invalid("an injected transfer of %d bytes is longer than InjectSize, %d", size, e.cfg.InjectSize)
	case opts.Quiet && !opts.Inject:
		return invalid("a quiet send or put must be injected, or nothing would hand its buffer back")
	case opts.Level > ofi.LevelCommit:
		return invalid("unknown level %d", opts.Level)
	case opts.Fence && e.cfg.Caps&ofi.CapFence == 0:
		return notAskedFor("CapFence")
	case opts.Data.Present && e.cfg.Caps&ofi.CapData == 0:
		return notAskedFor("CapData")
	case e.cfg.Type == ofi.Connectionless:
		return nil
	case e.partner == nil:
		return errNotConnected
	case e.finished:
		return invalid("send after Finish")
	case opts.To != "" && opts.To != e.partner.name:
		return invalid("send to %q on a connection with %q", opts.To, e.partner.name)
	}
	return nil
}

// sendAfresh sends to a name that has no working link: it may be new, or have a new owner.
func (e *Endpoint) sendAfresh(buf []byte, opts *ofi.Send, t *transfer) error {
	if e.partner != nil {
		return e.partner.refusal()
	}
	p, err := e.find(opts.To)
	if err != nil {
		return err
	}
	unwelcome := p.out == nil && !p.gone && e.turnsAway(p)
	if p.gone || p.deaf {
		return p.refusal()
	}
	if p.out == nil {
		if unwelcome {
			err = invalid("%q has as many peers as its MaxPeers allows", p.name)
		} else {
			err = e.openLink(p, shm.NoOffer)
		}
		if err != nil {
			if p.in == nil {
				e.forget(p) // a refused post has no effect
			}
			return err
		}
	}
	if accepted, err := e.post(p, buf, opts, t); accepted || err != nil {
		return err
	}
	return p.refusal()
}

// post accepts a post, unless the link turns out to have closed or failed.
func (e *Endpoint) post(p *peer, buf []byte, opts *ofi.Send, t *transfer) (accepted bool, err error) {
	defer e.catchFault(debug.SetPanicOnFault(true))
	out := p.out
	if out.Peer()&shm.Closed != 0 {
		e.attend(p)
		return false, nil
	}
	if t != nil || opts.Fence || out.held.len() > 0 {
		accepted = true
		e.hold(out, buf, opts, t)
		return true, nil
	}
	if len(buf) > e.settings.InlineMax && out.unacked > 0 && !out.cells.roomy() {
		if err := e.takeAcks(out, allAcks); err != nil {
			e.fail(p, err)
			return false, nil
		}
	}
	s := e.nextDescriptor() // taken only once published, so that an error or a fault leaves it free
	if err := e.publish(out, s, buf, opts); err != nil {
		return false, reachError(p.name, err)
	}
	accepted = true
	e.recent, e.recentTo = out, opts.To
	e.track(out, e.takeDescriptor(), opts)
	if e.published(out); s.mode == shm.Streamed && !s.arrived {
		if err := e.stage(out, s); err != nil {
			e.fail(p, err)
		}
	}
	return true, nil
}

// publish writes a message to a link. It has no effect if it fails.
func (e *Endpoint) publish(out *outbound, s *send, buf []byte, opts *ofi.Send) error {
	header := shm.Header{
		Descriptor: s.index, Len: len(buf),
		Tag: opts.Tag.Value, Tagged: opts.Tag.Present,
		Data: opts.Data.Value, HasData: opts.Data.Present,
		Commit: opts.Level == ofi.LevelCommit && e.owes(opts), Quiet: opts.Quiet && opts.Level == ofi.LevelCommit,
	}
	s.cells = 0
	if len(buf) > e.settings.InlineMax || header.HasData && len(buf) > shm.MaxInlineWithData {
		if err := e.placeBody(out, s, &header, buf, opts.Inject); err != nil {
			return err
		}
	}
	s.position, s.mode = out.Position(), header.Mode
	if out.Publish(&header, buf); s.cells == 1 {
		out.WarmEager((s.cell+1)*e.settings.CellSize, len(buf)) // the next body is likely to be like this one
	}
	return nil
}

// owes reports whether the application can learn the outcome of a send.
func (e *Endpoint) owes(opts *ofi.Send) bool { return !opts.Quiet || e.cfg.Counters[ofi.CountSend] }

// track begins to follow a message that has been published.
func (e *Endpoint) track(out *outbound, s *send, opts *ofi.Send) {
	s.out, s.context, s.level = out, opts.Context, opts.Level
	s.quiet, s.owed, s.canceled = opts.Quiet, e.owes(opts), false
	s.arrived = s.mode <= shm.Eager
	out.unacked++
	if s.owed && (s.arrived && s.level <= ofi.LevelTransmit || opts.Inject && s.level == ofi.LevelInject) {
		e.report(s, ofi.OK)
	}
	if !s.arrived {
		e.unarrived++
	}
	if s.awaited = s.owed || !s.arrived; s.awaited {
		out.awaited++
		e.noteCancelable(s)
	}
}

// Credits are collected a batch at a time, just after a send, while its message
// is in flight. They are from far enough back that the receiver has done with their cache lines.
const creditBatch = 16

func (out *outbound) creditsDue() bool {
	return out.Position()%creditBatch == 0 && out.unacked >= 6*creditBatch
}

// published does what must follow a new message.
func (e *Endpoint) published(out *outbound) {
	p := out.peer
	if !p.owing {
		p.owing, e.owing = true, append(e.owing, p)
	}
	if e.expects(out) {
		e.heat(p)
	}
	out.wake()
	if out.creditsDue() {
		if err := e.takeAcks(out, creditBatch); err != nil {
			e.fail(p, err)
			return
		}
		out.ReadAcksAhead(creditBatch)
	}
}

// placeBody chooses where a body that is too long for its header will wait.
func (e *Endpoint) placeBody(out *outbound, s *send, h *shm.Header, buf []byte, inject bool) error {
	if t := &e.settings.Tuning; len(buf) <= t.eagerMax() {
		if err := out.reserve(&out.eagerReserved, shm.Geometry.Eager); err != nil {
			return err
		}
		cells := (len(buf) + t.CellSize - 1) / t.CellSize
		if cell, ok := out.cells.take(cells); ok {
			h.Mode, h.Offset = shm.Eager, cell*t.CellSize
			s.cell, s.cells = cell, cells
			return nil
		}
	}
	if r, offset := e.allocationOf(buf); !inject && r.reachable(shm.Span{Offset: offset, Len: len(buf)}, e.settings.PageSize) && r.store == nil {
		h.Mode, h.Buffer, h.Offset, s.body = shm.Direct, r.number, offset, buf
		return nil
	}
	if err := out.reserve(&out.streamReserved, shm.Geometry.Stream); err != nil {
		return err
	}
	h.Mode, s.body = shm.Streamed, buf
	if inject {
		s.body = e.inject(s, buf)
	}
	return nil
}

// inject returns a descriptor's own copy of a source.
func (e *Endpoint) inject(s *send, buf []byte) []byte {
	room := e.injectRoom[s.index*e.cfg.InjectSize:][:len(buf)]
	copy(room, buf)
	return room
}

// report counts a post's outcome, and queues its entry unless it is quiet.
func (e *Endpoint) report(s *send, result ofi.Errno) {
	entry, count, old := ofi.EntrySend, ofi.CountSend, ofi.Optional[uint64]{}
	if t := s.pending; t != nil && !t.message {
		entry, count, old = actions[t.Op].entry, actions[t.Op].local, t.fetched(result)
	}
	e.counters[count].count(result)
	if s.owed = false; !s.quiet {
		e.queueEntry(s, entry, result, old)
	}
}

func (e *Endpoint) queueEntry(s *send, kind ofi.EntryKind, result ofi.Errno, old ofi.Optional[uint64]) {
	s.unread = true
	c := e.entries.push()
	*c = completion{}
	c.Kind, c.Err, c.Context, c.Old, c.send = kind, result, s.context, old, s
}

func (e *Endpoint) nextDescriptor() *send { return e.freeSends[len(e.freeSends)-1] }

func (e *Endpoint) takeDescriptor() *send {
	s := e.nextDescriptor()
	e.freeSends = e.freeSends[:len(e.freeSends)-1]
	return s
}

// recycle frees a descriptor if nothing needs it any more.
func (e *Endpoint) recycle(s *send) {
	if s.out == nil && !s.unread {
		e.freeSends = append(e.freeSends, s)
	}
}
