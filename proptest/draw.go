package proptest

import (
	"fmt"
	"iter"
	"math/bits"

	"pgregory.net/rapid"

	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
)

// scenarios yields the whole budget of a run: the directed scenarios, then the random ones.
func (c config) scenarios() iter.Seq[scenario.Scenario] {
	hello := c.runner.Target.Hello()
	random := generator(hello)
	return func(yield func(scenario.Scenario) bool) {
		for _, s := range scenario.Directed(hello) {
			if !yield(s) {
				return
			}
		}
		for i := range c.runs {
			s := random.Example(int(c.seed + i))
			if s.Name = fmt.Sprintf("rapid/%d", c.seed+i); !yield(s) {
				return
			}
		}
	}
}

// generator draws scenarios. Rapid does not shrink them: it needs a failure that
// repeats exactly, which threads, processes and clocks do not give.
func generator(hello worker.Hello) *rapid.Generator[scenario.Scenario] {
	return rapid.Custom(func(t *rapid.T) scenario.Scenario { return scenario.Generate(hello, coinFlips{t}) })
}

// coinFlips builds numbers from single bits, since rapid's own integers favour
// small values, which would undo the weights that a scenario draws.
type coinFlips struct{ t *rapid.T }

var coin = rapid.Bool()

func (c coinFlips) IntN(n int) int {
	for {
		value := 0
		for bit := range bits.Len(uint(n - 1)) {
			if coin.Draw(c.t, "bit") {
				value |= 1 << bit
			}
		}
		if value < n {
			return value
		}
	}
}
