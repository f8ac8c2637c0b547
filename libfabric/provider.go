//go:build libfabric

package libfabric

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/binding"
	"github.com/ofispec/ofispec/ofi"
)

// Options choose where endpoints live. The zero value suits one process.
type Options struct {
	// Dir is the directory in which endpoints find each other. It is created if need be, and
	// must be trusted. The default is a temporary one that only this Provider uses.
	Dir string
	// Node is the local address, host or device of every endpoint, or "none" to leave that
	// to the provider. The default is loopback where addresses are IP, and otherwise none.
	Node string
	// Domain is a domain's name, as fi_info prints it. The default is the provider's first.
	Domain string
}

// Provider is one provider of the library that the dynamic linker found. It is safe for concurrent use.
type Provider struct {
	bound     *binding.Provider
	directory directory
	temporary bool // the directory is ours to remove
	peeks     func() bool

	// life is held for reading by Open, and for writing by Close.
	life   sync.RWMutex
	closed bool

	// mu is also held for reading by each send, so that none starts to an endpoint that is gone.
	mu sync.RWMutex
	// endpoints holds nil for those that are gone.
	endpoints map[ofi.Addr]*endpoint
}

// New finds the provider with exactly this name, such as "shm", "tcp" or "verbs;ofi_rxm".
// If there is none that will do, the error matches [ofi.ErrUnsupported].
func New(name string, options Options) (*Provider, error) {
	bound, err := binding.New(name, binding.Options{Node: options.Node, Domain: options.Domain, LateSetopt: binding.SetoptIsLate()})
	if err != nil {
		return nil, err
	}
	dir := options.Dir
	if dir == "" {
		dir, err = os.MkdirTemp("", "ofispec-libfabric-")
	} else {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		bound.Close()
		return nil, fmt.Errorf("libfabric: the directory of names: %w", err)
	}
	return &Provider{
		bound: bound, directory: directory(dir), temporary: options.Dir == "",
		peeks: sync.OnceValue(bound.Peeks), endpoints: map[ofi.Addr]*endpoint{},
	}, nil
}

// Profile names the profile by which a record of this provider is to be judged. A [history.Recorder] asks for it.
func (*Provider) Profile() history.ProfileName { return history.Libfabric }

// Identity returns the provider's name and the library's release, such as "tcp" and "2.6". A [history.Recorder] asks for them.
func (p *Provider) Identity() (provider, version string) { return p.bound.Name(), binding.Version() }

// Open creates an endpoint. Of cfg it takes the type, the queue sizes, MinMultiRecv,
// Caps, Counters and Order; the other limits are the provider's.
func (p *Provider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	p.life.RLock()
	defer p.life.RUnlock()
	switch {
	case p.closed:
		return nil, ofi.ErrClosed
	case name == "":
		return nil, fmt.Errorf("an endpoint needs a name: %w", ofi.ErrInvalid)
	}
	bound, err := p.bound.Open(cfg)
	if err != nil {
		return nil, err
	}
	lock, err := p.directory.entry(name).claim()
	if err != nil {
		return nil, errors.Join(err, bound.Close())
	}
	e := newEndpoint(p, name, bound, lock)
	p.mu.Lock()
	p.endpoints[name] = e
	p.mu.Unlock()
	if cfg.Type == ofi.Connectionless {
		if err := e.introduce(); err != nil {
			return nil, errors.Join(err, e.Close())
		}
	}
	return e, nil
}

func (p *Provider) forget(e *endpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endpoints[e.name] = nil
}

func (p *Provider) openEndpoints() []*endpoint {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(p.endpoints)), func(e *endpoint) bool { return e == nil })
}

// Close closes the endpoints that are still open. A second call does nothing.
func (p *Provider) Close() (err error) {
	p.life.Lock()
	defer p.life.Unlock()
	if p.closed {
		return nil
	}
	p.closed = true
	for _, e := range p.openEndpoints() {
		if failure := e.Close(); !errors.Is(failure, ofi.ErrClosed) {
			err = errors.Join(err, failure)
		}
	}
	p.bound.Close()
	if p.temporary {
		err = errors.Join(err, os.RemoveAll(string(p.directory)))
	}
	return err
}
