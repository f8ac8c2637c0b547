package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type perturbedRun struct {
	Seed            uint64
	Freedoms        []string
	Verdict, Repeat string
	Broken          []string
}

type perturbReport struct {
	Status, Runs, Perturbed int
	Taken                   map[string]int
	Failures, Illegal       []perturbedRun
	ProviderFaults          []perturbedRun `json:"provider_faults"`

	text string
}

func perturb(t *testing.T, args ...string) (r perturbReport) {
	t.Helper()
	dir := t.TempDir()
	status, stdout, stderr := ofispec(t, append([]string{"perturb", "--out", dir}, args...)...)
	r.text = stderr + stdout
	saved, err := os.ReadFile(filepath.Join(dir, "report.json"))
	require.NoError(t, err, r.text)
	require.NoError(t, json.Unmarshal(saved, &r))
	require.Equal(t, r.Status, status, r.text)
	t.Logf("status %d: %d of %d runs perturbed %v; failures %v; the provider's faults %v", status, r.Perturbed, r.Runs, r.Taken, r.Failures, r.ProviderFaults)
	return r
}

func (m mpi) perturb(t *testing.T, provider, name string, flags ...string) perturbReport {
	t.Helper()
	return perturb(t, slices.Concat(flags, []string{"--provider", provider, "--"}, m.starter, []string{"-n", "2", m.compile(t, name)})...)
}

// briefly leaves the defaults to -matrix.
func briefly(flags ...string) []string {
	if *matrix {
		return nil
	}
	return flags
}

func requireFound(t *testing.T, r perturbReport, freedoms ...string) {
	t.Helper()
	require.Equal(t, 5, r.Status, r.text)
	require.NotEmpty(t, r.Failures, r.text)
	assert.Equal(t, freedoms, r.Failures[0].Freedoms, r.text)
	assert.Equal(t, "ok", r.Failures[0].Verdict, r.text)
	assert.Contains(t, r.text, r.Failures[0].Repeat)
	assert.Contains(t, r.text, "Your MPI library made these calls")
}

func TestPerturbFindsTheCrashOnARefusedAck(t *testing.T) {
	need(t, openMPI.compiler[0], openMPI.starter[0])
	r := openMPI.perturb(t, "tcp", "refusedack", briefly("--only", "refuse", "--repeats", "1")...)
	requireFound(t, r, "refuse")
	assert.Contains(t, r.text, "fi_msg(3)")
}

func TestPerturbFindsTheLossOfTenMessages(t *testing.T) {
	m := findMPICH(t)
	need(t, m.compiler[0])
	r := m.perturb(t, "tcp", "tenmessages", briefly("--only", "drop-at-close", "--runs", "10", "--repeats", "1")...)
	requireFound(t, r, "defer", "drop-at-close")
	assert.Contains(t, r.text, "lost-at-close: rank 1")
}

// requireLegal allows a correct program only the real provider's faults, and Open MPI's bugs.
func requireLegal(t *testing.T, r perturbReport) {
	t.Helper()
	require.Empty(t, r.Illegal, r.text)
	require.Positive(t, r.Perturbed, r.text)
	for _, f := range r.Failures {
		require.Contains(t, t.Name(), "openmpi", r.text)
		require.Equal(t, []string{"refuse"}, f.Freedoms, r.text)
	}
	if len(r.Failures)+len(r.ProviderFaults) == 0 {
		require.Zero(t, r.Status, r.text)
	}
}

// legalFlags leave out drop-at-close, which can lose the last message of any program's closing barrier.
// They waive the fault of sockets that hangs on timing.
func legalFlags(provider string) []string {
	runs := 2
	if *matrix {
		runs = 5
	}
	flags := []string{"--runs", strconv.Itoa(runs), "--repeats", "3", "--hang-after", "10s", "--without", "drop-at-close"}
	if provider == "sockets" {
		return append(flags, "--waive", "remote-data")
	}
	return flags
}

func TestCorrectProgramsBearPerturbation(t *testing.T) {
	names := []string{"sizes"}
	if *matrix {
		names = append(names, "probe", "anysource", "synchronous", "cancel", "vector", "collectives", "threads")
	}
	each(t, func(t *testing.T, m mpi, provider string) {
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				if provider == "udp;ofi_rxd" && knownOnRxd[name] != nil {
					t.Skip("rxd fails it unperturbed")
				}
				requireLegal(t, m.perturb(t, provider, name, legalFlags(provider)...))
			})
		}
	})
}

func TestOneSidedProgramsBearPerturbation(t *testing.T) {
	if !*matrix {
		t.Skip("it needs -matrix")
	}
	for name, find := range map[string]func(*testing.T) mpi{"mpich": findMPICH, "openmpi": func(*testing.T) mpi { return openMPIWindows }} {
		t.Run(name, func(t *testing.T) {
			m := find(t)
			need(t, m.compiler[0], m.starter[0])
			for _, provider := range m.providers {
				for _, name := range []string{"locks", "window", "neighbors", "tickets"} {
					t.Run(provider+"/"+name, func(t *testing.T) { requireLegal(t, m.perturb(t, provider, name, legalFlags(provider)...)) })
				}
			}
		})
	}
}

func TestPingpongBearsPerturbation(t *testing.T) {
	if !*matrix {
		t.Skip("it needs -matrix")
	}
	eachPingpong(t, func(t *testing.T, command ...string) {
		// It gives up if its last send is refused.
		requireLegal(t, perturb(t, slices.Concat(legalFlags(""), []string{"--without", "refuse"}, command)...))
	})
}
