package search

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ofispec/ofispec/apptest/internal/play"
)

type state uint64

func (s state) Hash(bool) uint64 { return uint64(s) }

// The search first comes to one state by two hostile choices, and then by one. It takes two more to fail from there.
func TestAStateIsSearchedAgainWithMoreChoicesLeft(t *testing.T) {
	player := func(s play.Strategy) *play.Outcome {
		hostile := func(item int) bool {
			return s.Choose(play.Question{Place: play.Place{Item: item}, Options: 2, Fair: 2}) == 1
		}
		if hostile(1) || hostile(2) && hostile(3) {
			if s.Reach(state(1)); hostile(4) && hostile(5) {
				return &play.Outcome{Kind: play.Error}
			}
		}
		return &play.Outcome{}
	}
	budget := Budget{Runs: math.MaxInt, Effort: math.MaxInt}
	assert.True(t, Exhaustive{Bound: 2, Budget: budget}.Search(player).Complete)
	assert.NotNil(t, Exhaustive{Bound: 3, Budget: budget}.Search(player).Failure)
}
