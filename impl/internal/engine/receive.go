package engine

import (
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// Matching keeps one invariant: no waiting message fits a posted receive.

// receive is a buffer that the application has posted.
type receive struct {
	buf     []byte
	context ofi.Context
	filter  ofi.Filter
	multi   bool
	// posted says that it still takes messages.
	posted bool
	// reason is why it was withdrawn, if it was.
	reason ofi.Errno
	// used is how many bytes messages have claimed, and claims how many of those have no entry yet.
	used, claims int
	keeping
}

// keeping says which store holds a persistent buffer, and from where on.
type keeping struct {
	store       *store
	storeOffset int
}

// message is a header that has left its ring. It is in the endpoint's waiting
// list until it claims a receive, and then in its link's claims.
type message struct {
	shm.Header
	inline   [shm.MaxInline]byte
	spilled  []byte // the body instead, if a fence has taken it in
	in       *inbound
	position uint64

	receive *node[receive]
	// Its slice is room bytes at start, of which copied are filled.
	start, room, copied int
	pulled              bool
}

func fits(f *ofi.Filter, tag ofi.Optional[uint64], source *peer) bool {
	return tag.Present == f.Tag.Present && (!tag.Present || (tag.Value^f.Tag.Value)&^f.Ignore == 0) &&
		(f.From == "" || f.From == source.name)
}

func (m *message) fits(f *ofi.Filter) bool { return fits(f, m.tag(), m.in.peer) }

func (m *message) tag() ofi.Optional[uint64] {
	if m.Tagged {
		return ofi.Some(m.Tag)
	}
	return ofi.Optional[uint64]{}
}

func (m *message) data() ofi.Optional[uint64] {
	if m.HasData {
		return ofi.Some(m.Data)
	}
	return ofi.Optional[uint64]{}
}

// Recv implements [ofi.Endpoint].
func (e *Endpoint) Recv(buf []byte, opts ofi.Recv) error {
	e.enter()
	var place keeping
	if e.phase != open || e.broken || e.rxCredits == 0 || opts.Persistent {
		var err error
		if place, err = e.prepareRecv(buf, opts.Context); err != nil {
			e.unlock()
			return err
		}
	}
	e.rxCredits--
	n := e.receives.get()
	r := &n.value
	// Field by field: a wider load of what the caller has just stored would stall.
	r.context, r.multi, r.posted, r.reason, r.used, r.claims = opts.Context, opts.Multi, true, ofi.OK, 0, 0
	r.filter.Tag.Value, r.filter.Tag.Present, r.filter.Ignore = opts.Filter.Tag.Value, opts.Filter.Tag.Present, opts.Filter.Ignore
	r.buf, r.filter.From, r.keeping = buf, opts.Filter.From, place
	e.posted.append(n)
	if e.waiting.first != nil {
		e.offer(n)
	}
	e.unlock()
	return nil
}

// prepareRecv refuses a receive, or else readies the journal for a persistent one.
func (e *Endpoint) prepareRecv(buf []byte, context ofi.Context) (place keeping, err error) {
	switch {
	case e.phase != open || e.shutDown:
		err = ofi.ErrClosed
	case e.broken:
		err = e.partner.refusal()
	case e.rxCredits == 0:
		err = ofi.ErrAgain
	default:
		place.store, place.storeOffset, err = e.repost(buf, context)
	}
	return place, err
}

// offer lets the waiting messages claim a new receive.
func (e *Endpoint) offer(n *node[receive]) {
	r := &n.value
	for m := e.waiting.first; m != nil && r.posted; {
		if !m.value.fits(&r.filter) {
			if m = e.seekMessage(m.next, &r.filter); m == nil {
				return
			}
		}
		next := m.next
		if e.takes(n, m.value.Len) {
			e.waiting.remove(m)
			e.claim(m, n)
			e.heat(m.value.in.peer)
		}
		m = next
	}
}

// match gives a new message to the oldest receive that takes it, or else makes it wait.
func (e *Endpoint) match(m *node[message]) {
	for r := e.posted.first; r != nil; {
		if !m.value.fits(&r.value.filter) {
			if r = e.seekReceive(r.next, &m.value); r == nil {
				break
			}
		}
		next := r.next
		if e.takes(r, m.value.Len) {
			e.claim(m, r)
			return
		}
		r = next
	}
	e.waiting.append(m)
}

// takes reports whether a receive takes a message of some size. A part-used buffer that will not is released.
func (e *Endpoint) takes(n *node[receive], size int) bool {
	if r := &n.value; r.used == 0 || size <= len(r.buf)-r.used || e.settings.TruncateSlices {
		return true
	}
	e.withdraw(n, ofi.OK)
	return false
}

// claim ties a message to its slice of a receive. It touches no shared memory.
func (e *Endpoint) claim(mn *node[message], rn *node[receive]) {
	m, r := &mn.value, &rn.value
	m.receive, m.start, m.room = rn, r.used, min(m.Len, len(r.buf)-r.used)
	m.in.claims.append(mn)
	r.used += m.room
	r.claims++
	if !r.multi || len(r.buf)-r.used < max(e.cfg.MinMultiRecv, 1) {
		r.posted = false
		e.posted.remove(rn)
	}
}

// withdraw stops a posted receive from taking messages. Its last entry follows those of its claims.
func (e *Endpoint) withdraw(n *node[receive], reason ofi.Errno) {
	n.value.posted, n.value.reason = false, reason
	e.posted.remove(n)
	if n.value.claims == 0 {
		e.handBack(n)
	}
}

// handBack ends a receive by an entry that has no message.
func (e *Endpoint) handBack(n *node[receive]) {
	r := &n.value
	entry := ofi.Entry{Kind: ofi.EntryRecv, Err: r.reason, Context: r.context, Release: r.multi}
	if r.reason == ofi.OK {
		entry.Kind, entry.Release = ofi.EntryRelease, false
	}
	if !r.multi {
		e.counters[ofi.CountRecv].count(r.reason)
	}
	*e.entries.push() = completion{Entry: entry, endsRecv: true}
	r.buf = nil
	e.receives.put(n)
}

// deliver queues the entry of a link's oldest claim, and returns its receipt.
func (e *Endpoint) deliver(mn *node[message], result ofi.Errno) ofi.Receipt {
	m, rn := &mn.value, mn.value.receive
	r := &rn.value
	m.in.claims.remove(mn)
	r.claims--
	c := e.entries.push()
	*c = completion{}
	c.Kind, c.Err, c.Context = ofi.EntryRecv, result, r.context
	c.Source, c.Tag, c.Data = m.in.peer.name, m.tag(), m.data()
	e.counters[ofi.CountRecv].count(result)
	if result == ofi.OK || result == ofi.ErrTruncated {
		e.receiptGiven++
		c.Len, c.Overflow, c.Receipt = m.room, m.Len-m.room, e.receiptGiven
	}
	if r.multi {
		c.Offset = ofi.Some(m.start)
	}
	receipt := c.Receipt
	switch {
	case r.posted || r.claims > 0:
	case r.reason != ofi.OK:
		e.handBack(rn)
	default:
		c.Release, c.endsRecv = r.multi, true
		r.buf = nil
		e.receives.put(rn)
	}
	e.discard(mn)
	return receipt
}

// discard frees a message that is in no list.
func (e *Endpoint) discard(m *node[message]) {
	m.value.in.held--
	m.value.spilled = nil
	e.messages.put(m)
	e.moves++
}

// Peek implements [ofi.Endpoint].
func (e *Endpoint) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	e.lock()
	defer e.unlock()
	if e.phase != open {
		return ofi.Envelope{}, ofi.ErrClosed
	}
	e.progress()
	n := e.seekMessage(e.waiting.first, &filter)
	if n == nil {
		return ofi.Envelope{}, ofi.ErrAgain
	}
	m := &n.value
	return ofi.Envelope{Source: m.in.peer.name, Len: m.Len, Tag: m.tag(), Data: m.data()}, nil
}

// uncommitted is a delivered message whose credit, or only its count if it is quiet, waits for the application.
type uncommitted struct {
	in         *inbound
	descriptor int
	quiet      bool
}

// Commit implements [ofi.Endpoint]. The ack that it writes is the one that returns the sender's credit.
func (e *Endpoint) Commit(receipt ofi.Receipt) error {
	e.lock()
	defer e.unlock()
	if e.phase != open {
		return ofi.ErrClosed
	}
	if receipt <= e.receiptBase || receipt > e.receiptRead {
		return invalid("receipt %#x is of no message read here", uint64(receipt))
	}
	u, ok := e.uncommitted[receipt]
	if delete(e.uncommitted, receipt); ok && !u.in.ended {
		e.guarded(func() {
			if u.quiet {
				u.in.CountCommit()
				u.in.wake()
			} else {
				u.in.finish(u.descriptor, shm.AckDone)
				u.in.publishAcks()
			}
		})
	}
	return nil
}
