package linearizability

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// item is a delivery being sorted.
type item struct {
	delivery
	readFrom int64 // from when its entry can have been read
	sent     int64 // by when the send had taken effect
	deadline int64 // by when the message had claimed its receive
	lane     *lane
	after    *item // the item before it in the same read and lane
	ended    uint8 // 1 if its receive has a final entry
	done     bool
}

// lane holds one sender's items.
type lane struct {
	sends, entries frontier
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

// spare names items to be passed over: one, and all those in a receive.
type spare struct {
	item    *item
	receive *op
}

func (sp spare) blocks(it *item) bool { return !it.done && it != sp.item && it.receive != sp.receive }

// before returns an item that ends before t, or nil.
func (f *frontier) before(t int64, spared spare) *item {
	for len(f.items) > 0 && f.items[0].done {
		f.items = f.items[1:]
	}
	for _, it := range f.items {
		if f.end(it) >= t {
			break
		}
		if spared.blocks(it) {
			return it
		}
	}
	return nil
}

// conflict is two deliveries, each of which has to come before the other.
type conflict [2]delivery

// sorter finds an order for the deliveries of one class that all their intervals allow.
type sorter struct {
	items               []*item // by receive, then by offset
	receives, deadlines frontier
	orderedEntries      bool
	conflicts           []conflict
}

// newSorter takes deliveries in the order of their entries' deadlines.
func newSorter(deliveries []delivery, st *stories, profile refmodel.Profile) *sorter {
	s := &sorter{orderedEntries: profile.OrderedEntries, items: make([]*item, len(deliveries))}
	store, lanes := make([]item, len(deliveries)), map[ofi.Addr]*lane{}
	for i, d := range deliveries {
		it, sender := &store[i], d.entry.entry().Source
		*it, s.items[i] = item{delivery: d, deadline: d.entry.end, readFrom: d.entry.start}, it
		if st.final[d.receive.id] != nil {
			it.ended = 1
		}
		if d.send != nil {
			sender, it.sent = d.send.call.Endpoint, st.postedBy(d.send)
			if final := st.final[d.send.id]; final != nil && provesMatch(d.send.call, final.entry(), profile) {
				it.deadline = min(it.deadline, final.end)
			}
		}
		if it.lane = lanes[sender]; it.lane == nil {
			it.lane = &lane{sends: frontier{end: func(it *item) int64 { return it.sent }},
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
	for i, it := range s.items {
		// A release is read after the other slices of its buffer.
		for k := i - 1; k >= 0 && it.entry.entry().Release && s.items[k].receive == it.receive; k-- {
			it.readFrom = max(it.readFrom, s.items[k].entry.start)
		}
	}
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

// blocker returns an item that must come before it, or nil.
func (s *sorter) blocker(it *item, spared spare) *item {
	ready := it.receive.start
	var bySend, byEntry *item
	if it.send != nil {
		ready = max(ready, it.send.start)
		bySend = it.lane.sends.before(it.send.start, spared)
	}
	if it.after != nil && spared.blocks(it.after) {
		byEntry = it.after
	} else if s.orderedEntries {
		byEntry = it.lane.entries.before(it.readFrom, spared)
	}
	return cmp.Or(bySend, byEntry, s.deadlines.before(ready, spared))
}

// nextReceive returns the items of the receive that comes next: of those that
// nothing else has to precede, the one that is read first.
func (s *sorter) nextReceive() []*item {
	var candidates [][]*item
	for rest := s.items; len(rest) > 0 && s.receives.before(rest[0].receive.start, spare{}) == nil; {
		n := 1
		for n < len(rest) && rest[n].receive == rest[0].receive {
			n++
		}
		if slices.ContainsFunc(rest[:n], func(it *item) bool { return !it.done }) {
			candidates = append(candidates, rest[:n])
		}
		rest = rest[n:]
	}
	if len(candidates) > 1 {
		// A buffer that is never released can have none after it.
		slices.SortFunc(candidates, func(a, b []*item) int {
			return cmp.Or(cmp.Compare(b[0].ended, a[0].ended), byDeadline(a[0].entry, b[0].entry))
		})
		for _, items := range candidates {
			if !slices.ContainsFunc(items, func(it *item) bool { return !it.done && s.blocker(it, spare{receive: it.receive}) != nil }) {
				return items
			}
		}
	}
	return candidates[0]
}

// fits reports whether it can come next. Where the intervals contradict each
// other, the provider is at fault, and the likely culprit is left out.
func (s *sorter) fits(it *item) bool {
	blocker := s.blocker(it, spare{})
	if blocker == nil {
		return true
	}
	s.conflicts = append(s.conflicts, conflict{it.delivery, blocker.delivery})
	blocker.done = s.blocker(it, spare{item: blocker}) == nil
	return blocker.done
}

func (s *sorter) appendSorted(sorted []delivery) []delivery {
	for len(s.items) > 0 {
		for _, it := range s.nextReceive() {
			fits := !it.done && s.fits(it)
			if it.done = true; fits {
				sorted = append(sorted, it.delivery)
			}
		}
		for len(s.items) > 0 && s.items[0].done {
			s.items = s.items[1:]
		}
	}
	return sorted
}
