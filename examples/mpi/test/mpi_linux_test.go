// Package test records the MPI examples as a user would. It is apart from them because Go allows no C beside it without cgo.
package test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	matrix = flag.Bool("matrix", false, "run every program on every provider, and hpcc")
	mpich  = flag.String("mpich", "", "the `prefix` of an MPICH that is built on libfabric (default: that of the mpichversion on the path)")

	scratch string
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "ofispec-mpi"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var buildCommand = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", scratch, "../../../cmd/ofispec").CombinedOutput()
})

// isolation returns the command that runs another with no network but loopback, or nil.
var isolation = sync.OnceValue(func() []string {
	for _, flags := range []string{"-n", "-rn"} {
		command := []string{"unshare", flags, "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}
		if exec.Command(command[0], append(command[1:], "true")...).Run() == nil {
			return command
		}
	}
	return nil
})

func need(t *testing.T, programs ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds and runs programs")
	}
	for _, program := range append(programs, "cc", "pkg-config") {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("it needs " + program)
		}
	}
	if exec.Command("pkg-config", "--exists", "libfabric").Run() != nil {
		t.Skip("it needs libfabric's headers")
	} else if isolation() == nil {
		t.Skip("it needs unshare and ip, and the right to make a network namespace")
	}
}

type report struct {
	Verdict  string
	Findings []struct{ Rule string }
	Notes    []struct {
		Kind, Message string
		Lines         []int
	}
	Recording struct {
		Provider, Version string
		Messages, Clocks  int
		OneSided          int `json:"one_sided"`
	}

	status int
	text   string
	rules  []string
}

func ofispec(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	out, err := buildCommand()
	require.NoError(t, err, "%s", out)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	command := slices.Concat(isolation(), []string{filepath.Join(scratch, "ofispec")}, args)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	var outText, errText bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.Dir, cmd.WaitDelay = &outText, &errText, scratch, 10*time.Second
	cmd.Env = append(os.Environ(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		require.NoError(t, cmp.Or(ctx.Err(), err), "%s", &errText)
	}
	return cmd.ProcessState.ExitCode(), outText.String(), errText.String()
}

// record runs `ofispec record`, and holds `ofispec check` to the same status.
func record(t *testing.T, args ...string) (r report) {
	t.Helper()
	dir := t.TempDir()
	r.status, _, r.text = ofispec(t, append([]string{"record", "--out", dir}, args...)...)
	again, text, _ := ofispec(t, "check", "--json", dir)
	require.Equal(t, r.status, again, r.text)
	if r.status != 2 {
		require.NoError(t, json.Unmarshal([]byte(text), &r), r.text)
	}
	for _, f := range r.Findings {
		r.rules = append(r.rules, f.Rule)
	}
	slices.Sort(r.rules)
	r.rules = slices.Compact(r.rules)
	t.Logf("status %d: %s on %s %s, %d messages %v", r.status, r.Verdict, r.Recording.Provider, r.Recording.Version, r.Recording.Messages, r.rules)
	return r
}

// note returns the first note of a kind.
func (r report) note(t *testing.T, kind string) string {
	t.Helper()
	for _, n := range r.Notes {
		if n.Kind == kind {
			return n.Message
		}
	}
	require.Fail(t, "no note of kind "+kind, r.text)
	return ""
}

type mpi struct {
	name              string
	compiler, starter []string
	providers         []string
}

var openMPI = mpi{
	"openmpi", []string{"mpicc.openmpi"},
	[]string{"mpiexec.openmpi", "--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"},
	[]string{"tcp", "udp;ofi_rxd"},
}

// Open MPI's windows go through libfabric only with these settings.
var openMPIWindows = mpi{
	openMPI.name, openMPI.compiler,
	slices.Concat(openMPI.starter, strings.Fields("--mca pml ob1 --mca btl ofi,self --mca btl_ofi_mode 2 "+
		"--mca osc rdma --mca osc_rdma_btls ofi --mca opal_common_ofi_provider_include sockets")),
	[]string{"sockets"},
}

func findMPICH(t *testing.T) mpi {
	prefix := *mpich
	if found, err := exec.LookPath("mpichversion"); prefix == "" && err == nil {
		if out, _ := exec.Command(found).Output(); bytes.Contains(out, []byte("ch4:ofi")) {
			prefix = filepath.Dir(filepath.Dir(found))
		}
	}
	if prefix == "" {
		t.Skip("it needs an MPICH that is built on libfabric: see -mpich")
	}
	program := func(name string) string {
		if path, err := exec.LookPath(filepath.Join(prefix, "bin", name+".mpich")); err == nil {
			return path
		}
		return filepath.Join(prefix, "bin", name)
	}
	return mpi{
		"mpich", []string{program("mpicc"), "-cc=cc", "-Wl,-rpath," + filepath.Join(prefix, "lib")},
		[]string{program("mpiexec"), "-launcher", "fork"},
		[]string{"tcp", "shm", "tcp;ofi_rxm", "sockets"},
	}
}

// each runs a test on each MPI's first provider, or with -matrix on all.
func each(t *testing.T, test func(t *testing.T, m mpi, provider string)) {
	for name, find := range map[string]func(*testing.T) mpi{"mpich": findMPICH, "openmpi": func(*testing.T) mpi { return openMPI }} {
		t.Run(name, func(t *testing.T) {
			m := find(t)
			if need(t, m.compiler[0], m.starter[0]); !*matrix {
				m.providers = m.providers[:1]
			}
			for _, provider := range m.providers {
				t.Run(provider, func(t *testing.T) { test(t, m, provider) })
			}
		})
	}
}

func (m mpi) compile(t *testing.T, name string) string {
	t.Helper()
	program := filepath.Join(scratch, m.name+"-"+name)
	if _, err := os.Stat(program); err != nil {
		args := slices.Concat(m.compiler[1:], []string{"-Wall", "-Wextra", "-Werror", "-pthread", "-o", program, "../" + name + ".c"})
		out, err := exec.CommandContext(t.Context(), m.compiler[0], args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	return program
}

func (m mpi) record(t *testing.T, provider, ranks, name string, flags ...string) report {
	t.Helper()
	return record(t, slices.Concat([]string{"--hang-after", "10s"}, flags, []string{"--provider", provider, "--"}, m.starter, []string{"-n", ranks, m.compile(t, name)})...)
}

var knownOnRxd = map[string][]string{
	"synchronous": {"returns"}, "threads": {"returns", "completes"}, "probe": {"peek", "match-order", "completes"},
}

// requireCorrect allows a correct program only the faults of docs/libfabric.md.
func requireCorrect(t *testing.T, name string, r report) {
	t.Helper()
	known := map[string][]string{"sockets": {"remote-data"}}[r.Recording.Provider]
	if r.Recording.Provider == "udp;ofi_rxd" {
		known = knownOnRxd[name]
	}
	if len(r.rules) > 0 && !slices.ContainsFunc(r.rules, func(rule string) bool { return !slices.Contains(known, rule) }) {
		return
	}
	require.Zero(t, r.status, r.text)
	require.Positive(t, r.Recording.Messages)
	require.NotContains(t, r.text, "unfinished:")
}

// ranksOn avoids rxd's crash: on three ranks, Open MPI's barrier makes a synchronous send.
func ranksOn(provider string) int {
	if provider == "udp;ofi_rxd" || !*matrix {
		return 2
	}
	return 3
}

func TestCorrectPrograms(t *testing.T) {
	names := []string{"sizes", "probe"}
	if *matrix {
		names = append(names, "anysource", "synchronous", "cancel", "vector", "collectives", "threads")
	}
	each(t, func(t *testing.T, m mpi, provider string) {
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				requireCorrect(t, name, m.record(t, provider, strconv.Itoa(ranksOn(provider)), name))
			})
		}
	})
}

