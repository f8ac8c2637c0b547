package linearizability

import (
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/hint"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// short is how many ops are searched whole before any excerpt is tried.
const short = 400

// excerpt is a history to be searched thoroughly in place of the whole. If the
// whole is legal, so is the excerpt.
type excerpt struct {
	ops     []*op
	profile refmodel.Profile
	whole   bool
}

// decide searches thoroughly for a run that ends with the stuck op. It reports
// whether that settled it, by a finding or by a witness.
func (c *checker) decide(stuck *impasse, breach *refmodel.Breach, effort int) bool {
	whole := excerpt{c.all, c.profile, true}
	begun := len(begunBy(c.all, stuck.op))
	if begun <= short && c.settle(whole, stuck, breach, effort) {
		return true
	}
	if breach != nil && c.limits.reason == "" {
		told := c.recall(stuck.op, breach)
		if ex := c.erased().excerpt(stuck.op, c.suspects(stuck.op, told), told.Rule, effort); c.settle(ex, stuck, breach, effort) {
			return true
		}
	}
	return begun > short && (effort > 1 || !c.history.Timed) && c.limits.reason == "" && c.settle(whole, stuck, breach, effort)
}

func (c *checker) erased() *eraser {
	if c.eraser == nil {
		c.eraser = newEraser(c)
	}
	return c.eraser
}

// refuteAhead looks for a finding beyond the stuck op. Two deliveries in the
// wrong order mislead the quick search at the first of their entries, which by
// itself may have some far-fetched explanation. With the second it has none.
func (c *checker) refuteAhead(stuck *op) bool {
	const tries = 8
	later := func(cf conflict) *op { return slices.MaxFunc([]*op{cf[0].entry, cf[1].entry}, byDeadline) }
	ahead := slices.DeleteFunc(slices.Clone(c.conflicts), func(cf conflict) bool { return byDeadline(later(cf), stuck) <= 0 })
	slices.SortFunc(ahead, func(a, b conflict) int { return byDeadline(later(a), later(b)) })
	for _, cf := range ahead[:min(len(ahead), tries)] {
		suspects := map[*op]bool{cf[0].entry: true, cf[1].entry: true}
		ex := c.erased().excerpt(later(cf), suspects, refmodel.MatchOrder, 0)
		sw := c.thoroughSweep(ex, later(cf), 1)
		witness, end := sw.exhaust(refmodel.Initial(ex.profile))
		if witness != nil || !sw.thorough() || len(sw.tempted) > 0 || !suspects[end.op] {
			continue
		}
		if breach := c.diagnose(end); breach != nil && !slices.Contains(c.waive, breach.Rule) {
			return c.report(end.op, breach)
		}
	}
	return false
}

func (c *checker) settle(ex excerpt, stuck *impasse, breach *refmodel.Breach, effort int) bool {
	sw := c.thoroughSweep(ex, stuck.op, effort)
	witness, end := sw.exhaust(refmodel.Initial(ex.profile))
	if witness != nil {
		if ex.whole {
			c.resume(*witness)
		}
		return ex.whole
	}
	// An excerpt must be legal up to the stuck op, as the whole is.
	if !sw.thorough() || !ex.whole && end.op.id != stuck.op.id {
		return false
	}
	misuses, certain := c.neededMisuses(ex, stuck.op, sw.tempted, effort)
	if !certain {
		return false
	}
	for _, o := range slices.SortedFunc(maps.Keys(misuses), byDeadline) {
		if !c.report(o, misuses[o]) {
			return false
		}
	}
	if len(misuses) > 0 {
		return true
	}
	if breach == nil {
		breach = c.diagnose(end)
	}
	return breach != nil && c.limits.reason == "" && c.report(stuck.op, breach)
}

// resume makes the trail end in a cut that a search from the start has found.
func (c *checker) resume(end cut) {
	c.trail = slices.DeleteFunc(c.trail, func(old cut) bool { return old.next > end.next })
	c.extend(end)
}

func (c *checker) thoroughSweep(ex excerpt, target *op, effort int) *sweep {
	return &sweep{checker: c, ops: ex.ops, sight: c.certainSight(target), target: target, interned: true,
		width: 32 << (2 * effort), patience: 1 << (13 + 2*effort), tempted: map[*op]*refmodel.Breach{}}
}

// certainSight returns what the ops up to the target show beyond doubt.
func (c *checker) certainSight(target *op) []hint.Fate {
	upset := map[ofi.Addr]bool{}
	for id, rules := range c.excused {
		if slices.Contains(rules, refmodel.OwnedBuffer) {
			return nil // the bytes no longer say whose they are
		}
		if c.overruled[id] || slices.Contains(rules, refmodel.ContextInUse) {
			upset[c.all[id].call.Endpoint] = true
		}
	}
	var certain []delivery
	for _, d := range c.stories.deliveries {
		// The target is left out, so that the search gets as far as the target itself.
		if byDeadline(d.entry, target) >= 0 {
			break
		}
		if d.receive != nil && c.stories.doubtful[d.receive.id] {
			d.receive = nil
		}
		if d.send != nil && !d.guessed && !upset[d.entry.call.Endpoint] && len(c.excused[d.entry.id]) == 0 {
			certain = append(certain, d)
		}
	}
	return foretell(certain, int32(len(c.future)))
}

// neededMisuses returns a minimal set of misuses that make the excerpt legal
// up to the target, or none if no set does. It is not certain if a search gave up.
func (c *checker) neededMisuses(ex excerpt, target *op, tempted map[*op]*refmodel.Breach, effort int) (
	needed map[*op]*refmodel.Breach, certain bool,
) {
	legalWith := func(misuses map[*op]*refmodel.Breach) (bool, *sweep) {
		saved := c.excused
		defer func() { c.excused = saved }()
		c.excused = maps.Clone(saved)
		for o, misuse := range misuses {
			c.excused[o.id] = append(slices.Clip(saved[o.id]), misuse.Rule)
		}
		sw := c.thoroughSweep(ex, target, effort)
		witness, _ := sw.exhaust(refmodel.Initial(ex.profile))
		return witness != nil, sw
	}
	needed = map[*op]*refmodel.Breach{}
	for legal := false; !legal; {
		if len(tempted) == 0 {
			return nil, true
		}
		maps.Copy(needed, tempted)
		var sw *sweep
		if legal, sw = legalWith(needed); !legal && !sw.thorough() {
			return nil, false
		}
		tempted = sw.tempted
	}
	for _, o := range slices.SortedFunc(maps.Keys(needed), byDeadline) {
		fewer := maps.Clone(needed)
		if delete(fewer, o); len(fewer) == 0 {
			break
		}
		if legal, _ := legalWith(fewer); legal {
			needed = fewer
		}
	}
	return needed, true
}
