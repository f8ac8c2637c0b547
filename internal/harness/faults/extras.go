package faults

import "github.com/ofispec/ofispec/ofi"

// These bugs bring the features that they spoil, so any provider will do under them.

// onlyPeeks ignores the flags of a peek and of a receive.
func onlyPeeks(e *endpoint) ofi.Endpoint { return peeker{e} }

type peeker struct{ *endpoint }

func (p peeker) Reserve(filter ofi.Filter, _ ofi.Context) (ofi.Envelope, error) {
	return p.Peek(filter)
}
func (p peeker) PeekDiscard(filter ofi.Filter) (ofi.Envelope, error) { return p.Peek(filter) }
func (p peeker) RecvReserved(buf []byte, opts ofi.Recv) error        { return p.Recv(buf, opts) }
func (peeker) Discard(ofi.Context) error                             { return nil }

// neverReusesAnIndex only appends to its table.
func neverReusesAnIndex(e *endpoint) ofi.Endpoint { return &appender{endpoint: e} }

type appender struct {
	*endpoint
	size uint64
}

func (a *appender) Insert(ofi.Addr, string) (uint64, error) { a.size++; return a.size - 1, nil }
func (*appender) Remove(ofi.Addr) error                     { return nil }
