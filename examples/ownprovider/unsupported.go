package ownprovider

import (
	"context"

	"github.com/ofispec/ofispec/ofi"
)

// unsupported has the methods for all that the provider lacks.
type unsupported struct{}

const no = ofi.ErrUnsupported

func (unsupported) Listen() error                                        { return no }
func (unsupported) Accept(context.Context) (ofi.Addr, error)             { return "", no }
func (unsupported) Connect(context.Context, ofi.Addr) error              { return no }
func (unsupported) Peek(ofi.Filter) (ofi.Envelope, error)                { return ofi.Envelope{}, no }
func (unsupported) Cancel(ofi.Context) error                             { return no }
func (unsupported) Commit(ofi.Receipt) error                             { return no }
func (unsupported) PollEvents([]ofi.Event) (int, error)                  { return 0, no }
func (unsupported) ReadEvents(context.Context, []ofi.Event) (int, error) { return 0, no }
func (unsupported) Credits(ofi.Addr) (ofi.Credits, error)                { return ofi.Credits{}, no }
func (unsupported) Wait(context.Context, ofi.Addr, ofi.Credits) error    { return no }
func (unsupported) Finish() error                                        { return no }
func (unsupported) Shutdown() error                                      { return no }
