package infer

import (
	"cmp"
	"slices"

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
	ready, all := m.candidates(entry)
	switch {
	case len(ready) == 0:
		return nil
	case len(ready) == 1:
		return ready[0]
	case slices.Contains(ready, entry.prefers):
		return entry.prefers
	}
	if entry.HidesLength() { // it agrees with every send, and is likeliest of one that cannot fit
		if i := slices.IndexFunc(ready, func(send *Op) bool { return send.Len > entry.Post.Len }); i >= 0 {
			return ready[i]
		}
	}
	// A send is as urgent as any that must wait for it.
	due := func(send *Op) int64 {
		if m.recalled(send) {
			return calls.Never
		}
		due := min(m.dueAt(send), calls.Never-1)
		for _, later := range all {
			if sentBefore(send, later) {
				due = min(due, m.dueAt(later))
			}
		}
		return due
	}
	return slices.MinFunc(ready, func(a, b *Op) int {
		return cmp.Or(cmp.Compare(due(a), due(b)), cmp.Compare(a.postedBy(), b.postedBy()), a.ID-b.ID)
	})
}

// recalled reports whether a send seems to have been lost to a cancel. Where errors are named freely, its entry alone does not say so.
func (m *matcher) recalled(send *Op) bool {
	return send.Final != nil && send.Final.Err == ofi.ErrCanceled && (m.profile.ExactErrors || send.Cancel != nil || send.Tangled)
}

func sentBefore(a, b *Op) bool { return a.Endpoint == b.Endpoint && a.postedBy() < b.Start }

// candidates returns the first few sends that agree with a delivery, and those of
// them that it can be about now. Both are good until the next call.
func (m *matcher) candidates(entry *Op) (ready, all []*Op) {
	const few = 127 // a heap's first slots hold its earliest, if not in order
	r := entry.Post.filter()
	from := cmp.Or(entry.Peer, r.Peer)
	q := m.line(entry, r, from)
	if q == nil || m.first(q, isUnpaired).op == nil {
		return nil, nil
	}
	ready, all = m.scratch[0][:0], m.scratch[1][:0]
	for _, s := range (*q)[:min(few, len(*q))] {
		if isUnpaired(s.op) && m.agrees(entry, s.op) && (from == calls.Nobody || s.op.Endpoint == from) {
			all = append(all, s.op)
		}
	}
	for _, send := range all {
		waits := func(earlier *Op) bool {
			return sentBefore(earlier, send) && !m.recalled(earlier)
		}
		if send.Start <= m.now && !slices.ContainsFunc(all, waits) {
			ready = append(ready, send)
		}
	}
	m.scratch = [2][]*Op{ready, all}
	return ready, all
}

// line returns the unpaired sends among whose first a delivery's own should be. That is the line of
// its filter if it has one sender, who keeps order. Otherwise any number of others may stand before it there.
func (m *matcher) line(entry, r *Op, from calls.Name) *queue {
	e, tag := m.Endpoint(r.Endpoint), &r.Action
	if r.Ignore != 0 {
		tag = &entry.Action
	}
	told := entry.Err == ofi.OK && !entry.Imagined && !entry.sizeless && (r.Ignore == 0 || entry.Is(calls.Tagged))
	if told && (from == calls.Nobody || !m.inOrder(from, r.Endpoint)) {
		if q := m.looks.get(e.lookKey(r.Endpoint, tag, &entry.Action)); q != nil && m.first(q, isUnpaired).op != nil {
			return q
		}
	}
	if l := m.sends.get(e.filterKey(r.Endpoint, from, &r.Action)); l != nil {
		return &l.unpaired
	}
	return nil
}

// lookKey names the messages to e with the tag of one action, and the length and CQ data of another.
func (e *Endpoint) lookKey(at calls.Name, tag, rest *calls.Action) key {
	k := keyOf(at, calls.Nobody, int(tag.Flags&calls.Tagged), tag.Tag).with(ofi.Context(rest.Len))
	if e.bound.Format.Holds(calls.FormatData) {
		k.Value += rest.Data << (64 - 8*min(e.bound.DataBytes(), 2)) // enough to tell ranks apart
	}
	return k
}

// imagineEntry gives a receive that has no entry in sight the one that it would
// have had. It may have taken a message all the same, and so been in the way of others.
func (m *matcher) imagineEntry(r *Op) {
	entry := NewOp(&calls.Action{Op: calls.Read, Kind: ofi.EntryRecv, Flags: calls.Answered,
		Start: calls.Never, End: calls.Never, Endpoint: r.Endpoint, Peer: r.Peer, Context: r.Context})
	if entry.ID, entry.Post, entry.Imagined, entry.Unordered, r.Partner = r.ID, r, true, true, entry; r.Ignore == 0 {
		entry.Tag, entry.Flags = r.Tag, entry.Flags|r.Flags&calls.Tagged
	}
	m.unpaired.need(laneKey(r.Endpoint, r.Peer, &entry.Action)).add(r.End, entry, isUnpaired)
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

func (m *matcher) agrees(entry, send *Op) bool {
	return entry.Imagined || (entry.sizeless || send.Len == entry.Len+entry.Overflow || entry.HidesLength()) &&
		(!entry.Is(calls.Tagged) || entry.Tag == send.Tag) && (entry.Msg == 0 || send.Msg == 0) &&
		(!entry.Is(calls.HasData) || m.Endpoint(send.Endpoint).bound.Carries(&m.Endpoint(send.To).bound.Terms, send.CQData(), entry.CQData()))
}

// dueAt returns by when a send's own entry shows that it had claimed a receive.
func (m *matcher) dueAt(send *Op) int64 {
	if send == m.wanted {
		return m.now
	}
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
				if q := m.unpaired.get(laneKey(send.To, from, tag)); q != nil {
					if next := m.first(q, isUnpaired); next.rank < best.rank && next.op.Post.Start <= by && send.Fits(&next.op.Post.Action) {
						best = next
					}
				}
			}
		}
		if best.op != nil {
			best.op = cmp.Or(m.nextInto(best.op.Post), best.op) // the slices of one buffer rank alike, but claim in order
		}
		if best.op == nil || send.progress == claimed || !m.claim(best.op) || best.op.Partner == nil && send.Partner == nil {
			return false
		}
	}
	return m.claim(send.Partner)
}
