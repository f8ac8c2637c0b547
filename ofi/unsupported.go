package ofi

import "context"

// Unsupported answers [ErrUnsupported] to the calls that a small provider may
// lack. Embed it in an endpoint, and write Config, Send, Recv, Poll, Read, Close
// and whichever of the others you offer. The strict profile needs them all.
type Unsupported struct{}

// Listen is unsupported.
func (Unsupported) Listen() error { return ErrUnsupported }

// Accept is unsupported.
func (Unsupported) Accept(context.Context) (Addr, error) { return "", ErrUnsupported }

// Connect is unsupported.
func (Unsupported) Connect(context.Context, Addr) error { return ErrUnsupported }

// Peek is unsupported.
func (Unsupported) Peek(Filter) (Envelope, error) { return Envelope{}, ErrUnsupported }

// Cancel is unsupported.
func (Unsupported) Cancel(Context) error { return ErrUnsupported }

// Commit is unsupported.
func (Unsupported) Commit(Receipt) error { return ErrUnsupported }

// PollEvents is unsupported.
func (Unsupported) PollEvents([]Event) (int, error) { return 0, ErrUnsupported }

// ReadEvents is unsupported.
func (Unsupported) ReadEvents(context.Context, []Event) (int, error) { return 0, ErrUnsupported }

// Credits is unsupported.
func (Unsupported) Credits(Addr) (Credits, error) { return Credits{}, ErrUnsupported }

// Wait is unsupported.
func (Unsupported) Wait(context.Context, Addr, Credits) error { return ErrUnsupported }

// Finish is unsupported.
func (Unsupported) Finish() error { return ErrUnsupported }

// Shutdown is unsupported.
func (Unsupported) Shutdown() error { return ErrUnsupported }

// TryClose is unsupported.
func (Unsupported) TryClose() error { return ErrUnsupported }
