package linearizability

import (
	"cmp"
	"math"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// guessSends gives each delivery that names no message the oldest send that
// suits it and that no other entry names. Alike messages from one sender keep
// their order, so the guess is nearly always right, or as good as the truth.
func (st *stories) guessSends(ops []*op, lives lifetimes, profile refmodel.Profile) {
	var nameless []*delivery
	for i := range st.deliveries {
		if d := &st.deliveries[i]; d.entry.entry().Msg == 0 {
			nameless = append(nameless, d)
		}
	}
	if len(nameless) == 0 {
		return
	}
	type likeness struct {
		to     ofi.Addr
		length int
	}
	taken, free := make([]bool, len(ops)), map[likeness][]*op{}
	for _, d := range st.deliveries {
		if d.send != nil {
			taken[d.send.id] = true
		}
	}
	for _, o := range ops {
		if c := o.call; c.Op == history.Send && o.accepted() && !taken[o.id] {
			key := likeness{lives.target(c), c.Len}
			free[key] = append(free[key], o)
		}
	}
	for _, sends := range free {
		slices.SortStableFunc(sends, func(a, b *op) int { return cmp.Compare(st.postedBy(a), st.postedBy(b)) })
	}
	st.sortByClaim(nameless, profile)
	for n, d := range nameless {
		e := d.entry.entry()
		key := likeness{d.entry.call.Endpoint, e.Len + e.Overflow}
		if i := st.likeliest(free[key], d, nameless[n+1:], profile); i >= 0 {
			sends := free[key]
			d.send, d.guessed = sends[i], true
			copy(sends[1:], sends[:i])
			free[key] = sends[1:]
		}
	}
}

// postedBy returns by when a post had taken effect.
func (st *stories) postedBy(post *op) int64 {
	if final := st.final[post.id]; final != nil {
		return min(post.end, final.end)
	}
	return post.end
}

// sortByClaim orders deliveries as they most likely claimed their receives.
func (st *stories) sortByClaim(deliveries []*delivery, profile refmodel.Profile) {
	type place struct {
		posted int64
		rank   int
	}
	places := make([]place, len(st.post))
	var last delivery
	ordered, _ := orderDeliveries(st, profile)
	for rank, d := range ordered {
		p := place{d.entry.end, rank + 1}
		if d.receive != nil {
			if p.posted = d.receive.start; last.receive != nil && classOf(last.receive.call) == classOf(d.receive.call) {
				p.posted = max(p.posted, places[last.entry.id].posted)
			}
		}
		places[d.entry.id], last = p, d
	}
	for _, d := range deliveries {
		if places[d.entry.id].rank == 0 { // it fits into no order
			places[d.entry.id].posted = d.receive.start
		}
	}
	slices.SortStableFunc(deliveries, func(a, b *delivery) int {
		p, q := places[a.entry.id], places[b.entry.id]
		return cmp.Or(cmp.Compare(p.posted, q.posted), cmp.Compare(p.rank, q.rank))
	})
}

// lookAhead bounds how many later deliveries, and sends not yet posted, bear on a guess.
const lookAhead = 64

// likeliest returns the index of a send that suits d, or -1. It is its sender's
// oldest that was not canceled. If d names no source, the sender is the most urgent.
func (st *stories) likeliest(sends []*op, d *delivery, later []*delivery, profile refmodel.Profile) int {
	const deepest = 4096
	var queues [][]*op // one for each sender
	fallback, beyond := -1, 0
	for i, send := range sends[:min(len(sends), deepest)] {
		posted, final := send.start <= d.entry.end, st.final[send.id]
		if !posted {
			if beyond++; beyond > lookAhead {
				break
			}
		}
		k := slices.IndexFunc(queues, func(q []*op) bool { return q[0].call.Endpoint == send.call.Endpoint })
		switch {
		case !d.suits(send.call), k < 0 && !posted:
		case final != nil && final.entry().Err == ofi.ErrCanceled:
			if fallback < 0 && posted {
				fallback = i
			}
		case d.entry.entry().Source != "":
			return i
		case k < 0:
			queues = append(queues, []*op{send})
		default:
			queues[k] = append(queues[k], send)
		}
	}
	if len(queues) == 0 {
		return fallback
	}
	return slices.Index(sends, slices.MinFunc(queues, func(a, b []*op) int {
		return cmp.Compare(st.urgency(a, d, later, profile), st.urgency(b, d, later, profile))
	})[0])
}

// urgency returns by when one more of a sender's messages must match, beyond
// those that later entries name it for. It is highest if they need all it has.
func (st *stories) urgency(queue []*op, d *delivery, later []*delivery, profile refmodel.Profile) uint64 {
	urgency, named := uint64(never), 0
	deadline := func(i int, ready int64) {
		if final := st.final[queue[i].id]; final != nil && final.end < ready && provesMatch(queue[i].call, final.entry(), profile) {
			urgency = min(urgency, uint64(final.end))
		}
	}
	for _, next := range later[:min(len(later), lookAhead)] {
		e := next.entry.entry()
		if next.entry.call.Endpoint != d.entry.call.Endpoint || e.Source == "" || e.Len+e.Overflow != queue[0].call.Len ||
			!next.suits(queue[0].call) {
			continue
		}
		if named+1 >= len(queue) || queue[named+1].start > next.entry.end {
			return math.MaxUint64
		}
		if next.receive != nil {
			deadline(named, next.receive.start)
		}
		named++
	}
	for i := named; i < len(queue); i++ {
		deadline(i, never)
	}
	return urgency
}

func (d *delivery) suits(send *history.Call) bool {
	e := d.entry.entry()
	if e.Source != "" && e.Source != send.Endpoint || e.Tag.Present && e.Tag.Value != send.Tag.Value {
		return false
	}
	if d.receive == nil {
		return e.Tag.Present || !send.Tag.Present
	}
	r := d.receive.call
	return (r.Peer == "" || r.Peer == send.Endpoint) && r.Tag.Present == send.Tag.Present && (r.Tag.Value^send.Tag.Value)&^r.Ignore == 0
}
