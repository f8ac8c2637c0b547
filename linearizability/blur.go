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

// anonymous makes a post like any other with its peer, tag and length.
func anonymous(c *history.Call) {
	c.Context, c.Msg, c.Level, c.Inject, c.Quiet = 0, 0, ofi.LevelInject, false, false
}

// featureless also gives it a length with which nothing is truncated.
func featureless(c *history.Call) {
	anonymous(c)
	if c.Len = 0; c.Op == history.Recv {
		c.Len = math.MaxInt >> 4
	}
}

// blur weakens the ops that erasing others would make false, and makes the
// backlog at the end of the history anonymous.
func (er *eraser) blur(ops []*op, target *op, suspects map[*op]bool) []*op {
	backlog := er.backlog(ops, suspects)
	// Lengths show in offsets, and a truncation can be the cause of any error.
	lengthsMatter := slices.ContainsFunc(ops, func(o *op) bool {
		e := o.entry()
		return o.call.Multi || o.call.Op == history.Events || e != nil && e.Err != ofi.OK ||
			o.call.Op == history.Connect && !er.profile.TruncationIsHarmless
	})
	var blurred []*op
	alike := map[*op]bool{}
	for _, o := range ops {
		switch c := o.call; {
		case o == target:
		case c.Op == history.Open:
			o = rewritten(o, withoutCredits)
		case c.Op == history.Close && c.Result == ofi.ErrTimeout:
			o = rewritten(o, unconditional)
		case backlog[o]:
			if o = rewritten(o, anonymous); !lengthsMatter {
				featureless(o.call)
			}
			alike[o] = true
		case backlog[er.stories.post[o.id]]:
			continue
		}
		blurred = append(blurred, o)
	}
	pin(blurred, alike)
	return blurred
}

// pin shrinks to an instant each anonymous post that overlaps only posts with
// which it commutes, so that the search need not try their orders.
func pin(ops []*op, anonymous map[*op]bool) {
	var open []*op
	for _, o := range ops {
		open = slices.DeleteFunc(open, func(p *op) bool { return p.end < o.start })
		for _, p := range open {
			_, isP := anonymous[p]
			if _, isO := anonymous[o]; isP && isO && commute(p.call, o.call) {
				continue
			}
			for _, racer := range [...]*op{p, o} {
				if anonymous[racer] {
					anonymous[racer] = false
				}
			}
		}
		open = append(open, o)
	}
	for o, free := range anonymous {
		if free {
			o.end = o.start
		}
	}
}

// commute reports whether two anonymous posts join different queues, or are the same.
func commute(a, b *history.Call) bool {
	return a.Endpoint != b.Endpoint || a.Op != b.Op || a.Op == history.Send && a.Peer != b.Peer && a.Peer != "" && b.Peer != "" ||
		classOf(a) == classOf(b) && a.Len == b.Len && a.Multi == b.Multi
}

// backlog returns the posts whose message or receive the history never mentions
// again, at endpoints where nothing else happens that could tell them apart.
func (er *eraser) backlog(ops []*op, suspects map[*op]bool) map[*op]bool {
	eventful := map[ofi.Addr]bool{}
	for _, o := range ops {
		if c := o.call; c.Op >= history.Cancel && c.Op != history.Idle && (c.Op != history.Touch || c.Context == 0) ||
			c.Op == history.Peek || c.Unreturned || c.Persistent {
			eventful[c.Endpoint], eventful[er.lives.of(c.Endpoint).peer] = true, true
		}
	}
	backlog := map[*op]bool{}
	for _, o := range ops {
		c, st := o.call, er.stories
		final := st.final[o.id]
		switch to := er.lives.target(c); {
		case !o.accepted() || o.fate != 0 || suspects[o] || suspects[final] || st.doubtful[o.id] || eventful[c.Endpoint]:
		case c.Context == 0 && !c.Quiet, c.Quiet && !er.profile.QuietIsSilent: // an entry may be its own
		case c.Op == history.Recv:
			backlog[o] = final == nil
		default:
			backlog[o] = c.Msg != 0 && !st.named[c.Msg] && !st.obscure[to] && !eventful[to]
		}
	}
	return backlog
}

// promised reports whether the target is suspected of breaking a promise of credits.
func promised(target *op, rule refmodel.Rule) bool {
	return rule == refmodel.CreditPromise || target.call.Op == history.Wait && rule == refmodel.Wake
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
				featureless(c)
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
