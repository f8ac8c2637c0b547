package proptest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/proptest"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// spy notes what Run reports.
type spy struct {
	testing.TB
	output strings.Builder
	failed bool
}

func (s *spy) Log(args ...any)                   { fmt.Fprintln(&s.output, args...) }
func (s *spy) Fatal(args ...any)                 { s.Log(args...); s.failed = true; runtime.Goexit() }
func (s *spy) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

func spyOn(t *testing.T, newProvider func(uint64) ofi.Provider, options ...proptest.Option) (output string, failed bool) {
	s := &spy{TB: t}
	var test sync.WaitGroup
	test.Go(func() { proptest.RunEach(s, newProvider, options...) })
	test.Wait()
	return s.output.String(), s.failed
}

// wrapped is the simulator, for short messages, with its endpoints wrapped.
type wrapped struct {
	*sim.Provider
	wrap func(ofi.Endpoint) ofi.Endpoint
}

func wrap(f func(ofi.Endpoint) ofi.Endpoint) func(uint64) ofi.Provider {
	return func(seed uint64) ofi.Provider { return wrapped{sim.New(refmodel.Strict(), seed), f} }
}

func (w wrapped) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	cfg.MaxLen = 1024
	ep, err := w.Provider.Open(name, cfg)
	return w.wrap(ep), err
}

type noPeek struct{ ofi.Endpoint }

func (noPeek) Peek(ofi.Filter) (ofi.Envelope, error) { return ofi.Envelope{}, ofi.ErrUnsupported }

func TestWhatIsUnsupportedIsReportedAsNotTested(t *testing.T) {
	output, failed := spyOn(t, wrap(func(ep ofi.Endpoint) ofi.Endpoint { return noPeek{ep} }), proptest.Runs(20))
	require.False(t, failed, output)
	assert.Regexp(t, `peek +NOT TESTED`, output)
	assert.Regexp(t, `cancel +tested \d+ times`, output)
}

type noSend struct{ ofi.Endpoint }

func (noSend) Send([]byte, ofi.Send) error { return ofi.ErrUnsupported }

func TestAProviderThatCannotSendFails(t *testing.T) {
	output, failed := spyOn(t, wrap(func(ep ofi.Endpoint) ofi.Endpoint { return noSend{ep} }), proptest.Runs(0))
	assert.True(t, failed)
	assert.Contains(t, output, "nothing was tested")
}

type alwaysAgain struct{ ofi.Endpoint }

func (alwaysAgain) Send([]byte, ofi.Send) error { return ofi.ErrAgain }
func (alwaysAgain) Recv([]byte, ofi.Recv) error { return ofi.ErrAgain }

func TestAProviderThatRefusesEveryPostFails(t *testing.T) {
	output, failed := spyOn(t, wrap(func(ep ofi.Endpoint) ofi.Endpoint { return alwaysAgain{ep} }),
		proptest.Runs(0), proptest.Profile(history.Libfabric), proptest.Waive(refmodel.Rules()...))
	assert.True(t, failed)
	assert.Contains(t, output, "nothing was tested")
}

type bareTimeout struct{ ofi.Endpoint }

func (b bareTimeout) Read(ctx context.Context, entries []ofi.Entry) (int, error) {
	n, err := b.Endpoint.Read(ctx, entries)
	if errors.Is(err, ofi.ErrTimeout) {
		err = ofi.ErrTimeout
	}
	return n, err
}

func TestAPromiseThatNoHistoryShowsIsHeldToo(t *testing.T) {
	output, failed := spyOn(t, wrap(func(ep ofi.Endpoint) ofi.Endpoint { return bareTimeout{ep} }), proptest.Runs(0))
	assert.True(t, failed)
	assert.Contains(t, output, "must match both")
}

type noOverflow struct{ ofi.Endpoint }

func (n noOverflow) Poll(entries []ofi.Entry) (int, error) {
	count, err := n.Endpoint.Poll(entries)
	for i := range count {
		entries[i].Overflow = 0
	}
	return count, err
}

func TestAFailureIsSavedWithItsReplayCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	faulty := wrap(func(ep ofi.Endpoint) ofi.Endpoint { return noOverflow{ep} })
	output, failed := spyOn(t, faulty)
	require.True(t, failed)
	assert.Contains(t, output, "error-details: ")
	command := regexp.MustCompile(`OFISPEC_REPLAY=(\S+) go test -count=1 -run '\^` + t.Name() + `\$'`).FindStringSubmatch(output)
	require.NotNil(t, command, output)

	t.Setenv("OFISPEC_REPLAY", command[1])
	output, failed = spyOn(t, faulty)
	assert.True(t, failed)
	assert.Contains(t, output, "error-details: ")

	output, failed = spyOn(t, faulty, proptest.Waive(refmodel.ErrorDetails))
	assert.False(t, failed, output)
	output, failed = spyOn(t, wrap(func(ep ofi.Endpoint) ofi.Endpoint { return ep }))
	assert.False(t, failed, output)
}

func TestBadSettingsAreRefused(t *testing.T) {
	output, failed := spyOn(t, nil, proptest.Profile("lax"))
	assert.True(t, failed)
	assert.Contains(t, output, "lax")

	t.Setenv("OFISPEC_RUNS", "many")
	output, failed = spyOn(t, nil)
	assert.True(t, failed)
	assert.Contains(t, output, `OFISPEC_RUNS="many"`)
}

func transport(t *testing.T) ofi.Provider {
	if runtime.GOOS != "linux" {
		t.Skip("the transport runs only on Linux")
	}
	if os.Getenv("TRANSPORT_DIR") == "" { // a worker inherits it
		t.Setenv("TRANSPORT_DIR", filepath.Join(t.TempDir(), "segments"))
	}
	provider, err := impl.New(impl.Options{Dir: os.Getenv("TRANSPORT_DIR"), SendTimeout: 20 * time.Millisecond})
	require.NoError(t, err)
	return provider
}

// With no pipe in the way, threads overlap more, and the race detector sees both sides.
func TestInOneProcess(t *testing.T) { proptest.Run(t, transport(t), proptest.Runs(100)) }

func TestAcrossProcesses(t *testing.T) {
	t.Setenv("OFISPEC_REPLAY", filepath.Join("testdata", "kill-and-recover.jsonl"))
	provider := transport(t)
	output, failed := spyOn(t, func(uint64) ofi.Provider { return provider }, proptest.AcrossProcesses())
	require.False(t, failed, output)
	assert.Contains(t, output, "50 kills")
	assert.Regexp(t, `persistence +tested`, output)
}
