package contract

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// giveWay makes the state agree with a receive entry that broke a rule. It
// pardons only what would otherwise show the same fault again.
func (j *judge) giveWay() {
	m, r := j.Post(j.Message), j.Post(j.Receive)
	switch {
	case j.Message == 0:
		j.loseDisplaced(r)
	case j.Receive == 0:
		if own := max(m.Holder, j.OldestReceive(m, 0, Bypassed)); own != 0 {
			j.set(own, Bypassed|Forgiven) // the message may have used it up
		}
		j.unclaim(j.Message)
	case m.Holder != j.Receive:
		j.forceClaim(m, r)
	}
	if j.Message != 0 && j.EarlierEntry(j.Message) != 0 {
		for h := range j.lists.All(key(turnList, m.At, m.From(), 0)) {
			if h == j.Message {
				break
			}
			j.set(h, Bypassed)
		}
	}
	if j.broken.Has(ReleaseLast) && r.Is(stretched) {
		j.set(j.Receive, jumbled) // more of its slices may be to come, in place of the gaps
	}
	if j.Message != 0 && j.a.Delivers() {
		j.posts.Edit(j.Message).flags &^= Lost
	}
}

// loseDisplaced gives up on the message that should have been in r.
func (j *judge) loseDisplaced(r *Post) {
	if !slices.ContainsFunc([]Rule{Payload, ErrorCause, Truncation, Cancel, Level}, j.broken.Has) {
		return
	}
	if h := j.displaced(r); h != 0 {
		if j.set(h, Bypassed|Forgiven); !r.Multi() {
			j.unclaim(h)
		}
	}
	if r.Multi() && j.a.Delivers() {
		j.set(j.Receive, jumbled)
	}
}

// forceClaim puts m into r, past whatever stood in the way.
func (j *judge) forceClaim(m, r *Post) {
	if m.Holder != 0 {
		j.unclaimBehind(m)
	}
	j.unclaim(j.Message)
	if other := j.lists.First(held(j.Receive)); other != 0 && !r.Multi() {
		j.unclaim(other)
	}
	for h := range j.Candidates(r.Call, m.From()) {
		if other := j.Post(h); !other.Before(m) {
			break
		} else if other.Call.Fits(r.Call) {
			j.set(h, Bypassed)
		}
	}
	for h := range j.Receives(r.At) {
		if older := j.Post(h); !older.Before(r) {
			break
		} else if older.Accepts(m) {
			j.set(h, Bypassed)
		}
	}
	offsets := Span{}
	if r.Multi() {
		offsets = j.Offsets(m, r, j.a.Overflow > 0)
		if j.a.Is(calls.HasOffset) {
			offsets = offsets.Intersect(Span{j.a.Offset, j.a.Offset})
		}
		if offsets.Hi = min(offsets.Hi, offsets.Lo); offsets.Empty() {
			j.set(j.Receive, jumbled)
			offsets = Span{}
		}
	}
	j.claim(j.Message, j.Receive, offsets)
}

// unclaimBehind undoes the claims of the messages that followed m from its sender, which assumed that m had kept its place.
func (j *judge) unclaimBehind(m *Post) {
	for _, h := range slices.Collect(j.Inbox(m.At)) {
		if later := j.Post(h); later.From() == m.From() && m.Before(later) && later.Holder != 0 && later.Stage < Seen && !j.Post(later.Holder).Multi() {
			j.unclaim(h)
		}
	}
}

// unclaim returns a message to waiting, and frees what it had claimed. Neither keeps its place in line.
func (s *State) unclaim(h Handle) {
	holder := s.Post(h).Holder
	if holder == 0 {
		return
	}
	s.leave(h, heldList|turnList|durableList)
	m, r := s.Post(h), s.posts.Edit(holder)
	if r.Multi() {
		r.flags |= jumbled
		s.readSlice(holder, m.slice, s.reported(m, r, &calls.Action{}))
	} else {
		r.Status, r.flags = Accepting, r.flags|Bypassed
		s.listAccepting(holder)
	}
	m.Holder, m.slice, m.Stage, m.flags = 0, 0, min(m.Stage, Processed), m.flags&^(Truncated|durable|unqueued|Expected)|Bypassed
	if !m.Is(Lost) {
		s.listWaiting(h)
	}
}
