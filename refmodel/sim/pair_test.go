package sim_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

const queueSize = 4

// pair is a sender A and a receiver B, for short scripts.
type pair struct {
	*sim.Provider
	t    *testing.T
	a, b ofi.Endpoint
}

func newPair(t *testing.T, name history.ProfileName, seed uint64, kind ofi.EndpointType) *pair {
	profile, err := refmodel.ProfileNamed(name)
	require.NoError(t, err)
	p := &pair{Provider: sim.New(profile, seed), t: t}
	p.a, p.b = p.open("A", kind), p.open("B", kind)
	if kind == ofi.Connected {
		require.NoError(t, p.b.Listen())
		require.NoError(t, p.a.Connect(t.Context(), "B"))
	}
	return p
}

func (p *pair) open(name ofi.Addr, kind ofi.EndpointType) ofi.Endpoint {
	ep, err := p.Open(name, ofi.Config{Type: kind, TxSize: queueSize, MinMultiRecv: 16})
	require.NoError(p.t, err)
	return ep
}

func (p *pair) crash(name ofi.Addr) { require.NoError(p.t, p.Crash(name)) }

func (p *pair) retry(call func() error) {
	err := call()
	for errors.Is(err, ofi.ErrAgain) {
		err = call()
	}
	require.NoError(p.t, err)
}

func (p *pair) send(length int, opts ofi.Send) { p.sendBytes(make([]byte, length), opts) }

func (p *pair) sendBytes(buf []byte, opts ofi.Send) {
	opts.To = "B"
	p.retry(func() error { return p.a.Send(buf, opts) })
}

func (p *pair) recv(length int, opts ofi.Recv) []byte {
	buf := make([]byte, length)
	p.retry(func() error { return p.b.Recv(buf, opts) })
	return buf
}

// next returns the next entry, or a zero one if a blocking read would hang.
func (p *pair) next(ep ofi.Endpoint) ofi.Entry {
	var out [1]ofi.Entry
	if _, err := ep.Read(expired(), out[:]); err != nil {
		require.ErrorIs(p.t, err, ofi.ErrTimeout)
	}
	return out[0]
}

// drain returns every entry that will ever come.
func (p *pair) drain(ep ofi.Endpoint) []ofi.Entry {
	p.Settle()
	out := make([]ofi.Entry, 64)
	n, err := ep.Poll(out)
	require.NoError(p.t, err)
	return out[:n]
}

func (p *pair) events(ep ofi.Endpoint) []ofi.Event {
	out := make([]ofi.Event, 1)
	n, err := ep.ReadEvents(expired(), out)
	if err != nil {
		require.ErrorIs(p.t, err, ofi.ErrTimeout)
	}
	return out[:n]
}
