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
	return e.transfer(opts.To, func() error { return e.Endpoint.Send(buf, opts) })
}

func (e *endpoint) Put(buf []byte, opts ofi.Put) error {
	return e.transfer(opts.To, func() error { return e.Endpoint.Put(buf, opts) })
}

func (e *endpoint) Get(buf []byte, opts ofi.Get) error {
	return e.transfer(opts.To, func() error { return e.Endpoint.Get(buf, opts) })
}

func (e *endpoint) Atomic(opts ofi.Atomic) error {
	return e.transfer(opts.To, func() error { return e.Endpoint.Atomic(opts) })
}

func (e *endpoint) transfer(to ofi.Addr, post func() error) error {
	if e.closing.Load() {
		return ofi.ErrClosed
	}
	e.provider.mu.RLock()
	defer e.provider.mu.RUnlock()
	if peer, ours := e.provider.endpoints[to]; ours && peer == nil && e.Config().Type == ofi.Connectionless {
		return fmt.Errorf("%q: %w", to, ofi.ErrPeerGone)
	}
	return e.explain(post(), to, ofi.ErrInvalid)
}

// Alloc gives ordinary memory for shared, since a peer can reach any that is registered.
func (*endpoint) Alloc(size int, class ofi.Memory) ([]byte, error) {
	switch {
	case class != ofi.SharedMemory:
		return nil, fmt.Errorf("%s memory: %w", class, ofi.ErrUnsupported)
	case size < 0:
		return nil, fmt.Errorf("%d bytes: %w", size, ofi.ErrInvalid)
	}
	const word = 8 // a whole number of them is aligned for atomics
	return make([]byte, size, (size+word-1)/word*word), nil
}

func (*endpoint) Free([]byte) error { return nil }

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
