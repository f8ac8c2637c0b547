package translate

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// A namer numbers the sends, and tells each entry which one it shows.
//
// It names an entry only if just one message in flight is like it. Which of several equals a receive took depends on the very rules
// that are on trial, so those entries stay unnamed, and the checker pairs them. A message that ends unseen, truncated or discarded,
// stays among its equals: that costs later names, and never makes a wrong one.
type namer struct {
	world  *world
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

// outside returns the key of the messages whose entries agree with that of m, at an endpoint whose entries have a length.
func (m envelope) outside() envelope {
	shown := factLen
	if m.to.format() >= hook.FormatData {
		shown |= factData
	}
	if m.to.format() >= hook.FormatTagged {
		shown |= factTag
	}
	key := m.only(shown)
	key.flagged = m.flagged && key.knows(factData)
	return key
}

func (n *namer) name(s *step) {
	if s.sent.to != nil {
		n.world.Messages++
		s.Msg = calls.MsgID(n.world.Messages)
		n.send(s.sent, s.Msg)
	}
	for _, a := range s.arrivals {
		if a.to == nil || !a.knows(factLen) {
			continue
		}
		switch key, ok := n.find(a.envelope); {
		case !ok:
		case a.entry != nil:
			n.receive(key, a)
		case s.Op == calls.Peek && key.flagged && !a.flagged:
			// rxm and rxd 1.17 do this for every MPI_Probe. A finding for each would end the check at the hundredth.
			s.Found.Data = ofi.Some(key.data)
			n.world.omit("FI_REMOTE_CQ_DATA on the answer to a peek", unflagged)
		}
	}
}

func (n *namer) send(m envelope, name calls.MsgID) {
	if m.to.format() < hook.FormatMsg {
		return
	}
	key := m.outside()
	if n.flying[key]++; m.to.blind() {
		return
	}
	if key.hash = m.hash; n.equals[key].count > 0 {
		name = 0
	}
	n.equals[key] = equals{n.equals[key].count + 1, name}
}

// find returns the key of the message that an entry shows, if that is clear. One with no flag for CQ data may hold some all the same.
func (n *namer) find(m envelope) (key envelope, ok bool) {
	if m.flagged || m.to.format() < hook.FormatData {
		return m.outside(), true
	}
	m.flagged = true
	with := m.outside()
	m.flagged, m.data = false, 0
	if n.flying[with] == 0 {
		return m.outside(), true
	}
	return with, n.flying[m.outside()] == 0
}

func (n *namer) receive(key envelope, a *arrival) {
	flying := n.flying[key]
	if n.flying[key]--; flying <= 1 {
		delete(n.flying, key)
	}
	if !a.knows(factHash) {
		return
	}
	key.hash = a.hash
	like := n.equals[key]
	a.entry.Msg, a.entry.Corrupt = like.name, like.count == 0 && a.hash != 0 && flying > 0
	if like.count > 1 {
		n.equals[key] = equals{count: like.count - 1}
	} else {
		delete(n.equals, key)
	}
}
