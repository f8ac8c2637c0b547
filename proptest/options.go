package proptest

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/refmodel"
)

// Option adjusts [Run].
type Option func(*config)

type config struct {
	runner    scenario.Runner
	runs      uint64
	seed      uint64
	sizes     []int
	processes bool
	// parallel is 1 for a user's provider, so that a run of a seeded one repeats.
	parallel int
	replay   string
}

// Profile chooses the reading of the contract. The default is [history.Strict].
func Profile(name history.ProfileName) Option { return func(c *config) { c.runner.Profile = name } }

// Runs sets the number of random scenarios. The default is 200.
func Runs(n uint64) Option { return func(c *config) { c.runs = n } }

// Seed sets the seed of the first random scenario. The default is 1.
func Seed(seed uint64) Option { return func(c *config) { c.seed = seed } }

// Waive accepts known departures from the rules.
func Waive(rules ...refmodel.Rule) Option {
	return func(c *config) { c.runner.Waive = append(c.runner.Waive, rules...) }
}

// Sizes names message lengths at which the provider changes protocol, so that
// both sides of each are tried.
func Sizes(lengths ...int) Option { return func(c *config) { c.sizes = append(c.sizes, lengths...) } }

// Patience sets how long the provider may stay silent about something that it
// owes, such as the news of a peer's death. A call may take ten times as long
// before it counts as a hang. The default is one second.
func Patience(d time.Duration) Option {
	return func(c *config) { c.runner.Confirm, c.runner.Watchdog = d, 10*d }
}

// AcrossProcesses runs each endpoint in a process of its own, and kills some.
//
// Each of those processes runs the calling test again up to its call of [Run],
// which must be its only one, and exits there. The providers that they make must
// reach each other, so pass a temporary directory or the like in the environment.
func AcrossProcesses() Option { return func(c *config) { c.processes = true } }

const (
	replayVariable = "OFISPEC_REPLAY"
	runsVariable   = "OFISPEC_RUNS"
	seedVariable   = "OFISPEC_SEED"
	workerVariable = "OFISPEC_TEST_WORKER"
)

func configure(options ...Option) (config, error) {
	c := config{runs: 200, seed: 1, parallel: 1, replay: os.Getenv(replayVariable)}
	c.runner.IgnoreHazards = true
	for _, option := range options {
		option(&c)
	}
	for variable, setting := range map[string]*uint64{runsVariable: &c.runs, seedVariable: &c.seed} {
		if text := os.Getenv(variable); text != "" {
			n, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				return c, fmt.Errorf("%s=%q is not a whole number", variable, text)
			}
			*setting = n
		}
	}
	c.runner.Profile = cmp.Or(c.runner.Profile, history.Strict)
	_, err := refmodel.ProfileNamed(c.runner.Profile)
	return c, err
}
