package search

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
)

// window is one run of the engine over a few ops.
type window struct {
	*Search
	ops     []*infer.Op // the pending ones of any cut, then the new ones
	carried int         // how many of the first there are
	after   []int       // for each op, one that has to come first, or -1
	due     []int       // the ops that must take effect in this window, by deadline
	// exhaustive asks for every way through, not just the first.
	exhaustive bool

	ends     []cut
	nodes    []node
	visited  map[[2]uint64]bool
	furthest int
	stalled  int // ops tried since then
}

// node is the runs that have taken the same ops.
type node struct {
	runs []*plan.Move
	done bitset
	due  int // the first of window.due that is not done
}

// finished is the node at which there is nothing more to do. Every op is legal there.
const finished = -1

type bitset []uint64

func (b bitset) has(i int) bool { return b[i/64]&(1<<(i%64)) != 0 }
func (b bitset) set(i int)      { b[i/64] |= 1 << (i % 64) }

func (s *Search) newWindow(from []cut, ops, later []*infer.Op, all bool) *window {
	var pending []*infer.Op
	for _, c := range from {
		pending = append(pending, c.pending...)
	}
	slices.SortFunc(pending, func(a, b *infer.Op) int { return a.ID - b.ID })
	pending = slices.Compact(pending)
	w := &window{Search: s, ops: append(pending, ops...), carried: len(pending), exhaustive: all || len(later) > 0, visited: map[[2]uint64]bool{}}
	w.after = slices.Repeat([]int{-1}, len(w.ops))
	var posts []int
	for i, o := range w.ops {
		if i > 0 && o.Previous == w.ops[i-1] {
			w.after[i] = i - 1
		}
		if s.Steered && o.IsPost() && !o.Is(calls.Unreturned) {
			posts = append(posts, i)
		}
		if all || infer.ByDeadline(o, s.Target) <= 0 && (len(later) == 0 || o.End < later[0].Start) {
			w.due = append(w.due, i)
		}
	}
	slices.SortFunc(w.due, func(a, b int) int { return infer.ByDeadline(w.ops[a], w.ops[b]) })
	w.steer(posts)
	return w
}

// steer has each post follow the one that is scheduled before it in its queue.
func (w *window) steer(posts []int) {
	slices.SortFunc(posts, func(a, b int) int { return infer.BySchedule(w.ops[a], w.ops[b]) })
	type queue struct {
		from, to calls.Name
		op       calls.Op
	}
	last := map[queue]int{}
	for _, i := range posts {
		q := queue{w.ops[i].Endpoint, w.ops[i].To, w.ops[i].Op}
		if before, ok := last[q]; ok {
			w.after[i] = before
		}
		last[q] = i
	}
}

// search runs the engine from one cut.
func (w *window) search(from cut) {
	start := node{runs: from.runs, done: make(bitset, (len(w.ops)+63)/64)}
	var ops []*infer.Op
	var index []int
	for i, o := range w.ops {
		if i < w.carried && !slices.Contains(from.pending, o) {
			start.done.set(i)
		} else {
			ops, index = append(ops, o), append(index, i)
		}
	}
	if w.arrive(&start) {
		w.nodes = append(w.nodes[:0], start)
		engine := w.Engine
		if engine == nil {
			engine = inOrder
		}
		engine(ops, func(node, op int) (int, bool) { return w.step(node, index[op]) })
	}
}

// step returns the node after an op takes effect, if it can.
func (w *window) step(at, op int) (int, bool) {
	if w.gaveUp = w.gaveUp || w.stalled > w.Patience || w.Stop(); at == finished || w.gaveUp {
		return finished, true
	}
	n := w.nodes[at]
	if before := w.after[op]; before >= 0 && !n.done.has(before) {
		return 0, false
	}
	next := node{done: slices.Clone(n.done), due: n.due}
	next.done.set(op)
	w.stalled += len(n.runs)
	switch next.runs = w.successors(n.runs, w.ops[op], next.done); {
	case len(next.runs) == 0:
		return 0, false
	case w.arrive(&next):
		w.nodes = append(w.nodes, next)
		return len(w.nodes) - 1, true
	}
	return finished, !w.exhaustive
}

// successors returns the runs that an op can add to these, one for each before any has a second.
func (w *window) successors(runs []*plan.Move, o *infer.Op, done bitset) []*plan.Move {
	var next, spares []*plan.Move
	oneWillDo := !w.exhaustive && !slices.ContainsFunc(w.due, func(i int) bool { return !done.has(i) })
	for i, run := range runs {
		w.Goto(run)
		before := len(next)
		if w.Explain(o, func(m *plan.Move) bool {
			switch {
			case (w.Engine != nil || len(runs) > 1 || len(next) > 0) && w.metBefore(done): // a lone run needs no key
			case len(next) == before:
				next = append(next, m)
				return oneWillDo
			case len(next)+len(spares)+len(runs)-i > w.Width:
				w.Cut = true
				return true
			default:
				spares = append(spares, m)
			}
			return false
		}) && oneWillDo {
			break
		}
	}
	return append(next, spares...)
}

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// metBefore reports whether the search has been in this state with these ops done.
func (w *window) metBefore(done bitset) bool {
	const worthAKey = 4096
	if w.State.Size() > worthAKey {
		return false
	}
	w.key = w.key[:0]
	for _, word := range done {
		w.key = binary.LittleEndian.AppendUint64(w.key, word)
	}
	w.key = w.State.AppendKey(w.key, w.lens)
	hash, before := [2]uint64{maphash.Bytes(seeds[0], w.key), maphash.Bytes(seeds[1], w.key)}, len(w.visited)
	w.visited[hash] = true
	return len(w.visited) == before
}

// arrive notes how far a node has come, and reports whether ops are still due.
// If none is, the rest are left pending: they can as well take effect in the next window.
func (w *window) arrive(n *node) bool {
	for n.due < len(w.due) && n.done.has(w.due[n.due]) {
		n.due++
	}
	if n.due > w.furthest {
		w.furthest, w.stalled = n.due, 0
	}
	if n.due < len(w.due) {
		return true
	}
	end := cut{runs: n.runs}
	for i, o := range w.ops {
		if !n.done.has(i) {
			end.pending = append(end.pending, o)
		}
	}
	if i := slices.IndexFunc(w.ends, func(c cut) bool { return slices.Equal(c.pending, end.pending) }); i >= 0 {
		w.ends[i].runs = slices.Concat(w.ends[i].runs, end.runs)
	} else {
		w.ends = append(w.ends, end)
	}
	return false
}
