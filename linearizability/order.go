package linearizability

import (
	"cmp"
	"slices"
	"sort"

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
	endpoint, peer ofi.Addr
	tag            ofi.Optional[uint64]
	ignore         uint64
	op             history.Op
}

func classOf(c *history.Call) class { return class{c.Endpoint, c.Peer, c.Tag, c.Ignore, c.Op} }

// steer sets op.follows, and returns the deliveries that fit into the order.
func steer(ops []*op, st *stories, profile refmodel.Profile) []delivery {
	ordered := orderDeliveries(st, profile)
	orderBacklog(ops, st, ordered)
	if profile.OrderedEntries {
		orderProofs(st, profile)
	}
	return ordered
}

// orderProofs keeps a send entry that proves a match behind the sends of the
// messages that are read earlier, since those must have matched earlier too.
func orderProofs(st *stories, profile refmodel.Profile) {
	latest := map[[2]ofi.Addr]*op{}
	for _, d := range st.deliveries {
		if d.send == nil {
			continue
		}
		pair := [2]ofi.Addr{d.send.call.Endpoint, d.entry.call.Endpoint}
		before, final := latest[pair], st.final[d.send.id]
		if before == nil || before.start < d.send.start {
			latest[pair] = d.send
		} else if final != nil && before.start <= final.end && provesMatch(d.send.call, final.entry(), profile) {
			final.follows = before
		}
	}
}

func orderDeliveries(st *stories, profile refmodel.Profile) []delivery {
	classes, ordered := map[class][]delivery{}, make([]delivery, 0, len(st.deliveries))
	for _, d := range st.deliveries {
		if d.receive == nil {
			ordered = append(ordered, d)
			continue
		}
		key := classOf(d.receive.call)
		classes[key] = append(classes[key], d)
	}
	for _, deliveries := range classes {
		ordered = newSorter(deliveries, st, profile).appendSorted(ordered)
	}
	return ordered
}

// orderBacklog puts each post that nothing is delivered from or to as far back
// in its class as its interval allows, where it is least in the way.
func orderBacklog(ops []*op, st *stories, ordered []delivery) {
	type place struct {
		post  *op
		start int64 // the latest start up to here
	}
	placed, loose := make([]bool, len(ops)), map[class][]*op{}
	for _, d := range ordered {
		for _, post := range [...]*op{d.send, d.receive} {
			if post != nil {
				placed[post.id] = true
			}
		}
	}
	earliest := int64(never)
	for _, o := range ops {
		if o.accepted() && !placed[o.id] {
			loose[classOf(o.call)], earliest = append(loose[classOf(o.call)], o), min(earliest, o.start)
		}
	}
	queues := map[class][]place{}
	for _, d := range ordered {
		for _, post := range [...]*op{d.send, d.receive} {
			if post == nil || post.end < earliest {
				continue
			}
			q, start := queues[classOf(post.call)], post.start
			if len(q) > 0 {
				start = max(start, q[len(q)-1].start)
			}
			queues[classOf(post.call)] = append(q, place{post, start})
		}
	}
	for key, posts := range loose {
		for _, o := range posts {
			end, q := o.end, queues[key]
			if final := st.final[o.id]; final != nil {
				end = min(end, final.end)
			}
			if i := sort.Search(len(q), func(i int) bool { return q[i].start > end }); i > 0 {
				o.follows = q[i-1].post
			}
		}
	}
}

type item struct {
	delivery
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
		if st.final[d.receive.id] != nil {
			it.ended = 1
		}
		if d.send != nil {
			sender, it.sent = d.send.call.Endpoint, d.send.end
			if final := st.final[d.send.id]; final != nil {
				if it.sent = min(it.sent, final.end); provesMatch(d.send.call, final.entry(), profile) {
					it.deadline = min(it.deadline, final.end)
				}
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
		byEntry = it.lane.entries.before(it.entry.start, spared)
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
	if blocker != nil && s.blocker(it, spare{item: blocker}) == nil {
		blocker.done = true
		return true
	}
	return blocker == nil
}

func (s *sorter) appendSorted(sorted []delivery) []delivery {
	var lastReceive *op
	for len(s.items) > 0 {
		for _, it := range s.nextReceive() {
			fits := !it.done && s.fits(it)
			if it.done = true; !fits {
				continue
			}
			sorted = append(sorted, it.delivery)
			if it.receive != lastReceive {
				it.receive.follows, lastReceive = lastReceive, it.receive
			}
			if it.send != nil {
				it.send.follows, it.lane.lastSend = it.lane.lastSend, it.send
			}
		}
		for len(s.items) > 0 && s.items[0].done {
			s.items = s.items[1:]
		}
	}
	return sorted
}
