//go:build libfabric

package main

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// onStrict returns a runner for that domain of the provider strict, and its directed scenarios.
func onStrict(t *testing.T, domain string) (scenario.Runner, []scenario.Scenario) {
	target, err := scenario.Processes(t.Context(), worker.Command{Argv: []string{os.Args[0], "--provider", "strict", "--domain", domain}})
	require.NoError(t, err)
	t.Cleanup(func() { target.Close() })
	return scenario.Runner{Target: target}, scenario.Directed(helloOf(t, "strict", "--domain", domain))
}

// strict aborts at the first demand that is not met. Its messages travel by sockets, whose own faults do not count here.
func TestDemandsOfHardwareAreMet(t *testing.T) {
	for _, domain := range []string{"nic0", "nic1"} {
		runner, scenarios := onStrict(t, domain)
		ran, passed := 0, 0
		for i := 0; i < len(scenarios); i += len(scenarios) / 12 {
			outcome, err := runner.Try(t.Context(), scenarios[i])
			require.NoError(t, err)
			if outcome.Failure != nil {
				require.NotContains(t, outcome.Failure.Stderr, "strict:", outcome.Describe())
			}
			if ran++; outcome.Passed() {
				passed++
			}
		}
		require.Greater(t, passed, ran/3, domain)
	}
}

// nic1 offers FI_MATCH_COMPLETE, and ignores it.
func TestMatchCompleteIsTestedWhereOffered(t *testing.T) {
	runner, scenarios := onStrict(t, "nic1")
	runner.Settle = 20 * time.Millisecond
	for _, s := range scenarios {
		if !slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return ofi.Level(step.Level) == ofi.LevelMatch }) {
			continue
		}
		outcome, err := runner.Try(t.Context(), s)
		require.NoError(t, err)
		for _, finding := range outcome.Result.Findings {
			if finding.Rule == refmodel.Level {
				return
			}
		}
	}
	t.Fatal("no scenario caught it")
}
