package linearizability

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// eraser cuts a long history down to the few calls that a refutation needs.
//
// Take a receive out of a legal run, with the messages that it got and all
// their entries, and the run stays legal: whatever came after it in line only
// waits less. The same holds for a call that changes nothing. So if what is
// left has no run, the whole has none. The exceptions are what the code below is about.
type eraser struct {
	*checker
	// unitOf gives, by op id, the erasable unit that an op belongs to.
	unitOf []*unit
	units  []*unit // by the deadline of their last receive entry
	// rest holds the ops that are in no unit and cannot simply be left out.
	rest []*op
}

// unit is a receive and everything about the messages that it got, or several
// such whose entries cannot be told apart.
type unit struct {
	ops        []*op
	start, end int64
	read       int64 // when its last receive entry was read
	spoiled    bool
	into       *unit // the unit that it was merged into
}

func (u *unit) root() *unit {
	for u != nil && u.into != nil {
		u = u.into
	}
	return u
}

func (u *unit) add(o *op) {
	u.ops, u.start, u.end = append(u.ops, o), min(u.start, o.start), max(u.end, o.end)
}

func newEraser(c *checker) *eraser {
	er := &eraser{checker: c, unitOf: make([]*unit, len(c.all))}
	er.gather()
	for _, knot := range c.stories.knots {
		merge(er.unitOf[knot[0].id].root(), er.unitOf[knot[1].id].root())
	}
	clear(er.unitOf)
	er.units = slices.DeleteFunc(er.units, func(u *unit) bool { return u.spoiled || u.into != nil })
	slices.SortFunc(er.units, func(a, b *unit) int { return cmp.Compare(a.read, b.read) })
	for _, u := range er.units {
		for _, o := range u.ops {
			er.unitOf[o.id] = u
		}
	}
	for _, o := range c.all {
		if er.unitOf[o.id] == nil && !inert(o) {
			er.rest = append(er.rest, o)
		}
	}
	return er
}

// gather makes a unit of each receive that got a message.
func (er *eraser) gather() {
	st, hazards := er.stories, findHazards(er.all)
	for _, d := range st.deliveries {
		if d.receive == nil {
			continue
		}
		u := er.unitOf[d.receive.id]
		if u == nil {
			u = &unit{start: never, ops: make([]*op, 0, 4)}
			er.unitOf[d.receive.id], er.units = u, append(er.units, u)
			u.add(d.receive)
		}
		u.read = d.entry.end
		if u.spoiled = u.spoiled || !er.uneventful(d, hazards); !u.spoiled {
			er.unitOf[d.send.id] = u
			u.add(d.entry)
			u.add(d.send)
			if final := st.final[d.send.id]; final != nil {
				u.add(final)
			}
		}
	}
	for _, o := range er.all {
		if post := st.post[o.id]; post != nil && post.call.Multi && er.unitOf[post.id] != nil {
			if e, u := o.entry(), er.unitOf[post.id]; e.Kind == ofi.EntryRelease {
				u.add(o)
			} else if e.Err != ofi.OK {
				u.spoiled = true
			}
		}
	}
}

// merge has two units erased together or not at all. Nil is a post in no unit.
func merge(a, b *unit) {
	switch {
	case a == b:
	case a == nil || b == nil:
		cmp.Or(a, b).spoiled = true
	default:
		for _, o := range b.ops {
			a.add(o)
		}
		a.read, a.spoiled, b.into = max(a.read, b.read), a.spoiled || b.spoiled, a
	}
}

// inert reports whether o changes nothing but credits, of which an excerpt promises none.
func inert(o *op) bool {
	switch c := o.call; c.Op {
	case history.Peek, history.Credits, history.Wait, history.Stray:
		return true
	case history.Read, history.Events:
		return !c.Unreturned && len(c.Entries)+len(c.Events) == 0
	case history.Close:
		return c.Result == ofi.ErrAgain
	default:
		return (c.Op == history.Send || c.Op == history.Recv) && !o.accepted()
	}
}

// hazards are the ops that can make a finished delivery matter to others.
type hazards struct {
	idles      []*op
	cancels    map[chainKey][]*op
	persistent map[chainKey]bool
}

func contextOf(o *op) chainKey { return chainKey{endpoint: o.call.Endpoint, context: o.call.Context} }

