package conform

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
)

const workerArg = "serve-unsound-worker"

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == workerArg {
		serveUnsound(os.Args[2], os.Args[3])
		return
	}
	goleak.VerifyTestMain(m)
}

// serveUnsound serves the real transport, with a flaw of the worker's own.
func serveUnsound(dir, flaw string) {
	provider, err := impl.New(impl.Options{Dir: dir, SendTimeout: 20 * time.Millisecond})
	if err == nil {
		hello := worker.Hello{
			Profile: history.Strict, MaxLen: 64,
			Features: []worker.Feature{worker.FeatureRDM, worker.FeatureCancel, worker.FeatureCredits, worker.FeatureTryClose},
		}
		err = worker.Serve(context.Background(), unsoundProvider{provider, flaw}, hello, os.Stdin, os.Stdout)
	}
	if err != nil {
		panic(err)
	}
}

type unsoundProvider struct {
	ofi.Provider
	flaw string
}

func (p unsoundProvider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	ep, err := p.Provider.Open(name, cfg)
	switch p.flaw {
	case "breaks-down":
		return brittleEndpoint{ep}, err
	case "slow":
		return &slowEndpoint{Endpoint: ep}, err
	}
	return nil, ofi.ErrIO
}

type brittleEndpoint struct{ ofi.Endpoint }

func (brittleEndpoint) Cancel(ofi.Context) error { panic("out of cheese") }

func (brittleEndpoint) Credits(ofi.Addr) (ofi.Credits, error) {
	fmt.Println("debug: counting")
	return ofi.Credits{}, nil
}

func (brittleEndpoint) TryClose() error {
	time.Sleep(time.Hour)
	return nil
}

// slowEndpoint is correct, but shows nothing for a while after each receive is posted.
type slowEndpoint struct {
	ofi.Endpoint
	wakes time.Time
}

func (e *slowEndpoint) Recv(buf []byte, opts ofi.Recv) error {
	e.wakes = time.Now().Add(40 * time.Millisecond)
	return e.Endpoint.Recv(buf, opts)
}

func (e *slowEndpoint) Poll(entries []ofi.Entry) (int, error) {
	if time.Now().Before(e.wakes) {
		entries = entries[:0]
	}
	return e.Endpoint.Poll(entries)
}

func unsound(t *testing.T, flaw string) *scenario.Target {
	dir := t.TempDir()
	if _, err := impl.New(impl.Options{Dir: dir}); err != nil {
		t.Skip(err)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	target, err := scenario.Processes(t.Context(), worker.Command{Argv: []string{self, workerArg, dir, flaw}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, target.Close()) })
	return target
}

func TestBreakdownsAreFindingsAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	report := mustRun(t, unsound(t, "breaks-down"), Options{Watchdog: 2 * time.Second})
	found := map[string]*Finding{}
	for _, finding := range report.Findings {
		found[finding.Rule] = finding
		require.FileExists(t, finding.File)
	}
	require.Len(t, found, 3)
	require.Equal(t, []Trait{TraitCancel}, found["crash"].When)
	require.Contains(t, found["crash"].Stderr, "out of cheese")
	require.Contains(t, found["garbage"].Message, "debug: counting")
	require.Equal(t, []Trait{TraitClose}, found["hang"].When)

	require.Equal(t, linearizability.Violation, report.Verdict)
	require.Equal(t, report.Scenarios.Planned, report.Scenarios.Passed+report.Scenarios.Empty+report.Scenarios.Failed)
	require.Equal(t, Held, report.row("payload").Status)
	require.Equal(t, NotTested, report.row("slices").Status)
}

func TestSlowProviderIsNoFinding(t *testing.T) {
	t.Parallel()
	report := mustRun(t, unsound(t, "slow"), Options{Shard: Shard{1, 4}, Confirm: 5 * time.Second})
	require.Empty(t, report.Findings)
	require.Equal(t, report.Scenarios.Planned, report.Scenarios.Passed+report.Scenarios.Empty)
}

func TestWorkerThatCannotOpenIsAnError(t *testing.T) {
	_, err := Run(t.Context(), unsound(t, "cannot-open"), Options{Runs: 1_000_000})
	require.ErrorContains(t, err, "open on A gave io")
}
