package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// overrule carries out an excused action that the model has no place for, as
// nearly as it can, so that the calls after it can still be judged.
func (x *search) overrule(s State) {
	c := x.Call
	at := s.indexOf(c.Endpoint)
	if at < 0 || s.endpoints[at].life != live || len(c.Entries) == 0 || c.Entries[x.Part].Kind == ofi.EntrySend {
		x.accept(s)
		return
	}
	entry, e := &c.Entries[x.Part], s.endpoints[at]
	d := s.draft()
	ri := slices.IndexFunc(e.receives, func(r *receive) bool { return r.mayOwn(entry) })
	if ri >= 0 && carriesMessage(entry) {
		d.pardonDisplaced(at, ri, entry.Source)
	}
	if i := e.likeliestMessage(ri, entry); i >= 0 {
		if ri >= 0 {
			d.pardonOvertaken(spot{at, i}, ri)
		} else if own := max(e.holderOf(e.inbox[i]), e.nextReceive(i)); own >= 0 {
			d.editReceive(at, own).pardoned = true // the message may have used it up
		}
		d.unclaim(spot{at, i})
		d.editMessage(spot{at, i}).flags |= pardoned
		d.finishReceiving(spot{at, i})
	}
	switch {
	case ri < 0:
	case e.receives[ri].layout != nil && !entry.Releases():
		d.abandonLayout(at, ri)
	default:
		for i, m := range d.endpoints[at].inbox {
			if m.holder == e.receives[ri].serial {
				d.unclaim(spot{at, i})
			}
		}
		d.removeReceive(at, ri)
	}
	x.accept(d.State)
}

// likeliestMessage returns the message that an impossible entry most likely used up, or -1.
func (e *endpoint) likeliestMessage(ri int, entry *history.Entry) int {
	if ri >= 0 && entry.Msg == 0 {
		held := func(m *message) bool { return m.holder == e.receives[ri].serial }
		if i := slices.IndexFunc(e.inbox, held); i >= 0 && entry.Kind == ofi.EntryRecv {
			return i
		}
	}
	return slices.IndexFunc(e.inbox, func(m *message) bool {
		if !carriesMessage(entry) || m.stage >= seen || entry.Msg != 0 {
			return carriesMessage(entry) && m.stage < seen && m.id == entry.Msg
		}
		return (entry.Source == "" || entry.Source == m.from) && m.length == entry.Len+entry.Overflow
	})
}

// pardonDisplaced pardons the sender's message that should have been in receive ri.
func (d *draft) pardonDisplaced(at, ri int, sender ofi.Addr) {
	e := d.endpoints[at]
	r := e.receives[ri]
	if i := slices.IndexFunc(e.inbox, func(m *message) bool {
		return m.holder == r.serial || m.waiting() && m.from == sender && fits(m, &r.filter)
	}); i >= 0 {
		d.editMessage(spot{at, i}).flags |= pardoned
	}
}

// pardonOvertaken pardons what stood between the message at p and receive ri,
// which would otherwise be overtaken again by every later message.
func (d *draft) pardonOvertaken(p spot, ri int) {
	e, m := d.endpoints[p.at], d.message(p)
	for i, other := range e.inbox[:p.index] {
		if other.from == m.from && other.stage < seen && fits(other, &e.receives[ri].filter) {
			d.editMessage(spot{p.at, i}).flags |= pardoned
		}
	}
	for i, r := range e.receives[:ri] {
		if fits(m, &r.filter) {
			d.editReceive(p.at, i).pardoned = true
		}
	}
}

// unclaim returns the message at p to waiting, and frees what it had claimed.
func (d *draft) unclaim(p spot) {
	ri := d.endpoints[p.at].holderOf(d.message(p))
	if ri < 0 {
		return
	}
	m := d.editMessage(p)
	m.holder, m.slot, m.turn, m.stage = 0, 0, 0, min(m.stage, processed)
	m.flags &^= truncated | durable
	if r := d.editReceive(p.at, ri); r.layout != nil {
		d.abandonLayout(p.at, ri)
	} else {
		r.status = accepting
	}
}

func (d *draft) abandonLayout(at, ri int) {
	r := d.editReceive(at, ri)
	r.layout = r.layout.clone()
	r.layout.lawless = true
}
