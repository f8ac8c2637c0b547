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
	t      testing.TB
	tx, rx int // the sizes of the queues
	a, b   ofi.Endpoint
}

func newPair(t *testing.T, name history.ProfileName, seed uint64, kind ofi.EndpointType) *pair {
	return newPairOn(t, simulator(t, name, seed), kind, queueSize, 0)
}

func simulator(t testing.TB, name history.ProfileName, seed uint64) *sim.Provider {
	profile, err := refmodel.ProfileNamed(name)
	require.NoError(t, err)
	return sim.New(profile, seed)
}

func newPairOn(t testing.TB, provider *sim.Provider, kind ofi.EndpointType, tx, rx int) *pair {
	p := &pair{Provider: provider, t: t, tx: tx, rx: rx}
	p.a, p.b = p.open("A", kind), p.open("B", kind)
	if kind == ofi.Connected {
		require.NoError(t, p.b.Listen())
		require.NoError(t, p.a.Connect(t.Context(), "B"))
	}
	return p
}

func (p *pair) open(name ofi.Addr, kind ofi.EndpointType) ofi.Endpoint {
	ep, err := p.Open(name, ofi.Config{Type: kind, TxSize: p.tx, RxSize: p.rx, MinMultiRecv: 16})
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

// rest returns the entries that a side can still read before it would hang.
func (p *pair) rest(ep ofi.Endpoint) (entries []ofi.Entry) {
	for entry := p.next(ep); entry != (ofi.Entry{}); entry = p.next(ep) {
		entries = append(entries, entry)
	}
	return entries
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
