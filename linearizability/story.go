package linearizability

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/hint"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// stories ties together the ops that tell of one post or one message, using
// nothing but contexts and message ids.
type stories struct {
	// post gives, by op id, the post that an entry belongs to, if it can be told.
	post []*op
	// final gives, by op id, the final entry of a post.
	final []*op
	// doubtful marks, by op id, the posts whose entries are only a good guess.
	doubtful []bool
	// knots are the pairs of posts that may have each other's entries.
	knots [][2]*op
	// deliveries are in the order of their entries' deadlines.
	deliveries []delivery
	// obscure holds the endpoints with a receive entry that names no message.
	obscure map[ofi.Addr]bool
	// named holds the messages that an entry names outside any delivery.
	named map[history.MsgID]bool
}

// delivery is an entry that carries a message, with its send and its receive if they can be told.
type delivery struct {
	send, receive, entry *op
	// guessed says that the entry names no message, and send is only the likeliest.
	guessed bool
}

type chainKey struct {
	endpoint ofi.Addr
	context  ofi.Context
	sends    bool
}

// chain is the posts of one kind that share an endpoint and a context. Where
// each ends before the next begins, the k-th final entry is that of the k-th post.
type chain struct {
	head, tail *op
	ended      *op  // the post before head
	tangled    bool // the context is repeated, so no entry can be told from another
}

func readStories(ops []*op, lives lifetimes, profile refmodel.Profile) *stories {
	st := &stories{post: make([]*op, len(ops)), final: make([]*op, len(ops)),
		doubtful: make([]bool, len(ops)), obscure: map[ofi.Addr]bool{}, named: map[history.MsgID]bool{}}
	next := make([]*op, len(ops))
	index := make(map[chainKey]int32, len(ops)/2)
	sends := make(map[history.MsgID]*op, len(ops)/4)
	var chains []chain
	var entries []*op
	for _, o := range ops {
		c := o.call
		if o.entry() != nil {
			entries = append(entries, o)
		}
		if !o.accepted() {
			continue
		}
		if c.Op == history.Send && c.Msg != 0 {
			sends[c.Msg] = o
		}
		if c.Quiet {
			continue
		}
		key := chainKey{c.Endpoint, c.Context, c.Op == history.Send}
		if i, ok := index[key]; ok {
			next[chains[i].tail.id], chains[i].tail = o, o
		} else {
			index[key] = int32(len(chains))
			chains = append(chains, chain{head: o, tail: o})
		}
	}
	slices.SortFunc(entries, byDeadline)
	for _, o := range entries {
		e := o.entry()
		if i, ok := index[chainKey{o.call.Endpoint, e.Context, e.Kind == ofi.EntrySend}]; ok {
			st.attach(&chains[i], o, next, profile.UniqueContexts && e.Context != 0)
		}
		if e.Kind == ofi.EntrySend {
			continue
		}
		post, carries := st.post[o.id], e.Kind == ofi.EntryRecv && (e.Err == ofi.OK || e.Err == ofi.ErrTruncated)
		send := sends[e.Msg]
		if carries && !lives.of(o.call.Endpoint).leaky {
			st.deliveries = append(st.deliveries, delivery{send: send, receive: post, entry: o})
			delete(sends, e.Msg)
		}
		if e.Msg != 0 && (post == nil || !carries || lives.of(o.call.Endpoint).leaky) {
			st.named[e.Msg] = true
		}
		if carries && e.Msg == 0 {
			st.obscure[o.call.Endpoint] = true
		}
	}
	for _, ch := range chains {
		for post := ch.head; post != nil && ch.tangled; post = next[post.id] {
			st.doubtful[post.id] = true
		}
	}
	st.guessSends(ops, lives, profile)
	return st
}

// attach gives entry o to the oldest unfinished post of its chain.
func (st *stories) attach(ch *chain, o *op, next []*op, unique bool) {
	post, e := ch.head, o.entry()
	if ch.tangled {
		return
	}
	var before *op
	if ch.ended != nil {
		before = st.final[ch.ended.id]
	}
	overlaps := before != nil && before.end >= o.start
	if post == nil || post.start > o.end {
		// A slice may be read by a call that outlasts the one that read the release.
		if overlaps && ch.ended.call.Multi && !e.Release && e.Kind == ofi.EntryRecv {
			st.post[o.id] = ch.ended
		}
		return // otherwise it is an entry too many, which the search will report
	}
	if successor := next[post.id]; successor != nil && successor.start <= o.end {
		if ch.tangled = successor.end < o.start; ch.tangled {
			return
		}
		// With unique contexts either the entry is this post's, or the next post was a misuse.
		if !unique || successor.start <= post.end || post.call.Multi {
			st.knot(post, successor)
		}
	}
	if overlaps && (ch.ended.call.Multi || before.end >= post.start) {
		st.knot(ch.ended, post)
	}
	st.post[o.id], st.doubtful[post.id] = post, st.doubtful[post.id] || post.call.Unreturned
	if !post.call.Multi || e.Releases() {
		st.final[post.id], ch.head, ch.ended = o, next[post.id], post
	}
}

func (st *stories) knot(a, b *op) {
	st.doubtful[a.id], st.doubtful[b.id], st.knots = true, true, append(st.knots, [2]*op{a, b})
}

// numberFates gives an index to each post that a delivery speaks of.
func (st *stories) numberFates() (count int32) {
	count = 1
	for _, d := range st.deliveries {
		if d.send == nil {
			continue
		}
		d.send.fate = count
		if count++; d.receive != nil && d.receive.fate == 0 {
			d.receive.fate = count
			count++
		}
	}
	return count
}

// foretell returns what the deliveries show about their posts.
func foretell(deliveries []delivery, fates int32) []hint.Fate {
	sight, offsets := make([]hint.Fate, fates), map[*op][]int{}
	for _, d := range deliveries {
		if offset := d.entry.entry().Offset; d.receive != nil && d.receive.call.Multi && offset.Present {
			offsets[d.receive] = append(offsets[d.receive], offset.Value)
		}
	}
	for _, list := range offsets {
		slices.Sort(list)
	}
	for _, d := range deliveries {
		if d.send == nil {
			continue
		}
		e, fate := d.entry.entry(), &sight[d.send.fate]
		*fate = hint.Fate{Entry: &e.Entry,
			Read: d.entry.id - d.entry.part, Part: d.entry.part, ReadStart: d.entry.start, ReadEnd: d.entry.end}
		if d.receive == nil {
			continue
		}
		fate.Receive = d.receive.fate
		if sight[fate.Receive].Takes++; d.receive.call.Multi && e.Offset.Present {
			behind, _ := slices.BinarySearch(offsets[d.receive], e.Offset.Value)
			fate.Behind = uint32(behind)
		}
	}
	return sight
}
