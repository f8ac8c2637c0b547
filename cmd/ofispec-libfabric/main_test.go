//go:build libfabric

package main

import (
	"os"
	"slices"
	"strings"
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

// A departure shows in a small C program too, with no help from the worker.
type departure struct {
	provider string
	versions []string
	rule     string // or a hazard
	when     conform.Trait
}

// plain is for a departure that needs no trait at all.
const plain conform.Trait = ""

var (
	v1, v2, both = []string{"1.17"}, []string{"2.6"}, []string{"1.17", "2.6"}

	departures = []departure{
		{"shm", both, "slices", conform.TraitTruncation},
		{"shm", both, "hands-off", conform.TraitMulti},
		{"shm", both, "error-details", conform.TraitTruncation},
		{"shm", both, "hang", conform.TraitTruncation},
		{"shm", both, "payload", conform.TraitClose},
		{"shm", v1, "silent-peer", conform.TraitKill},
		{"shm", v2, "peer-gone", conform.TraitKill},
		{"shm", both, "crash", conform.TraitOneProcess},
		{"shm", v2, "match-order", plain},
		{"shm", both, "payload", conform.TraitTruncation},
		{"shm", v1, "completes", plain},
		{"shm", v1, "call-result", plain},
		{"shm", v2, "crash", conform.TraitCancel},
		{"sockets", both, "slices", conform.TraitTruncation},
		{"sockets", v1, "error-first", conform.TraitTruncation},
		{"sockets", both, "error-details", conform.TraitTruncation},
		{"sockets", both, "release", conform.TraitCancel},
		{"tcp", both, "error-details", conform.TraitTruncation},
		{"tcp;ofi_rxm", v2, "slices", conform.TraitTruncation},
		{"tcp;ofi_rxm", v2, "hands-off", conform.TraitMulti},
		{"tcp;ofi_rxm", v1, "lost-after-truncation", conform.TraitTruncation},
		{"tcp;ofi_rxm", v1, "silent-peer", conform.TraitKill},
		{"tcp;ofi_rxm", v2, "peer-gone", conform.TraitKill},
		{"tcp;ofi_rxm", both, "level", plain},
		{"tcp;ofi_rxm", both, "level", conform.TraitClose},
		{"tcp;ofi_rxm", v2, "match-order", plain},
		{"tcp;ofi_rxm", v1, "release", conform.TraitCancel},
		{"tcp;ofi_rxm", v1, "call-result", conform.TraitMulti},
		{"tcp;ofi_rxm", v2, "completes", plain},
		{"tcp;ofi_rxm", v2, "crash", conform.TraitCancel},
		{"net", v1, "lost-after-truncation", conform.TraitTruncation},
		{"sm2", v2, "level", plain},
		{"lnx", v2, "crash", conform.TraitCancel},
		{"lnx", v2, "hang", conform.TraitTruncation},
		{"udp;ofi_rxd", both, "known-context", plain},
		{"udp;ofi_rxd", both, "truncation", conform.TraitTruncation},
	}

	// These take a third endpoint, and waits that shrinking cannot always drop.
	longDepartures = []departure{
		{"tcp;ofi_rxm", both, "payload", conform.TraitClose},
	}

	// Several of these share a rule and a trait, so each has words of its message. They are long for their regions and counters.
	oneSidedDepartures = []struct {
		departure
		says string
	}{
		{departure{"shm", both, "region-guard", conform.TraitDenial}, "It had to change nothing"},
		{departure{"shm", both, "access-error", conform.TraitGet}, "read success"},
		{departure{"shm", v2, "access-error", conform.TraitPut}, "read success"},
		{departure{"shm", v2, "access-error", conform.TraitAtomic}, "read success"},
		{departure{"shm", v1, "access-error", conform.TraitPut}, "no error entry"},
		{departure{"shm", v1, "access-error", conform.TraitGet}, "no error entry"},
		{departure{"shm", v1, "access-error", conform.TraitAtomic}, "no error entry"},
		{departure{"shm", both, "count-level", conform.TraitDenial}, "no open region allowed"},
		{departure{"shm", v2, "count-wait", conform.TraitDenial}, "gave ok"},
		{departure{"shm", both, "count", conform.TraitCancel}, `"recv" gave 0 as its errors`},
		{departure{"shm", both, "count", conform.TraitTruncation}, `"recv" gave 0 as its errors`},
		{departure{"shm", v1, "hang", conform.TraitCounter}, "in fi_cntr_wait"},
		{departure{"shm", v1, "lands", conform.TraitPut}, "0-byte put"},
		{departure{"sockets", both, "count", conform.TraitAtomic}, `"remote_write" gave the value`},
		{departure{"sockets", both, "address", conform.TraitRemove}, "the lowest that was free"},
		{departure{"sockets", both, "remote-data", conform.TraitData}, "no CQ data"},
		{departure{"tcp", both, "count", conform.TraitPut}, `"remote_write" gave 0 as its value`},
		{departure{"tcp", both, "count", conform.TraitGet}, `"remote_read" gave 0 as its value`},
		{departure{"tcp", v1, "count", conform.TraitPut}, `"write" gave 0 as its value`},
		{departure{"tcp", both, "count", conform.TraitDenial}, `"write" gave 0 as its errors`},
		{departure{"tcp", both, "count", conform.TraitDenial}, `"read" gave 0 as its errors`},
		{departure{"tcp", both, "count", conform.TraitCancel}, `"recv" gave 0 as its errors`},
		{departure{"tcp;ofi_rxm", both, "count", conform.TraitPut}, `"send" gave 1 as its errors`},
		{departure{"tcp;ofi_rxm", both, "count", conform.TraitGet}, `"send" gave 1 as its errors`},
		{departure{"tcp;ofi_rxm", both, "count", conform.TraitCancel}, `"recv" gave 0 as its errors`},
		{departure{"tcp;ofi_rxm", both, "error-cause", conform.TraitDenial}, "peer_gone"},
		{departure{"tcp;ofi_rxm", both, "crash", conform.TraitDenial}, "in fi_cq_readfrom"},
		{departure{"tcp;ofi_rxm", both, "completes", conform.TraitReserve}, "no entry for message"},
		{departure{"tcp;ofi_rxm", v1, "remote-data", conform.TraitPeek}, "no CQ data"},
		{departure{"net", v1, "count", conform.TraitPut}, `"remote_write" gave 0 as its value`},
		{departure{"net", v1, "count", conform.TraitDenial}, `"write" gave 0 as its errors`},
		{departure{"sm2", v2, "remote-data", conform.TraitData}, "no CQ data"},
		{departure{"udp;ofi_rxd", both, "access-error", conform.TraitGet}, "no error entry"},
		{departure{"udp;ofi_rxd", both, "lands", conform.TraitDenial}, "must have denied"},
		{departure{"udp;ofi_rxd", both, "crash", conform.TraitReserve}, "fi_close"},
		{departure{"udp;ofi_rxd", v1, "crash", conform.TraitAtomic}, "in fi_cq_readfrom"},
	}
)

// The most calls that a shrunk history may have.
const short, long = 12, 16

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

func assertFound(t *testing.T, report *conform.Report, rule string, when conform.Trait, says string, most int) {
	assert.True(t, slices.ContainsFunc(slices.Concat(report.Findings, report.Hazards), func(f *conform.Finding) bool {
		return f.Rule == rule && (slices.Contains(f.When, when) || when == plain && len(f.When) == 0) && f.Calls <= most &&
			strings.Contains(f.Message, says) && f.Reproduction != nil && f.Reproduction.Showed > 0
	}), "no short finding of %s with %q and the words %q that its C program shows", rule, when, says)
}

// Most scenarios pass on tcp, which in both tested versions leaves len and olen at 0.
func TestShortRun(t *testing.T) {
	assertFound(t, conformOn(t, "tcp", conform.Shard{Index: 1, Count: 3}), "error-details", conform.TraitTruncation, "", short)
}

// TestDeparturesAreFound runs the directed scenarios on each provider.
func TestDeparturesAreFound(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes about a minute for each provider, and several for one whose scenarios take turns")
	}
	t.Setenv("FI_LNX_PROV_LINKS", "shm+tcp:lo")
	for _, provider := range []string{"shm", "sockets", "tcp", "tcp;ofi_rxm", "net", "sm2", "udp;ofi_rxd", "lnx"} {
		t.Run(provider, func(t *testing.T) {
			elsewhere := func(d departure) bool {
				return d.provider != provider || !slices.Contains(d.versions, binding.Version())
			}
			known := slices.DeleteFunc(slices.Clone(departures), elsewhere)
			if len(known) == 0 {
				t.Skipf("no departure of %s is known in libfabric %s", provider, binding.Version())
			}
			report := conformOn(t, provider, conform.Shard{})
			for _, d := range known {
				assertFound(t, report, d.rule, d.when, "", short)
			}
			for _, d := range slices.DeleteFunc(slices.Clone(longDepartures), elsewhere) {
				assertFound(t, report, d.rule, d.when, "", long)
			}
			for _, d := range oneSidedDepartures {
				if !elsewhere(d.departure) {
					assertFound(t, report, d.rule, d.when, d.says, long)
				}
			}
		})
	}
}
