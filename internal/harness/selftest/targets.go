// Package selftest turns the project's own providers, the transport and the
// simulator, into targets for scenarios.
package selftest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// The environment of a process that was started as a worker for the transport.
const (
	dirVariable      = "OFISPEC_WORKER_DIR"
	truncateVariable = "OFISPEC_WORKER_TRUNCATES"
)

// sendTimeout is short because scenarios often close on a message that nobody will receive.
const sendTimeout = 20 * time.Millisecond

// transportSwitches are the lengths above which the transport moves a message in another way.
var transportSwitches = []int{48, 16 << 10, 256 << 10}

// ServeIfWorker serves the transport and exits, if [Transport] started this
// process. A program that calls Transport must call this first of all.
func ServeIfWorker() {
	dir := os.Getenv(dirVariable)
	if dir == "" {
		return
	}
	if err := serve(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(dir string) error {
	options := impl.Options{Dir: dir, SendTimeout: sendTimeout}
	if os.Getenv(truncateVariable) != "" {
		options.MultiRecv = impl.Truncate
	}
	provider, err := impl.New(options)
	if err != nil {
		return err
	}
	hello, err := worker.Probe(provider, worker.Hello{Name: "impl", Profile: history.Strict, Sizes: transportSwitches})
	if err != nil {
		return err
	}
	return worker.Serve(context.Background(), provider, hello, os.Stdin, os.Stdout)
}

// Transport returns the shared-memory transport, with a process for each
// endpoint, in a directory that Close removes. Endpoints take the two
// multi-receive policies in turn.
func Transport(ctx context.Context) (*scenario.Target, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir := "/dev/shm/ofispec-test-" + rand.Text()
	if _, err := impl.New(impl.Options{Dir: dir}); err != nil { // makes it, or says why the transport cannot run here
		return nil, err
	}
	target, err := scenario.Processes(ctx,
		worker.Command{Argv: []string{self}, Env: []string{dirVariable + "=" + dir, truncateVariable + "=1"}},
		worker.Command{Argv: []string{self}, Env: []string{dirVariable + "=" + dir}},
	)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	target.Cleanup = func() error { return os.RemoveAll(dir) }
	return target, nil
}

// Simulator returns the simulator for messages alone, new for each scenario.
func Simulator(name history.ProfileName) (*scenario.Target, error) {
	return Simulation{Profile: name}.Target()
}

// WrappedSimulator returns the simulator behind a wrapper, such as a seeded fault.
func WrappedSimulator(name history.ProfileName, wrap func(ofi.Provider) ofi.Provider) (*scenario.Target, error) {
	return Simulation{Profile: name, Wrap: wrap}.Target()
}

// Simulation says which simulator to make.
type Simulation struct {
	Profile history.ProfileName
	// Release is the libfabric release whose pages it keeps. By default it names none.
	Release string
	// Detailed has it give the tag and the source in every entry, and promise that.
	Detailed bool
	// OneSided has it declare its regions and counters. Extras gives it a reserving peek and address tables instead.
	OneSided, Extras bool
	// Wrap, if set, goes around it.
	Wrap func(ofi.Provider) ofi.Provider
}

// Target returns the simulator, new for each scenario.
func (s Simulation) Target() (*scenario.Target, error) {
	profile, err := refmodel.ProfileOf(s.Profile, s.Release)
	if err != nil {
		return nil, err
	}
	// Length means little to the simulator, so long messages would only cost time.
	hello := worker.Hello{
		Name: "sim", Profile: s.Profile, Release: s.Release, Features: worker.AllFeatures(),
		InjectSize: history.DefaultConfig().InjectSize, MaxLen: 8 << 10,
	}
	if s.Detailed {
		profile.FullDetails = true
		hello.Features = append(hello.Features, worker.FeatureEntryTag, worker.FeatureEntrySource)
	}
	if s.OneSided {
		hello.Features = append(hello.Features, worker.OneSidedFeatures()...)
	}
	if s.Extras {
		hello.Features = append(hello.Features, worker.FeatureReserve, worker.FeatureTable)
	}
	if s.Profile == history.Libfabric {
		hello.Features = slices.DeleteFunc(hello.Features, func(f worker.Feature) bool {
			return f == worker.FeatureLevelCommit || f == worker.FeatureFinish
		})
	}
	return scenario.InProcess(hello, func(seed uint64) scenario.Local {
		simulator := sim.New(profile, seed)
		var provider ofi.Provider = simulator
		if s.Extras {
			provider = extras{simulator}
		}
		if s.Wrap != nil {
			provider = s.Wrap(provider)
		}
		return scenario.LocalOf(provider)
	}), nil
}
