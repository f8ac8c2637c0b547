package linearizability

import (
	"cmp"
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
	for _, d := range nameless {
		e := d.entry.entry()
		key := likeness{d.entry.call.Endpoint, e.Len + e.Overflow}
		if i := st.likeliest(free[key], d); i >= 0 {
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

// likeliest returns the index of the oldest send that suits d, preferring one that did not fail, or -1.
func (st *stories) likeliest(sends []*op, d *delivery) int {
	const lookAhead = 4096
	fallback := -1
	for i, send := range sends[:min(len(sends), lookAhead)] {
		if send.start > d.entry.end || !d.suits(send.call) {
			continue
		}
		if final := st.final[send.id]; final == nil || final.entry().Err != ofi.ErrCanceled {
			return i
		} else if fallback < 0 {
			fallback = i
		}
	}
	return fallback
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
