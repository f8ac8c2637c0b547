package linearizability

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Some calls cannot be erased from an excerpt, but can be made to say less.
// Posts that are made alike also commute, so their order needs no search.

// rewritten returns a copy of o with a changed call.
func rewritten(o *op, change func(*history.Call)) *op {
	copied := *o
	copied.call, copied.fate = new(*o.call), 0
	change(copied.call)
	return &copied
}

// withoutCredits opens an endpoint that promises nothing, since erased posts spent what it did.
func withoutCredits(c *history.Call) {
	config := history.DefaultConfig()
	if c.Config != nil {
		config = *c.Config
	}
	config.TxSize, config.RxSize = 0, 0
	c.Config = &config
}

// anonymous makes a post like any other with its peer and tag, and lets it ask for as little as can be.
func anonymous(c *history.Call) {
	c.Context, c.Msg, c.Level, c.Len, c.Inject, c.Quiet = 0, 0, ofi.LevelInject, 0, true, false
	if c.Op == history.Recv {
		c.Len, c.Inject = history.MaxLen>>10, false
	}
}

// blur weakens the ops that erasing others would make false, and makes the
// backlog at the end of the history anonymous.
func (er *eraser) blur(ops []*op, target *op, suspects map[*op]bool) []*op {
	backlog := er.backlog(ops, suspects)
	var blurred []*op
	for _, o := range ops {
		switch c := o.call; {
		case o == target:
		case c.Op == history.Open:
			o = rewritten(o, withoutCredits)
		case c.Op == history.Close && c.Result == ofi.ErrTimeout:
			o = rewritten(o, func(c *history.Call) { c.Result, c.Unreturned = ofi.OK, true })
		case backlog[o]:
			o = rewritten(o, anonymous)
		case backlog[er.stories.post[o.id]]:
			continue
		}
		blurred = append(blurred, o)
	}
	return blurred
}

// backlog returns the posts whose message or receive the history never mentions
// again, at endpoints where nothing else happens that could tell them apart.
func (er *eraser) backlog(ops []*op, suspects map[*op]bool) map[*op]bool {
	eventful := map[ofi.Addr]bool{}
	for _, o := range ops {
		c, e := o.call, o.entry()
		if c.Op >= history.Cancel && c.Op != history.Idle && c.Op != history.Touch || c.Op == history.Connect ||
			c.Op == history.Peek || c.Op == history.Events || c.Unreturned || c.Multi || c.Persistent ||
			e != nil && e.Kind == ofi.EntrySend && e.Err != ofi.OK {
			eventful[c.Endpoint] = true
		}
		if c.Op == history.Connect {
			eventful[c.Peer] = true
		}
	}
	for o := range suspects {
		// Whether it was truncated depends on the lengths of the receives.
		if e := o.entry(); e != nil && e.Kind == ofi.EntrySend && e.Err != ofi.OK {
			return nil
		}
	}
	backlog := map[*op]bool{}
	for _, o := range ops {
		c, st := o.call, er.stories
		final := st.final[o.id]
		if !o.accepted() || o.fate != 0 || suspects[o] || suspects[final] || st.doubtful[o.id] || eventful[c.Endpoint] {
			continue
		}
		if c.Op == history.Recv && final == nil && !st.obscure[c.Endpoint] ||
			c.Op == history.Send && c.Msg != 0 && c.Context != 0 && !st.named[c.Msg] && !st.obscure[c.Peer] && !eventful[c.Peer] {
			backlog[o] = true
		}
	}
	return backlog
}

// promised reports whether the breach is of a promise of credits.
func promised(target *op, breach *refmodel.Breach) bool {
	return breach.Rule == refmodel.CreditPromise || target.call.Op == history.Wait && breach.Rule == refmodel.Wake
}

// creditExcerpt keeps one endpoint's latest promises, and the posts that spent them.
func (er *eraser) creditExcerpt(target *op, effort int) excerpt {
	begun := er.all[:(&sweep{ops: er.all, target: target}).admitted()]
	own := func(o *op, kinds ...history.Op) bool {
		return o.call.Endpoint == target.call.Endpoint && slices.Contains(kinds, o.call.Op)
	}
	since, promises := int64(0), 0
	for _, o := range slices.Backward(begun) {
		if own(o, history.Credits, history.Wait) && o.call.Result == ofi.OK && o.end < target.start {
			if promises++; promises == 1<<(2*effort) {
				since = o.start
				break
			}
		}
	}
	ex := excerpt{profile: er.profile}
	for _, o := range begun {
		switch c := o.call; {
		case c.Op == history.Open && since > 0:
			o = rewritten(o, withoutCredits)
		case o == target, c.Op == history.Open, c.Op == history.Connect, c.Op == history.Shutdown:
			if c.Op == history.Shutdown && o != target {
				o = rewritten(o, func(c *history.Call) { c.Result, c.Unreturned = ofi.OK, true })
			}
		case own(o, history.Send, history.Recv) && o.accepted() && o.end >= since:
			o = rewritten(o, func(c *history.Call) {
				anonymous(c)
				c.Tag, c.Ignore, c.Multi, c.Persistent = ofi.Optional[uint64]{}, 0, false, false
			})
		case own(o, history.Credits, history.Wait) && c.Result == ofi.OK && o.start >= since && len(er.excused[o.id]) == 0:
		case c.Op == history.Crash || c.Op == history.Close && c.Result != ofi.ErrAgain:
			o = rewritten(o, func(c *history.Call) { c.Op, c.Result = history.Crash, ofi.OK })
		default:
			continue
		}
		ex.ops = append(ex.ops, o)
	}
	return ex
}