func findHazards(ops []*op) hazards {
	h := hazards{cancels: map[chainKey][]*op{}, persistent: map[chainKey]bool{}}
	for _, o := range ops {
		switch {
		case o.call.Op == history.Idle:
			h.idles = append(h.idles, o)
		case o.call.Op == history.Cancel:
			h.cancels[contextOf(o)] = append(h.cancels[contextOf(o)], o)
		case o.call.Persistent:
			h.persistent[contextOf(o)] = true
		}
	}
	return h
}

func anyOverlaps(ops []*op, start, end int64) bool {
	return slices.ContainsFunc(ops, func(o *op) bool { return o.start <= end && start <= o.end })
}

// uneventful reports whether the delivery succeeded at both ends and can have caused or excused nothing else.
func (er *eraser) uneventful(d delivery, h hazards) bool {
	st := er.stories
	if d.send == nil || d.guessed || !d.send.forgettable || d.entry.entry().Err != ofi.OK || st.final[d.receive.id] == nil ||
		d.receive.call.Unreturned || d.send.call.Unreturned {
		return false
	}
	from, to := er.lives.of(d.send.call.Endpoint), er.lives.of(d.receive.call.Endpoint)
	end := st.final[d.receive.id].end
	switch final := st.final[d.send.id]; {
	case final != nil && final.entry().Err == ofi.OK:
		end = max(end, final.end)
	case final != nil, st.doubtful[d.send.id], d.send.call.Quiet && !er.profile.QuietIsSilent:
		return false // it failed, or an entry that says so may be its own
	case from.peer != "" || len(h.cancels[contextOf(d.send)]) > 0:
		return false // it stays outstanding, for a shutdown or a cancel to meet
	}
	for _, post := range []*op{d.send, d.receive} {
		if h.persistent[contextOf(post)] || anyOverlaps(h.cancels[contextOf(post)], post.start, end) {
			return false
		}
	}
	// A message that waited at an idle may have excused those behind it.
	return end < min(from.ending, to.ending) && !from.leaky &&
		(er.profile.NoHeadOfLine || !anyOverlaps(h.idles, d.send.start, d.entry.end))
}

// excerpt returns what cannot be erased, with the units of the
// suspects and, with more effort, ever more of those around it.
func (er *eraser) excerpt(target *op, suspects map[*op]bool, rule refmodel.Rule, effort int) excerpt {
	if promised(target, rule) {
		return er.creditExcerpt(target, effort)
	}
	ex := excerpt{profile: er.profile}
	// An erased message may be the one that did not fit a buffer, or that a peek found.
	needsCompany := rule == refmodel.Release || target.call.Op == history.Peek
	ex.profile.ReleaseWhenFull = ex.profile.ReleaseWhenFull && needsCompany

	kept := er.keptUnits(target, suspects, needsCompany, effort)
	ops := append(slices.Clone(er.rest), target)
	for u := range kept {
		ops = append(ops, u.ops...)
	}
	for o := range suspects {
		ops = append(ops, o)
	}
	slices.SortFunc(ops, func(a, b *op) int { return int(a.id - b.id) })
	ops = slices.DeleteFunc(slices.Compact(ops), func(o *op) bool { return o.start > target.end })
	ex.ops = er.blur(ops, target, suspects)
	return ex
}

func (er *eraser) keptUnits(target *op, suspects map[*op]bool, needsCompany bool, effort int) map[*unit]bool {
	kept, since := map[*unit]bool{}, target.start
	keep := func(o *op) {
		if u := er.unitOf[o.id]; u != nil {
			kept[u] = true
		}
	}
	for o := range suspects {
		keep(o)
		since = min(since, o.start)
	}
	for id := range er.excused {
		keep(er.all[id])
	}
	at, _ := slices.BinarySearchFunc(er.units, target.end, func(u *unit, t int64) int { return cmp.Compare(u.read, t) })
	reach := 1<<(2*effort) - 1
	for _, u := range er.units[max(0, at-reach):min(at+reach, len(er.units))] {
		kept[u] = true
	}
	for _, u := range er.units {
		if needsCompany && u.end >= since && u.start <= target.end {
			kept[u] = true
		}
	}
	return kept
}
