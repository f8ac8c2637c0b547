package linearizability

import (
	"cmp"
	"runtime"
	"slices"
	"sort"
	"sync"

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

// steer sets op.follows, and returns the deliveries that fit into the order, and why the others do not.
func steer(ops []*op, st *stories, profile refmodel.Profile) ([]delivery, []conflict) {
	ordered, conflicts := orderDeliveries(st, profile)
	orderPosts(ordered)
	orderBacklog(ops, st, ordered)
	if profile.OrderedEntries {
		orderProofs(st, profile)
	}
	for _, o := range ops {
		// Or a long read could end the post that had its context before.
		o.follows = cmp.Or(o.follows, st.post[o.id])
	}
	return ordered, conflicts
}

// orderPosts has each post follow the one before it in its class.
func orderPosts(ordered []delivery) {
	var lastReceive *op
	lastSend := map[ofi.Addr]*op{}
	for _, d := range ordered {
		if d.receive == nil {
			continue
		}
		if lastReceive != nil && classOf(lastReceive.call) != classOf(d.receive.call) {
			lastReceive = nil
			clear(lastSend)
		}
		if d.receive != lastReceive {
			d.receive.follows, lastReceive = lastReceive, d.receive
		}
		if d.send != nil {
			d.send.follows, lastSend[d.send.call.Endpoint] = lastSend[d.send.call.Endpoint], d.send
		}
	}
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

func orderDeliveries(st *stories, profile refmodel.Profile) ([]delivery, []conflict) {
	index, classes := map[class]int{}, [][]delivery{nil} // the first is for unknown receives
	for _, d := range st.deliveries {
		i := 0
		if d.receive != nil {
			key := classOf(d.receive.call)
			if i = index[key]; i == 0 {
				i, index[key], classes = len(classes), len(classes), append(classes, nil)
			}
		}
		classes[i] = append(classes[i], d)
	}
	var wg sync.WaitGroup
	conflicts := make([][]conflict, len(classes))
	for worker, workers := 0, min(runtime.GOMAXPROCS(0), len(classes)-1); worker < workers; worker++ {
		wg.Go(func() {
			for i := 1 + worker; i < len(classes); i += workers {
				s := newSorter(classes[i], st, profile)
				classes[i] = s.appendSorted(classes[i][:0])
				conflicts[i] = s.conflicts
			}
		})
	}
	wg.Wait()
	return slices.Concat(classes...), slices.Concat(conflicts...)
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
	readBy := map[*op]int64{} // of the deliveries that fit into no order
	for _, d := range slices.Backward(st.deliveries) {
		for _, post := range [...]*op{d.send, d.receive} {
			if post != nil && !placed[post.id] {
				readBy[post] = d.entry.end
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
			end, q := st.postedBy(o), queues[key]
			if read, ok := readBy[o]; ok {
				end = min(end, read)
			}
			if i := sort.Search(len(q), func(i int) bool { return q[i].start > end }); i > 0 {
				o.follows = q[i-1].post
			}
		}
	}
}
