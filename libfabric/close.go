//go:build libfabric

package libfabric

import (
	"context"
	"errors"
	"time"

	"github.com/ofispec/ofispec/internal/binding"
	"github.com/ofispec/ofispec/ofi"
)

const (
	// sendTimeout is how long a close waits for the endpoint's own sends.
	sendTimeout = 5 * time.Second
	// siblingTimeout is how long it waits for sends to it from the same process. Those that it never received may never end.
	siblingTimeout = 100 * time.Millisecond
)

// drained lets the endpoint move, and reports whether it has finished its sends to that peer, or to all for "".
func (e *endpoint) drained(to ofi.Addr) bool {
	e.Progress()
	return e.Config().Type == ofi.Connected || !e.Sending(to)
}

// drain does not say if it gives up: in the libfabric profile a close may drop sends.
func drain(patience time.Duration, to ofi.Addr, senders ...*endpoint) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, sender := range senders {
		_ = binding.Await(ctx, func() (bool, error) { return sender.drained(to), nil })
	}
}

func (e *endpoint) TryClose() error {
	if !e.closing.Load() && !e.drained("") {
		return ofi.ErrAgain
	}
	return e.close(0)
}

func (e *endpoint) Close() error { return e.close(sendTimeout) }

func (e *endpoint) close(patience time.Duration) error {
	if e.closing.Swap(true) {
		return ofi.ErrClosed
	}
	drain(patience, "", e)
	e.provider.forget(e)
	e.connection.mu.Lock() // so that Listen starts nothing after this
	e.stop()
	e.connection.mu.Unlock()
	e.background.Wait()
	// Endpoints of one process may share memory, which a sender needs until its send is over.
	drain(min(patience, siblingTimeout), e.name, e.provider.openEndpoints()...)
	return errors.Join(e.lock.Close(), e.Endpoint.Close())
}
