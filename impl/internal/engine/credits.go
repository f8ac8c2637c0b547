package engine

import (
	"context"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// A transmit credit is a free descriptor, good for any size and any peer: every
// link has a header slot for each descriptor, and a body that finds no room
// stays where it is.

// Credits implements [ofi.Endpoint].
func (e *Endpoint) Credits(ofi.Addr) (ofi.Credits, error) {
	e.lock()
	defer e.unlock()
	if e.phase != open {
		return ofi.Credits{}, ofi.ErrClosed
	}
	e.heatDebtors()
	e.progress()
	return ofi.Credits{Tx: ofi.Some(len(e.freeSends)), Rx: ofi.Some(e.rxCredits)}, nil
}

// Wait implements [ofi.Endpoint].
func (e *Endpoint) Wait(ctx context.Context, _ ofi.Addr, want ofi.Credits) error {
	e.lock()
	defer e.unlock()
	g := goal{kind: enoughCredits}
	if want.Tx.Present {
		g.tx = want.Tx.Value
	}
	if want.Rx.Present {
		g.rx = want.Rx.Value
	}
	switch {
	case e.phase != open:
		return ofi.ErrClosed
	case g.tx < 0 || g.tx > e.cfg.TxSize || g.rx < 0 || g.rx > e.cfg.RxSize:
		return invalid("cannot wait for %d and %d credits from queues of %d and %d", g.tx, g.rx, e.cfg.TxSize, e.cfg.RxSize)
	case e.reached(g):
		return nil
	}
	e.creditWaiters++
	defer func() { e.creditWaiters-- }()
	e.heatDebtors()
	return e.await(ctx, g)
}

// heatDebtors has the next progress read the acks that only return credits.
// They are left alone otherwise, so that their cache lines stay with the receiver.
func (e *Endpoint) heatDebtors() {
	e.owing = slices.DeleteFunc(e.owing, func(p *peer) bool {
		if p.owing = p.out != nil && p.out.unacked > 0; p.owing {
			e.attend(p)
		}
		return !p.owing
	})
}
