package refmodel

import (
	"github.com/ofispec/ofispec/internal/hint"
	"github.com/ofispec/ofispec/ofi"
)

// foresight answers the search's questions about the history's future.
type foresight []hint.Fate

type fate hint.Fate

var unknownFate fate

func (f foresight) of(p *post) *fate {
	if int(p.fate) >= len(f) {
		return &unknownFate
	}
	return (*fate)(&f[p.fate])
}

// allows reports whether m may claim r.
func (f foresight) allows(m *message, r *receive) bool {
	own := f.of(&m.post)
	switch e := own.Entry; {
	case m.is(pardoned):
	case own.Receive != 0:
		return own.Receive == r.fate
	case e != nil && (e.Context != r.context || r.layout != nil && e.Err == ofi.OK && e.Len > 0 && !e.Offset.Present):
		return false
	}
	return r.layout != nil || f.of(&r.post).Takes == 0
}

// received reports whether m is known to be received, and so cannot be lost.
func (f foresight) received(m *message) bool { return f.of(&m.post).Entry != nil }

// awaited reports whether accepting receive r is known to take another message.
func (f foresight) awaited(r *receive) bool {
	takes := f.of(&r.post).Takes
	if l := r.layout; l != nil {
		return !l.lawless && l.count() < takes
	}
	return takes > 0
}

// narrow returns those of the offsets in r that agree with the fate.
func (a *fate) narrow(offsets span, r *receive, cut bool) span {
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
func (a *fate) readBefore(b *fate) bool {
	return a.Entry != nil && b.Entry != nil && (a.ReadEnd < b.ReadStart || a.Read == b.Read && a.Part < b.Part)
}

// liesBefore reports whether a's slice is known to come before b's in one buffer.
func (a *fate) liesBefore(b *fate) bool {
	return a.Receive != 0 && a.Receive == b.Receive && a.Behind < b.Behind && a.Entry.Offset.Present
}
