// Package search decides which runs of an application to play: at random, all within a bound, or ever smaller ones.
//
// Its budgets are counts, not times, so that it comes to the same result on any machine.
package search

import "github.com/ofispec/ofispec/apptest/internal/play"

// Player plays one run.
type Player func(play.Strategy) *play.Outcome

// Budget ends a search once either is used up.
type Budget struct{ Runs, Effort int }

// Tally is what a search did.
type Tally struct {
	Budget // spent
	Calls  int
	// Failure is the run that ended it, if any.
	Failure *play.Outcome
}

func (t *Tally) within(b Budget) bool { return t.Runs < b.Runs && t.Effort < b.Effort }

func (t *Tally) count(o *play.Outcome) {
	t.Runs, t.Effort, t.Calls = t.Runs+1, t.Effort+o.Effort, t.Calls+o.Calls
	if o.Failed() {
		t.Failure = o
	}
}

// Script is the strategy that makes these hostile choices, where they come up, and no others.
func Script(choices []play.Choice) play.Strategy {
	s := script{}
	for _, c := range choices {
		s[c.Place] = c.Pick
	}
	return s
}

type script map[play.Place]int

func (s script) Choose(q play.Question) int { return min(s[q.Place], q.Options-1) }
func (script) Reach(play.State)             {}
