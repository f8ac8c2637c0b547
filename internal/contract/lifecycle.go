package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) mayOpen() {
	j.void = j.a.Result != ofi.OK || j.e.opened()
	if j.a.Result == ofi.OK && j.e.opened() && !j.a.Is(calls.Unreturned) {
		j.breaks(CallResult, "%v was opened twice. A name is used once.", j.e)
	}
}

func (j *judge) open() {
	j.include(j.a.Endpoint)
	e := j.editEndpoint(j.a.Endpoint)
	if j.a.Extra.Bound != nil {
		e.bound = j.a.Extra.Bound
		for h := range j.Inbox(e.Name) {
			j.estrange(e, h)
		}
	}
	e.life, e.config = live, &j.a.Extra.Config
	for h := range j.Inbox(e.Name) {
		if j.Post(h).InFlight() {
			j.aim(h)
		}
	}
	if e.disabled = j.Overrun && e.Connectionless(); j.CreditsReturn {
		e.tx.raise(e.config.TxSize, j.a)
		e.rx.raise(e.config.RxSize, j.a)
	}
}

func (j *judge) mayConnect() {
	e, peer := j.e, j.Endpoint(j.a.Peer)
	free := func(e *Endpoint) bool { return !e.Connectionless() && e.Peer == calls.Nobody }
	bothWroteIt := e.Peer != calls.Nobody && e.Peer == j.a.Peer
	if !bothWroteIt && (!free(e) || !free(peer) || e == peer) {
		j.rejects(CallResult, "%v connected to %v, but a connection joins two open msg endpoints that have none. "+
			"The call had to fail.", e, j.a.Peer)
	}
}

func (j *judge) needsConnection() {
	if j.e.Connectionless() {
		j.rejects(CallResult, "%v's %v gave %v, but it has no connection. It had to give invalid.", j.e, j.a.Op, j.a.Result)
	}
}

func (j *judge) mayShutDown() {
	j.needsConnection()
	j.mayReportPending()
	j.void = j.e.Peer == calls.Nobody
}

func (j *judge) shutDown() {
	name := j.e.Name
	for h := range j.Outbox(name) {
		if m := j.Post(h); m.AwaitsEntry() && !j.reachedLevel(m) {
			j.set(h, MustFail)
		}
		if j.Post(h).Is(Outstanding) && !j.FlushOnBreak {
			j.set(h, flushed)
		}
	}
	for h := range j.Receives(name) {
		if !j.FlushOnBreak {
			j.set(h, flushed)
		}
		if j.Post(h).Status == Accepting {
			j.stop(h, Withdrawn)
		}
	}
	e := j.editEndpoint(name)
	if e.sendsDrained, e.receivesDrained = false, false; !e.shut {
		e.shut, e.endedAt, j.shut = true, cite(j.a.Line), j.shut+1
	}
}

// mayReportPending judges the result of a shutdown or close against the sends outstanding.
func (j *judge) mayReportPending() {
	a, e := j.a, j.e
	const story = "%v called %v with %v outstanding. It had to read every send's entry first, and wait for an idle after a quiet one."
	reports := j.PendingSends && !e.Connectionless()
	pending := j.first(j.Outbox(e.Name), func(m *Post) bool {
		return !reports || m.Is(Outstanding) && (a.Result == ofi.ErrPendingSends || !j.reachedLevel(m) && !j.hasCause(m) && !m.Is(Forgiven))
	})
	switch m := j.Post(pending); {
	case a.Result != ofi.ErrPendingSends:
		if reports && pending != 0 && !a.Is(calls.Unreturned) {
			j.breaks(CallResult, "%v's %v gave ok, though %v was outstanding and cannot have reached level %v. "+
				"It had to give pending_sends.", e, a.Op, m, m.Call.Level)
		}
	case reports && pending != 0:
		j.breaks(PendingSends, story, e, a.Op, m)
	case reports && j.link(e.Name, e.Peer).quiet > 0:
		j.breaks(PendingSends, story, e, a.Op, "a quiet send")
	default:
		j.breaks(CallResult, "%v's %v gave pending_sends, which is only for a strict connection with a send outstanding. "+
			"It had to give ok.", e, a.Op)
	}
}

func (j *judge) mayClose() {
	a, e := j.a, j.e
	drains, try := j.DrainingClose && e.Connectionless(), a.Is(calls.Try)
	switch {
	case a.Result == ofi.ErrAgain && try:
		j.void = true
		j.mayCloseLate()
	case a.Result == ofi.ErrAgain, a.Result == ofi.ErrTimeout && (try || !drains):
		j.rejects(CallResult, "%v's close gave %v, which this kind of close never does.", e, a.Result)
	case a.Result == ofi.ErrTimeout:
		j.mayCloseLate()
	case a.Result == ofi.OK && drains && !a.Is(calls.Unreturned):
		early := j.first(j.Outbox(e.Name), func(m *Post) bool { return m.Stage < Arrived && !m.Is(Lost) && !j.Endpoint(m.At).Gone() })
		if early != 0 {
			j.breaks(CloseDrains, "%v's close gave ok before %v had arrived. It had to wait, or give timeout.", e, j.Post(early))
		}
	default:
		j.mayReportPending()
	}
}

func (j *judge) mayCloseLate() {
	switch e := j.e; {
	case !j.DrainingClose || e.unsettled:
	case e.sends == 0:
		j.breaks(CloseDrains, "%v's close gave %v, though it had sent nothing. It had to give ok.", e, j.a.Result)
	default:
		j.breaks(CloseDrains, "%v's close gave %v, though an earlier idle shows that it had no send left to finish. "+
			"It had to give ok.", e, j.a.Result)
	}
}

func (j *judge) mayCrash() {
	switch j.void = j.e.Gone(); {
	case j.a.Is(calls.Hung):
		j.breaks(Returns, "%v hung inside the provider, and was killed for it. The call had to return.", j.e)
	case j.a.Is(calls.Died):
		j.breaks(Returns, "%v's process died inside the provider. The call had to return.", j.e)
	}
}

// depart ends an endpoint by close or death.
func (j *judge) depart(how life) {
	name, brokeFirst := j.e.Name, j.Lingering && j.mayBeBroken(j.e)
	if how == closed && j.e.bound != nobody.bound {
		j.leaveEntries(j.e)
	}
	if j.e.shut {
		j.shut--
	}
	for h := range j.Outbox(name) {
		if j.Post(h).Is(Outstanding) {
			j.handBack(h)
		}
	}
	for h := range j.Inbox(name) {
		if j.Post(h).Is(Expected) {
			j.posts.Edit(h).flags &^= Expected // nobody can see its buffer any more
		}
		switch m := j.Post(h); {
		case j.Lingering && j.Endpoint(m.From()).stopped():
			j.set(h, stranded)
		case !j.Lingering && m.Stage < Seen:
			j.unreserve(h)
			j.leave(h, heldList|turnList)
			if m.Holder, m.slice = 0, 0; m.Stage < Matched {
				j.drop(h)
			}
		}
	}
	for h := range j.Receives(name) {
		if !j.Lingering {
			j.removeReceive(h)
		}
	}
	e := j.editEndpoint(name)
	e.life, e.endedAt, e.tx, e.rx, e.batches = how, cite(j.a.Line), promise{}, promise{}, [2]batch{}
	e.endpointFlags = endpointFlags{shut: e.shut, finished: e.finished, lingers: j.Lingering, brokeFirst: brokeFirst}
	j.tidyAll(j.Inbox(name))
	j.tidyAll(j.Outbox(name))
}
