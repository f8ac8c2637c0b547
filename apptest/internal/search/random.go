package search

import (
	"math"
	"math/rand/v2"

	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/internal/simulator"
)

// fewestRuns are played even of an application that uses up the effort sooner.
const fewestRuns = 30

// Random plays the friendly run, and then random ones until one fails.
func Random(player Player, seed uint64, budget Budget) (t Tally) {
	t.count(player(Script(nil)))
	for t.Failure == nil && (t.within(budget) || t.within(Budget{min(fewestRuns, budget.Runs), math.MaxInt})) {
		t.count(player(Habits(seed, uint64(t.Runs))))
	}
	return t
}

// habits leans one way for a whole run. Taking a few freedoms often and the others
// never reaches corners that an even mix does not.
type habits struct {
	random *rand.Rand
	odds   [simulator.Topics]float64
}

// Habits returns the random strategy for one run.
func Habits(seed, run uint64) play.Strategy {
	h := &habits{random: rand.New(rand.NewPCG(seed, run))}
	oneOf := func(odds ...float64) float64 { return odds[h.random.IntN(len(odds))] }
	breadth := oneOf(0.15, 0.5, 0.9)
	for topic := range h.odds {
		if h.random.Float64() < breadth {
			h.odds[topic] = oneOf(0.1, 0.5, 0.9)
		}
	}
	// These are asked at every move, and one answer has a long effect.
	h.odds[simulator.Delay], h.odds[simulator.Stall] = oneOf(0, 0.01, 0.05, 0.2, 0.5, 0.9), oneOf(0, 0.01, 0.05, 0.2, 0.5)
	h.odds[simulator.LateReturn] = oneOf(0, 0, 0.05, 0.5)
	h.odds[simulator.Linger] = oneOf(0, 0.5, 0.9, 1)
	return h
}

func (h *habits) Choose(q play.Question) int {
	if h.random.Float64() >= h.odds[q.Topic] {
		return 0
	}
	return 1 + h.random.IntN(q.Options-1)
}

func (*habits) Reach(play.State) {}
