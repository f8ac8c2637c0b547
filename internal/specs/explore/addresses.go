package explore

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

const (
	vector  = "table"
	noIndex = 9 // NoIndex in Addresses.tla
)

// addresses drives Addresses.tla.
func addresses(d *driver) {
	modes := d.words("Modes", "inject", "quiet")
	d.assume(d.strict || !slices.Contains(modes, "quiet"), "the mode quiet needs the strict profile here")
	d.open(ofi.Config{})
	d.openBound(a, history.Binding{AV: vector})
	d.openBound(b, history.Binding{AV: vector})
	d.setUp(insertion(b, 0))

	for m := range upTo(d.sends) {
		for _, mode := range modes {
			d.offerSend(m, history.Call{Len: 1, Level: ofi.LevelTransmit, Inject: true, Quiet: mode == "quiet"}, "", mode).logged()
		}
		for _, entry := range d.offerSendEntries(m, ofi.Context(m)) {
			entry.and(func(s *state) bool { return m <= int(s.sent) })
		}
	}
	for r := range upTo(d.receives) {
		for _, filter := range d.words("Filters", "any", "from-A") {
			if filter == "any" {
				d.offerRecv(r, history.Call{Len: 1}, filter)
			} else {
				directed := d.offerRecv(r, history.Call{Len: 1, Peer: a}, filter).logged()
				directed.careful, directed.story = true, fmt.Sprintf("B posts receive %d, for A's messages.", r)
			}
		}
		d.offerFailures(r)
		for m := range upTo(d.sends) {
			d.offerMessage(a, messageEntry(r, m, 1, 1))
		}
	}
	d.offerChanges(a)
	d.offerChanges(b)
	d.offerIdle()

	addressRules(d)
	changes := d.number("Changes", 0, maxPosts)
	d.witness(changes > 0, "MessageLost", func(s *state) bool {
		return s.someSend(func(m *sendLog) bool { return m.marks.has(lost) })
	})
	d.witness(changes > 1 && d.sends > 1 && d.receives > 0, "PeerReachedAgain", func(s *state) bool {
		return s.received(2) && s.send(1).marks.has(lost) && !s.removedSince(slices.Index(s.did, s.send(2).post), a, b)
	})
}

func insertion(peer ofi.Addr, index int) history.Call {
	call := history.Call{Op: history.Insert, AV: vector, Peer: peer}
	if index != noIndex {
		call.Index = ofi.Some(uint64(index))
	}
	return call
}

// offerChanges offers the inserts of a peer, and its removal while it is present.
func (d *driver) offerChanges(peer ofi.Addr) {
	most := d.number("Changes", 0, maxPosts)
	offer := func(call history.Call, name, story string) *move {
		return d.add(move{label: name, story: story, call: &call, careful: true, when: func(s *state) bool {
			return s.countCalls(func(c *history.Call) bool { return c.AV != "" }) < most
		}})
	}
	for _, index := range d.numbers("Indices", 0, noIndex) {
		story := fmt.Sprintf("%s is inserted, at index %d.", peer, index)
		if index == noIndex {
			story = fmt.Sprintf("%s is inserted, at no known index.", peer)
		}
		offer(insertion(peer, index), label("insert", peer, index), story).logged()
	}
	failure := insertion(peer, noIndex)
	failure.Result = ofi.ErrIO
	offer(failure, label("insert", peer, "fails"), fmt.Sprintf("The insert of %s fails.", peer)).
		and(func(s *state) bool { return !s.tableAfter(len(s.did)).has(peer) }).
		also(func(l *log) { l.notes[noteRefusal] |= bit(l.tableAfter(len(l.did)).removed(peer)) })
	offer(history.Call{Op: history.Remove, AV: vector, Peer: peer}, label("remove", peer), fmt.Sprintf("%s is removed.", peer)).
		and(func(s *state) bool { return s.tableAfter(len(s.did)).has(peer) }).logged()
}

// table holds the index of each peer that was ever inserted, and removedIndex once it has been removed.
type table map[ofi.Addr]int

const removedIndex = -1

func (t table) removed(peer ofi.Addr) bool { return t[peer] == removedIndex }

func (t table) has(peer ofi.Addr) bool {
	index, inserted := t[peer]
	return inserted && index != removedIndex
}

// tableAfter returns the table as the first n logged calls left it.
func (l *log) tableAfter(n int) table {
	t := table{b: 0}
	for _, m := range l.did[:n] {
		switch c := m.call; {
		case c.Op == history.Remove:
			t[c.Peer] = removedIndex
		case c.Op == history.Insert && c.Index.Present:
			t[c.Peer] = int(c.Index.Value)
		case c.Op == history.Insert:
			t[c.Peer] = noIndex
		}
	}
	return t
}

func (t table) lowestFree() uint64 {
	taken, lowest := slices.Collect(maps.Values(t)), 0
	for slices.Contains(taken, lowest) {
		lowest++
	}
	return uint64(lowest)
}

// removedSince reports whether one of these peers stood removed at did[i], or has been since.
func (l *log) removedSince(i int, peers ...ofi.Addr) bool {
	for n := i; n <= len(l.did); n++ {
		if slices.ContainsFunc(peers, l.tableAfter(n).removed) {
			return true
		}
	}
	return false
}

func addressRules(d *driver) {
	sources := []ofi.Addr{a} // whose removal may disturb their messages
	if d.strict {
		sources = nil
	}
	d.invariants["Address"] = func(s *state) bool {
		indexed, exposed := true, 0
		for i, m := range s.did {
			switch c := m.call; {
			case c.Op == history.Insert:
				if indexed = indexed && c.Index.Present; indexed && c.Index.Value != s.tableAfter(i).lowestFree() {
					return false
				}
			case c.Op != history.Send:
			case s.removedSince(i, b) || s.removedSince(i, sources...):
				exposed++
			case s.send(int(c.Msg)).outcome != ofi.OK:
				return false
			}
		}
		good := s.entries(func(e *history.Entry) bool { return e.Err == ofi.OK })
		return s.notes[noteRefusal] == 0 && len(s.got)-good <= exposed &&
			(good >= int(s.sent)-exposed || len(s.got) == int(s.posted) || !s.isIdle())
	}
	d.invariants["AddressInUse"] = func(s *state) bool {
		for i, m := range s.did {
			c, present := m.call, s.tableAfter(i).has(m.call.Peer)
			owed := c.Op == history.Send && s.send(int(c.Msg)).unanswered() && !s.removedSince(i, sources...) ||
				c.Op == history.Recv && !s.ended(int(c.Context))
			if present == (c.Op == history.Insert) || owed && s.removedSince(i, c.Peer) {
				return false
			}
		}
		return true
	}
}
