package search

import (
	"math"
	"slices"

	"github.com/ofispec/ofispec/apptest/internal/play"
)

// Finding is a failure with as few hostile choices as could be found.
type Finding struct {
	*play.Outcome
	// Fewest says that every fair run with fewer was played, and none failed.
	Fewest bool
	// Repeats is how many of its Replays failed in the same way, after the same choices.
	Repeats, Replays int
}

// Racy reports whether it depends on more than its choices. One replay may go astray because a goroutine was preempted.
func (f Finding) Racy() bool { return f.Repeats < f.Replays-1 }

// The effort that goes into leaving out choices, and then into trying all runs with fewer.
const dropEffort, proofEffort = 150_000, 100_000

// Shrink looks for a failure with fewer hostile choices, even if it shows in another way.
func Shrink(player Player, failure *play.Outcome) Finding {
	best, fewest := drop(player, failure), true
	budget := Budget{Runs: math.MaxInt, Effort: proofEffort}
	for bound := 0; bound < len(best.Choices) && fewest; bound++ {
		c := Exhaustive{Bound: bound, Budget: budget}.Search(player)
		if c.Failure != nil {
			best = c.Failure
		} else {
			fewest, budget.Effort = c.Complete, budget.Effort-c.Effort
		}
	}
	f := Confirm(player, best)
	f.Fewest = fewest && !f.Racy()
	return f
}

// drop leaves out ever shorter stretches of the choices, for as long as the run still fails.
func drop(player Player, best *play.Outcome) *play.Outcome {
	effort := 0
	try := func(omit func([]play.Choice) []play.Choice) bool {
		fewer := omit(slices.Clone(best.Choices))
		if effort >= dropEffort || len(fewer) == len(best.Choices) {
			return false
		}
		o := player(Script(fewer))
		if effort += o.Effort; !o.Failed() {
			return false
		}
		best = o
		return true
	}
	for before := math.MaxInt; len(best.Choices) < before; {
		before = len(best.Choices)
		for _, c := range slices.CompactFunc(byTopic(best.Choices), sameTopic) {
			try(func(all []play.Choice) []play.Choice {
				return slices.DeleteFunc(all, func(other play.Choice) bool { return sameTopic(c, other) })
			})
		}
		for size := len(best.Choices); size > 0; size /= 2 {
			for from := 0; from < len(best.Choices); {
				if !try(func(all []play.Choice) []play.Choice { return slices.Delete(all, from, min(from+size, len(all))) }) {
					from += size
				}
			}
		}
	}
	return best
}

func sameTopic(a, b play.Choice) bool { return a.Topic == b.Topic }

func byTopic(choices []play.Choice) []play.Choice {
	return slices.SortedFunc(slices.Values(choices), func(a, b play.Choice) int { return int(a.Topic) - int(b.Topic) })
}

// Confirm replays a failure, to see whether its choices are all that it depends on.
func Confirm(player Player, failure *play.Outcome) Finding {
	f := Finding{Outcome: failure}
	for effort := 0; f.Replays < 3 || f.Replays < 2*tries && effort < dropEffort/5; f.Replays++ {
		o := player(Script(failure.Choices))
		if effort += o.Effort; o.Kind == failure.Kind && slices.Equal(o.Choices, failure.Choices) {
			f.Repeats++
		}
	}
	return f
}

// Replay plays saved choices until a run fails, a few times over in case the application has a race of its own.
func Replay(player Player, choices []play.Choice) (t Tally) {
	for t.Failure == nil && t.within(Budget{Runs: tries, Effort: dropEffort / 5}) {
		t.count(player(Script(choices)))
	}
	return t
}
