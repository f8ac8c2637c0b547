package proptest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

type opener func(ofi.Addr, ofi.Config) (ofi.Endpoint, error)

func (o opener) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) { return o(name, cfg) }

// careless breaks the promise of one method in one way.
type careless struct {
	ofi.Endpoint
	fault  string
	closed chan struct{}
}

func (c careless) waitForRoom(method string, err error) error {
	if c.fault == method+" blocks" && errors.Is(err, ofi.ErrAgain) {
		<-c.closed
	}
	return err
}

func (c careless) Send(buf []byte, opts ofi.Send) error {
	return c.waitForRoom("Send", c.Endpoint.Send(buf, opts))
}

func (c careless) Recv(buf []byte, opts ofi.Recv) error {
	return c.waitForRoom("Recv", c.Endpoint.Recv(buf, opts))
}

func (c careless) block(ctx context.Context, method string, call func() error) error {
	if c.fault == method+" does not look" && ctx.Err() != nil {
		return errors.Join(ofi.ErrTimeout, ctx.Err())
	}
	err := call()
	switch {
	case !errors.Is(err, ofi.ErrTimeout):
	case c.fault == method+" omits the cause":
		return ofi.ErrTimeout
	case c.fault == method+" omits the timeout":
		return ctx.Err()
	}
	return err
}

func (c careless) Read(ctx context.Context, entries []ofi.Entry) (n int, err error) {
	err = c.block(ctx, "Read", func() error { n, err = c.Endpoint.Read(ctx, entries); return err })
	return n, err
}

func (c careless) ReadEvents(ctx context.Context, events []ofi.Event) (n int, err error) {
	err = c.block(ctx, "ReadEvents", func() error { n, err = c.Endpoint.ReadEvents(ctx, events); return err })
	return n, err
}

func (c careless) Accept(ctx context.Context) (peer ofi.Addr, err error) {
	err = c.block(ctx, "Accept", func() error { peer, err = c.Endpoint.Accept(ctx); return err })
	return peer, err
}

func (c careless) Wait(ctx context.Context, to ofi.Addr, want ofi.Credits) error {
	return c.block(ctx, "Wait", func() error { return c.Endpoint.Wait(ctx, to, want) })
}

func (c careless) Close() error {
	err := c.Endpoint.Close()
	if c.fault == "Close frees twice" || !errors.Is(err, ofi.ErrClosed) {
		close(c.closed)
	}
	return err
}

func TestEachBrokenPromiseIsFound(t *testing.T) {
	for fault, want := range map[string]string{
		"Send blocks":                "never blocks.* Send did not return",
		"Recv blocks":                "never blocks.* Recv did not return",
		"Read does not look":         "looks once.* Read gave up",
		"ReadEvents does not look":   "looks once.* ReadEvents gave up",
		"Wait does not look":         "looks once.* Wait gave up",
		"Accept does not look":       "looks once.* Accept gave up",
		"Read omits the cause":       "says why.* Read gave up",
		"Read omits the timeout":     "says why.* Read gave up",
		"ReadEvents omits the cause": "says why.* ReadEvents gave up",
		"Wait omits the timeout":     "says why.* Wait gave up",
		"Accept omits the cause":     "says why.* Accept gave up",
		"Close frees twice":          "second Close panicked",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			c, err := configure(Patience(500 * time.Millisecond))
			require.NoError(t, err)
			_, err = c.checkPromises(func(seed uint64) ofi.Provider {
				provider := sim.New(refmodel.Strict(), seed)
				return opener(func(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
					ep, err := provider.Open(name, cfg)
					return careless{ep, fault, make(chan struct{})}, err
				})
			})
			require.Error(t, err)
			assert.Regexp(t, want, err.Error())
		})
	}
}

func TestTheSimulatorKeepsThePromises(t *testing.T) {
	for _, profile := range []refmodel.Profile{refmodel.Strict(), refmodel.Libfabric()} {
		for seed := range uint64(10) {
			c, err := configure(Seed(seed))
			require.NoError(t, err)
			summary, err := c.checkPromises(func(seed uint64) ofi.Provider { return sim.New(profile, seed) })
			require.NoError(t, err, "seed %d", seed)
			assert.NotContains(t, summary, "NOT TESTED")
		}
	}
}
