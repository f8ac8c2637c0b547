package onesided

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// A program may post without end and never learn that anything has landed. When too many such transfers
// are held, they are abandoned: one write of unknown bytes stands for them in each of their regions, until an idle.

// maxBacklog is how many are too many. Up to twice as many are held.
const maxBacklog = 1 << 15

// boundBacklog deals with one more transfer in flight.
func (m *Monitor) boundBacklog(t *transfer) {
	if m.restStandsFor(t, t.region) {
		m.abandon(t)
		return
	}
	if m.grace--; m.grace > 0 {
		return
	}
	flying, unproved := 0, 0
	for _, l := range m.busy {
		l.flying = slices.DeleteFunc(l.flying, (*transfer).isSettled)
		for _, t := range l.flying {
			if flying++; m.mayAbandon(t) {
				unproved++
			}
		}
	}
	if m.grace = max(maxBacklog, flying-unproved, len(m.busy)); unproved < maxBacklog {
		return
	}
	for _, l := range m.busy {
		l.flying = slices.DeleteFunc(l.flying, func(t *transfer) bool {
			if m.mayAbandon(t) {
				m.abandon(t)
			}
			return t.isSettled()
		})
	}
}

// restStandsFor reports whether t is like those that its link has abandoned in a region. A write of its own would tell a reader nothing.
func (m *Monitor) restStandsFor(t *transfer, r *region) bool {
	return t.link != nil && t.link.rest != nil && t.link.restIn[r] && m.mayAbandon(t)
}

// mayAbandon reports whether t is an ordinary transfer that no entry of its own will speak for.
func (m *Monitor) mayAbandon(t *transfer) bool {
	from := t.link.from
	switch {
	case t.isSettled() || t.region == nil || t.astray || t.shaky || t.undefined() || t.rare != nil && t.sink != nil:
		return false
	case len(t.OneSided.Parts) > 0 || t.Is(calls.More) && t.End >= from.flush.start:
		return false
	case t.Is(calls.Quiet) || t.ended:
		return true
	}
	p := m.poolKey(from.queues[tx], tx, t.Context).pool()
	return p != nil && p.seen > 0
}

func (m *Monitor) abandon(t *transfer) {
	l, r := t.link, t.region
	if l.rest == nil {
		l.rest, l.restIn = newGroup(t), map[*region]bool{}
		l.rest.Op, l.rest.link, l.rest.astray, l.rest.Start = calls.Put, l, true, -1
		m.skip(&t.Action, "tens of thousands of transfers had shown no landing, which leaves their regions unknown until an idle")
	}
	if l.rest.End = max(l.rest.End, t.End); !l.restIn[r] {
		k := l.to.domain.key(t.OneSided.Remote.Key)
		l.restIn[r], k.flying = true, append(k.flying, l.rest)
		m.write(r.memory, &write{by: l.rest, span: r.whole()})
	}
	t.uncount()
	t.remoteCounter().loosen()
	t.regionCounter().loosen()
	if t.abandoned = true; t.stretch != nil {
		t.stretch.spoil()
	}
	m.settle(t)
}

// uncount stops waiting to learn how t counts at its own endpoint.
func (t *transfer) uncount() {
	if c := t.localCounter(); c != nil && !t.counted {
		if t.barred && t.successLands() {
			c.value.most--
		}
		c.strike(t)
		c.loosen()
	}
}

// loosen lets one post count either way, and at any time.
func (c *counter) loosen() {
	if c != nil {
		c.restless = true
		c.errors.allow(1)
	}
}

// shed keeps a pool whose entries are never all in from growing. It drops the
// oldest posts that no longer bear on memory, each with one of the entries that have come.
func (p *pool) shed(dropped func(*transfer)) {
	for p.seen > maxBacklog/32 {
		t := p.posts[0]
		if t.Op.OneSided() && !t.isSettled() || t.rare != nil && t.sink != nil {
			return
		}
		p.posts[0], p.posts, p.seen = nil, p.posts[1:], p.seen-1
		dropped(t)
	}
}

// stopAwaiting gives up on the entry of a post.
func (m *Monitor) stopAwaiting(t *transfer) {
	if t.shaky = t.shaky || t.Op == calls.Send; t.link != nil {
		t.uncount()
	}
	m.handBack(t)
}
