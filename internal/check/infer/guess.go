package infer

import (
	"cmp"
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Messages that nothing tells apart are taken first in, first out. Only among
// those whose sends overlap is there a choice, and it goes to the most urgent.

// sendOf returns the message of a delivery, or the likeliest if it names none.
func (m *matcher) sendOf(entry *Op) *Op {
	if entry.Partner != nil {
		return entry.Partner
	}
	var best, urgent *Op
	for send := range m.candidates(entry) {
		if send == entry.prefers {
			return send
		}
		if best == nil || m.likelier(send, best) {
			best = send
		}
		if send == m.wanted || m.dueAt(send) != calls.Never && (urgent == nil || urgent != m.wanted && m.dueAt(send) < m.dueAt(urgent)) {
			urgent = send
		}
	}
	if urgent == nil || urgent == best {
		return best
	}
	return m.oldest(entry, urgent)
}

// oldest returns a send, or an earlier one of its sender that has to go first.
func (m *matcher) oldest(entry, send *Op) *Op {
	best, sent := send, m.earliest(send)
	for other := range m.candidates(entry) {
		if other.Endpoint == send.Endpoint && other.postedBy() < sent && (best == send || m.likelier(other, best)) {
			best = other
		}
	}
	return best
}

// candidates yields the first few sends that a delivery may be about.
func (m *matcher) candidates(entry *Op) iter.Seq[*Op] {
	const few = 31 // a heap's first slots hold its earliest, if not in order
	return func(yield func(*Op) bool) {
		r := entry.Post
		l := m.sends.items[m.Endpoint(r.To).filterKey(r.To, cmp.Or(entry.Peer, r.Peer), &r.Action)]
		if l == nil || m.first(&l.unpaired, isUnpaired).op == nil {
			return
		}
		for _, s := range l.unpaired[:min(few, len(l.unpaired))] {
			if send := s.op; send.Start <= m.now && isUnpaired(send) && agrees(entry, send) && !yield(send) {
				return
			}
		}
	}
}

// imagineEntry gives a receive that has no entry in sight the one that it would
// have had. It may have taken a message all the same, and so been in the way of others.
func (m *matcher) imagineEntry(r *Op) {
	entry := NewOp(&calls.Action{Op: calls.Read, Kind: ofi.EntryRecv, Flags: calls.Answered,
		Start: calls.Never, End: calls.Never, Endpoint: r.Endpoint, Peer: r.Peer, Context: r.Context})
	if entry.ID, entry.Post, entry.Imagined, entry.Unordered, r.Partner = r.ID, r, true, true, entry; r.Ignore == 0 {
		entry.Tag, entry.Flags = r.Tag, entry.Flags|r.Flags&calls.Tagged
	}
	m.unpaired.need(laneKey(r.Endpoint, r.Peer, &entry.Action)).push(r.End, entry)
}

// owe gives a delivery that has no send yet the next one, so that those after it keep their own.
func (m *matcher) owe(entry *Op) {
	now := m.now
	m.now = calls.Never
	if send := m.sendOf(entry); send != nil {
		set(&m.journal, &send.progress, claimed)
	}
	m.now = now
}

func agrees(entry, send *Op) bool {
	return entry.Imagined || (send.Len == entry.Len+entry.Overflow || entry.Err != ofi.OK && entry.Overflow == 0) &&
		(!entry.Is(calls.Tagged) || entry.Tag == send.Tag) && (entry.Msg == 0 || send.Msg == 0)
}

// likelier reports whether a is more likely than b to have been delivered first.
func (m *matcher) likelier(a, b *Op) bool {
	failed := func(send *Op) bool { return send.Final != nil && send.Final.Err == ofi.ErrCanceled }
	if failed(a) != failed(b) {
		return failed(b)
	}
	return ranked{a.postedBy(), a}.less(ranked{b.postedBy(), b})
}

// dueAt returns by when a send's own entry shows that it had claimed a receive.
func (m *matcher) dueAt(send *Op) int64 {
	if send.Final != nil && m.provesMatch(send.Final) {
		return send.Final.End
	}
	return calls.Never
}

// claimFor makes claims until a send has its own, of a receive begun by some time, and reports whether it has.
func (m *matcher) claimFor(send *Op, by int64) bool {
	for send.Partner == nil {
		best := ranked{rank: calls.Never}
		for _, from := range [...]calls.Name{calls.Nobody, send.Endpoint} {
			// An entry may leave out the tag, or give 0 for none.
			for _, tag := range [...]*calls.Action{&send.Action, {}, {Flags: calls.Tagged}} {
				if q := m.unpaired.items[laneKey(send.To, from, tag)]; q != nil {
					if next := m.first(q, isUnpaired); next.rank < best.rank && next.op.Post.Start <= by && send.Fits(&next.op.Post.Action) {
						best = next
					}
				}
			}
		}
		if best.op == nil || !m.claim(best.op) {
			return false
		}
	}
	return m.claim(send.Partner)
}
