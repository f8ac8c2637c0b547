package engine

import (
	"runtime/debug"
	"unsafe"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// This file is a short cut for the commonest case: an inline message into a plain
// receive. It does just what the general path would, and leaves to that whatever
// else it meets. Calls are a large part of the cost here, so it makes few.

// Send implements [ofi.Endpoint].
func (e *Endpoint) Send(buf []byte, opts ofi.Send) (err error) {
	e.lock()
	before, finished := debug.SetPanicOnFault(true), false
	defer func() {
		if debug.SetPanicOnFault(before); !finished {
			e.rescue(recover())
			return
		}
		e.unlock()
	}()
	err = ofi.ErrPeerGone // the answer if a fault comes before the message is published
	out, free := e.recent, len(e.freeSends)
	if out == nil || free == 0 || len(buf) > e.shortMax || opts.Level > ofi.LevelTransmit || opts.Quiet && !opts.Inject ||
		opts.Fence || opts.Data.Present || !identical(opts.To, e.recentTo) && opts.To != e.recentTo || out.Peer()&shm.Closed != 0 {
		err = e.send(buf, &opts, nil)
		finished = true
		return err
	}
	s := e.freeSends[free-1]
	out.PublishShort(s.index, opts.Tag.Value, opts.Tag.Present, buf)
	err = nil

	e.freeSends = e.freeSends[:free-1]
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
	return nil
}

// identical reports whether two names are the very same string, which takes no call to find out.
func identical(a, b ofi.Addr) bool {
	return len(a) == len(b) && unsafe.StringData(string(a)) == unsafe.StringData(string(b))
}

// Poll implements [ofi.Endpoint].
func (e *Endpoint) Poll(entries []ofi.Entry) (n int, err error) {
	e.lock()
	before, finished := debug.SetPanicOnFault(true), false
	defer func() {
		if debug.SetPanicOnFault(before); !finished {
			e.rescue(recover())
			return
		}
		e.unlock()
	}()
	if e.phase != open {
		err = ofi.ErrClosed
	} else if !e.express(entries, &n) {
		e.progress()
		n += e.takeEntries(entries[n:])
	}
	finished = true
	return n, err
}

// spinning is how many polls in vain show that the application is waiting for one message.
const spinning = 8

// express takes queued entries, and then short messages straight from their rings,
// into the caller's entries, counting them in n. It reports whether that left
// nothing for progress to do, and no entry queued.
func (e *Endpoint) express(entries []ofi.Entry, n *int) bool {
	e.polls++
	if e.entries.len() > 0 {
		*n = e.takeEntries(entries)
	}
	if e.entries.len() > 0 || len(e.hot) > e.settings.MaxHot || len(e.watched) > 0 || e.knock.Load() != e.knockSeen {
		return false
	}
	for _, p := range e.hot {
		in := p.in
		if in == nil || p.parked || p.gone || p.attention || in.claims.first != nil || in.ended ||
			p.out != nil && e.expects(p.out) || in.Peer() != in.calm {
			return false
		}
		stamp := in.Look()
		if in.HasRequest() {
			return false
		}
		if in.Empty(stamp) {
			p.vainPolls++
			continue
		}
		answering := p.out != nil && p.out.Position() != p.out.warmedAt
		if answering {
			// The answer's slot is fetched while the caller thinks.
			p.out.Warm()
			p.out.warmedAt = p.out.Position()
		}
		room := entries[*n:]
		if len(room) > 1 && (p.vainPolls >= spinning || answering && p.vainPolls > 0) {
			// A look at the slot after this one would hold it up by a cache miss.
			room = room[:1]
		}
		taken := 0
		for ; taken < len(room); taken++ {
			if taken > 0 {
				if stamp = in.Look(); in.Empty(stamp) || in.HasRequest() {
					break
				}
			}
			rn := e.posted.first
			if rn == nil || !in.Short(stamp) || in.inUse[stamp.Descriptor()] {
				break
			}
			r, tag := &rn.value, ofi.Optional[uint64]{}
			if stamp.Tagged() {
				tag = ofi.Some(in.ShortTag())
			}
			if r.multi || r.store != nil || len(r.buf) < stamp.Len() || !fits(&r.filter, tag, p) {
				break
			}
			in.TakeShort(stamp, r.buf)
			e.receiptGiven++
			e.receiptRead = e.receiptGiven
			entry := &room[taken]
			entry.Kind, entry.Err, entry.Release, entry.Context = ofi.EntryRecv, ofi.OK, false, r.context
			entry.Len, entry.Overflow, entry.Offset = stamp.Len(), 0, ofi.Optional[int]{}
			entry.Source, entry.Tag, entry.Receipt = p.name, tag, e.receiptGiven
			entry.Data, entry.Old = ofi.Optional[uint64]{}, ofi.Optional[uint64]{}
			*n++
			e.counters[ofi.CountRecv].Value++
			e.rxCredits++
			r.buf = nil
			e.posted.remove(rn)
			e.receives.put(rn)
		}
		if taken == 0 {
			return false
		}
		p.vainPolls = 0
		e.moves++
		if in.PublishAcks(); in.Peer()&shm.Parked != 0 && in.MustRing() {
			p.ring(host.Wrote)
		}
		if taken < len(room) && !in.Empty(stamp) {
			return false
		}
	}
	return true
}
