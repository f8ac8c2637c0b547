package linearizability

import (
	"math"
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

// unconditional has a shutdown or close take effect with nothing said about the sends.
func unconditional(c *history.Call) { c.Result, c.Unreturned = ofi.OK, true }

func tookEffect(c *history.Call) bool {
	return c.Result == ofi.OK || c.Result == ofi.ErrPendingSends || c.Result == ofi.ErrTimeout
}

// anonymous makes a post like any other with its peer and tag, and lets it ask for as little as can be.
func anonymous(c *history.Call) {
	c.Context, c.Msg, c.Level, c.Len, c.Inject, c.Quiet = 0, 0, ofi.LevelInject, 0, true, false
	if c.Op == history.Recv {
		c.Len, c.Inject = math.MaxInt>>4, false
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
			o = rewritten(o, unconditional)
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
	eventful, sliced := map[ofi.Addr]bool{}, map[ofi.Addr]bool{}
	for _, o := range ops {
		c, e := o.call, o.entry()
		failed := e != nil && e.Kind == ofi.EntrySend && e.Err != ofi.OK
		send := er.stories.post[o.id]
		switch {
		case c.Op == history.Events || failed && send == nil:
			return nil // the cause may be a truncation anywhere, which depends on the lengths
		case failed:
			eventful[c.Endpoint], eventful[er.lives.target(send.call)] = true, true
		case c.Op >= history.Cancel && c.Op != history.Idle && c.Op != history.Touch, c.Op == history.Peek,
			c.Unreturned, c.Persistent:
			eventful[c.Endpoint] = true
		case c.Multi:
			sliced[c.Endpoint] = true
		}
	}
	backlog := map[*op]bool{}
	for _, o := range ops {
		c, st := o.call, er.stories
		final := st.final[o.id]
		if !o.accepted() || o.fate != 0 || suspects[o] || suspects[final] || st.doubtful[o.id] || eventful[c.Endpoint] {
			continue
		}
		switch to := er.lives.target(c); {
		case er.lives.of(c.Endpoint).peer != "" && !er.profile.TruncationIsHarmless:
		case c.Op == history.Recv:
			backlog[o] = final == nil && !st.obscure[c.Endpoint] && !c.Multi
		default:
			// In a multi-receive buffer, the length of a message shows in the offsets of others.
			backlog[o] = c.Msg != 0 && !st.named[c.Msg] && !st.obscure[to] && !eventful[to] && !sliced[to]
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
	begun := begunBy(er.all, target)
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
		case o == target, c.Op == history.Open, c.Op == history.Connect, c.Op == history.Crash:
		case (c.Op == history.Shutdown || c.Op == history.Close) && tookEffect(c):
			o = rewritten(o, unconditional)
		case own(o, history.Send, history.Recv) && o.accepted() && o.end >= since:
			o = rewritten(o, func(c *history.Call) {
				anonymous(c)
				c.Tag, c.Ignore, c.Multi, c.Persistent = ofi.Optional[uint64]{}, 0, false, false
			})
		case own(o, history.Credits, history.Wait) && c.Result == ofi.OK && o.start >= since && len(er.excused[o.id]) == 0:
		default:
			continue
		}
		ex.ops = append(ex.ops, o)
	}
	return ex
}
