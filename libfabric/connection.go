//go:build libfabric

package libfabric

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/ofispec/ofispec/internal/binding"
	"github.com/ofispec/ofispec/ofi"
)

// connection is how far an endpoint has come with its one peer.
type connection struct {
	mu        sync.Mutex
	listening bool
	// accepted and err are set when the wait for a peer is over.
	accepted bool
	err      error
	// target is the listener that this endpoint has claimed.
	target ofi.Addr
}

// Listen accepts in the background, so that one goroutine can play both sides.
func (e *endpoint) Listen() error {
	c := &e.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.closing.Load() {
		return ofi.ErrClosed
	}
	if err := e.Endpoint.Listen(); err != nil {
		return err
	}
	address, err := e.Address()
	if err != nil {
		return err
	}
	c.listening = true
	e.background.Go(func() {
		_, err := e.Endpoint.Accept(e.alive)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.accepted, c.err = true, err
	})
	return e.provider.directory.entry(e.name).write(listenerFile, address)
}

func (e *endpoint) Accept(ctx context.Context) (ofi.Addr, error) {
	c := &e.connection
	if err := binding.Await(ctx, func() (bool, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case e.closing.Load():
			return false, ofi.ErrClosed
		case !c.listening:
			return false, fmt.Errorf("it does not listen: %w", ofi.ErrInvalid)
		}
		return c.accepted, c.err
	}); err != nil {
		return "", err
	}
	peer, err := e.provider.directory.entry(e.name).read(peerFile)
	return ofi.Addr(peer), err
}

func (e *endpoint) Connect(ctx context.Context, to ofi.Addr) error {
	if err := binding.Await(ctx, func() (bool, error) { return e.claim(to) }); err != nil {
		return err
	}
	return e.Endpoint.Connect(ctx, to)
}

// claim becomes the listener's one peer, or gives false if it does not listen yet.
func (e *endpoint) claim(to ofi.Addr) (bool, error) {
	c, listener := &e.connection, e.provider.directory.entry(to)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch other, _ := listener.read(addressFile); {
	case e.closing.Load():
		return false, ofi.ErrClosed
	case e.Config().Type != ofi.Connected || c.listening || other != "" || to == "" || to == e.name || c.target != "" && c.target != to:
		return false, fmt.Errorf("%q cannot connect to %q: %w", e.name, to, ofi.ErrInvalid)
	case listener.gone():
		return false, fmt.Errorf("%q: %w", to, ofi.ErrPeerGone)
	case c.target == to:
		return true, nil
	}
	address, err := listener.read(listenerFile)
	if address == "" {
		return false, err
	}
	if err := listener.write(peerFile, string(e.name)); errors.Is(err, fs.ErrExist) {
		return false, fmt.Errorf("%q has its peer: %w", to, ofi.ErrInvalid)
	} else if err != nil {
		return false, err
	}
	c.target = to
	return true, e.AddPeer(to, address)
}
