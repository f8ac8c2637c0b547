package engine

import (
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// Posted receives and waiting messages are plain lists, whose oldest entry is
// usually the one wanted. This file finds the others, at any depth.

// shallow is how many entries a search tries before it turns to an index.
const shallow = 16

// indexes are made on demand.
type indexes struct {
	postedByPattern index[pattern, receive]
	postedByContext index[ofi.Context, receive]

	waitingByTag, waitingByTagAndSource index[pattern, message]
	waitingBySend                       index[sendOf, message]
	// The second forgets each message whose body is on this side.
	waitingByLink, unfetchedByLink index[*inbound, message]

	sendsByContext chains[ofi.Context, *send]
	// newSends are those that sendsByContext has yet to take in. If it is full, there may be more.
	newSends []*send
}

// pattern is a filter in a form that is equal for equal meanings. All filters with a mask share one.
type pattern struct {
	from           ofi.Addr
	tag            uint64
	tagged, masked bool
}

func patternOf(f *ofi.Filter) pattern {
	switch {
	case !f.Tag.Present:
		return pattern{from: f.From}
	case f.Ignore != 0:
		return pattern{masked: true}
	}
	return pattern{from: f.From, tag: f.Tag.Value, tagged: true}
}

func (r *receive) pattern() pattern { return patternOf(&r.filter) }

func (m *message) fromAnyone() pattern { return pattern{tag: m.tag().Value, tagged: m.Tagged} }

func (m *message) fromItsSource() pattern {
	return pattern{from: m.in.peer.name, tag: m.tag().Value, tagged: m.Tagged}
}

// seekReceive returns the oldest posted receive that a message fits, or nil. None before r does.
func (e *Endpoint) seekReceive(r *node[receive], m *message) (oldest *node[receive]) {
	for range shallow {
		if r == nil || m.fits(&r.value.filter) {
			return r
		}
		r = r.next
	}
	for _, p := range [...]pattern{m.fromItsSource(), m.fromAnyone(), {masked: true}} {
		e.postedByPattern.search(&e.posted, (*receive).pattern, p, func(r *node[receive]) step {
			if oldest == nil || r.rank < oldest.rank {
				if !m.fits(&r.value.filter) {
					return pass
				}
				oldest = r
			}
			return stop
		})
	}
	return oldest
}

// seekMessage returns the oldest waiting message that fits a filter, or nil. None before m does.
func (e *Endpoint) seekMessage(m *node[message], f *ofi.Filter) *node[message] {
	p := patternOf(f)
	for tried := 0; tried < shallow || p.masked; tried++ {
		if m == nil || m.value.fits(f) {
			return m
		}
		m = m.next
	}
	if p.from == "" {
		return e.waitingByTag.oldest(&e.waiting, (*message).fromAnyone, p)
	}
	return e.waitingByTagAndSource.oldest(&e.waiting, (*message).fromItsSource, p)
}

// postedWith returns the oldest posted receive that has a context, or nil.
func (e *Endpoint) postedWith(context ofi.Context) *node[receive] {
	r := e.posted.first
	for range shallow {
		if r == nil || r.value.context == context {
			return r
		}
		r = r.next
	}
	return e.postedByContext.oldest(&e.posted, func(r *receive) ofi.Context { return r.context }, context)
}

// sendOf names a message by its link and descriptor.
type sendOf struct {
	in         *inbound
	descriptor int
}

// waitingAs returns the waiting message of a send, or nil.
func (e *Endpoint) waitingAs(s sendOf) *node[message] {
	return e.waitingBySend.oldest(&e.waiting, func(m *message) sendOf { return sendOf{m.in, m.Descriptor} }, s)
}

func (m *message) link() *inbound { return m.in }

// eachWaiting visits a link's waiting messages in order. The one visited may be removed.
func (e *Endpoint) eachWaiting(in *inbound, visit func(*node[message])) {
	if in.held > 0 {
		e.waitingByLink.search(&e.waiting, (*message).link, in, func(n *node[message]) step {
			visit(n)
			return pass
		})
	}
}

// unfetched returns a link's oldest waiting message whose body is still with its sender, or nil.
func (e *Endpoint) unfetched(in *inbound) (found *node[message]) {
	if in.held > 0 {
		e.unfetchedByLink.search(&e.waiting, (*message).link, in, func(n *node[message]) step {
			if n.value.Mode <= shm.Eager {
				return drop
			}
			found = n
			return stop
		})
	}
	return found
}
