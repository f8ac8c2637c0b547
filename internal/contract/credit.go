package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// promise counts the posts that may not be refused with again.
type promise struct {
	left     int
	line     cite // of the call that last raised it
	returned bool // that call was an idle
}

func (p *promise) spend() {
	p.left = max(p.left-1, 0)
	p.returned = p.returned && p.left > 0
}

func (p *promise) raise(n int, by *calls.Action) {
	if n > p.left || n == p.left && n > 0 && by.Op != calls.Idle {
		*p = promise{left: n, line: cite(by.Line), returned: by.Op == calls.Idle}
	}
}

func (p *promise) rule() Rule {
	if p.returned {
		return CreditReturn
	}
	return CreditPromise
}

// txTo returns the promise that covers sends to one peer, or to any for Nobody.
// Every send uses up one of each promise, since hidden queues may be shared.
func (s *State) txTo(e *Endpoint, peer calls.Name) promise {
	if own := s.link(e.Name, peer); own.promisedUntil-e.sends > e.tx.left {
		return promise{left: own.promisedUntil - e.sends, line: own.promisedAt}
	}
	return e.tx
}

// mayPutOff judges a post that gave again.
func (j *judge) mayPutOff() {
	a, e, p := j.a, j.e, j.e.rx
	if a.Op.Transfers() {
		p = j.txTo(e, e.target(a))
	}
	j.mayRefuseAgain()
	switch {
	case p.left == 0:
	case a.Op.Transfers() && j.forbiddenSend() != "":
		j.breaks(CallResult, "%v gave again for %s. It had to give invalid.", e, j.forbiddenSend())
	default:
		j.breaks(p.rule(), "%v's %v gave again with a promise%v still good for %d. It had to be accepted.", e, a.Op, p.line, p.left)
	}
}

func (j *judge) mayAnswerCredits() {
	e, answers := j.e, j.a.Extra.Credits
	check := func(kind string, answer ofi.Optional[int], p promise) {
		if answer.Present && answer.Value < p.left && j.CreditsReturn && !j.Broken(e) {
			j.breaks(p.rule(), "%v answered %d %s credits while %d were still promised%v. It had to answer at least that.",
				e, answer.Value, kind, p.left, p.line)
		}
	}
	check("transmit", answers.Tx, j.txTo(e, j.a.Peer))
	check("receive", answers.Rx, e.rx)
	j.void = j.a.Is(calls.Unreturned)
}

func (j *judge) mayEndWait() {
	a, e, wanted := j.a, j.e, j.a.Extra.Credits
	tx := j.txTo(e, a.Peer)
	if a.Result != ofi.OK && j.CreditsReturn && wanted.Tx.Value <= tx.left && wanted.Rx.Value <= e.rx.left {
		j.breaks(Wake, "%v's wait for %d transmit and %d receive credits timed out while %d and %d were promised%v. It had to give ok.",
			e, wanted.Tx.Value, wanted.Rx.Value, tx.left, e.rx.left, tx.line)
	}
	j.void = a.Result != ofi.OK || a.Is(calls.Unreturned)
}

func (j *judge) promise() {
	a, e := j.a, j.editEndpoint(j.a.Endpoint)
	e.rx.raise(a.Extra.Credits.Rx.Value, a)
	if n := a.Extra.Credits.Tx.Value; a.Peer == calls.Nobody {
		e.tx.raise(n, a)
	} else if n > j.txTo(e, a.Peer).left {
		l := j.editLink(e.Name, a.Peer)
		l.promisedUntil, l.promisedAt = e.sends+n, cite(a.Line)
	}
}
