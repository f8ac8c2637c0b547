package engine

import (
	"context"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// connection is the state that only a connected endpoint uses. One side offers
// a link; the other accepts it and answers with a link of its own.
type connection struct {
	partner *peer
	dialed  *peer // while Connect waits
	offers  []*peer

	listening bool
	finished  bool // this side has called Finish
	sawEnd    bool // the partner's end mark has been reported
	shutDown  bool // this side has called Shutdown
	broken    bool
}

var (
	errNotConnected   = invalid("the endpoint is not connected")
	errConnectionless = invalid("the endpoint is connectionless")
)

func (c *connection) takesOffers() bool { return c.partner == nil && c.dialed == nil }

func (e *Endpoint) checkUnconnected() error {
	switch {
	case e.phase != open:
		return ofi.ErrClosed
	case e.cfg.Type != ofi.Connected:
		return errConnectionless
	case !e.takesOffers():
		return invalid("the endpoint is already connected or connecting")
	}
	return nil
}

func (e *Endpoint) checkConnected() error {
	switch {
	case e.phase != open || e.shutDown:
		return ofi.ErrClosed
	case e.cfg.Type != ofi.Connected:
		return errConnectionless
	case e.partner == nil:
		return errNotConnected
	}
	return nil
}

// Listen implements [ofi.Endpoint].
func (e *Endpoint) Listen() error {
	e.lock()
	defer e.unlock()
	err := e.checkUnconnected()
	e.listening = e.listening || err == nil
	return err
}

// Accept implements [ofi.Endpoint].
func (e *Endpoint) Accept(ctx context.Context) (ofi.Addr, error) {
	e.lock()
	defer e.unlock()
	for {
		if err := e.checkUnconnected(); err != nil {
			return "", err
		}
		if !e.listening {
			return "", invalid("Accept before Listen")
		}
		if len(e.offers) == 0 {
			if err := e.await(ctx, goal{kind: anOffer}); err != nil {
				return "", err
			}
			continue
		}
		p := e.offers[0]
		e.offers = slices.Delete(e.offers, 0, 1)
		accepted := false
		regardless(func() { accepted = p.in.Answer(shm.Accepted) })
		if !accepted {
			e.forget(p)
			continue
		}
		e.establish(p)
		// The offer cannot be withdrawn now, so a failure here is one of a connection that stood.
		if err := e.openLink(p, shm.NoOffer); ofi.ErrnoOf(err) == ofi.ErrPeerGone {
			e.lose(p)
		} else if err != nil {
			e.fail(p, err)
			return "", err
		}
		return p.name, nil
	}
}

// Connect implements [ofi.Endpoint].
func (e *Endpoint) Connect(ctx context.Context, to ofi.Addr) error {
	e.lock()
	defer e.unlock()
	if err := e.checkUnconnected(); err != nil {
		return err
	}
	if e.listening || to == e.name {
		return invalid("an endpoint cannot both listen and connect")
	}
	e.refuseOffers()
	remote, id, err := e.dial(to)
	if err != nil {
		return err
	}
	p, err := e.admit(id, to, remote)
	if err != nil {
		return err
	}
	if err := e.openLink(p, shm.Offered); err != nil {
		e.forget(p)
		return err
	}
	e.dialed = p
	err = e.await(ctx, goal{kind: anAnswer})
	e.dialed = nil
	if e.phase != open {
		return ofi.ErrClosed
	}
	accepted := false
	if p.out != nil {
		regardless(func() { accepted = !p.out.Answer(shm.Withdrawn) && p.out.Handshake() == shm.Accepted })
	}
	if accepted {
		e.establish(p)
		return nil
	}
	if err == nil {
		err = p.refusal()
	}
	e.forget(p)
	return err
}

func (e *Endpoint) establish(p *peer) {
	e.partner = p
	e.refuseOffers()
	e.attend(p)
}

func (e *Endpoint) refuseOffers() {
	for _, p := range e.offers {
		p.ring(host.Refused)
		e.forget(p)
	}
	e.offers = nil
}

// Finish implements [ofi.Endpoint].
func (e *Endpoint) Finish() error {
	e.lock()
	defer e.unlock()
	if err := e.checkConnected(); err != nil {
		return err
	}
	p := e.partner
	if p.gone {
		return p.refusal()
	}
	e.finished, e.recent = true, nil
	p.out.finishing = true
	e.guarded(p.out.markEnd)
	return nil
}

// markEnd publishes the mark that Finish asked for, once no post is held before it.
func (out *outbound) markEnd() {
	if out.finishing && out.held.len() == 0 {
		out.finishing = false
		out.Raise(shm.Finished)
		out.wake()
	}
}

// Shutdown implements [ofi.Endpoint].
func (e *Endpoint) Shutdown() error {
	e.lock()
	defer e.unlock()
	if err := e.checkConnected(); err != nil {
		return err
	}
	return e.shutdown()
}

func (e *Endpoint) shutdown() (err error) {
	e.attend(e.partner)
	e.progress()
	for i := range e.sends {
		// A send is pending until it has reached its level, and a quiet one until it has arrived too.
		if s := &e.sends[i]; s.out != nil && (s.owed && !s.quiet || !s.arrived && s.quiet || s.level >= ofi.LevelDelivery) {
			err = ofi.ErrPendingSends
		}
	}
	e.shutDown = true
	if !e.broken {
		e.breakConnection(ofi.ErrCanceled)
	}
	return err
}

// breakConnection ends every outstanding post.
func (e *Endpoint) breakConnection(reason ofi.Errno) {
	p := e.partner
	e.broken = true
	p.hangUp()
	e.guarded(func() {
		// A direct put has succeeded if it published its notice before the hang-up.
		if in := p.in; in != nil && !in.ended && in.HasRequest() {
			e.endIn(in)
			_, _ = e.takeHeaders(in) // what it leaves is abandoned
		}
	})
	if p.in != nil {
		e.abandonIn(p.in, reason)
	}
	if p.out != nil {
		e.endOut(p.out, reason)
	}
	for r := range e.posted.all {
		e.withdraw(r, reason)
	}
	e.lose(p)
}
