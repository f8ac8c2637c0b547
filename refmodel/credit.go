package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// promise counts the posts that may not be refused with again.
type promise struct {
	left     int
	line     int32 // of the call that last raised it
	returned bool  // that call was an idle
}

func (p *promise) spend() {
	if p.left > 0 {
		p.left--
	}
	p.returned = p.returned && p.left > 0
}

func (p *promise) raise(n int, by *history.Call) {
	if n > p.left || n == p.left && n > 0 && by.Op != history.Idle {
		*p = promise{left: n, line: int32(by.Line), returned: by.Op == history.Idle}
	}
}

func (p *promise) rule() Rule {
	if p.returned {
		return CreditReturn
	}
	return CreditPromise
}

// spendTx uses up one of each transmit promise, since hidden queues may be shared.
func (e *endpoint) spendTx() {
	e.tx.spend()
	if !slices.ContainsFunc(e.links, func(l link) bool { return l.promised > 0 }) {
		return
	}
	e.links = slices.Clone(e.links)
	for i := range e.links {
		e.links[i].promised = max(0, e.links[i].promised-1)
	}
}

// txTo returns the promise that covers sends to one peer, or to any for "".
func (e *endpoint) txTo(peer ofi.Addr) promise {
	if own := e.link(peer); own.promised > e.tx.left {
		return promise{left: own.promised, line: own.promisedAt}
	}
	return e.tx
}

func (j *judge) postAgain(s State, e *endpoint) {
	p := e.rx
	if j.Call.Op == history.Send {
		p = e.txTo(e.target(j.Call))
	}
	if j.Call.Op == history.Send && p.left > 0 && s.forbiddenSend(e, j.Call) != "" {
		j.ignoreUnless(s, j.breaks(CallResult, "%v gave again for %s. It had to give invalid.", e, s.forbiddenSend(e, j.Call)))
		return
	}
	j.ignoreUnless(s, p.left > 0 && j.breaks(p.rule(),
		"%v's %v gave again with a promise%v still good for %d. It had to be accepted.", e, j.Call.Op, cite(p.line), p.left))
}

func (j *judge) credits(s State, at int) {
	c, e := j.Call, s.endpoints[at]
	answersLow := func(kind string, answer ofi.Optional[int], p promise) bool {
		return answer.Present && answer.Value < p.left && s.profile.CreditsReturn && !s.broken(e) &&
			j.breaks(p.rule(), "%v answered %d %s credits while %d were still promised%v. It had to answer at least that.",
				e, answer.Value, kind, p.left, cite(p.line))
	}
	if !answersLow("transmit", c.Credits.Tx, e.txTo(c.Peer)) && !answersLow("receive", c.Credits.Rx, e.rx) {
		j.promise(s, at)
	}
}

func (j *judge) wait(s State, at int) {
	c, e := j.Call, s.endpoints[at]
	if c.Result == ofi.OK {
		j.promise(s, at)
		return
	}
	tx := e.txTo(c.Peer)
	due := s.profile.CreditsReturn && c.Credits.Tx.Value <= tx.left && c.Credits.Rx.Value <= e.rx.left
	j.ignoreUnless(s, due && j.breaks(Wake,
		"%v's wait for %d transmit and %d receive credits timed out while %d and %d were promised%v. It had to give ok.",
		e, c.Credits.Tx.Value, c.Credits.Rx.Value, tx.left, e.rx.left, cite(tx.line)))
}

func (j *judge) promise(s State, at int) {
	c := j.Call
	if c.Unreturned {
		j.accept(s)
		return
	}
	d := s.draft()
	e := d.editEndpoint(at)
	e.rx.raise(c.Credits.Rx.Value, c)
	if n := c.Credits.Tx.Value; c.Peer == "" {
		e.tx.raise(n, c)
	} else if n > e.txTo(c.Peer).left {
		l := d.editLink(at, c.Peer)
		l.promised, l.promisedAt = n, int32(c.Line)
	}
	j.accept(d.State)
}

// returnCredits raises the promises at an idle to what the unfinished posts leave.
func (d *draft) returnCredits(at int, idle *history.Call) {
	e := d.editEndpoint(at)
	unfinished := 0
	for p, m := range d.sentBy(e.name) {
		if m.awaitsEntry() || m.stage < matched && !m.is(lost) && !d.endpoints[p.at].gone() {
			unfinished++
		}
	}
	e.tx.raise(e.config.TxSize-unfinished, idle)
	e.rx.raise(e.config.RxSize-len(e.receives), idle)
}
