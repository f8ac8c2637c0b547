package proof

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// recorder keeps a process's calls. Each lasts from its first step to its last,
// the shortest time that it could have taken, which leaves the oracle least room.
type recorder struct {
	calls []timedCall
	call  timedCall
	// A call is active from begin to end, and started once it has taken a step.
	active, started bool
	sent            int
}

// timedCall has moments of its phase for Start and End.
type timedCall struct {
	history.Call
	phase phase
}

func (p *process) begin(c history.Call) {
	if p.alerts > 0 && p.world.phase == scheduled && p.endpoint != nil && !p.home.gone && p.world.search.Choose(2) == 1 {
		p.alerts--
		p.home.alert()
	}
	c.Endpoint = cmp.Or(c.Endpoint, p.label)
	p.call, p.active, p.started = timedCall{c, p.world.phase}, true, false
	if p.world.phase != scheduled {
		p.call.Start = p.world.tick()
	}
}

func (w *world) tick() int64 {
	w.moments++
	return int64(w.moments)
}

func (p *process) stepped() {
	if p.call.End = int64(p.world.search.Now()); !p.started {
		p.call.Start, p.started = p.call.End, true
	}
}

func (p *process) end(err error) {
	if p.world.phase != scheduled {
		p.call.End = p.world.tick()
	} else if !p.started {
		p.step(privateStep)
	}
	p.call.Result = ofi.ErrnoOf(err)
	if p.patience.starved {
		p.judgeStarvation()
	}
	p.patience.starved = false
	p.keepCall()
}

func (p *process) keepCall() {
	p.active = false
	c := p.call
	switch {
	case c.Op == history.Send && p.wroteTo != nil:
		c.Peer = p.wroteTo.label // the name may have passed to a successor
	case c.Op == history.Connect && (c.Peer == "" || c.Result != ofi.OK):
		return
	}
	p.calls = append(p.calls, c)
}

// judgeStarvation looks at a call that slept until no process could move.
func (p *process) judgeStarvation() {
	c := &p.call
	sending := slices.ContainsFunc(p.posts, func(b *post) bool { return b.open && b.kind != ofi.EntryRecv })
	switch {
	case c.Result != ofi.ErrTimeout:
		p.world.fail(hang, "a wake-up was lost: %s slept in %v although it could have returned", p.label, c.Op)
	case p.world.scenario.starves:
	// A receive stays posted, and a listener listening, when a peer that never reached it goes.
	case c.Op == history.Read && !sending && p.world.scenario.typ == ofi.Connectionless && p.world.someoneHasGone():
	case c.Op == history.CountWait && p.world.someoneHasGone():
	case c.Op == history.Connect && c.Peer != "" && p.peer().home.gone:
	default:
		p.world.fail(hang, "%s never returns from %v", p.label, c.Op)
	}
}

func (p *process) recordCrash(began int) {
	if !p.home.claimed || p.home.gone {
		return
	}
	if p.active && p.started {
		p.call.Unreturned = true
		p.keepCall()
	}
	now := int64(p.world.search.Now())
	p.calls = append(p.calls, timedCall{history.Call{Op: history.Crash, Endpoint: p.label, Start: int64(began), End: now}, scheduled})
}

func had(p *process, match func(history.Entry) bool) bool {
	return slices.ContainsFunc(p.calls, func(c timedCall) bool { return slices.ContainsFunc(c.Entries, match) })
}

func (w *world) someoneHasGone() bool {
	return slices.ContainsFunc(w.processes, func(p *process) bool { return p.home.gone })
}
