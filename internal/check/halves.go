package check

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/ofi"
)

// Endpoints that never deal with each other can be judged apart, as any two
// linearizable objects can. Then one slow call no longer overlaps thousands that it has nothing to do with.

// inHalves judges each half of the tape's unrelated groups by itself. It reports nothing if there is only one.
func inHalves(t *tape.Tape, opts Options, stop func() bool) (sum Report, err error) {
	g, err := groupsOf(t, stop)
	if err != nil || len(g.roots) < 2 {
		return sum, err
	}
	sides := make([]int, len(g.parent))
	for _, root := range g.roots[len(g.roots)/2:] {
		sides[root] = 1
	}
	sideOf := func(a *calls.Action) int { return sides[g.root(cmp.Or(a.Object, a.Endpoint))] }
	if sum.finished, err = idlesAgree(t, sideOf, stop); err != nil {
		return Report{}, err
	}
	opts.Progress = nil
	for side := range 2 {
		half, err := t.Only(func(a *calls.Action) bool { return a.Op == calls.Idle || sideOf(a) == side }, stop)
		var part Report
		if err == nil {
			err = passes(half, half.Actions(), opts, stop, func(r Report) { part = r })
		}
		if err != nil {
			return Report{}, err
		}
		sum.add(&part)
	}
	if sum.Checked = min(sum.Checked, t.Calls()); !sum.finished {
		sum.Stopped = cmp.Or(sum.Stopped, "stopped")
	}
	return sum, nil
}

func (r *Report) add(part *Report) {
	r.Findings, r.Notes = append(r.Findings, part.Findings...), append(r.Notes, part.Notes...)
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.Line - b.Line })
	if r.Stopped == "" {
		r.Stopped, r.line = part.Stopped, part.line
	}
	r.Checked, r.counted, r.finished = r.Checked+part.Checked, r.counted|part.counted, r.finished && part.finished
}

// groups is a union-find over names.
type groups struct {
	parent []calls.Name
	roots  []calls.Name // of the endpoints that the tape opens
}

func (g *groups) root(name calls.Name) calls.Name {
	for g.parent[name] != name {
		name = g.parent[name]
	}
	return name
}

func (g *groups) join(a calls.Name, others ...calls.Name) {
	for _, b := range others {
		if b != calls.Nobody {
			x, y := g.root(a), g.root(b)
			g.parent[a], g.parent[b], g.parent[max(x, y)] = min(x, y), min(x, y), min(x, y)
		}
	}
}

func groupsOf(t *tape.Tape, stop func() bool) (g groups, err error) {
	for name := range calls.Name(t.Names().Len() + 1) {
		g.parent = append(g.parent, name)
	}
	for batch, err := range t.Actions() {
		if err != nil || stop() {
			return groups{}, err
		}
		for i := range batch {
			a := &batch[i]
			// These two may be explained by any endpoint at all.
			if a.Op == calls.Open && a.Extra.Config.MaxPeers > 0 || a.Event == ofi.EventError && a.Peer == calls.Nobody {
				return groups{}, nil
			}
			own := cmp.Or(a.Object, a.Endpoint)
			if g.join(own, a.Endpoint, a.Peer); a.Extra != nil {
				g.join(own, a.Extra.Found.Source)
			}
			if a.Op == calls.Open {
				if g.roots = append(g.roots, own); a.Extra.Bound != nil {
					g.join(own, a.Extra.Bound.AV, a.Extra.Bound.TxQueue, a.Extra.Bound.RxQueue, a.Extra.Bound.Domain)
				}
			}
		}
	}
	for i, name := range g.roots {
		g.roots[i] = g.root(name)
	}
	slices.Sort(g.roots)
	g.roots = slices.Compact(g.roots)
	return g, nil
}

// idlesAgree reports whether each idle can take effect at one instant for both halves, since it overlaps the calls of one at most.
func idlesAgree(t *tape.Tape, sideOf func(*calls.Action) int, stop func() bool) (bool, error) {
	busyUntil, idleUntil := [2]int64{-1, -1}, int64(-1)
	var overlapped [2]bool // by the idles that last until then
	for batch, err := range t.Actions() {
		if err != nil || stop() {
			return false, err
		}
		for i := range batch {
			a := &batch[i]
			if a.Start > idleUntil {
				overlapped = [2]bool{}
			}
			if a.Op == calls.Idle {
				idleUntil = max(idleUntil, a.End)
			} else {
				side := sideOf(a)
				busyUntil[side] = max(busyUntil[side], a.End)
			}
			for side, until := range busyUntil {
				overlapped[side] = overlapped[side] || a.Start <= min(until, idleUntil)
			}
			if overlapped[0] && overlapped[1] {
				return false, nil
			}
		}
	}
	return true, nil
}
