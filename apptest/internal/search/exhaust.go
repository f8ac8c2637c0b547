package search

import (
	"math"

	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/internal/simulator"
)

// Unbounded is a bound that cuts off nothing but late returns.
const Unbounded = math.MaxInt32

// Exhaustive is a search of every fair run with at most Bound hostile choices.
//
// It is depth first, and gets back to a branch by playing the application again from its start.
// It does not branch from a state that it has been in before with as many choices left.
type Exhaustive struct {
	Bound  int
	Budget Budget
	// Unpruned has it branch from every state, which is how the pruning is tested.
	Unpruned bool
}

// Coverage is what an exhaustive search did.
type Coverage struct {
	Tally
	// Behaviours holds what the application observed in each run, with no two alike.
	Behaviours map[uint64]bool
	// Complete says that no run within the bound is left, and Whole that there is none beyond it.
	Complete, Whole bool
	// Prompt says that it left out late returns, though some were possible.
	Prompt bool
	// Racy says that it ended because the same answers led to different questions.
	Racy bool
}

// tries is how often a run is played to see whether it always goes the same way.
const tries = 10

// Search plays until a run fails, or all are done, or the budget is.
func (e Exhaustive) Search(player Player) Coverage {
	c := Coverage{Behaviours: map[uint64]bool{}}
	w := &walk{Exhaustive: e, visited: map[uint64]int{}}
	follow := func(probing bool) *play.Outcome {
		w.position = position{known: len(w.path), left: e.Bound, probing: probing}
		outcome := player(w)
		c.count(outcome)
		return outcome
	}
	for c.within(e.Budget) && c.Failure == nil && !c.Racy {
		switch outcome := follow(false); {
		case c.Failure != nil:
		case w.depth < w.known:
			// Go's scheduler may have preempted a goroutine, now or when the path was new. That seldom happens twice.
			depths := map[int]bool{}
			for i := 0; i < tries && c.Failure == nil; i++ {
				follow(true)
				depths[w.depth] = true
			}
			c.Racy = len(depths) > 1 || !w.retreat()
		default:
			c.Behaviours[outcome.Seen] = true
			if !w.advance() {
				c.Complete, c.Whole, c.Prompt = true, !w.cut, w.prompt
				return c
			}
		}
	}
	return c
}

// walk is the strategy of an exhaustive search.
type walk struct {
	Exhaustive
	path []branch
	// visited holds the most choices that were left in each state.
	visited map[uint64]int
	// retreats counts the paths that were given up.
	retreats int
	cut      bool // the bound has kept it from an answer
	prompt   bool // it has left out a late return
	position
}

type branch struct {
	play.Question
	pick int
}

// position is how far one run has come.
type position struct {
	known, depth int // the branches that it is to follow, and those that it has passed
	left         int // hostile choices
	// After either of these the run goes on to its end, with friendly answers.
	pruned, strayed bool
	probing         bool // it does so at the end of the path too
}

func (w *walk) Choose(q play.Question) int {
	switch {
	case w.pruned || w.strayed || q.Fair < 2:
		return 0
	case q.Topic == simulator.LateReturn && w.Bound == Unbounded:
		w.prompt = true
		return 0 // each would double the search: it shows only in the application's own memory, so nothing can be pruned
	case w.depth < w.known:
		b := w.path[w.depth]
		if w.strayed = b.Question != q; w.strayed {
			return 0
		}
		if w.depth++; b.pick != 0 && w.Bound != Unbounded {
			w.left--
		}
		return b.pick
	case w.probing:
	case w.left == 0:
		w.cut = true
	default:
		w.path = append(w.path, branch{Question: q})
		w.depth++
	}
	return 0
}

func (w *walk) Reach(state play.State) {
	if w.Unpruned || w.pruned || w.probing || w.depth < w.known || w.left == 0 && w.cut {
		return
	}
	hash := state.Hash(w.Bound != Unbounded)
	left, seen := w.visited[hash]
	if w.pruned = seen && left >= w.left; !w.pruned {
		w.visited[hash] = w.left
	}
}

// advance turns to the next path, and reports whether there is one.
func (w *walk) advance() bool {
	for last := len(w.path) - 1; last >= 0; last-- {
		if w.path[last].pick++; w.path[last].pick < w.path[last].Fair {
			w.path = w.path[:last+1]
			return true
		}
	}
	return false
}

// mostRetreats bounds them, lest an application that changes from run to run be searched for ever.
const mostRetreats = 20

// retreat gives up the part of the path that the application does not take after all, and reports whether it may.
func (w *walk) retreat() bool {
	if w.depth < w.known {
		w.path, w.retreats = w.path[:w.depth], w.retreats+1
		clear(w.visited) // some were on that part, and have not been searched from
	}
	return w.retreats <= mostRetreats
}
