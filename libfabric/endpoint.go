//go:build libfabric

package libfabric

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ofispec/ofispec/internal/binding"
	"github.com/ofispec/ofispec/ofi"
)

const (
	progressInterval = time.Millisecond
	callersInterval  = 10 * time.Millisecond
)

// endpoint adds names, progress and the calls that libfabric lacks to a bound one.
type endpoint struct {
	*binding.Endpoint
	provider *Provider
	name     ofi.Addr
	lock     *os.File // on its entry in the directory

	// background holds the goroutines that end with alive.
	background sync.WaitGroup
	alive      context.Context
	stop       context.CancelFunc
	closing    atomic.Bool

	connection connection
}

func newEndpoint(p *Provider, name ofi.Addr, bound *binding.Endpoint, lock *os.File) *endpoint {
	e := &endpoint{Endpoint: bound, provider: p, name: name, lock: lock}
	e.alive, e.stop = context.WithCancel(context.Background())
	e.every(progressInterval, e.Progress)
	if bound.Config().Type == ofi.Connectionless {
		e.every(callersInterval, e.answerCallers)
	}
	return e
}

func (e *endpoint) every(interval time.Duration, work func()) {
	e.background.Go(func() {
		for ticks := time.Tick(interval); ; work() {
			select {
			case <-e.alive.Done():
				return
			case <-ticks:
			}
		}
	})
}

func (e *endpoint) Send(buf []byte, opts ofi.Send) error {
	if e.closing.Load() {
		return ofi.ErrClosed
	}
	e.provider.mu.RLock()
	defer e.provider.mu.RUnlock()
	if peer, ours := e.provider.endpoints[opts.To]; ours && peer == nil && e.Config().Type == ofi.Connectionless {
		return fmt.Errorf("%q: %w", opts.To, ofi.ErrPeerGone)
	}
	return e.explain(e.Endpoint.Send(buf, opts), opts.To, ofi.ErrInvalid)
}

func (e *endpoint) Recv(buf []byte, opts ofi.Recv) error {
	return e.explain(e.Endpoint.Recv(buf, opts), opts.Filter.From, ofi.ErrAgain)
}

func (e *endpoint) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	if !e.closing.Load() && !e.provider.peeks() {
		return ofi.Envelope{}, fmt.Errorf("FI_PEEK: %w", ofi.ErrUnsupported)
	}
	found, err := e.Endpoint.Peek(filter)
	if errors.Is(err, binding.ErrNoSuchPeer) {
		err = ofi.ErrAgain
	}
	return found, err
}

// explain tells a peer that went before this endpoint opened from one that has not come.
func (e *endpoint) explain(err error, peer ofi.Addr, notCome ofi.Errno) error {
	switch {
	case !errors.Is(err, binding.ErrNoSuchPeer):
		return err
	case e.provider.directory.entry(peer).gone():
		return fmt.Errorf("%q: %w", peer, ofi.ErrPeerGone)
	}
	return fmt.Errorf("no connectionless endpoint is named %q: %w", peer, notCome)
}

func (e *endpoint) Wait(ctx context.Context, to ofi.Addr, want ofi.Credits) error {
	cfg := e.Config()
	if min(want.Tx.Value, want.Rx.Value) < 0 || want.Tx.Value > cfg.TxSize || want.Rx.Value > cfg.RxSize {
		return fmt.Errorf("credits beyond the queues' sizes: %w", ofi.ErrInvalid)
	}
	return binding.Await(ctx, func() (bool, error) {
		have, err := e.Credits(to)
		if err == nil && (want.Tx.Present && !have.Tx.Present || want.Rx.Present && !have.Rx.Present) {
			err = fmt.Errorf("that count of credits: %w", ofi.ErrUnsupported)
		}
		return have.Tx.Value >= want.Tx.Value && have.Rx.Value >= want.Rx.Value, err
	})
}
