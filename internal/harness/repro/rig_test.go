//go:build libfabric

package repro

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// scratch holds the stand-in and the sockets, whose paths must be short.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "repro"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	if out, err := exec.Command("cc", "-shared", "-fPIC", "-o", filepath.Join(scratch, "libstandin.so"), "testdata/standin.c").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// compile fails the test on any warning. The macros replace the program's own.
func compile(t *testing.T, source []byte, macros map[string]int, link ...string) (binary string) {
	t.Helper()
	for name, value := range macros {
		source = regexp.MustCompile(`#define `+name+` \d+`).ReplaceAll(source, fmt.Appendf(nil, "#define %s %d", name, value))
	}
	binary = filepath.Join(t.TempDir(), "repro")
	cc := exec.Command("cc", append([]string{"-Wall", "-Wextra", "-Werror", "-o", binary, "-x", "c", "-"}, link...)...)
	cc.Stdin = bytes.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s\n%s", err, out, source)
	}
	return binary
}

// compileForStandIn has a program wait for only a few rounds, since the simulator's time passes as it is polled.
func compileForStandIn(t *testing.T, source []byte) string {
	t.Helper()
	macros := map[string]int{"NEVER_MS": 20, "BRIEF_MS": 20, "HANG_S": 30}
	if sleeps(source) {
		delete(macros, "NEVER_MS")
	} else {
		source = bytes.ReplaceAll(source, []byte("quiet++, usleep(1000)"), []byte("quiet++"))
	}
	return compile(t, source, macros, "-L"+scratch, "-lstandin")
}

// sleeps reports whether a program has a blocking read, which only time can show to be asleep.
func sleeps(source []byte) bool { return bytes.Contains(source, []byte("fi_cq_sreadfrom")) }

func run(t *testing.T, env []string, argv ...string) (status int, output string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.WaitDelay = 5 * time.Second
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("%v\n%s", err, out) // as when a child outlives it
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

// A world is a simulated provider.
type world struct {
	// old has it keep the pages of 1.17, and detailed has it grant FI_SOURCE.
	old, detailed bool
	// tame takes away the freedoms that are hazards.
	tame bool
	// oneSided has its scenarios use regions and counters.
	oneSided bool
	wrap     func(ofi.Provider) ofi.Provider
}

func (w world) release() string {
	if w.old {
		return "1.17"
	}
	return "2.6"
}

func (w world) open(t *testing.T, seed uint64) (*sim.Provider, ofi.Provider) {
	profile, err := refmodel.ProfileOf(history.Libfabric, w.release())
	if err != nil {
		t.Error(err)
	}
	profile.FullDetails = w.detailed
	if w.tame {
		profile.OrderedEntries, profile.ExactErrors, profile.NoHeadOfLine, profile.TruncationIsHarmless = true, true, true, true
	}
	simulator := sim.New(profile, seed)
	if w.wrap == nil {
		return simulator, taggedPeeks{simulator}
	}
	return simulator, taggedPeeks{w.wrap(simulator)}
}

// taggedPeeks refuses an untagged peek, for which libfabric has no call.
type taggedPeeks struct{ ofi.Provider }

type peeker struct{ ofi.Endpoint }

func (p taggedPeeks) Open(name ofi.Addr, config ofi.Config) (ofi.Endpoint, error) {
	endpoint, err := p.Provider.Open(name, config)
	return peeker{endpoint}, err
}

func (p peeker) Unwrap() ofi.Endpoint { return p.Endpoint }

func (p peeker) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	if !filter.Tag.Present {
		return ofi.Envelope{}, ofi.ErrUnsupported
	}
	return p.Endpoint.Peek(filter)
}

// runner plays scenarios in the world, as conform would.
func (w world) runner(t *testing.T) scenario.Runner {
	return scenario.Runner{Confirm: 20 * time.Millisecond, Target: scenario.InProcess(w.hello(), func(seed uint64) scenario.Local {
		simulator, provider := w.open(t, seed)
		local := scenario.LocalOf(simulator)
		local.Provider = provider
		return local
	})}
}

// run runs a program in the world.
func (w world) run(t *testing.T, binary string, seed uint64, env ...string) (status int, output string) {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "") //nolint:usetesting // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	server := &standIn{}
	server.sim, server.provider = w.open(t, seed)
	go server.serve(listener)
	env = append(env, "LD_LIBRARY_PATH="+scratch, "STANDIN_SOCKET="+listener.Addr().String())
	status, output = run(t, append(env, when(w.old, "STANDIN_OLD=1")...), binary)
	server.mu.Lock()
	defer server.mu.Unlock()
	if server.unordered {
		return 0, "the simulator lacks the order with this seed"
	}
	return status, output
}
