package linearizability

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Two overlapping posts may take effect in either order, but the wrong one shows
// only when their entries are read, a backlog later. By then a plain search has
// made many more such choices, and must undo them all.
//
// Among receives with one filter, though, receives, each sender's messages and
// (in strict) their entries all keep the same order. So the order can be worked
// out beforehand, as a topological sort of the deliveries under all three sets of
// intervals. It only steers the search for a witness; no refutation relies on it.

type class struct {
	endpoint, from ofi.Addr
	tag            ofi.Optional[uint64]
	ignore         uint64
}

// orderDeliveries sets op.follows, and returns the deliveries that fit into the order.
func orderDeliveries(st *stories, profile refmodel.Profile) []delivery {
	classes := map[class][]delivery{}
	for _, d := range st.deliveries {
		c := d.receive.call
		key := class{c.Endpoint, c.Peer, c.Tag, c.Ignore}
		classes[key] = append(classes[key], d)
	}
	ordered := make([]delivery, 0, len(st.deliveries))
	for _, deliveries := range classes {
		ordered = newSorter(deliveries, st, profile).appendSorted(ordered)
	}
	return ordered
}

type item struct {
	delivery
	deadline int64 // by when the message had claimed its receive
	lane     *lane
	after    *item // the item before it in the same read and lane
	done     bool
}

// lane holds one sender's items.
type lane struct {
	sends, entries frontier
	lastSend       *op
	lastRead       *item
}

// frontier gives the item whose interval ends first among those not yet done.
type frontier struct {
	items []*item
	end   func(*item) int64
}

func (f *frontier) sort() {
	slices.SortFunc(f.items, func(a, b *item) int { return cmp.Compare(f.end(a), f.end(b)) })
}

// before returns an item that ends before t, other than spared, or nil.
func (f *frontier) before(t int64, spared *item) *item {
	for len(f.items) > 0 && f.items[0].done {
		f.items = f.items[1:]
	}
	for _, it := range f.items {
		if f.end(it) >= t {
			break
		}
		if !it.done && it != spared {
			return it
		}
	}
	return nil
}

type sorter struct {
	items               []*item // by receive, then by offset
	receives, deadlines frontier
	orderedEntries      bool
}

// newSorter takes deliveries in the order of their entries' deadlines.
func newSorter(deliveries []delivery, st *stories, profile refmodel.Profile) *sorter {
	s := &sorter{orderedEntries: profile.OrderedEntries, items: make([]*item, len(deliveries))}
	store, lanes := make([]item, len(deliveries)), map[ofi.Addr]*lane{}
	for i, d := range deliveries {
		it, sender := &store[i], d.entry.entry().Source
		*it, s.items[i] = item{delivery: d, deadline: d.entry.end}, it
		if d.send != nil {
			sender = d.send.call.Endpoint
			if final := st.final[d.send.id]; final != nil && provesMatch(d.send.call, final.entry(), profile) {
				it.deadline = min(it.deadline, final.end)
			}
		}
		if it.lane = lanes[sender]; it.lane == nil {
			it.lane = &lane{sends: frontier{end: func(it *item) int64 { return it.send.end }},
				entries: frontier{end: func(it *item) int64 { return it.entry.end }}}
			lanes[sender] = it.lane
		}
		if d.send != nil {
			it.lane.sends.items = append(it.lane.sends.items, it)
		}
		if last := it.lane.lastRead; s.orderedEntries && last != nil && last.entry.call == d.entry.call {
			it.after = last
		}
		it.lane.lastRead, it.lane.entries.items = it, append(it.lane.entries.items, it)
	}
	for _, l := range lanes {
		l.sends.sort()
	}
	s.deadlines = frontier{slices.Clone(s.items), func(it *item) int64 { return it.deadline }}
	slices.SortStableFunc(s.items, func(a, b *item) int {
		return cmp.Or(cmp.Compare(a.receive.id, b.receive.id), cmp.Compare(sliceStart(a.entry), sliceStart(b.entry)),
			cmp.Compare(min(a.entry.entry().Len, 1), min(b.entry.entry().Len, 1)))
	})
	s.receives = frontier{slices.Clone(s.items), func(it *item) int64 { return it.receive.end }}
	s.receives.sort()
	s.deadlines.sort()
	return s
}

func sliceStart(o *op) int64 {
	if offset := o.entry().Offset; offset.Present {
		return int64(offset.Value)
	}
	return never
}

func provesMatch(send *history.Call, entry *history.Entry, profile refmodel.Profile) bool {
	return entry.Err == ofi.OK && (send.Level >= ofi.LevelMatch || send.Level == ofi.LevelDelivery && profile.DeliveryMatches)
}

// blocker returns an item, other than spared, that must come before it, or nil.
func (s *sorter) blocker(it, spared *item) *item {
	ready := it.receive.start
	var bySend, byEntry *item
	if it.send != nil {
		ready = max(ready, it.send.start)
		bySend = it.lane.sends.before(it.send.start, spared)
	}
	if it.after != nil && !it.after.done && it.after != spared {
		byEntry = it.after
	} else if s.orderedEntries {
		byEntry = it.lane.entries.before(it.entry.start, spared)
	}
	return cmp.Or(bySend, byEntry, s.deadlines.before(ready, spared))
}

// next returns an item that nothing has to precede. If the intervals contradict
// each other it returns the likely culprit instead, and false.
func (s *sorter) next() (*item, bool) {
	var previous *op
	for _, it := range s.items {
		if it.done || it.receive == previous {
			continue
		}
		if s.receives.before(it.receive.start, nil) != nil {
			break
		}
		if previous = it.receive; s.blocker(it, nil) == nil {
			return it, true
		}
	}
	first := s.items[0]
	if lone := s.blocker(first, nil); lone != nil && s.blocker(first, lone) == nil {
		return lone, false
	}
	return first, false
}

func (s *sorter) appendSorted(sorted []delivery) []delivery {
	var lastReceive *op
	for len(s.items) > 0 {
		it, fits := s.next()
		for it.done = true; len(s.items) > 0 && s.items[0].done; {
			s.items = s.items[1:]
		}
		if !fits {
			continue
		}
		sorted = append(sorted, it.delivery)
		if it.receive != lastReceive && it.receive.follows == nil && (lastReceive == nil || lastReceive.follows != it.receive) {
			it.receive.follows, lastReceive = lastReceive, it.receive
		}
		if it.send != nil {
			it.send.follows, it.lane.lastSend = it.lane.lastSend, it.send
		}
	}
	return sorted
}
