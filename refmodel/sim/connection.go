package sim

import (
	"context"

	"github.com/ofispec/ofispec/history"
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
		peer = e.peer.name
		return nil
	})
	return peer, err
}

// Connect waits for a listener, but not for its Accept, so that one goroutine can play both sides.
func (e *endpoint) Connect(ctx context.Context, to ofi.Addr) error {
	return e.do(func() error {
		if !e.connectable() || e.listening || to == e.name {
			return ofi.ErrInvalid
		}
		answered := func() bool {
			peer := e.endpoints[to]
			return peer != nil && (peer.listening || peer.gone || !peer.connectable())
		}
		if err := e.await(ctx, answered); err != nil {
			return err
		}
		peer := e.endpoints[to]
		switch {
		case peer.gone:
			return ofi.ErrPeerGone
		case !peer.connectable() || !e.connectable():
			return ofi.ErrInvalid
		}
		call := e.call(history.Connect)
		call.Peer = to
		e.peer, peer.peer = peer, e
		return asError(e.decide(call, ofi.OK))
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
		return asError(e.decide(e.call(history.Finish), append(e.excuses(nil), ofi.OK)...))
	})
}

func (e *endpoint) Shutdown() error {
	return e.do(func() error {
		if e.peer == nil {
			return ofi.ErrInvalid
		}
		result := e.decide(e.call(history.Shutdown), append(e.excuses(nil), e.goodbyes()...)...)
		e.shut = e.shut || tookEffect(result)
		return asError(result)
	})
}

// goodbyes returns the results of a shutdown or close that takes effect, in the
// order preferred. Sends that are outstanding but over may or may not count as pending.
func (e *endpoint) goodbyes() []ofi.Errno {
	if e.chance(e.habits.report) {
		return []ofi.Errno{ofi.ErrPendingSends, ofi.OK}
	}
	return []ofi.Errno{ofi.OK, ofi.ErrPendingSends}
}

// breakConnection has a truncation act as a shutdown by either side.
func (e *endpoint) breakConnection() {
	if e.broken() {
		return
	}
	side := oneOf(e.random, e, e.peer)
	settled := e.settled
	side.shut = tookEffect(e.decide(side.call(history.Shutdown), ofi.OK, ofi.ErrPendingSends))
	e.settled = settled // the application made no call
}
