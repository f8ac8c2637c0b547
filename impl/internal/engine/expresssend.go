package engine

import (
	"runtime/debug"
	"unsafe"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// This is the sender's half of the short cut in express.go. It serves inline messages only.

// Send implements [ofi.Endpoint].
func (e *Endpoint) Send(buf []byte, opts ofi.Send) (err error) {
	e.enter()
	out, free := e.recent, len(e.freeSends)-1
	if out == nil || free < 0 || len(buf) > e.shortMax || opts.Level > ofi.LevelTransmit || opts.Quiet && !opts.Inject ||
		opts.Fence || opts.Data.Present || e.alerted.Load() || !identical(opts.To, e.recentTo) && opts.To != e.recentTo {
		return e.sendWithCare(buf, &opts)
	}
	s := e.freeSends[free]
	before, finished := debug.SetPanicOnFault(true), false
	defer func() {
		if !finished {
			debug.SetPanicOnFault(before)
			e.rescue(recover())
		}
	}()
	err = ofi.ErrPeerGone // the answer if a fault comes before the message is published
	if !out.PublishShort(s.index, opts.Tag.Value, opts.Tag.Present, buf) {
		finished = true
		debug.SetPanicOnFault(before)
		return e.sendWithCare(buf, &opts)
	}
	err = nil

	e.freeSends = e.freeSends[:free]
	s.out, s.level, s.mode, s.cells = out, opts.Level, shm.Inline, 0
	s.quiet, s.arrived, s.awaited, s.canceled = opts.Quiet, true, false, false
	out.unacked++
	if opts.Quiet {
		e.counters[ofi.CountSend].Value++
	} else {
		s.context = opts.Context
		e.report(s, ofi.OK)
	}
	if out.Peer()&shm.Parked != 0 || !out.peer.owing || e.creditWaiters > 0 || out.creditsDue() {
		e.published(out)
	}
	finished = true
	debug.SetPanicOnFault(before)
	e.unlock()
	return nil
}

// sendWithCare finishes a Send that the short cut does not serve.
func (e *Endpoint) sendWithCare(buf []byte, opts *ofi.Send) error {
	defer e.unlock()
	e.heedAlert()
	return e.send(buf, opts, nil)
}

// identical reports whether two names are the very same string, which takes no call to find out.
func identical(a, b ofi.Addr) bool {
	return len(a) == len(b) && unsafe.StringData(string(a)) == unsafe.StringData(string(b))
}

// takeCredits takes up to limit acks that do no more than return a credit, and returns how many.
func (e *Endpoint) takeCredits(out *outbound, limit int) (taken int) {
	places, done := out.AcksAhead(limit)
	for sends := e.sends; taken < len(places); taken++ {
		descriptor := shm.Ack(places[taken].Load()).Minus(done)
		if descriptor >= uint64(len(sends)) {
			break
		}
		s := &sends[descriptor]
		if s.out != out || s.awaited || s.cells > 0 {
			break
		}
		s.out = nil
		e.recycle(s)
	}
	out.SkipAcks(taken)
	out.unacked -= taken
	e.moves += uint64(taken)
	return taken
}
