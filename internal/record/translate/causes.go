package translate

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// causes tells whether all that a step shows has happened yet, on whatever clock.
//
// Between clocks sends are at level inject, so nothing is ever too early: a message may be as slow as it likes. A step can only lack
// a cause. An entry needs its send, and also the sends that took the older receives which its message fits.
type causes struct {
	readers map[*process]*reader
	// flying counts the messages that were sent and not yet seen, under each of the views.
	flying map[envelope]flock
	// posted holds the receives whose messages have not been seen, oldest first, and ignores the masks that each endpoint has used.
	posted  map[filter][]*receive
	ignores map[*endpoint][]uint64

	opened, connected, gone map[*endpoint]bool
}

// A flock is some messages in flight.
type flock struct {
	count int
	from  *endpoint // nil if they are not all of one sender
}

// views are the sets of facts by which messages are counted. An entry needs one message under each view that it can fill in.
var views = [...]facts{
	0, factFrom, factTag, factTag | factFrom, factTag | factData, factTag | factLen,
	factLen | factHash, factTag | factData | factLen | factHash,
}

// A doubt is why a step waits. When all wait, the earliest of these is lifted first.
type doubt uint8

const (
	noDoubt doubt = iota
	// Nothing tells whose its message is, so the true one may be yet to come from another sender.
	anonymous
	// An earlier message of its sender, with another tag, may fit its receive too, and would have had to take some other.
	overtaking
	// It lacks the message of an older receive, or has an error that names no peer.
	noBystander
	noDeparture // the peer that its error names has not gone
	noLikeSend  // a send of the same tag is in flight, but it differs
	noSend
)

func newCauses(readers map[*process]*reader) *causes {
	return &causes{
		readers: readers, flying: map[envelope]flock{}, posted: map[filter][]*receive{}, ignores: map[*endpoint][]uint64{},
		opened: map[*endpoint]bool{}, connected: map[*endpoint]bool{}, gone: map[*endpoint]bool{},
	}
}

// note takes in a step that has been placed.
func (c *causes) note(s *step) {
	switch {
	case s.sent.to != nil:
		for _, view := range views {
			key := s.sent.only(view)
			f := c.flying[key]
			if f.count == 0 {
				f.from = s.sent.from
			} else if f.from != s.sent.from {
				f.from = nil
			}
			c.flying[key] = flock{f.count + 1, f.from}
		}
	case s.posted != nil:
		f := s.posted.filter
		if c.posted[f] = append(c.posted[f], s.posted); !slices.Contains(c.ignores[f.to], f.ignore) {
			c.ignores[f.to] = append(c.ignores[f.to], f.ignore)
		}
	case s.Op == calls.Open:
		c.opened[s.endpoint] = true
	case s.Op == calls.Connect:
		c.connected[s.endpoint], c.connected[s.peer] = true, true
	case s.Op == calls.Shutdown || s.Op == calls.Close || s.Op == calls.Crash:
		c.gone[s.endpoint] = true
	}
}

// admit returns what a step still lacks. It uses up the causes that are there, and may be called again.
func (c *causes) admit(s *step) doubt {
	for _, a := range s.arrivals {
		if d := c.hunch(a); d != noDoubt {
			return d
		} else if d := c.admitArrival(a); d != noDoubt {
			return d
		}
	}
	e := s.endpoint
	switch {
	case s.excused:
		return noDoubt
	case s.peer != nil && !c.opened[s.peer]:
		return noSend
	case (s.Op == calls.Send || s.Op == calls.Shutdown) && e.peer != nil && !c.connected[e]:
		return noSend
	}
	for _, peer := range s.departures {
		if peer == nil {
			return noBystander
		} else if !c.gone[peer] {
			return noDeparture
		}
	}
	return noDoubt
}

