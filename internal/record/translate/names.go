package translate

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
)

// A namer numbers the sends, and tells each entry which one it shows.
//
// It names an entry only if just one message in flight is like it. Which of several equals a receive took depends on the very rules
// that are on trial, so those entries stay unnamed, and the checker pairs them. A message that ends unseen, truncated or discarded,
// stays among its equals: that costs later names, and never makes a wrong one.
type namer struct {
	last   calls.MsgID
	equals map[envelope]equals
	// flying counts the messages in flight that agree in all but their bytes.
	flying map[envelope]int
}

// equals are messages in flight that their receiver cannot tell apart.
type equals struct {
	count int
	// name is 0 from the time that there are two until all have come.
	name calls.MsgID
}

// shows returns the facts, beside the hash, that each successful entry of an endpoint gives.
func (e *endpoint) shows() facts {
	return [...]facts{hook.FormatMsg: factLen, hook.FormatData: factLen | factData, hook.FormatTagged: factLen | factData | factTag}[min(e.format(), hook.FormatTagged)]
}

func (n *namer) name(s *step) {
	if m := s.sent; m.to != nil {
		n.last++
		if s.Msg = n.last; !m.to.blind() {
			n.send(m, s.Msg)
		}
	}
	for _, a := range s.arrivals {
		if a.entry != nil {
			n.receive(a.envelope, a.entry)
		}
	}
}

func (n *namer) send(m envelope, name calls.MsgID) {
	key := m.only(m.to.shows() | factHash)
	if n.equals[key].count > 0 {
		name = 0
	}
	n.equals[key] = equals{n.equals[key].count + 1, name}
	n.flying[m.only(m.to.shows())]++
}

func (n *namer) receive(m envelope, entry *calls.Entry) {
	if shown := m.to.shows(); !m.knows(shown) {
		bare := m
		bare.data = 0
		if n.flying[m.only(shown)] == 0 {
			m = bare
		} else if n.flying[bare.only(shown)] > 0 {
			return // the data that it holds without a flag may be its own or not
		}
	}
	key, outside := m.only(m.to.shows()|factHash), m.only(m.to.shows())
	like := n.equals[key]
	entry.Msg, entry.Corrupt = like.name, like.count == 0 && m.hash != 0 && n.flying[outside] > 0
	if like.count > 1 {
		n.equals[key] = equals{count: like.count - 1}
	} else {
		delete(n.equals, key)
	}
	takeOne(n.flying, outside)
}

// takeOne lowers a count, and keeps no key for a count of 0.
func takeOne(counts map[envelope]int, key envelope) {
	if n := counts[key]; n > 1 {
		counts[key] = n - 1
	} else {
		delete(counts, key)
	}
}