func TestOneSidedPrograms(t *testing.T) {
	names := []string{"locks"}
	if *matrix {
		names = append(names, "window", "neighbors", "tickets")
	}
	t.Run("mpich", func(t *testing.T) {
		m := findMPICH(t)
		if need(t, m.compiler[0]); !*matrix {
			m.providers = m.providers[:1]
		}
		for _, provider := range m.providers {
			for _, name := range names {
				t.Run(provider+"/"+name, func(t *testing.T) {
					// MPICH wants atomics in every order, and else has the target add, which is a store.
					if name == "tickets" && strings.HasPrefix(provider, "tcp") {
						requireCorrect(t, name, m.record(t, provider, "2", name))
						return
					}
					r := m.record(t, provider, "2", name, "--no-stores")
					requireCorrect(t, name, r)
					assert.Positive(t, r.Recording.OneSided, r.text)
				})
			}
		}
	})
	// Open MPI stores to its windows itself.
	t.Run("openmpi", func(t *testing.T) {
		m := openMPIWindows
		need(t, m.compiler[0], m.starter[0])
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				r := m.record(t, "sockets", "2", name)
				requireCorrect(t, name, r)
				assert.Positive(t, r.Recording.OneSided, r.text)
			})
		}
	})
}

func TestAWriteBeforeWait(t *testing.T) {
	each(t, func(t *testing.T, m mpi, provider string) {
		r := m.record(t, provider, "2", "earlywrite")
		if assert.Contains(t, r.rules, "owned-buffer"); provider != "sockets" {
			assert.Equal(t, 3, r.status, r.text)
		}
	})
}

func TestADeadlock(t *testing.T) {
	each(t, func(t *testing.T, m mpi, provider string) {
		r := m.record(t, provider, "2", "deadlock", "--hang-after", "2s")
		assert.Contains(t, r.note(t, "stuck"), "rank ")
		assert.Contains(t, r.text, "fi_trecv in main")
		if provider != "sockets" {
			assert.Equal(t, 5, r.status, r.text)
		}
	})
}

