package selftest

import (
	"slices"

	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// extras gives the simulator's endpoints a worker.Table and a worker.Reserver, so that the
// scenarios for those can be tested without libfabric. It is only as good as they need: one
// thread, no blocking reads, short queues, and the strict profile.
type extras struct{ *sim.Provider }

func (p extras) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	inner, err := p.Provider.Open(name, cfg)
	if err != nil {
		return nil, err
	}
	return &extended{Endpoint: inner, settle: p.Settle, reserved: map[ofi.Context]held{}}, nil
}

type extended struct {
	ofi.Endpoint
	settle   func()
	table    []ofi.Addr
	reserved map[ofi.Context]held
	ready    []ofi.Entry
}

// held is a message that has been received in secret.
type held struct {
	ofi.Entry
	data []byte
}

const secretContext = ^ofi.Context(0)

func (e *extended) Insert(name ofi.Addr, _ string) (uint64, error) {
	i := slices.Index(e.table, "")
	if i < 0 {
		i, e.table = len(e.table), append(e.table, "")
	}
	e.table[i] = name
	return uint64(i), nil
}

func (e *extended) Remove(name ofi.Addr) error {
	e.table[slices.Index(e.table, name)] = ""
	return nil
}

func (e *extended) Reserve(filter ofi.Filter, post ofi.Context) (ofi.Envelope, error) {
	found, err := e.Peek(filter)
	if err != nil {
		return found, err
	}
	data := make([]byte, found.Len)
	if err := e.Recv(data, ofi.Recv{Context: secretContext, Filter: filter}); err != nil {
		return ofi.Envelope{}, err
	}
	for {
		var next [1]ofi.Entry
		e.settle()
		n, err := e.Endpoint.Poll(next[:])
		if err != nil || next[0].Context == secretContext {
			e.reserved[post] = held{next[0], data}
			return found, err
		}
		e.ready = append(e.ready, next[:n]...)
	}
}

func (e *extended) PeekDiscard(filter ofi.Filter) (ofi.Envelope, error) {
	return e.Reserve(filter, secretContext)
}

func (e *extended) Discard(post ofi.Context) error {
	delete(e.reserved, post)
	return nil
}

func (e *extended) RecvReserved(buf []byte, opts ofi.Recv) error {
	m := e.reserved[opts.Context]
	m.Context, m.Len = opts.Context, copy(buf, m.data)
	if m.Overflow = len(m.data) - m.Len; m.Overflow > 0 {
		m.Err = ofi.ErrTruncated
	}
	e.ready = append(e.ready, m.Entry)
	return e.Discard(opts.Context)
}

func (e *extended) Poll(entries []ofi.Entry) (int, error) {
	if len(e.ready) == 0 {
		return e.Endpoint.Poll(entries)
	}
	n := copy(entries, e.ready)
	e.ready = e.ready[n:]
	return n, nil
}
