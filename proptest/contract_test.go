package proptest

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/faults"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/selftest"
)

func TestMain(m *testing.M) {
	selftest.ServeIfWorker()
	goleak.VerifyTestMain(m)
}

func needsTransport(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the transport runs only on Linux")
	}
}

func configureFor(t *testing.T, target *scenario.Target, options ...Option) config {
	c, err := configure(append(options, Profile(target.Hello().Profile))...)
	require.NoError(t, err)
	c.runner.Target, c.parallel = target, scenario.Parallelism()
	t.Cleanup(func() { assert.NoError(t, target.Close()) })
	return c
}

// keepsEveryRule holds our own providers to more than Run does: they may lack nothing.
func keepsEveryRule(t *testing.T, c config) {
	report := c.run(t)
	if c.replay == "" {
		assert.Empty(t, report.Coverage.Untested(c.runner.Profile), "rules that were never put to the test")
		assert.Zero(t, report.Skipped)
		assert.Positive(t, report.Kills)
	}
}

func TestTransport(t *testing.T) {
	needsTransport(t)
	target, err := selftest.Transport(t.Context())
	require.NoError(t, err)
	keepsEveryRule(t, configureFor(t, target))
}

// The simulator takes every freedom that the contract gives, so any finding here is a false alarm.
func TestSimulator(t *testing.T) {
	for _, profile := range []history.ProfileName{history.Strict, history.Libfabric} {
		t.Run(string(profile), func(t *testing.T) {
			target, err := selftest.Simulator(profile)
			require.NoError(t, err)
			keepsEveryRule(t, configureFor(t, target, Runs(500)))
		})
	}
}

func TestSeededFaults(t *testing.T) {
	for _, fault := range faults.All() {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			target, err := selftest.WrappedSimulator(fault.Profile, fault.Wrap)
			require.NoError(t, err)
			c := configureFor(t, target)
			c.runner.Confirm = 50 * time.Millisecond
			wanted := scenario.Symptom{Rule: fault.Rule}

			var caught *scenario.Outcome
			report, err := c.runner.RunAll(t.Context(), c.scenarios(), 1, func(o *scenario.Outcome) bool {
				if slices.Contains(o.Symptoms(), wanted) {
					caught = o
				}
				return caught == nil
			})
			require.NoError(t, err)
			require.NotEmpty(t, report.Failed, "the fault went unnoticed")
			require.NotNil(t, caught, "no finding names %v; the first is:\n%s", wanted, report.Failed[0].Describe())

			shrunk := c.runner.Shrink(t.Context(), caught, wanted)
			assert.Contains(t, shrunk.Symptoms(), wanted)
			assert.LessOrEqual(t, len(shrunk.History.Calls), 12, shrunk.Describe())
			t.Logf("caught by scenario %d, %s, and shrunk to %d calls", report.Histories, caught.Scenario.Name, len(shrunk.History.Calls))
		})
	}
}
