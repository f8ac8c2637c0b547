package faults

import (
	"context"
	"sync"

	"github.com/ofispec/ofispec/ofi"
)

// endpoint behaves as the one it embeds, until a bug sets one of its hooks.
type endpoint struct {
	ofi.Endpoint

	// mu is held while a hook runs, so it guards a bug's own state too.
	mu      sync.Mutex
	send    func([]byte, ofi.Send) error
	recv    func([]byte, ofi.Recv) error
	entries queue[ofi.Entry]
	events  queue[ofi.Event]
	// deferred is work that a bug has put off until the endpoint next makes progress.
	deferred []func()
	// receives holds the latest accepted receive with each context.
	receives map[ofi.Context]receive
}

type receive struct {
	ofi.Recv
	buf []byte
}

func newEndpoint(inner ofi.Endpoint) *endpoint {
	e := &endpoint{Endpoint: inner, send: inner.Send, recv: inner.Recv, receives: map[ofi.Context]receive{}}
	e.entries.mu, e.events.mu = &e.mu, &e.mu
	return e
}

// progress does the deferred work.
func (e *endpoint) progress() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.runDeferred()
}

func (e *endpoint) runDeferred() {
	for _, work := range e.deferred {
		work()
	}
	e.deferred = nil
}

func (e *endpoint) Send(buf []byte, opts ofi.Send) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.send(buf, opts)
}

func (e *endpoint) Recv(buf []byte, opts ofi.Recv) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.recv(buf, opts)
	if err == nil {
		e.receives[opts.Context] = receive{opts, buf}
	}
	return err
}

func (e *endpoint) Poll(out []ofi.Entry) (int, error) {
	e.progress()
	return e.entries.take(out, e.Endpoint.Poll)
}

func (e *endpoint) Read(ctx context.Context, out []ofi.Entry) (int, error) {
	e.progress()
	return e.entries.take(out, func(out []ofi.Entry) (int, error) { return e.Endpoint.Read(ctx, out) })
}

func (e *endpoint) PollEvents(out []ofi.Event) (int, error) {
	return e.events.take(out, e.Endpoint.PollEvents)
}

func (e *endpoint) ReadEvents(ctx context.Context, out []ofi.Event) (int, error) {
	return e.events.take(out, func(out []ofi.Event) (int, error) { return e.Endpoint.ReadEvents(ctx, out) })
}

// The calls below depend on earlier posts, so deferred ones go first.

func (e *endpoint) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	e.progress()
	return e.Endpoint.Peek(filter)
}

func (e *endpoint) Credits(to ofi.Addr) (ofi.Credits, error) {
	e.progress()
	return e.Endpoint.Credits(to)
}

func (e *endpoint) Wait(ctx context.Context, to ofi.Addr, want ofi.Credits) error {
	e.progress()
	return e.Endpoint.Wait(ctx, to, want)
}

func (e *endpoint) Cancel(post ofi.Context) error {
	e.progress()
	return e.Endpoint.Cancel(post)
}

func (e *endpoint) Shutdown() error {
	e.progress()
	return e.Endpoint.Shutdown()
}

func (e *endpoint) Alloc(size int, class ofi.Memory) ([]byte, error) {
	if inner, ok := e.Endpoint.(ofi.Allocator); ok {
		return inner.Alloc(size, class)
	}
	return nil, ofi.ErrUnsupported
}

func (e *endpoint) Free(buf []byte) error {
	if inner, ok := e.Endpoint.(ofi.Allocator); ok {
		return inner.Free(buf)
	}
	return ofi.ErrUnsupported
}
