package refmodel

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) open(s State) {
	c := j.Call
	if c.Result != ofi.OK {
		j.accept(s)
		return
	}
	s, at := s.including(c.Endpoint)
	if e := s.endpoints[at]; e.life != unopened {
		j.ignoreUnless(s, !c.Unreturned && j.breaks(CallResult, "%v was opened twice. A name is used once.", e))
		return
	}
	d := s.draft()
	e := d.editEndpoint(at)
	e.life, e.config = live, new(history.DefaultConfig())
	if c.Config != nil {
		*e.config = *c.Config
	}
	if s.profile.CreditsReturn {
		e.tx.raise(e.config.TxSize, c)
		e.rx.raise(e.config.RxSize, c)
	}
	j.accept(d.State)
}

func (j *judge) connect(s State, at int) {
	e, peer := s.endpoints[at], s.named(j.Call.Peer)
	free := func(e *endpoint) bool { return !e.connectionless() && e.peer == "" }
	switch {
	case e.peer != "" && e.peer == peer.name:
		j.accept(s) // both sides wrote the line
	case !free(e) || !free(peer) || e == peer:
		j.ignoreUnless(s, j.breaks(CallResult, "%v connected to %v, but a connection joins two open msg endpoints "+
			"that have none. The call had to fail.", e, j.Call.Peer))
	default:
		d := s.draft()
		d.editEndpoint(at).peer = peer.name
		d.editEndpoint(s.indexOf(peer.name)).peer = e.name
		j.accept(d.State)
	}
}

func (j *judge) needsConnection(e *endpoint) bool {
	return e.connectionless() && j.breaks(CallResult, "%v's %v gave %v, but it has no connection. It had to give invalid.",
		e, j.Call.Op, j.Call.Result)
}

func (j *judge) finish(s State, at int) {
	if j.needsConnection(s.endpoints[at]) {
		return
	}
	d := s.draft()
	d.editEndpoint(at).finished = true
	j.accept(d.State)
}

func (j *judge) shutdown(s State, at int) {
	e := s.endpoints[at]
	d := s.draft()
	if j.needsConnection(e) || j.misjudgesPending(&d, e) {
		return
	}
	if e.peer == "" {
		j.accept(d.State)
		return
	}
	for p, m := range s.sentBy(e.name) {
		if m.awaitsEntry() && !s.reachedLevel(m) {
			d.editMessage(p).flags |= mustFail
		}
	}
	for i, r := range e.receives {
		if r.status == accepting {
			d.editReceive(at, i).status = withdrawn
		}
	}
	if !e.shut {
		e = d.editEndpoint(at)
		e.shut, e.endedAt = true, int32(j.Call.Line)
	}
	j.accept(d.State)
}

// misjudgesPending checks the result of a shutdown or close against the sends
// outstanding, and reports whether a breach or a misuse stops the action.
func (j *judge) misjudgesPending(d *draft, e *endpoint) bool {
	c, reports := j.Call, d.profile.PendingSends && !e.connectionless()
	if c.Result == ofi.ErrPendingSends {
		const story = "%v called %v with %v outstanding. It had to read every send's entry first, " +
			"and wait for an idle after a quiet one."
		for _, m := range d.sentBy(e.name) {
			if reports && m.is(outstanding) {
				return j.misuses(d, PendingSends, story, e, c.Op, m)
			}
		}
		if reports && e.link(e.peer).quiet > 0 {
			return j.misuses(d, PendingSends, story, e, c.Op, "a quiet send")
		}
		return j.breaks(CallResult, "%v's %v gave pending_sends, which is only for a strict connection with a send outstanding. "+
			"It had to give ok.", e, c.Op)
	}
	if !reports || c.Unreturned {
		return false
	}
	for p, m := range d.sentBy(e.name) {
		if m.is(outstanding) && !d.reachedLevel(m) && !d.hasCause(e, d.endpoints[p.at], m) {
			return j.breaks(CallResult, "%v's %v gave ok, though %v was outstanding and cannot have reached level %v. "+
				"It had to give pending_sends.", e, c.Op, m, m.level)
		}
	}
	return false
}

func (j *judge) close(s State, at int) {
	c, e := j.Call, s.endpoints[at]
	drains := s.profile.DrainingClose && e.connectionless()
	d := s.draft()
	switch {
	case c.Result == ofi.ErrAgain && c.Try:
		j.ignoreUnless(s, s.profile.DrainingClose && j.closesLate(e))
		return
	case c.Result == ofi.ErrAgain, c.Result == ofi.ErrTimeout && (c.Try || !drains):
		j.ignoreUnless(s, j.breaks(CallResult, "%v's close gave %v, which this kind of close never does.", e, c.Result))
		return
	case c.Result == ofi.ErrTimeout && j.closesLate(e), j.misjudgesPending(&d, e):
		return
	case c.Result == ofi.OK && drains && !c.Unreturned:
		for p, m := range s.sentBy(e.name) {
			if m.stage < arrived && !m.is(lost) && !s.endpoints[p.at].gone() && j.breaks(CloseDrains,
				"%v's close gave ok before %v had arrived. It had to wait, or give timeout.", e, m) {
				return
			}
		}
	}
	j.depart(d, at, closed)
}

func (j *judge) closesLate(e *endpoint) bool {
	return !e.unsettled && j.breaks(CloseDrains, "%v's close gave %v, though an earlier idle shows that it had "+
		"no send left to finish. It had to give ok.", e, j.Call.Result)
}

func (j *judge) crash(s State, at int) {
	if s.endpoints[at].gone() {
		j.accept(s)
		return
	}
	j.depart(s.draft(), at, killed)
}

// depart ends an endpoint by close or death.
func (j *judge) depart(d draft, at int, how life) {
	e := d.editEndpoint(at)
	for p, m := range d.sentBy(e.name) {
		if m.is(outstanding) {
			d.editMessage(p).handBack()
		}
	}
	brokeFirst := j.lazy && d.broken(e)
	e.life, e.endedAt = how, int32(j.Call.Line)
	e.endpointFlags = endpointFlags{shut: e.shut, finished: e.finished, limbo: j.lazy, brokeFirst: brokeFirst}
	e.tx, e.rx = promise{}, promise{}
	if !j.lazy {
		for i, m := range e.inbox {
			if m.stage < seen {
				m = d.editMessage(spot{at, i})
				m.holder, m.slot, m.turn = 0, 0, 0
				if m.stage < matched {
					m.flags = m.flags&^(durable|idled) | lost
				}
			}
		}
		e.receives = nil
	}
	d.tidyAll()
	j.accept(d.State)
}
