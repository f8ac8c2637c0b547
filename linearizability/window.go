package linearizability

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/ofispec/ofispec/refmodel"
)

// cut is a point in a search: the ops before next have taken effect, except the
// pending ones, and have led to any of the states.
type cut struct {
	next    int
	pending []*op // by id
	states  []refmodel.State
}

// window is one porcupine search over a short run of ops. Porcupine keeps a set
// of all ops with each state it has met, so it must not see a long history whole.
type window struct {
	*sweep
	steps []step // the pending ops of any cut, then the new ones
	due   []int  // the steps that must take effect in this window, by deadline
	next  int    // where the next window starts
	// exhaustive asks for every way through, not just the first.
	exhaustive bool

	ends    []cut
	best    *node
	stalled int // steps since best last moved
	visited map[[sha256.Size]byte]struct{}
	key     []byte
}

type step struct {
	*op
	index int
	// after lists the steps that have to come first.
	after [2]int
}

const (
	nothing = -1 // no step has to come first
	tooLate = -2 // one that is not in this window has to
)

// node is porcupine's state.
type node struct {
	states []refmodel.State
	done   bitset
	due    int // the first of window.due that is not done
	depth  int
	serial uint64
}

// finished is the node at which a search has nothing more to do. Every step is legal there.
var finished = &node{}

type bitset []uint64

func (b bitset) has(i int) bool { return b[i/64]&(1<<(i%64)) != 0 }
func (b bitset) set(i int)      { b[i/64] |= 1 << (i % 64) }

// newWindow admits the ops from where the cuts stand up to index next.
func (sw *sweep) newWindow(from []cut, next int) *window {
	var ops []*op
	for _, c := range from {
		ops = append(ops, c.pending...)
	}
	slices.SortFunc(ops, func(a, b *op) int { return int(a.id - b.id) })
	ops = append(slices.Compact(ops), sw.ops[from[0].next:next]...)

	w := &window{sweep: sw, next: next, steps: make([]step, len(ops))}
	for i, o := range ops {
		w.steps[i] = step{op: o, index: i, after: [2]int{nothing, nothing}}
		if o.part > 0 && i > 0 && ops[i-1].call == o.call {
			w.steps[i].after[0] = i - 1
		}
		if sw.steered && o.follows != nil && !sw.unsteered[o.id] {
			at, found := slices.BinarySearchFunc(ops, o.follows.id, func(o *op, id int32) int { return int(o.id - id) })
			if found {
				w.steps[i].after[1] = at
			} else if at == len(ops) {
				w.steps[i].after[1] = tooLate
			}
		}
		if sw.mustEnd(o, next) {
			w.due = append(w.due, i)
		}
	}
	slices.SortFunc(w.due, func(a, b int) int { return byDeadline(ops[a], ops[b]) })
	return w
}

// search runs porcupine from one cut.
func (w *window) search(from cut) {
	start := &node{states: from.states, done: make(bitset, (len(w.steps)+63)/64)}
	operations := make([]porcupine.Operation, 0, len(w.steps))
	carried := len(w.steps) - (w.next - from.next)
	for i := range w.steps {
		s := &w.steps[i]
		if i < carried && !slices.Contains(from.pending, s.op) {
			start.done.set(i)
			continue
		}
		operations = append(operations, porcupine.Operation{Input: s, Call: s.start, Return: s.end})
	}
	if !w.arrive(start) {
		return
	}
	model := porcupine.Model{
		Init: func() any { return start },
		Step: func(state, input, _ any) (bool, any) {
			next := w.step(state.(*node), input.(*step))
			return next != nil, next
		},
		Equal: func(a, b any) bool { return sameStates(a.(*node), b.(*node)) },
	}
	if w.interned {
		// Nodes hold only states not met before, so no two are equal.
		model.Hash = func(state any) uint64 { return state.(*node).serial }
	}
	porcupine.CheckOperations(model, operations)
}

func sameStates(a, b *node) bool {
	return a == b || a.serial == b.serial && slices.EqualFunc(a.states, b.states, refmodel.State.Equal)
}

// step returns the node after s takes effect, or nil if it cannot.
func (w *window) step(n *node, s *step) *node {
	if n == finished || w.over() {
		return finished
	}
	for _, before := range s.after {
		if before == tooLate || before >= 0 && !n.done.has(before) {
			return nil
		}
	}
	if len(w.overruled) > 0 && w.overruled[s.id] && w.due[n.due] != s.index && w.mustEnd(s.op, w.next) {
		return nil // it is never refused, so it has to wait for what it may need
	}
	w.stalled++
	states := w.explain(n.states, s.op)
	if len(states) == 0 {
		return nil
	}
	next := &node{states: states, done: slices.Clone(n.done), due: n.due, depth: n.depth + 1}
	next.done.set(s.index)
	if w.interned {
		next.states = slices.DeleteFunc(states, func(s refmodel.State) bool { return w.metBefore(next.done, s) })
		next.serial = uint64(len(w.visited))
	}
	switch {
	case len(next.states) == 0:
		return nil
	case w.arrive(next):
		return next
	case w.exhaustive:
		return nil
	}
	return finished
}

// over reports whether the search should end here.
func (w *window) over() bool {
	if w.stalled > w.patience || w.exhaustive && w.dropped || w.limits.exceeded() {
		w.gaveUp = true
	}
	return w.gaveUp
}

func (w *window) metBefore(done bitset, s refmodel.State) bool {
	w.key = w.key[:0]
	for _, word := range done {
		w.key = binary.LittleEndian.AppendUint64(w.key, word)
	}
	w.key = s.AppendKey(w.key)
	if w.visited == nil {
		w.visited = map[[sha256.Size]byte]struct{}{}
	}
	before := len(w.visited)
	w.visited[sha256.Sum256(w.key)] = struct{}{}
	return len(w.visited) == before
}

// arrive notes how far a node has come, and reports whether ops are still due.
// If none is, the rest are left pending: they can as well take effect in the next window.
func (w *window) arrive(n *node) bool {
	for n.due < len(w.due) && n.done.has(w.due[n.due]) {
		n.due++
	}
	if w.best == nil || n.due > w.best.due {
		w.best, w.stalled = n, 0
	} else if n.due == w.best.due && n.depth > w.best.depth {
		w.best = n
	}
	if n.due < len(w.due) {
		return true
	}
	end := cut{next: w.next, states: n.states}
	for i, s := range w.steps {
		if !n.done.has(i) {
			end.pending = append(end.pending, s.op)
		}
	}
	if i := slices.IndexFunc(w.ends, func(c cut) bool { return slices.Equal(c.pending, end.pending) }); i >= 0 {
		w.ends[i].states = slices.Concat(w.ends[i].states, end.states)
	} else {
		w.ends = append(w.ends, end)
	}
	return false
}
