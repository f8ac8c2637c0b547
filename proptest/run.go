package proptest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/ofispec/ofispec/internal/scenario"
	"github.com/ofispec/ofispec/internal/worker"
	"github.com/ofispec/ofispec/ofi"
)

// Run tests the provider, and fails t at the first scenario that breaks a rule,
// hangs or panics, or if no message ever gets through.
//
// The one provider serves all scenarios, one after the other. Each opens
// endpoints with new names, and may call them from several goroutines at once.
func Run(t testing.TB, provider ofi.Provider, options ...Option) {
	t.Helper()
	RunEach(t, func(uint64) ofi.Provider { return provider }, options...)
}

// RunEach is [Run] with a new provider for each scenario, made from that
// scenario's seed. Use it for one that makes seeded choices or never forgets an
// endpoint, as anything built on package sim does.
func RunEach(t testing.TB, newProvider func(seed uint64) ofi.Provider, options ...Option) {
	t.Helper()
	c, err := configure(options...)
	if err != nil {
		t.Fatal(err)
	}
	if c.runner.Target, err = c.target(t, newProvider); err != nil {
		t.Fatal(err)
	}
	defer c.runner.Target.Close()
	c.runner.Target.Partial = true
	c.run(t)
}

func (c config) target(t testing.TB, newProvider func(uint64) ofi.Provider) (*scenario.Target, error) {
	if c.processes && os.Getenv(workerVariable) == "" {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		argv := []string{self, "-test.run=" + runPattern(t), "-test.timeout=0"}
		return scenario.Processes(t.Context(), worker.Command{Argv: argv, Env: []string{workerVariable + "=1"}})
	}
	provider := newProvider(c.seed)
	hello, err := c.probe(provider)
	if !c.processes {
		return scenario.InProcess(hello, func(seed uint64) scenario.Local { return scenario.LocalOf(newProvider(seed)) }), err
	}
	if err == nil {
		err = worker.Serve(context.Background(), provider, hello, os.Stdin, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
	return nil, nil
}

// probe opens an endpoint to learn the provider's limits. Every feature is
// declared, since the provider can refuse each call that it lacks.
func (c config) probe(provider ofi.Provider) (worker.Hello, error) {
	hello := worker.Hello{Profile: c.runner.Profile, Features: worker.AllFeatures(), Sizes: c.sizes}
	for _, kind := range []ofi.EndpointType{ofi.Connected, ofi.Connectionless} {
		ep, err := provider.Open(ofi.Addr(fmt.Sprintf("probe-%08x", rand.Uint32())), ofi.Config{Type: kind})
		if errors.Is(err, ofi.ErrUnsupported) {
			hello.Features = slices.DeleteFunc(hello.Features, func(f worker.Feature) bool { return f == worker.Feature(kind.String()) })
			continue
		}
		if err == nil {
			hello.InjectSize, hello.MaxLen = ep.Config().InjectSize, ep.Config().MaxLen
			err = ep.Close()
		}
		if err != nil {
			return hello, fmt.Errorf("opening and closing a first %v endpoint: %w", kind, err)
		}
	}
	if !hello.Has(worker.FeatureRDM) && !hello.Has(worker.FeatureMsg) {
		return hello, errors.New("the provider supports neither type of endpoint")
	}
	return hello, nil
}
