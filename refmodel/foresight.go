package refmodel

import "github.com/ofispec/ofispec/ofi"

// Foresight is what the rest of a history reveals about its posts, indexed by
// [Action.Fate]. It lets [State.Explain] skip hidden steps that the history is
// going to contradict. It never makes an illegal action legal, but if it is
// wrong, legal ones may be refused. Index 0 must stay zero.
type Foresight []Fate

// Fate is what becomes of one post.
type Fate struct {
	// Receive is the index of the receive that gets this message, or 0 if that
	// is not known. The fields below describe the entry that says so.
	Receive   int32
	Truncated bool
	// Spoken says of a plain receive that some message's Fate names it.
	Spoken bool
	// Read identifies the read call, and Part the entry in it.
	Read, Part         int32
	ReadStart, ReadEnd int64
	Offset             ofi.Optional[int]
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
	if into := f.of(&m.post).Receive; into != 0 && !m.is(pardoned) {
		return into == r.fate
	}
	return !f.of(&r.post).Spoken
}

// awaited reports whether a waiting message is known to go to r.
func (f Foresight) awaited(e *endpoint, r *receive) bool {
	for _, m := range e.inbox {
		if r.fate != 0 && m.waiting() && !m.is(pardoned) && f.of(&m.post).Receive == r.fate {
			return true
		}
	}
	return false
}

// readBefore reports whether a's entry is known to be read before b's.
func (a *Fate) readBefore(b *Fate) bool {
	return a.Receive != 0 && b.Receive != 0 && (a.ReadEnd < b.ReadStart || a.Read == b.Read && a.Part < b.Part)
}

// liesBefore reports whether a's slice is known to come before b's in one buffer.
func (a *Fate) liesBefore(b *Fate) bool {
	return a.Receive != 0 && a.Receive == b.Receive && a.Offset.Present && b.Offset.Present &&
		a.Offset.Value < b.Offset.Value
}
