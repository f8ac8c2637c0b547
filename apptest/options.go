package apptest

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/ofispec/ofispec/apptest/internal/search"
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Option adjusts [Run] and [Check].
type Option func(*config)

type config struct {
	profile  history.ProfileName
	reading  refmodel.Profile
	runs     ofi.Optional[int]
	seed     uint64
	bound    ofi.Optional[int]
	patience time.Duration
	steps    int
	timeline string
}

// Profile chooses the reading of the contract. The default is [history.Libfabric].
func Profile(name history.ProfileName) Option { return func(c *config) { c.profile = name } }

// Runs sets the number of random runs. The default is 1,000, or fewer of a long application.
// With [Exhaustive] it is the number at which the search gives up, and the default is 200,000.
func Runs(n int) Option { return func(c *config) { c.runs = ofi.Some(n) } }

// Seed chooses other random runs. The default is 1.
func Seed(seed uint64) Option { return func(c *config) { c.seed = seed } }

// Unbounded has [Exhaustive] try every behaviour, however many hostile choices it takes,
// but none in which a call returns late.
const Unbounded = math.MaxInt32

// Exhaustive tries every behaviour that takes at most so many hostile choices, in place of
// random ones. The test fails if that cannot be finished. The package's text says what counts as a behaviour.
func Exhaustive(choices int) Option { return func(c *config) { c.bound = ofi.Some(choices) } }

// Patience sets how long, by the application's clock, it may leave the provider
// unchanged before that is a hang. The default is ten minutes.
func Patience(d time.Duration) Option { return func(c *config) { c.patience = d } }

// Steps sets how many calls and hidden steps one run may take before that is a hang. The default is 500,000.
// While a goroutine waits for a mutex, a call or a timer may count about sixty times, as it is that much slower.
func Steps(n int) Option { return func(c *config) { c.steps = n } }

// Timeline writes a failing run to an HTML file, or the friendly run if none fails.
func Timeline(path string) Option { return func(c *config) { c.timeline = path } }

// release is the libfabric whose freedoms the libfabric profile takes. With none named,
// errors would keep their place among the entries, which no release promises.
const release = "2.1"

const (
	runsVariable = "OFISPEC_RUNS"
	seedVariable = "OFISPEC_SEED"
)

func configure(options []Option) (c config, err error) {
	c = config{profile: history.Libfabric, seed: 1, patience: 10 * time.Minute, steps: 500_000}
	for _, option := range options {
		option(&c)
	}
	if text := os.Getenv(seedVariable); text != "" {
		if c.seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			return c, fmt.Errorf("%s=%q is not a whole number", seedVariable, text)
		}
	}
	if text := os.Getenv(runsVariable); text != "" && !c.bound.Present {
		if c.runs.Value, err = strconv.Atoi(text); err != nil {
			return c, fmt.Errorf("%s=%q is not a whole number", runsVariable, text)
		}
		c.runs.Present = true
	}
	switch {
	case c.runs.Present && c.runs.Value < 1:
		return c, fmt.Errorf("%d runs would test nothing", c.runs.Value)
	case c.bound.Value < 0:
		return c, errors.New("the bound of Exhaustive is negative")
	case c.patience <= 0:
		return c, errors.New("the patience is not positive")
	case c.steps <= 0:
		return c, errors.New("the number of steps is not positive")
	}
	c.reading, err = refmodel.ProfileOf(c.profile, release)
	return c, err
}

func (c *config) budget() search.Budget {
	switch {
	case c.runs.Present:
		return search.Budget{Runs: c.runs.Value, Effort: math.MaxInt}
	case c.bound.Present:
		return search.Budget{Runs: 200_000, Effort: 20_000_000}
	}
	return search.Budget{Runs: 1000, Effort: 250_000}
}
