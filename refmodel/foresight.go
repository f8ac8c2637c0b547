package refmodel

import "github.com/ofispec/ofispec/ofi"

// Foresight is what the rest of a history reveals about its posts, indexed by
// [Action.Fate]. It lets [State.Explain] skip hidden steps that the history is
// going to contradict. It never makes an illegal action legal, but if it is
// wrong, legal ones may be refused. Index 0 must stay zero.
type Foresight []Fate

// Fate is what becomes of one post.
type Fate struct {
	// Takes is how many messages have a Fate that names this receive.
	Takes uint32
	// Entry is the entry that carries this message, or nil if none is known to.
	// The fields below are about it.
	Entry *ofi.Entry
	// Receive is the index of the receive that it belongs to, or 0 if that is not known.
	Receive int32
	// Behind is how many slices are known to lie before this one in that receive.
	Behind uint32
	// Read identifies the read call, and Part the entry in it.
	Read, Part         int32
	ReadStart, ReadEnd int64
}

var unknownFate Fate

func (f Foresight) of(p *post) *Fate {
	if int(p.fate) >= len(f) {
		return &unknownFate
	}
	return &f[p.fate]
}

// allows reports whether m may claim r.
func (f Foresight) allows(m *message, r *receive) bool {
	fate := f.of(&m.post)
	switch e := fate.Entry; {
	case m.is(pardoned):
	case fate.Receive != 0:
		return fate.Receive == r.fate
	case e != nil && (e.Context != r.context || r.layout != nil && e.Err == ofi.OK && e.Len > 0 && !e.Offset.Present):
		return false
	}
	return r.layout != nil || f.of(&r.post).Takes == 0
}

// received reports whether m is known to be received, and so cannot be lost.
func (f Foresight) received(m *message) bool { return f.of(&m.post).Entry != nil }

// awaited reports whether accepting receive r is known to take another message.
func (f Foresight) awaited(r *receive) bool {
	takes := f.of(&r.post).Takes
	if l := r.layout; l != nil {
		return !l.lawless && l.count() < takes
	}
	return takes > 0
}

// narrow returns those of the offsets in r that agree with the fate.
func (a *Fate) narrow(offsets span, r *receive, cut bool) span {
	switch l := r.layout; {
	case a.Entry == nil || l != nil && l.lawless:
		return offsets
	case (a.Entry.Err == ofi.ErrTruncated) != cut || l != nil && l.count() < a.Behind:
		return span{1, 0}
	case l != nil && a.Entry.Offset.Present:
		return offsets.intersect(span{a.Entry.Offset.Value, a.Entry.Offset.Value})
	}
	return offsets
}

// readBefore reports whether a's entry is known to be read before b's.
func (a *Fate) readBefore(b *Fate) bool {
	return a.Entry != nil && b.Entry != nil && (a.ReadEnd < b.ReadStart || a.Read == b.Read && a.Part < b.Part)
}

// liesBefore reports whether a's slice is known to come before b's in one buffer.
func (a *Fate) liesBefore(b *Fate) bool {
	return a.Receive != 0 && a.Receive == b.Receive && a.Behind < b.Behind && a.Entry.Offset.Present
}
