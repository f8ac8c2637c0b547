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
	// Undecided is the plainest run that could not be played to its end, and Undecideds how many there were.
	Undecided  *play.Outcome
	Undecideds int
}

// mostUndecided ends a search, as each such run leaves its goroutines behind.
const mostUndecided = 10

func (t *Tally) within(b Budget) bool {
	return t.Runs < b.Runs && t.Effort < b.Effort && t.Undecideds < mostUndecided
}

func (t *Tally) count(o *play.Outcome) {
	t.Runs, t.Effort, t.Calls = t.Runs+1, t.Effort+o.Effort, t.Calls+o.Calls
	switch o.Kind {
	case play.Passed:
	case play.Undecided:
		if t.Undecideds++; t.Undecided == nil || plainer(o, t.Undecided) {
			t.Undecided = o
		}
	default:
		t.Failure = o
	}
}

// plainer puts first a run that was not provoked, as it may well be a hang.
func plainer(a, b *play.Outcome) bool {
	if a.Provoked != b.Provoked {
		return b.Provoked
	}
	return len(a.Choices) < len(b.Choices)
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
