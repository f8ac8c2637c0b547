package proptest

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// Run tests the provider, and fails t at the first scenario that breaks a rule,
// hangs or panics, or if no message ever gets through. It then holds the provider
// to what [ofi.Endpoint] documents and no history shows: a post never blocks, a
// blocking call looks once and says why it gave up, and a second Close is harmless.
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
	if c.run(t); c.replay != "" {
		return
	}
	summary, err := c.checkPromises(newProvider)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(summary)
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
	hello, err := worker.Probe(provider, worker.Hello{Profile: c.runner.Profile, Sizes: c.sizes})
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
