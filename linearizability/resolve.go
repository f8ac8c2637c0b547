package linearizability

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/refmodel"
)

// resolve gets the trail past an impasse, with or without a finding, and reports whether it could.
func (c *checker) resolve(stuck *impasse) bool {
	if c.counted >= maxFindings {
		c.limits.reason = "stopped for too many findings"
		return false
	}
	breach := c.diagnose(stuck)
	if breach == nil && !c.unsteered[stuck.op.id] {
		c.unsteered[stuck.op.id] = true
		return true
	}
	if breach != nil && c.beyondExcuse(stuck.op, breach) {
		c.overruled[stuck.op.id] = true
		return true
	}
	if breach != nil {
		c.resteer(stuck.op, c.suspects(stuck.op, breach))
	}
	// Once the verdict is certain, more findings are not worth a long search.
	maxEffort := 7
	if verdictOf(c.findings, true) == Violation {
		maxEffort = 1
		if len(c.all) > short {
			maxEffort = 0
		}
	}
	for effort := 0; effort <= maxEffort && c.limits.reason == ""; effort++ {
		if c.detour(stuck.op, effort) || c.decide(stuck, breach, effort) {
			return true
		}
		if effort == 0 && maxEffort > 1 && len(c.all) > short && c.refuteAhead(stuck.op) {
			c.limits.reason = "could not go on"
		}
	}
	if c.limits.reason == "" {
		c.limits.reason = "gave up on too many possible orders"
	}
	return false
}

// suspects returns the target, and the ops that the breach speaks of.
func (c *checker) suspects(target *op, breach *refmodel.Breach) map[*op]bool {
	begun := begunBy(c.all, target)
	suspects := map[*op]bool{target: true}
	for lines, i := breach.Lines(), len(begun)-1; len(lines) > 0 && i >= 0; i-- {
		if o := begun[i]; slices.Contains(lines, o.call.Line) {
			if suspects[o] = true; o.part == 0 {
				lines = slices.DeleteFunc(lines, func(line int) bool { return line == o.call.Line })
			}
		}
	}
	return suspects
}

// resteer frees the suspects from their order, and has those that overlap the
// posts of the stuck entry go behind them: the opposite may be what is wrong.
func (c *checker) resteer(stuck *op, suspects map[*op]bool) {
	var own []*op
	for o := range suspects {
		c.unsteered[o.id] = true
		if e := stuck.entry(); e != nil && (o == c.stories.post[stuck.id] || e.Msg != 0 && o.call.Msg == e.Msg) {
			own = append(own, o)
		}
	}
	for o := range suspects {
		for _, post := range own {
			if o != post && o.call.Op == post.call.Op && o.call.Endpoint == post.call.Endpoint && post.start <= o.end {
				o.follows, c.unsteered[o.id] = post, false
			}
		}
	}
}

// beyondExcuse reports whether an op that has had its finding is still
// impossible, for a reason that is no news: the model has no place for it.
func (c *checker) beyondExcuse(o *op, breach *refmodel.Breach) bool {
	found := slices.ContainsFunc(c.excused[o.id], func(r refmodel.Rule) bool { return r.Blame() == refmodel.BlameProvider })
	news := breach.Rule == refmodel.ErrorDetails || breach.Rule == refmodel.Slices || breach.Rule == refmodel.ReleaseLast ||
		breach.Rule == refmodel.EntryOrder || breach.Rule.Blame() == refmodel.BlameApplication || o.call.Op == history.Idle
	return found && !c.overruled[o.id] && (!news || slices.Contains(c.excused[o.id], breach.Rule))
}

// detour looks for a way past the target from further back, following more states.
func (c *checker) detour(target *op, effort int) bool {
	from := max(0, len(c.trail)-2<<effort)
	for _, way := range []struct{ steered, loyal bool }{{true, false}, {true, true}, {false, false}} {
		if !way.steered && !c.history.Timed {
			continue // there is only one order
		}
		sw := &sweep{checker: c, ops: c.all, sight: c.future, target: target, steered: way.steered, loyal: way.loyal, interned: true,
			width: 4 << (2 * effort), patience: 256 << (2 * effort)}
		if way.loyal {
			sw.width *= 8
		}
		end := max(len(begunBy(c.all, target)), c.trail[from].next)
		if ends, stuck := sw.advance(c.trail[from:from+1], end, false); stuck == nil {
			c.trail = append(c.trail[:from+1], ends[0])
			return true
		}
	}
	return false
}

// report records a finding, and excuses the op so that the check can go on.
func (c *checker) report(o *op, breach *refmodel.Breach) bool {
	if slices.Contains(c.excused[o.id], breach.Rule) {
		c.limits.reason = "could not go on"
		return false
	}
	c.excused[o.id] = append(c.excused[o.id], breach.Rule)
	if o.entry() != nil {
		c.unsteered[o.id] = true
	}
	breach = c.recall(o, breach)
	lines := append(breach.Lines(), o.call.Line)
	slices.Sort(lines)
	f := Finding{
		Rule: breach.Rule, Line: o.call.Line, Lines: slices.Compact(lines),
		Message: fmt.Sprintf("line %d: %s", o.call.Line, breach.Story()), Waived: slices.Contains(c.waive, breach.Rule),
	}
	if c.findings = append(c.findings, f); !f.Waived {
		c.counted++
	}
	return true
}

func (c *checker) recall(o *op, breach *refmodel.Breach) *refmodel.Breach {
	begun := begunBy(c.all, o)
	return breach.Recall(func(yield func(*history.Call) bool) {
		for _, past := range slices.Backward(begun) {
			if past.part == 0 && (past.end <= o.end || past.accepted()) && !yield(past.call) {
				return
			}
		}
	})
}