func (c *causes) admitArrival(a *arrival) doubt {
	if a.admitted {
		return noDoubt
	}
	if a.to != nil && !a.claimed {
		if d := c.lacks(a.envelope); d != noDoubt {
			return d
		}
		c.inferSource(a)
		for older := c.older(a); older != nil; older = c.older(a) {
			if !c.settle(older) {
				return noBystander
			}
		}
		// An older receive may have used up its equal.
		if d := c.lacks(a.envelope); d != noDoubt {
			return d
		}
	}
	c.use(a)
	return noDoubt
}

func (c *causes) lacks(m envelope) (d doubt) {
	for _, view := range views {
		if m.knows(view) && c.flying[m.only(view)].count == 0 {
			if d = noLikeSend; view&^(factTag|factFrom) == 0 {
				return noSend
			}
		}
	}
	return d
}

// hunch returns a doubt about an arrival whose message is there, and which may rest on another that cannot be named.
func (c *causes) hunch(a *arrival) doubt {
	if a.to == nil || a.claimed || a.admitted || a.waited || c.lacks(a.envelope) != noDoubt {
		return noDoubt
	}
	switch c.inferSource(a); {
	case a.from == nil:
		return anonymous
	case a.receive != nil && a.receive.ignore != 0 && c.flying[a.only(factFrom)].count > c.flying[a.only(factFrom|factTag)].count:
		return overtaking
	}
	return noDoubt
}

// inferSource names the sender of a message that did not say, if all like it are of one.
func (c *causes) inferSource(a *arrival) {
	for _, view := range views {
		if a.from == nil && a.knows(view) && (view&factData != 0 && a.flagged || view&factHash != 0 && a.hash != 0) {
			if a.from = c.flying[a.only(view)].from; a.from != nil {
				a.known |= factFrom
			}
		}
	}
}

// older returns a receive that was posted before that of an arrival, fits its message, and has not been accounted for.
func (c *causes) older(a *arrival) *receive {
	if a.receive == nil || !a.knows(factTag) {
		return nil
	}
	for _, ignore := range c.ignores[a.to] {
		for _, from := range [...]*endpoint{nil, a.from} {
			list := c.posted[filter{to: a.to, from: from, tagged: a.tagged, tag: a.tag &^ ignore, ignore: ignore}]
			if len(list) > 0 && list[0].end < a.receive.start {
				return list[0]
			}
		}
	}
	return nil
}

// settle admits, ahead of their time, the entries that a receive is going to have. It reports whether that was possible.
func (c *causes) settle(r *receive) bool {
	for more := true; more && !r.ended; {
		more = c.readers[r.to.process].readAhead()
	}
	for len(r.arrivals) > 0 {
		if c.admitArrival(r.arrivals[0]) != noDoubt {
			return false
		}
	}
	return r.ended
}

func (c *causes) use(a *arrival) {
	a.admitted = true
	for _, view := range views {
		// The peek that reserved a message has used up all but its bytes.
		if a.to != nil && !a.leaves && a.knows(view) && (!a.claimed || view&factHash != 0) {
			key := a.only(view)
			if f := c.flying[key]; f.count > 1 {
				c.flying[key] = flock{f.count - 1, f.from}
			} else {
				delete(c.flying, key)
			}
		}
	}
	if r := a.receive; r != nil && len(r.arrivals) > 0 {
		r.arrivals = r.arrivals[1:]
		c.retire(r.filter)
	}
}

// retire drops the oldest receives of a filter, as far as they are accounted for.
func (c *causes) retire(f filter) {
	list := c.posted[f]
	for len(list) > 0 && list[0].ended && len(list[0].arrivals) == 0 {
		list = list[1:]
	}
	if c.posted[f] = list; len(list) == 0 {
		delete(c.posted, f)
	}
}

// excuse lifts the doubt that admit last gave for a step, and no other.
func (c *causes) excuse(s *step, d doubt) {
	i := slices.IndexFunc(s.arrivals, func(a *arrival) bool { return !a.admitted })
	switch {
	case i < 0:
		s.excused = true
	case d == anonymous || d == overtaking:
		s.arrivals[i].waited = true
	default:
		c.use(s.arrivals[i])
	}
}
