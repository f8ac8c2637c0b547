package faults

import (
	"sync"

	"github.com/ofispec/ofispec/ofi"
)

type wrapper = func(ofi.Provider) ofi.Provider

// onEndpoint gives every endpoint a bug, which may set the endpoint's hooks,
// or embed it to replace a method.
func onEndpoint(bug func(*endpoint) ofi.Endpoint) wrapper {
	return func(inner ofi.Provider) ofi.Provider { return &provider{inner: inner, bug: bug} }
}

// onSend replaces Send.
func onSend(bug func(inner ofi.Endpoint, buf []byte, opts ofi.Send) error) wrapper {
	return onEndpoint(func(e *endpoint) ofi.Endpoint {
		e.send = func(buf []byte, opts ofi.Send) error { return bug(e.Endpoint, buf, opts) }
		return e
	})
}

// onRecv alters the options of each receive.
func onRecv(bug func(*ofi.Recv)) wrapper {
	return onEndpoint(func(e *endpoint) ofi.Endpoint {
		e.recv = func(buf []byte, opts ofi.Recv) error {
			bug(&opts)
			return e.Endpoint.Recv(buf, opts)
		}
		return e
	})
}

// onEntry replaces each entry by those that bug returns.
func onEntry(bug func(*endpoint, ofi.Entry) []ofi.Entry) wrapper {
	return onEndpoint(func(e *endpoint) ofi.Endpoint {
		e.entries.rewrite = each(func(entry ofi.Entry) []ofi.Entry { return bug(e, entry) })
		return e
	})
}

// onBacklog reads ahead of the application, and lets bug reorder what is ready.
func onBacklog(bug func([]ofi.Entry)) wrapper {
	return onEndpoint(func(e *endpoint) ofi.Endpoint {
		e.entries.rewrite = func(entries []ofi.Entry) []ofi.Entry {
			var more [16]ofi.Entry
			n, _ := e.Endpoint.Poll(more[:]) // the application's next poll meets the same error
			entries = append(entries, more[:n]...)
			bug(entries)
			return entries
		}
		return e
	})
}

// onEvent replaces each event by those that bug returns.
func onEvent(bug func(ofi.Event) []ofi.Event) wrapper {
	return onEndpoint(func(e *endpoint) ofi.Endpoint {
		e.events.rewrite = each(bug)
		return e
	})
}

// provider opens faulty endpoints, and passes on what else its inner provider offers.
type provider struct {
	inner ofi.Provider
	bug   func(*endpoint) ofi.Endpoint
	ask   func(*ofi.Config) // if set, alters what the inner provider is asked for

	mu        sync.Mutex
	endpoints []*endpoint
}

func (p *provider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	if p.ask != nil {
		p.ask(&cfg)
	}
	inner, err := p.inner.Open(name, cfg)
	if err != nil {
		return nil, err
	}
	e := newEndpoint(inner)
	faulty := p.bug(e)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endpoints = append(p.endpoints, e)
	return faulty, nil
}

// Crash kills an endpoint of a simulated provider.
func (p *provider) Crash(name ofi.Addr) error {
	if inner, ok := p.inner.(interface{ Crash(ofi.Addr) error }); ok {
		return inner.Crash(name)
	}
	return ofi.ErrUnsupported
}

// Settle brings a simulated provider to rest.
func (p *provider) Settle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.endpoints {
		e.progress()
	}
	if inner, ok := p.inner.(interface{ Settle() }); ok {
		inner.Settle()
	}
}

func (p *provider) Recover(name ofi.Addr) ([]ofi.Recovered, error) {
	if inner, ok := p.inner.(ofi.Recoverer); ok {
		return inner.Recover(name)
	}
	return nil, ofi.ErrUnsupported
}

func (p *provider) Discard(name ofi.Addr) error {
	if inner, ok := p.inner.(ofi.Recoverer); ok {
		return inner.Discard(name)
	}
	return ofi.ErrUnsupported
}
