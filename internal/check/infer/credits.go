package infer

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// account bounds the promise on one queue, whatever the order of overlapping
// calls. A promise of n, made when k posts were over, holds until n+k have begun.
type account struct {
	begun, over, goodUntil int
}

const (
	transmit = iota
	receive
)

func queueOf(post *Op) int {
	if post.Op.Transfers() {
		return transmit
	}
	return receive
}

func putOff(o *Op) bool {
	return o.Op.Posts() && o.Result == ofi.ErrAgain
}

func (p *Pairer) beginCredits(e *Endpoint, o *Op) {
	switch {
	case o.IsPost():
		e.credits[queueOf(o)].begun++
	case putOff(o):
		o.counts[0] = e.credits[queueOf(o)].goodUntil
	case o.Op == calls.Credits || o.Op == calls.Wait:
		o.counts = [2]int{e.credits[transmit].over, e.credits[receive].over}
	}
}

func (p *Pairer) dueCredits(e *Endpoint, o *Op) {
	promise := func(queue, n int) { e.credits[queue].goodUntil = max(e.credits[queue].goodUntil, o.counts[queue]+n) }
	switch {
	case o.IsPost():
		e.credits[queueOf(o)].over++
	case putOff(o):
		if left := o.counts[0] - e.credits[queueOf(o)].begun; left > 0 && !e.Ending {
			p.refute(o, contract.CreditPromise, "%v's %v gave again with a promise still good for %d. It had to be accepted.", o.Op, left)
		}
	case o.Result != ofi.OK:
	case o.Op == calls.Open && p.profile.CreditsReturn:
		promise(transmit, o.Extra.Config.TxSize)
		promise(receive, o.Extra.Config.RxSize)
	case o.Op == calls.Credits || o.Op == calls.Wait:
		if promise(receive, o.Extra.Credits.Rx.Value); o.Peer == calls.Nobody {
			promise(transmit, o.Extra.Credits.Tx.Value)
		}
	}
}
