package conform

import (
	"fmt"

	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
)

// Shard is part Index, from 1, of Count equal parts of a run. Zero is the whole.
type Shard struct{ Index, Count int }

// MarshalText spells the shard as "2/8".
func (s Shard) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d/%d", max(s.Index, 1), max(s.Count, 1)), nil
}

// UnmarshalText reads what MarshalText writes.
func (s *Shard) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d/%d\n", &s.Index, &s.Count)
	if err != nil || s.Index < 1 || s.Index > s.Count {
		return fmt.Errorf("%q is not K/N with K from 1 to N", text)
	}
	return nil
}

// plan is the scenarios of a run: the directed ones, then one for each seed.
// The random ones are made as they are needed, since a soak has millions.
type plan struct {
	hello    worker.Hello
	directed []scenario.Scenario
	seed     uint64
	runs     int
	shard    Shard
}

func newPlan(hello worker.Hello, opts Options) plan {
	shard := Shard{max(opts.Shard.Index, 1), max(opts.Shard.Count, 1)}
	return plan{hello, scenario.Directed(hello), opts.Seed, opts.Runs, shard}
}

func (p plan) len() int {
	return (len(p.directed) + p.runs + p.shard.Count - p.shard.Index) / p.shard.Count
}

func (p plan) at(i int) scenario.Scenario {
	i = i*p.shard.Count + p.shard.Index - 1
	if i < len(p.directed) {
		return p.directed[i]
	}
	return scenario.Random(p.hello, p.seed+uint64(i-len(p.directed)))
}
