package linearizability

import (
	"slices"
	"sort"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/hint"
	"github.com/ofispec/ofispec/refmodel"
)

// sweep is a search through ops, window by window, with one set of settings.
type sweep struct {
	*checker
	ops    []*op
	sight  []hint.Fate
	target *op // the last op that has to take effect, or nil for all

	// steered follows the order of op.follows, and so may miss a witness.
	steered bool
	// interned keeps states from being explored twice, at the cost of hashing each.
	interned bool
	// loyal fills a node with a successor of each state before any has a second.
	// That keeps old alternatives alive, where the default favours new ones.
	loyal    bool
	width    int // how many states a node may hold
	patience int // how many steps a window may take without coming further

	gaveUp  bool
	dropped bool // some state was left out to keep to the width
	// tempted collects the misuses that were refused. Only a refutation keeps it.
	tempted map[*op]*refmodel.Breach
}

// impasse is where a search came furthest.
type impasse struct {
	op     *op
	states []refmodel.State
}

// begunBy returns the ops that can take effect before the target's deadline.
func begunBy(ops []*op, target *op) []*op {
	return ops[:sort.Search(len(ops), func(i int) bool { return ops[i].start > target.end })]
}

// mustEnd reports whether o has to take effect in a window that ends before index next.
func (sw *sweep) mustEnd(o *op, next int) bool {
	if sw.target != nil && byDeadline(o, sw.target) > 0 {
		return false
	}
	return o.end != never && (next == len(sw.ops) || o.end < sw.ops[next].start)
}

// advance searches the window from the cuts up to index next. It returns the
// cuts after it, or else the impasse.
func (sw *sweep) advance(from []cut, next int, exhaustive bool) ([]cut, *impasse) {
	w := sw.newWindow(from, next)
	w.exhaustive = exhaustive
	for _, c := range from {
		if w.search(c); sw.gaveUp || !exhaustive && len(w.ends) > 0 {
			break
		}
	}
	if len(w.ends) > 0 {
		return w.ends, nil
	}
	return nil, &impasse{w.steps[w.due[w.best.due]].op, w.best.states}
}

// exhaust follows every run from the start up to the target. It returns a
// witness, or the impasse. Only if the sweep was thorough does that prove anything.
func (sw *sweep) exhaust(start refmodel.State) (*cut, *impasse) {
	const size = 64
	cuts, end := []cut{{states: []refmodel.State{start}}}, len(begunBy(sw.ops, sw.target))
	for next := min(size, end); ; next = min(next+size, end) {
		var stuck *impasse
		if cuts, stuck = sw.advance(cuts, next, next < end); stuck != nil || sw.gaveUp {
			return nil, stuck
		}
		if next == end {
			return &cuts[0], nil
		}
	}
}

func (sw *sweep) thorough() bool { return !sw.gaveUp && !sw.dropped && !sw.steered }

// explain returns the states that o can lead to from any of these.
func (sw *sweep) explain(states []refmodel.State, o *op) []refmodel.State {
	hints := sw.hints(o)
	if hints.Fates = sw.sight; sw.tempted != nil && o.call.Op == history.Send && o.call.Msg == 0 {
		hints.Own = 0 // it could only tell alike sends apart
	}
	next := sw.successors(states, o, &hints)
	if len(next) == 0 && sw.unsteered[o.id] && sw.tempted == nil {
		hints.Fates = nil
		next = sw.successors(states, o, &hints)
	}
	return next
}

func (sw *sweep) successors(states []refmodel.State, o *op, hints *hint.Hints) []refmodel.State {
	var next, spares []refmodel.State
	for _, s := range states {
		if len(next) >= sw.width || sw.stop() {
			sw.dropped = true
			break
		}
		limit := sw.width
		if sw.loyal {
			limit = max(1, min(limit, 8, sw.width-len(states)-len(spares)+1))
		}
		out := s.Explain(o.action(), limit, hints)
		sw.dropped = sw.dropped || !out.Complete
		if out.Misuse != nil && sw.tempted != nil && !slices.Contains(sw.excused[o.id], out.Misuse.Rule) {
			sw.tempted[o] = out.Misuse
		}
		switch {
		case sw.loyal && len(out.Next) > 0:
			next, spares = append(next, out.Next[0]), append(spares, out.Next[1:]...)
		case next == nil:
			next = out.Next
		default:
			next = append(next, out.Next...)
		}
	}
	return append(next, spares...)
}
