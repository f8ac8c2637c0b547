package infer

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// A notice and its put are each other's Partner. Puts with equal data are taken first in, first out.

// noticeLane is the puts to one endpoint whose notices show the same data, from one initiator or from any.
type noticeLane struct {
	puts queue
	// pending counts those from any that have had no notice. While it is tangled, there is no telling which those are.
	pending int
	tangled bool
	// shortest and longest bound the lengths of those.
	shortest, longest int
}

// notices counts those of an endpoint.
type notices struct {
	pendingNotices int
	notifiers      map[calls.Name]bool
	// strayNotices says that a notice may be in another lane than its put, and spareNotices that one need not come.
	strayNotices, spareNotices bool
	// NamelessNotices says that some notice has no sure Partner.
	NamelessNotices bool
}

func lacksNotice(put *Op) bool { return put.Partner == nil }

func (e *Endpoint) noticeKey(at, from calls.Name, data uint64) key {
	return keyOf(at, from, 0, e.bound.Shown(data))
}

func (p *Pairer) expectNotice(e, to *Endpoint, put *Op) {
	p.notices.need(to.noticeKey(put.To, put.Endpoint, put.Data)).puts.add(put.End, put, lacksNotice)
	l := p.notices.need(to.noticeKey(put.To, calls.Nobody, put.Data))
	l.puts.add(put.End, put, lacksNotice)
	if l.pending++; l.pending == 1 {
		l.shortest, l.longest = put.Len, put.Len
	}
	l.shortest, l.longest = min(l.shortest, put.Len), max(l.longest, put.Len)
	if to.pendingNotices++; to.notifiers == nil {
		to.notifiers = map[calls.Name]bool{}
	}
	to.notifiers[put.Endpoint] = true
	to.strayNotices = to.strayNotices || !to.opened || !e.opened || 8*e.bound.DataBytes() < to.bound.ShownBits()
	if contract.PromisesNotices(&e.bound, &to.bound) {
		p.noticesOwed++
	}
	to.spareNotices = to.spareNotices || put.Is(calls.Unreturned) || !contract.PromisesNotices(&e.bound, &to.bound)
	p.Guessing = p.Guessing || to.bound.RxCQData // it competes with messages, and no count allows for that
}

// mayNotify reports whether an entry may be a notice at an endpoint.
func (p *Pairer) mayNotify(at calls.Name, entry *Op) bool {
	e := p.Endpoint(at)
	if e.pendingNotices == 0 || entry.Err != ofi.OK || entry.Context != 0 && !e.bound.RxCQData {
		return false
	}
	l := p.notices.get(e.noticeKey(at, calls.Nobody, entry.Data))
	return l != nil && l.pending > 0 || e.strayNotices || e.closing
}

func (p *Pairer) pairNotice(e *Endpoint, notice *Op) {
	l := p.notices.need(e.noticeKey(notice.Endpoint, calls.Nobody, notice.Data))
	if l.pending == 0 {
		if e.NamelessNotices, e.spareNotices = true, true; !e.strayNotices {
			p.refute(notice, contract.RemoteData, "%v read a notice, but has already had that of every put with its data.")
		}
		return
	}
	if notice.Len != 0 && (notice.Len < l.shortest || notice.Len > l.longest) && !e.strayNotices {
		p.refute(notice, contract.RemoteData, "%v read a notice of %d bytes, but no put with its data has that length.", notice.Len)
	}
	put := likeliestPut(&p.notices.need(e.noticeKey(notice.Endpoint, notice.Peer, notice.Data)).puts, notice)
	if put == nil {
		put = likeliestPut(&l.puts, notice)
	}
	l.tangled = l.tangled || l.pending > 1
	put.Partner, notice.Partner, notice.Named = notice, put, !l.tangled && !e.strayNotices && !e.bound.RxCQData
	l.pending, e.pendingNotices, e.NamelessNotices = l.pending-1, e.pendingNotices-1, e.NamelessNotices || !notice.Named
	if l.tangled = l.tangled && l.pending > 0; contract.PromisesNotices(p.Endpoint(put.Endpoint).Bound(), &e.bound) {
		p.noticesOwed--
	}
}

// likeliestPut returns the first put that agrees with a notice and shows no sign of failing, or else the first, or nil.
func likeliestPut(puts *queue, notice *Op) *Op {
	const few = 31
	first := puts.first(lacksNotice).op
	best := ranked{rank: calls.Never}
	for _, r := range (*puts)[:min(few, len(*puts))] {
		put := r.op
		sound := put.Post != nil && (put.Final == nil || put.Final.Err == ofi.OK) || put.Len == 0
		if lacksNotice(put) && sound && (notice.Len == 0 || notice.Len == put.Len) && (best.op == nil || r.less(best)) {
			if best = r; put == first {
				break
			}
		}
	}
	if best.op != nil {
		return best.op
	}
	return first
}

// unnoticed returns an endpoint that is owed a notice at an idle, or Nobody.
func (p *Pairer) unnoticed() calls.Name {
	i := slices.IndexFunc(p.endpoints, func(e *Endpoint) bool {
		owed := e.pendingNotices > 0 && !e.strayNotices && !e.spareNotices && len(p.suspects) == 0 && !p.MayHoldAcks(e) && p.calm(e)
		for from := range e.notifiers {
			owed = owed && p.calm(p.Endpoint(from)) && !p.Endpoint(from).Cancels
		}
		return owed
	})
	return calls.Name(max(i, 0))
}

// Where notices keep the order of their puts, they show in which order overlapping puts took effect.

func (m *matcher) ordersNotice(put *Op) bool { return put.Notifies() && m.profile.OrderedEntries }

func (m *matcher) noticeLine(put *Op) *line {
	return m.sends.need(keyOf(put.To, put.Endpoint, firstMask+maxMasks, 0))
}

// foreseeNotice takes a put once it has begun, and again once it has its notice.
func (m *matcher) foreseeNotice(put *Op) {
	if put.arrived && put.Partner != nil {
		m.noticeLine(put).paired.add(put.postedBy(), put, awaitsClaim)
	}
}

// pullNotice places the posts that a notice needs, after the notices that must come before it.
func (m *matcher) pullNotice(notice *Op) {
	set(&m.journal, &notice.progress, claimed)
	if r := notice.Post; r != nil && !r.placed() {
		m.place(r, m.earliest(r))
	}
	put := notice.Partner
	if put == nil || put.placed() {
		return
	}
	l := m.noticeLine(put)
	earliest := func() int64 { return max(put.Start, min(l.floor, put.postedBy())) }
	for earlier := m.first(&l.paired, awaitsClaim); earlier.rank < earliest(); earlier = m.first(&l.paired, awaitsClaim) {
		set(&m.journal, &earlier.op.Partner.progress, claimed)
		m.pull(earlier.op.Partner)
	}
	m.place(put, earliest())
	set(&m.journal, &l.floor, max(l.floor, put.at))
}
