package engine

import (
	"runtime/debug"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// send is a descriptor. It is free once its last ack and its entry have both been read.
type send struct {
	index    int
	out      *outbound // nil once the last ack is read or the link has ended
	context  ofi.Context
	position uint64
	// body is what the receiver has yet to get from this side.
	body        []byte
	cell, cells int
	level       ofi.Level
	mode        shm.Mode

	quiet    bool
	owed     bool // its entry has yet to be queued
	unread   bool // its entry is in the queue
	arrived  bool
	awaited  bool // it counts in out.awaited
	canceled bool
}

// send is the general path of Send.
func (e *Endpoint) send(buf []byte, opts *ofi.Send) error {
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
	if p == nil {
		p = e.named[opts.To]
	}
	if p != nil && p.out != nil && !p.gone {
		if accepted, err := e.post(p, buf, opts); accepted || err != nil {
			return err
		}
	}
	return e.sendAfresh(buf, opts)
}

func (e *Endpoint) checkSend(size int, opts *ofi.Send) error {
	switch {
	case e.phase != open || e.shutDown:
		return ofi.ErrClosed
	case size > e.cfg.MaxLen:
		return invalid("a message of %d bytes is longer than MaxLen, %d", size, e.cfg.MaxLen)
	case opts.Inject && size > e.cfg.InjectSize:
		return invalid("an injected message of %d bytes is longer than InjectSize, %d", size, e.cfg.InjectSize)
	case opts.Quiet && !opts.Inject:
		return invalid("a quiet send must be injected, or nothing would hand its buffer back")
	case opts.Level > ofi.LevelCommit:
		return invalid("unknown level %d", opts.Level)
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
func (e *Endpoint) sendAfresh(buf []byte, opts *ofi.Send) error {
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
	if accepted, err := e.post(p, buf, opts); accepted || err != nil {
		return err
	}
	return p.refusal()
}

// post publishes a message, unless the link turns out to have closed or failed.
func (e *Endpoint) post(p *peer, buf []byte, opts *ofi.Send) (accepted bool, err error) {
	defer e.catchFault(debug.SetPanicOnFault(true))
	out := p.out
	if out.Peer()&shm.Closed != 0 {
		e.attend(p)
		return false, nil
	}
	if len(buf) > e.settings.InlineMax && out.unacked > 0 && !out.cells.roomy() {
		if err := e.takeAcks(out, allAcks); err != nil {
			e.fail(p, err)
			return false, nil
		}
	}
	s := e.freeSends[len(e.freeSends)-1]
	header := shm.Header{
		Descriptor: s.index, Len: len(buf),
		Tag: opts.Tag.Value, Tagged: opts.Tag.Present,
		Commit: opts.Level == ofi.LevelCommit && !opts.Quiet,
	}
	s.cells = 0
	if len(buf) > e.settings.InlineMax {
		if err := e.placeBody(out, s, &header, buf, opts.Inject); err != nil {
			return false, reachError(p.name, err)
		}
	}
	s.position = out.Position()
	out.Publish(&header, buf)

	accepted = true
	e.recent, e.recentTo = out, opts.To
	e.freeSends = e.freeSends[:len(e.freeSends)-1]
	s.out, s.context, s.level, s.mode = out, opts.Context, opts.Level, header.Mode
	s.quiet, s.owed, s.canceled = opts.Quiet, !opts.Quiet, false
	s.arrived = header.Mode <= shm.Eager
	out.unacked++
	if s.owed && (s.arrived && s.level <= ofi.LevelTransmit || opts.Inject && s.level == ofi.LevelInject) {
		e.report(s, ofi.OK)
	}
	if !s.arrived {
		e.unarrived++
	}
	if s.awaited = s.owed || !s.arrived; s.awaited {
		out.awaited++
	}
	e.published(out)
	return true, nil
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
	if out.MustRing() {
		p.ring(host.Wrote)
	}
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
		if err := out.reserve(&out.eagerReserved, out.Geometry.Eager()); err != nil {
			return err
		}
		cells := (len(buf) + t.CellSize - 1) / t.CellSize
		if cell, ok := out.cells.take(cells); ok {
			h.Mode, h.Offset = shm.Eager, cell*t.CellSize
			s.cell, s.cells = cell, cells
			return nil
		}
	}
	if r, offset := e.regionOf(buf); r != nil && r.store == nil && !inject {
		h.Mode, h.Region, h.Offset, s.body = shm.Direct, r.number, offset, buf
		return nil
	}
	if err := out.reserve(&out.streamReserved, out.Geometry.Stream()); err != nil {
		return err
	}
	h.Mode, s.body = shm.Streamed, buf
	if inject {
		s.body = e.injectRoom[s.index*e.cfg.InjectSize:][:len(buf)]
		copy(s.body, buf)
	}
	return nil
}

// report queues a send's entry.
func (e *Endpoint) report(s *send, result ofi.Errno) {
	s.owed, s.unread = false, true
	c := e.entries.push()
	*c = completion{}
	c.Kind, c.Err, c.Context, c.send = ofi.EntrySend, result, s.context, s
}

// recycle frees a descriptor if nothing needs it any more.
func (e *Endpoint) recycle(s *send) {
	if s.out == nil && !s.unread {
		e.freeSends = append(e.freeSends, s)
	}
}

// cancelSend asks the receiver to drop a message whose send has not yet ended.
func (e *Endpoint) cancelSend(post ofi.Context) {
	for i := range e.sends {
		s := &e.sends[i]
		if out := s.out; out != nil && s.owed && !s.canceled && s.context == post {
			s.canceled = true
			e.guarded(func() {
				out.RequestCancel(s.index, s.position)
				if out.MustRing() {
					out.peer.ring(host.Wrote)
				}
			})
			return
		}
	}
}
