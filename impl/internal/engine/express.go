package engine

import (
	"runtime/debug"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// This file is a short cut for the commonest case: a message that has arrived, into a plain
// receive. It does just what the general path would, and leaves to that whatever
// else it meets. Calls are a large part of the cost here, so it makes few.

// Poll implements [ofi.Endpoint].
func (e *Endpoint) Poll(entries []ofi.Entry) (n int, err error) {
	e.enter()
	before, finished := debug.SetPanicOnFault(true), false
	defer func() {
		if !finished {
			debug.SetPanicOnFault(before)
			e.rescue(recover())
		}
	}()
	if e.phase != open {
		err = ofi.ErrClosed
	} else if !e.express(entries, &n) {
		e.heedAlert()
		e.progress()
		n += e.takeEntries(entries[n:])
	}
	finished = true
	debug.SetPanicOnFault(before)
	e.unlock()
	return n, err
}

// express takes queued entries, and then inline and eager messages straight from their rings, into
// the caller's entries, counting them in n. It reports false if progress is needed too.
func (e *Endpoint) express(entries []ofi.Entry, n *int) bool {
	e.polls++
	if e.entries.len() > 0 {
		*n = e.takeEntries(entries)
	}
	if e.entries.len() > 0 || len(e.hot) > e.settings.MaxHot || len(e.watched) > 0 || e.alerted.Load() || e.knock.Load() != e.knockSeen {
		return false
	}
	for _, p := range e.hot {
		in := p.in
		if in == nil || p.parked || p.gone || p.attention || in.ended || p.out != nil && e.expects(p.out) || in.Peer() != in.calm {
			return false
		}
		if in.claims.first != nil {
			return e.posted.first == nil && e.workOff(in, entries, n)
		}
		room, vain := entries[*n:], p.vainPolls
		answering := p.out != nil && p.out.Position() != p.askedAt
		switch {
		case len(e.hot) > 1 || *n > 0:
		case answering && vain == 0:
			p.awaitAnswer()
		case p.streak >= e.settings.Streak && p.trail(&in.Receiver, &e.settings.Tuning):
			room = room[:min(len(room), e.settings.Lead/2)]
		}
		stamp := in.Look()
		if in.HasRequest() {
			return false
		}
		if in.Empty(stamp) {
			p.vainPolls++
			continue
		}
		if answering {
			// The slot for what may follow is fetched while the caller thinks.
			p.out.Warm()
			p.answered(p.out.Position(), vain)
		}
		if vain >= spinning || answering && p.patience > 0 {
			// A look at the slot after this one would hold it up by a cache miss.
			room, p.streak = room[:min(len(room), 1)], 0
		}
		taken, stamp := e.takeArrived(in, stamp, room)
		if p.vainPolls = 0; taken == 0 {
			return false
		}
		*n, p.streak = *n+taken, p.streak+taken
		if in.PublishAcks(); in.Peer()&shm.Parked != 0 && in.MustRing() {
			p.ring(host.Wrote)
		}
		if taken < len(room) && !in.Empty(stamp) && e.posted.first != nil {
			return false
		}
	}
	return true
}

// takeArrived gives inline and eager messages, from the one with a stamp on, to the oldest receives while those are
// plain and fit. It returns how many, and the last stamp that it saw. A fault leaves the receives posted.
func (e *Endpoint) takeArrived(in *inbound, stamp shm.Stamp, entries []ofi.Entry) (taken int, _ shm.Stamp) {
	for rn := e.posted.first; rn != nil && taken < len(entries); rn = rn.next {
		var body []byte
		var tag ofi.Optional[uint64]
		if in.IsShort(stamp) {
			m := in.Short()
			tag.Value, body = m.Tag, m.Body[:stamp.Len()]
		} else if tag.Value, body = in.Eager(stamp); body == nil {
			break
		}
		if tag.Present = stamp.Tagged(); !tag.Present {
			tag.Value = 0
		}
		r, entry := &rn.value, &entries[taken]
		if in.inUse[stamp.Descriptor()] || r.multi || r.store != nil || len(r.buf) < len(body) || !fits(&r.filter, tag, in.peer) {
			break
		}
		taken++
		entry.Source, entry.Tag, entry.Receipt = in.peer.name, tag, e.receiptGiven+ofi.Receipt(taken)
		entry.Kind, entry.Err, entry.Release, entry.Context = ofi.EntryRecv, ofi.OK, false, r.context
		entry.Len, entry.Overflow, entry.Offset = len(body), 0, ofi.Optional[int]{}
		entry.Data, entry.Old = ofi.Optional[uint64]{}, ofi.Optional[uint64]{}
		shm.CopyShort(r.buf, body)
		if in.TakeShort(stamp); taken < len(entries) {
			if stamp = in.Look(); in.HasRequest() {
				break
			}
		}
	}
	if taken == 0 {
		return 0, stamp
	}
	last := e.posted.first
	for range taken - 1 {
		last.value.buf, last.rank, last = nil, 0, last.next
	}
	last.value.buf, last.rank = nil, 0
	e.receives.putRun(e.posted.removeUpTo(last), last)
	e.receiptGiven += ofi.Receipt(taken)
	e.receiptRead = e.receiptGiven
	e.counters[ofi.CountRecv].Value += uint64(taken)
	e.rxCredits += taken
	e.moves++
	return taken, stamp
}

// workOff delivers messages that had to wait for their receives, and reports whether it has. It
// leaves the ring alone: what is there would have to wait too, and a busy receiver would never catch up.
func (e *Endpoint) workOff(in *inbound, entries []ofi.Entry, n *int) bool {
	if err := e.serveClaims(in); err != nil {
		e.fail(in.peer, err)
		return false
	}
	if in.HasAcks() {
		in.publishAcks()
	}
	taken := e.takeEntries(entries[*n:])
	*n += taken
	return taken > 0
}
