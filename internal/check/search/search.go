// Package search follows many runs at once, for what inference leaves open.
package search

import (
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
)

// Engine offers step each op that real time lets come next, depth first from node 0,
// until all have been taken or no order is left. Step returns the node after the op, if there is one.
type Engine func(ops []*infer.Op, step func(node, op int) (next int, ok bool))

func inOrder(ops []*infer.Op, step func(node, op int) (int, bool)) {
	for node, op, ok := 0, 0, true; ok && op < len(ops); op++ {
		node, ok = step(node, op)
	}
}

// Search looks for runs through some ops.
type Search struct {
	*plan.Planner
	// Engine is nil for ops that do not overlap.
	Engine Engine
	// Target is the last op, by deadline, that has to take effect.
	Target *infer.Op
	// Width is how many runs may be followed side by side in one order of the ops.
	Width int
	// Patience is how many ops may be tried without coming further.
	Patience int
	// Steered keeps each endpoint's posts in the order of the schedule.
	Steered bool

	gaveUp bool
	key    []byte
	lens   *contract.Lens
}

// Thorough reports whether the search has left nothing untried, so that finding no run is a proof.
func (s *Search) Thorough() bool {
	return !s.gaveUp && !s.Cut && !s.Steered && !s.Sight.Guess && !s.Stop()
}

// cut is a point in a search: the ops so far have taken effect, except the pending ones, in any of the runs.
type cut struct {
	pending []*infer.Op
	runs    []*plan.Move
}

// Find returns one run that continues one of these up to the target, or nil.
// The ops are all that are not in those runs and begin by the target's end, in order of ID.
func (s *Search) Find(from []*plan.Move, ops []*infer.Op) *plan.Move {
	return first(s.through(from, ops, len(ops), false))
}

// Exhaust is Find for any number of ops. Porcupine keeps a set of all ops with each
// node, so it is given a few at a time, and every way through is carried over each cut.
func (s *Search) Exhaust(from []*plan.Move, ops []*infer.Op) *plan.Move {
	return first(s.through(from, ops, 64, false))
}

// All returns every run through ops that do not overlap.
func (s *Search) All(from []*plan.Move, ops []*infer.Op) []*plan.Move {
	if cuts := s.through(from, ops, 64, true); len(cuts) > 0 {
		return cuts[0].runs
	}
	return nil
}

func first(cuts []cut) *plan.Move {
	if len(cuts) == 0 {
		return nil
	}
	return cuts[0].runs[0]
}

func (s *Search) through(from []*plan.Move, ops []*infer.Op, size int, all bool) []cut {
	s.gaveUp, s.Cut, s.MisuseRefused, s.Greedy, s.lens = false, false, false, false, s.Sight.Lens()
	s.Budget = 8192 + 64*s.Width + 4*s.State.Size()
	cuts := []cut{{runs: from}}
	for len(ops) > 0 && len(cuts) > 0 {
		n := min(size, len(ops))
		w := s.newWindow(cuts, ops[:n], ops[n:], all)
		for _, c := range cuts {
			if w.search(c); s.gaveUp || !w.exhaustive && len(w.ends) > 0 {
				break
			}
		}
		cuts, ops = w.ends, ops[n:]
	}
	return cuts
}