func TestTheMatchOrderBug(t *testing.T) {
	m := findMPICH(t)
	need(t, m.compiler[0])
	r := m.record(t, "shm", "2", "matchorder")
	if r.Recording.Version != "2.6" {
		t.Skip("it needs libfabric 2.6")
	}
	assert.Equal(t, []string{"match-order"}, r.rules, r.text)
	assert.Equal(t, 1, r.status)
}

func TestTheEarlyFlush(t *testing.T) {
	m := findMPICH(t)
	need(t, m.compiler[0])
	r := m.record(t, "shm", "2", "earlyflush", "--no-stores")
	if r.status == 0 {
		t.Skip("no look fell between a count and its put")
	}
	// A byte that is many puts behind is no longer traced to its own.
	assert.Subset(t, []string{"count-level", "remote-bytes"}, r.rules, r.text)
	assert.Contains(t, r.text, "fi_inject_write in main")
	assert.Equal(t, 1, r.status)
}

func TestTheLossAtFinalize(t *testing.T) {
	m := findMPICH(t)
	need(t, m.compiler[0])
	r := m.record(t, "tcp", "2", "finalize", "--hang-after", "2s")
	if r.status == 0 {
		t.Skip("this MPICH, or this kernel's socket buffers, lost nothing")
	}
	assert.Equal(t, 5, r.status, r.text)
	assert.Contains(t, r.note(t, "lost-at-close"), "rank 1")
	assert.Contains(t, r.text, `{"op":"close","ep":"rank 1"}`)
}

func TestARankWhoseClockIsAnHourOff(t *testing.T) {
	each(t, func(t *testing.T, m mpi, provider string) {
		shifted := []string{"unshare", "-T", "--monotonic", "3600", "--fork"}
		if exec.Command(isolation()[0], slices.Concat(isolation()[1:], shifted, []string{"true"})...).Run() != nil {
			t.Skip("it needs time namespaces")
		}
		names := []string{"anysource"}
		if *matrix {
			names = append(names, "sizes", "probe", "cancel", "collectives", "threads")
		}
		for _, name := range names {
			plain := []string{m.compile(t, name)}
			ahead := slices.Concat(shifted, plain)
			// Rank 0 is ahead of the others, and then behind them.
			for _, ranks := range [][2][]string{{ahead, plain}, {plain, ahead}} {
				r := record(t, slices.Concat([]string{"--hang-after", "10s", "--provider", provider, "--"}, m.starter,
					[]string{"-n", "1"}, ranks[0], []string{":", "-n", strconv.Itoa(ranksOn(provider) - 1)}, ranks[1])...)
				requireCorrect(t, name, r)
				assert.Greater(t, r.Recording.Clocks, 1)
			}
		}
	})
}

func TestAJobThatPassesLibfabricBy(t *testing.T) {
	need(t, openMPI.compiler[0])
	r := record(t, slices.Concat(openMPI.starter, []string{"--mca", "pml", "ob1", "--mca", "btl", "self,vader", "-n", "2", openMPI.compile(t, "sizes")})...)
	assert.Equal(t, 2, r.status)
	assert.Contains(t, r.text, "--provider")
}

// eachPingpong gives a test the command that runs fi_pingpong, on a few kinds of endpoint or with -matrix on all.
func eachPingpong(t *testing.T, test func(t *testing.T, command ...string)) {
	need(t, "fi_pingpong")
	// The client tries until the server listens.
	const script = `fi_pingpong "$@" & for try in $(seq 200); do fi_pingpong "$@" 127.0.0.1 && break; sleep 0.05; done; wait $!`
	runs := []string{"tcp msg", "tcp rdm"}
	if *matrix {
		runs = append(runs, "sockets msg", "sockets rdm", "shm rdm", "udp;ofi_rxd rdm")
	}
	for _, run := range runs {
		provider, kind, _ := strings.Cut(run, " ")
		t.Run(run, func(t *testing.T) { test(t, "sh", "-c", script, "sh", "-p", provider, "-e", kind, "-I", "10") })
	}
}

func TestPingpong(t *testing.T) {
	eachPingpong(t, func(t *testing.T, command ...string) {
		r := record(t, command...)
		require.Zero(t, r.status, r.text)
		assert.Positive(t, r.Recording.Messages)
	})
}

func TestHPCC(t *testing.T) {
	need(t, "hpcc", openMPI.starter[0])
	input, err := os.ReadFile("/usr/share/doc/hpcc/examples/_hpccinf.txt")
	if err != nil || !*matrix {
		t.Skip("it needs -matrix, and Debian's example input")
	}
	require.NoError(t, os.WriteFile(filepath.Join(scratch, "hpccinf.txt"), input, 0o666))
	requireCorrect(t, "hpcc", record(t, slices.Concat([]string{"--provider", "tcp"}, openMPI.starter, []string{"-n", "4", "hpcc"})...))
}
