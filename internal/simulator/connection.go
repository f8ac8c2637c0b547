package simulator

import (
	"context"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func (e *endpoint) connectable() bool { return e.config.Type == ofi.Connected && e.peer == nil }

func (e *endpoint) Listen() error {
	return e.do(func() error {
		if !e.connectable() {
			return ofi.ErrInvalid
		}
		e.listening = true
		e.announce()
		return nil
	})
}

func (e *endpoint) Accept(ctx context.Context) (peer ofi.Addr, err error) {
	err = e.do(func() error {
		if !e.listening {
			return ofi.ErrInvalid
		}
		if err := e.await(ctx, func() bool { return e.peer != nil }); err != nil {
			return err
		}
		peer = e.peer.addr()
		return nil
	})
	return peer, err
}

// Connect waits for a listener, but not for its Accept, so that one goroutine can play both sides.
func (e *endpoint) Connect(ctx context.Context, to ofi.Addr) error {
	return e.do(func() error {
		if !e.connectable() || e.listening || to == e.addr() {
			return ofi.ErrInvalid
		}
		answered := func() bool {
			peer := e.endpoints[to]
			return peer != nil && (peer.listening || peer.gone() || !peer.connectable())
		}
		if err := e.await(ctx, answered); err != nil {
			return err
		}
		peer := e.endpoints[to]
		switch {
		case peer.gone():
			return ofi.ErrPeerGone
		case !peer.connectable() || !e.connectable():
			return ofi.ErrInvalid
		}
		e.peer, peer.peer = peer, e
		return e.decide(e.callTo(calls.Connect, to), ofi.OK)
	})
}

func (e *endpoint) Finish() error {
	return e.do(func() error {
		switch {
		case e.peer == nil:
			return ofi.ErrInvalid
		case !e.profile.EndOfStream:
			return ofi.ErrUnsupported
		}
		return e.decide(e.call(calls.Finish), append(e.excuses(nil), ofi.OK)...)
	})
}

func (e *endpoint) Shutdown() error {
	return e.do(func() error {
		if e.peer == nil {
			return ofi.ErrInvalid
		}
		return e.end(e.call(calls.Shutdown), append(e.excuses(nil), e.goodbyes()...)...)
	})
}

// goodbyes returns the results of a shutdown or close that takes effect, in the
// order preferred. Sends that are outstanding but over may or may not count as pending.
func (e *endpoint) goodbyes() []ofi.Errno {
	if e.steered() || e.chance(e.habits.report) { // a driver wants to hear of every misuse
		return []ofi.Errno{ofi.ErrPendingSends, ofi.OK}
	}
	return []ofi.Errno{ofi.OK, ofi.ErrPendingSends}
}

// breakConnection has a truncation act as a shutdown by either side.
func (e *endpoint) breakConnection() {
	if e.broken() {
		return
	}
	if e.steered() {
		e.driver.Took(nil, Step{Words: "the connection of " + string(e.addr()) + " breaks"})
	}
	side, before := [...]*endpoint{e, e.peer}[e.pick(OtherSide, 2)], e.lull
	_ = side.end(side.call(calls.Shutdown), ofi.OK, ofi.ErrPendingSends) // either takes effect
	e.settled, e.declared = before.settled, before.declared              // the application made no call
}
