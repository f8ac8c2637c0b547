package engine

import (
	"cmp"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// Close implements [ofi.Endpoint].
func (e *Endpoint) Close() error { return e.close(true) }

// TryClose implements [ofi.Endpoint].
func (e *Endpoint) TryClose() error { return e.close(false) }

func (e *Endpoint) close(mayBlock bool) (err error) {
	wait := func() {}
	defer func() { wait() }()
	e.lock()
	defer e.unlock()
	switch {
	case e.phase != open:
		return ofi.ErrClosed
	case e.partner != nil:
		err = e.shutdown()
	case e.unarrived == 0:
	case mayBlock:
		err = e.drain()
	default:
		if e.progress(); e.unarrived > 0 {
			return ofi.ErrAgain
		}
	}
	err = cmp.Or(e.stopLending(), err)
	e.phase = closed
	for _, p := range e.allPeers() {
		p.hangUp()
		e.forget(p)
	}
	e.abandonStores()
	wait = e.home.Close()
	// Let go of the application's buffers.
	e.posted, e.waiting, e.indexes = list[receive]{}, list[message]{}, indexes{}
	e.sends, e.transfers, e.freeSends, e.injectRoom, e.hot = nil, nil, nil, nil, nil
	return err
}

// drain waits for every message to arrive. It stops receiving first, so that two
// endpoints that close at once do not wait for each other.
func (e *Endpoint) drain() error {
	e.phase, e.recent = draining, nil
	err := e.stopLending()
	for _, p := range e.allPeers() {
		e.stopReceiving(p)
	}
	ctx, cancel := e.settings.DrainContext()
	defer cancel()
	return cmp.Or(err, e.await(ctx, goal{kind: allArrived}))
}

func (e *Endpoint) stopReceiving(p *peer) {
	if in := p.in; in != nil {
		regardless(func() { in.Raise(shm.Closed) })
		p.ring(host.Wrote)
		e.abandonIn(in, ofi.ErrCanceled)
	}
}
