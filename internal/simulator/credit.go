package simulator

import (
	"context"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// hiddenQueue names one of an endpoint's transmit queues. Each holds TxSize
// sends, so together they often accept more than any answer can promise.
type hiddenQueue struct {
	to    *endpoint
	large bool
}

// txRoom returns the room in the fullest queue that a send to this peer, or to
// any for nil, could need.
func (e *endpoint) txRoom(to *endpoint) int {
	if to != nil {
		return e.config.TxSize - max(e.queued[hiddenQueue{to, false}], e.queued[hiddenQueue{to, true}])
	}
	fullest := 0
	for _, n := range e.queued {
		fullest = max(fullest, n)
	}
	return e.config.TxSize - fullest
}

func (e *endpoint) rxRoom() int { return e.config.RxSize - e.row().ReceiveCount() }

func (e *endpoint) Credits(to ofi.Addr) (answer ofi.Credits, err error) {
	err = e.do(func() error {
		if to != "" && e.target(to) == nil {
			return ofi.ErrInvalid
		}
		tx, rx := e.txRoom(e.target(to)), e.rxRoom()
		call := e.callTo(calls.Credits, to)
		call.Extra = &calls.Extra{Credits: ofi.Credits{Tx: ofi.Some(e.anyBelow(tx + 1)), Rx: ofi.Some(e.anyBelow(rx + 1))}}
		if modest := !e.broken() && e.whim(FewCredits, e.habits.refuse) && e.allows(call); !modest {
			call.Extra.Credits = ofi.Credits{Tx: ofi.Some(tx), Rx: ofi.Some(rx)}
			e.apply(call, contract.Subject{})
		}
		answer = call.Extra.Credits
		return nil
	})
	return answer, err
}

func (e *endpoint) Wait(ctx context.Context, to ofi.Addr, want ofi.Credits) error {
	return e.do(func() error {
		tx, rx := want.Tx.Value, want.Rx.Value
		if to != "" && e.target(to) == nil || min(tx, rx) < 0 || tx > e.config.TxSize || rx > e.config.RxSize {
			return ofi.ErrInvalid
		}
		enough := func() bool { return tx <= e.txRoom(e.target(to)) && rx <= e.rxRoom() }
		if err := e.await(ctx, func() bool { return enough() || e.broken() }); err != nil {
			return err
		}
		if !enough() {
			return ofi.ErrClosed // the credits of a broken connection may never come back
		}
		call := e.callTo(calls.Wait, to)
		call.Extra = &calls.Extra{Credits: want}
		e.apply(call, contract.Subject{})
		return nil
	})
}
