package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// With no credits promised, a provider may refuse a post while it connects or
// makes room, but not for ever: two idles are time enough for either.

// refusals counts the groundless refusals of an endpoint's sends to one peer, or of its receives.
type refusals struct {
	count uint8
	fresh bool // no idle has passed since the last that counted
}

const maxRefusals = 2

// refusedTo returns the peer whose link counts the refusals of a post. It is Nobody for a receive.
func (j *judge) refusedTo() calls.Name {
	if j.a.Op.Transfers() {
		return j.Endpoint(j.a.Endpoint).target(j.a)
	}
	return calls.Nobody
}

func (j *judge) mayRefuseAgain() {
	so := j.link(j.e.Name, j.refusedTo()).refusals
	if so.count < maxRefusals || so.fresh || !j.groundless() {
		return
	}
	const story = "%v's %v gave again for the third time, with an idle between each, though "
	switch j.a.Op {
	case calls.Send:
		j.breaks(CreditReturn, story+"it had no send unfinished, and %v fits the message. It had to be accepted.", j.e, j.a.Op, j.Post(j.eagerReceive()))
	case calls.Recv:
		j.breaks(CreditReturn, story+"it had no receive outstanding. It had to be accepted.", j.e, j.a.Op)
	default:
		j.breaks(CreditReturn, story+"it had no transfer unfinished. It had to be accepted.", j.e, j.a.Op)
	}
}

// countRefusal follows a post that was accepted or refused.
func (j *judge) countRefusal() {
	if j.CreditsReturn || j.a.Op.Transfers() && j.refusedTo() == calls.Nobody {
		return
	}
	before := j.link(j.a.Endpoint, j.refusedTo()).refusals
	now := before
	switch {
	case j.made != 0:
		now = refusals{}
	case j.a.Result != ofi.ErrAgain:
	case j.broken.Has(CreditReturn) || !j.groundless():
		now = refusals{}
	case !before.fresh:
		now = refusals{before.count + 1, true}
	}
	if now != before {
		j.editLink(j.a.Endpoint, j.refusedTo()).refusals = now
	}
}

// groundless reports whether nothing that the application could wait for stands in the way of the post.
func (j *judge) groundless() bool {
	switch e := j.e; {
	case !e.Live() || j.mayBeBroken(e) || j.namesAbsentPeer(j.a):
		return false
	case j.a.Op == calls.Recv:
		return e.receives == 0
	}
	unfinished := j.first(j.Outbox(j.e.Name), func(m *Post) bool {
		return m.Is(Outstanding) || m.Stage < Seen && !m.Is(Lost) && !j.Endpoint(m.At).Gone()
	})
	to := j.Endpoint(j.refusedTo())
	if unfinished != 0 || !to.Live() || j.mayBeBroken(to) || j.presence(to.vector(), j.e.Name) < present {
		return false
	}
	return j.a.Op.OneSided() && (!j.a.Notifies() || !to.bound.RxCQData) || j.eagerReceive() != 0
}

// eagerReceive returns a receive that would take the refused send, and that no hidden step can put out of its reach, or zero.
func (j *judge) eagerReceive() Handle {
	to := j.Endpoint(j.refusedTo())
	var rival Handle // one waiting message often fits them all
	for h := range j.accepting(&Post{Call: j.a, At: to.Name}) {
		r := j.Post(h)
		if r.Is(Canceled|Undefined|Forgiven) || r.Call.Is(calls.More) || r.Multi() && (r.slice != 0 || r.Call.Len < to.minRoom()) {
			continue
		}
		if rival == 0 || !r.Accepts(j.Post(rival)) {
			rival = j.first(j.Candidates(r.Call, r.Call.Peer), r.Accepts)
		}
		if rival == 0 {
			return h
		}
	}
	return 0
}
