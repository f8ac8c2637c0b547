package proptest

import (
	"iter"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/harness/faults"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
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

// extraRules need calls that package ofi does not have.
var extraRules = []refmodel.Rule{refmodel.Reserve, refmodel.Address}

// keepsEveryRule holds our own providers to more than Run does: they may lack nothing else.
func keepsEveryRule(t *testing.T, c config) scenario.Report {
	report := c.run(t)
	if c.replay == "" {
		assert.Equal(t, extraRules, report.Coverage.Untested(c.runner.Profile), "rules that were never put to the test")
		assert.Zero(t, report.Skipped)
		assert.Positive(t, report.Kills)
	}
	return report
}

func TestTransport(t *testing.T) {
	needsTransport(t)
	target, err := selftest.Transport(t.Context())
	require.NoError(t, err)
	keepsEveryRule(t, configureFor(t, target))
}

// The simulator takes every freedom that the contract gives, so any finding here is a false alarm.
func TestSimulator(t *testing.T) {
	for name, simulation := range map[string]selftest.Simulation{
		"strict":         {Profile: history.Strict},
		"libfabric":      {Profile: history.Libfabric},
		"libfabric-1.17": {Profile: history.Libfabric, Release: "1.17", Detailed: true},
	} {
		t.Run(name, func(t *testing.T) {
			simulation.OneSided = true
			target, err := simulation.Target()
			require.NoError(t, err)
			report := keepsEveryRule(t, configureFor(t, target, Runs(500)))
			for _, clause := range scenario.Clauses(simulation.Profile) {
				if simulation.Detailed && report.Histories > replays {
					assert.Positive(t, report.Clauses[clause], "%v was never put to the test", clause)
				}
			}
		})
	}
}

func TestReservationsAndTables(t *testing.T) {
	target, err := selftest.Simulation{Profile: history.Strict, Extras: true}.Target()
	require.NoError(t, err)
	c := configureFor(t, target)
	report, err := c.runner.RunAll(t.Context(), only(c.scenarios(), usesExtras), 1, func(o *scenario.Outcome) bool {
		return assert.True(t, o.Passed(), o.Describe())
	})
	require.NoError(t, err)
	for _, rule := range extraRules {
		assert.Positive(t, report.Coverage[rule], rule)
	}
}

func only(all iter.Seq[scenario.Scenario], wanted func(scenario.Scenario) bool) iter.Seq[scenario.Scenario] {
	return func(yield func(scenario.Scenario) bool) {
		for s := range all {
			if wanted(s) && !yield(s) {
				return
			}
		}
	}
}

func usesExtras(s scenario.Scenario) bool {
	return strings.HasPrefix(s.Name, "reserve/") || strings.HasPrefix(s.Name, "table/")
}

func asksForMore(s scenario.Scenario) bool {
	return slices.ContainsFunc(s.Endpoints, func(ep scenario.Endpoint) bool { return len(ep.Features()) > 0 })
}

// Each hazard must be within reach of the scenarios, and shrink as a finding does.
func TestHazards(t *testing.T) {
	target, err := selftest.Simulation{Profile: history.Libfabric, Release: "1.17"}.Target()
	require.NoError(t, err)
	c := configureFor(t, target, Runs(2000))
	c.runner.IgnoreHazards = false
	missing := []linearizability.NoteKind{
		linearizability.ErrorFirst, linearizability.UnownedError, linearizability.AckBehind,
		linearizability.LostAfterTruncation, linearizability.SilentPeer,
	}
	_, err = c.runner.RunAll(t.Context(), c.scenarios(), 1, func(o *scenario.Outcome) bool {
		for _, hazard := range o.Hazards() {
			if i := slices.Index(missing, hazard.Hazard); i >= 0 {
				missing = slices.Delete(missing, i, i+1)
				shrunk := c.runner.Shrink(t.Context(), o, hazard)
				assert.True(t, shrunk.Clean(), shrunk.Describe())
				assert.Equal(t, hazard.Hazard, shrunk.Note(hazard).Kind)
				assert.LessOrEqual(t, len(shrunk.History.Calls), 12, shrunk.Describe())
				t.Logf("%v: shown by %s, and shrunk to %d calls", hazard, o.Scenario.Name, len(shrunk.History.Calls))
			}
		}
		return len(missing) > 0
	})
	require.NoError(t, err)
	assert.Empty(t, missing)
}

func TestSeededFaults(t *testing.T) {
	for _, fault := range faults.All() {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			// To save time, each meets only the scenarios of its own kind.
			simulation, concerns := selftest.Simulation{Profile: fault.Profile, Detailed: true, Wrap: fault.Wrap}, func(scenario.Scenario) bool { return true }
			if slices.Contains(extraRules, fault.Rule) {
				simulation.Extras, concerns = true, usesExtras
			} else if contract.SecondRules.Has(contract.Rule(fault.Rule)) {
				simulation.OneSided, concerns = true, asksForMore
			}
			target, err := simulation.Target()
			require.NoError(t, err)
			c := configureFor(t, target)
			c.runner.Confirm = 50 * time.Millisecond
			wanted := scenario.Symptom{Rule: fault.Rule}

			var caught *scenario.Outcome
			report, err := c.runner.RunAll(t.Context(), only(c.scenarios(), concerns), 1, func(o *scenario.Outcome) bool {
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
