// Package ownprovider is about the smallest provider that keeps the contract:
// connectionless, in memory, under one lock. Its test is one call to proptest.
package ownprovider

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ofispec/ofispec/ofi"
)

// Provider is ready to use as it is.
type Provider struct {
	mu        sync.Mutex
	endpoints sync.Map // by name
}

type endpoint struct {
	ofi.Unsupported // answers for all that is not written below

	provider *Provider
	name     ofi.Addr
	closed   bool
	waiting  []message
	posted   []receive
	entries  []ofi.Entry
	// changed is closed, and replaced, to wake blocked readers.
	changed chan struct{}
}

type message struct {
	ofi.Send
	from *endpoint
	data []byte
}

type receive struct {
	ofi.Recv
	buf []byte
}

// Open implements [ofi.Provider].
func (p *Provider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	if cfg.Type != ofi.Connectionless {
		return nil, ofi.ErrUnsupported
	}
	e := &endpoint{provider: p, name: name, changed: make(chan struct{})}
	p.endpoints.Store(name, e)
	return e, nil
}

func (e *endpoint) Config() ofi.Config { return ofi.Config{TxSize: 64, RxSize: 64, InjectSize: 64} }

// whileOpen runs one call under the provider's lock.
func (e *endpoint) whileOpen(call func() error) error {
	e.provider.mu.Lock()
	defer e.provider.mu.Unlock()
	if e.closed {
		return ofi.ErrClosed
	}
	return call()
}

func (e *endpoint) Send(buf []byte, opts ofi.Send) error {
	return e.whileOpen(func() error {
		found, known := e.provider.endpoints.Load(opts.To)
		peer, _ := found.(*endpoint)
		switch {
		case opts.Quiet || opts.Level == ofi.LevelCommit:
			return ofi.ErrUnsupported
		case !known || opts.Inject && len(buf) > e.Config().InjectSize:
			return ofi.ErrInvalid
		case peer.closed:
			return ofi.ErrPeerGone
		}
		peer.waiting = append(peer.waiting, message{opts, e, slices.Clone(buf)})
		peer.match()
		return nil
	})
}

func (e *endpoint) Recv(buf []byte, opts ofi.Recv) error {
	return e.whileOpen(func() error {
		if opts.Multi || opts.Persistent {
			return ofi.ErrUnsupported
		}
		e.posted = append(e.posted, receive{opts, buf})
		e.match()
		return nil
	})
}

// match gives each waiting message, oldest first, the oldest receive that fits it.
func (e *endpoint) match() {
	e.waiting = slices.DeleteFunc(e.waiting, func(m message) bool {
		i := slices.IndexFunc(e.posted, m.fits)
		if i >= 0 {
			e.deliver(m, e.posted[i])
			e.posted = slices.Delete(e.posted, i, i+1)
		}
		return i >= 0
	})
}

func (m message) fits(r receive) bool {
	f := r.Filter
	return (f.From == "" || f.From == m.from.name) &&
		f.Tag.Present == m.Tag.Present && (f.Tag.Value^m.Tag.Value)&^f.Ignore == 0
}

// deliver completes the send only now, which is late enough for every level that Send accepts.
func (e *endpoint) deliver(m message, r receive) {
	kept, outcome := copy(r.buf, m.data), ofi.OK
	if kept < len(m.data) {
		outcome = ofi.ErrTruncated
	}
	e.queue(ofi.Entry{
		Kind: ofi.EntryRecv, Context: r.Context, Err: outcome,
		Len: kept, Overflow: len(m.data) - kept, Source: m.from.name, Tag: m.Tag,
	})
	m.from.queue(ofi.Entry{Kind: ofi.EntrySend, Context: m.Context, Err: outcome})
}

func (e *endpoint) queue(entry ofi.Entry) {
	e.entries = append(e.entries, entry)
	e.wake()
}

func (e *endpoint) wake() {
	close(e.changed)
	e.changed = make(chan struct{})
}

func (e *endpoint) poll(entries []ofi.Entry) (n int, changed <-chan struct{}, err error) {
	err = e.whileOpen(func() error {
		n = copy(entries, e.entries)
		e.entries, changed = e.entries[n:], e.changed
		return nil
	})
	return n, changed, err
}

func (e *endpoint) Poll(entries []ofi.Entry) (int, error) {
	n, _, err := e.poll(entries)
	return n, err
}

func (e *endpoint) Read(ctx context.Context, entries []ofi.Entry) (int, error) {
	for {
		n, changed, err := e.poll(entries)
		if n > 0 || err != nil {
			return n, err
		} else if ctx.Err() != nil {
			return 0, errors.Join(ofi.ErrTimeout, ctx.Err())
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Close has nothing to drain, since a message is with its receiver from the start.
func (e *endpoint) Close() error {
	return e.whileOpen(func() error {
		for _, m := range e.waiting {
			m.from.queue(ofi.Entry{Kind: ofi.EntrySend, Context: m.Context, Err: ofi.ErrPeerGone})
		}
		e.closed, e.waiting, e.posted = true, nil, nil
		e.wake()
		return nil
	})
}

func (e *endpoint) TryClose() error { return e.Close() }
