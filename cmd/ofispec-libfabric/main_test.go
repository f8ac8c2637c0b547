//go:build libfabric

package main

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/binding"
	"github.com/ofispec/ofispec/internal/binding/strict"
	"github.com/ofispec/ofispec/internal/harness/conform"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "--provider" {
		main()
		return
	}
	os.Exit(strict.Run(m.Run))
}

// A departure was first seen with a small C program, with no help from ofispec.
type departure struct {
	provider string
	versions []string
	rule     string
	when     conform.Trait
}

var (
	v1, v2, both = []string{"1.17"}, []string{"2.6"}, []string{"1.17", "2.6"}

	departures = []departure{
		{"shm", both, "slices", conform.TraitTruncation},
		{"shm", both, "hands-off", conform.TraitMulti},
		{"shm", both, "error-details", conform.TraitTruncation},
		{"shm", both, "hang", conform.TraitTruncation},
		{"shm", both, "payload", conform.TraitClose},
		{"shm", both, "peer-gone", conform.TraitKill},
		{"sockets", both, "slices", conform.TraitTruncation},
		{"sockets", v1, "release-last", conform.TraitTruncation},
		{"sockets", both, "error-details", conform.TraitTruncation},
		{"sockets", both, "release", conform.TraitCancel},
		{"tcp", v2, "error-details", conform.TraitTruncation},
		{"tcp;ofi_rxm", v2, "slices", conform.TraitTruncation},
		{"tcp;ofi_rxm", v2, "hands-off", conform.TraitMulti},
		{"tcp;ofi_rxm", v1, "completes", conform.TraitTruncation},
		{"tcp;ofi_rxm", both, "peer-gone", conform.TraitKill},
		{"tcp;ofi_rxm", v1, "release", conform.TraitCancel},
		{"net", v1, "completes", conform.TraitTruncation},
	}
)

func conformOn(t *testing.T, provider string, shard conform.Shard) *conform.Report {
	self, err := os.Executable()
	require.NoError(t, err)
	target, err := scenario.Processes(t.Context(), worker.Command{Argv: []string{self, "--provider", provider}})
	require.NoError(t, err)
	defer target.Close()
	report, err := conform.Run(t.Context(), target, conform.Options{Shard: shard, Jobs: 4, Confirm: 2 * time.Second, Out: t.TempDir()})
	require.NoError(t, err)
	require.NoError(t, report.WriteText(t.Output()))
	assert.Greater(t, report.Scenarios.Passed, report.Scenarios.Planned/3)
	return report
}

func assertFound(t *testing.T, report *conform.Report, rule string, when conform.Trait) {
	assert.True(t, slices.ContainsFunc(report.Findings, func(f *conform.Finding) bool {
		return f.Rule == rule && slices.Contains(f.When, when) && f.Calls <= 12
	}), "no short finding of %s with %s", rule, when)
}

// Most scenarios pass on tcp, which in both tested versions leaves len and olen at 0.
func TestShortRun(t *testing.T) {
	assertFound(t, conformOn(t, "tcp", conform.Shard{Index: 1, Count: 3}), "error-details", conform.TraitTruncation)
}

// TestDeparturesAreFound runs the directed scenarios on each provider.
func TestDeparturesAreFound(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes about a minute for each provider")
	}
	for _, provider := range []string{"shm", "sockets", "tcp", "tcp;ofi_rxm", "net"} {
		t.Run(provider, func(t *testing.T) {
			known := slices.DeleteFunc(slices.Clone(departures), func(d departure) bool {
				return d.provider != provider || !slices.Contains(d.versions, binding.Version())
			})
			if len(known) == 0 {
				t.Skipf("no departure of %s is known in libfabric %s", provider, binding.Version())
			}
			report := conformOn(t, provider, conform.Shard{})
			for _, d := range known {
				assertFound(t, report, d.rule, d.when)
			}
		})
	}
}
