package translate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// traffic is what an endpoint posts to one address. A transfer that is left out takes with it all that could show it:
// counts at either end, its target's notices, and the bytes there.
type traffic uint8

const (
	sends traffic = 1 << iota
	writes
	fetches
	changesBytes
	putsData
	atomicData  // which gives a notice that no history has
	atomicReads // which need no right to write, as a history's atomics do
	unfollowed  // the log does not say what it reads or writes

	transfers = writes | fetches
)

func trafficOf(p *hook.Post) traffic {
	t := writes | changesBytes
	if p.Function.Gets() {
		t = fetches
	} else if p.Function.Fetches() {
		t = fetches | changesBytes
	}
	if p.Function.Puts() && p.Flags.Has(hook.FlagRemoteCQData) {
		t |= putsData
	} else if p.Flags.Has(hook.FlagRemoteCQData) {
		t |= atomicData
	}
	if !followed(p) {
		t |= unfollowed
	} else if p.Function.Atomic() && p.Transfer.Op == hook.OpRead {
		t |= atomicReads
	}
	return t
}

// followed reports whether a line can stand for an RMA or an atomic.
func followed(p *hook.Post) bool {
	return p.Transfer != nil && !p.Flags.Has(hook.FlagTrigger|hook.FlagTagged|hook.FlagMulticast)
}

// transfer surveys an accepted post that is no message.
func (s *surveyor) transfer(p *hook.Post, e *endpoint) {
	again, ended := s.early[p.ID]
	if delete(s.early, p.ID); !ended && p.Flags.Has(hook.FlagCompletion) {
		s.transfers[p.ID] = p
	}
	if !p.Function.OneSided() {
		e.dropCounters(uncovered, ofi.CountSend, ofi.CountRecv, ofi.CountWrite, ofi.CountRead)
		s.partial = true
		return
	}
	w := s.world
	w.oneSided, w.notices = true, w.notices || p.Flags.Has(hook.FlagRemoteCQData)
	if p.Flags.Has(hook.FlagTagged) {
		w.deaf = unseenSends // it takes a receive
	}
	if p.Function.Fetches() {
		s.fill(p)
		if _, busy := s.results[p.Buffer]; p.Len > 0 {
			s.results[p.Buffer] = busy
		}
	}
	if ended {
		s.endTransfer(p, again)
	}
	if e == nil {
		w.blurred = unseenSends
		return
	}
	e.firstSend = min(cmp.Or(e.firstSend, p.Start), p.Start)
	e.routes[p.Addr] |= trafficOf(p)
}

// endTransfer takes the digest of a post's buffer at its entry.
func (s *surveyor) endTransfer(p *hook.Post, again hook.Digest) {
	switch {
	case p.Function.Fetches() && !s.results[p.Buffer]:
		delete(s.results, p.Buffer)
	case !p.Function.Fetches() && lends(p) && again.State != hook.Absent && again != p.Digest:
		s.spoiled[p.ID] = true
	}
}

// targets returns all that an address has stood for, with nil for whatever is not on record.
func (e *endpoint) targets(addr hook.Addr) (all []*endpoint) {
	if e.connected() || !e.vector.knows(addr) {
		return []*endpoint{e.peer}
	}
	for _, s := range e.vector.history(addr) {
		all = append(all, e.target(addr, s.insert.Start))
	}
	return all
}

// whyNoTransfer returns the reason for which the one-sided transfers of a pair are not judged, if there is one.
func (w *world) whyNoTransfer(from, to *endpoint) reason {
	switch {
	case to == nil || to.domain == nil || to.connected() != from.connected():
		return unrecorded
	case from.unreliable() || to.unreliable():
		return unreliable
	case to.connected() && to.deaf != "":
		return to.deaf
	case to.process.Clock != from.process.Clock:
		return otherClock
	}
	return cmp.Or(w.deaf, to.domain.hidden)
}

// eachRoute goes through the traffic of every pair, always in the same order.
func (w *world) eachRoute(visit func(from, to *endpoint, t traffic)) {
	for _, from := range w.endpoints {
		for _, addr := range slices.Sorted(maps.Keys(from.routes)) {
			for _, to := range from.targets(addr) {
				visit(from, to, from.routes[addr])
			}
		}
	}
}

// decideOneSided says which regions, bytes, notices and counters can be judged.
func (w *world) decideOneSided() {
	w.eachRoute(func(_, to *endpoint, t traffic) {
		if t&atomicReads != 0 && to != nil && to.domain != nil && to.domain.readOnly {
			to.domain.hide(atomicRead)
		}
	})
	w.eachRoute(func(from, to *endpoint, t traffic) {
		if t&sends != 0 {
			w.settleSends(from, to, t)
		}
		if t&transfers != 0 {
			w.settleTransfers(from, to, t)
		}
	})
	if len(w.Gaps) > 0 {
		w.blurred = unrecorded
	}
	for _, e := range w.endpoints {
		e.missTransfers(cmp.Or(w.deaf, w.blurred), changesBytes|putsData)
		e.dropCounters(w.deaf, ofi.CountSend, ofi.CountWrite, ofi.CountRead)
		e.dropCounters(e.deaf, ofi.CountRecv)
		// Which context a counter serves is more than one endpoint of the history can say.
		if e.transmitters > 1 {
			e.dropCounters(oddCounter, ofi.CountSend, ofi.CountWrite, ofi.CountRead)
		}
		if len(e.contexts) > 1 {
			e.dropCounters(oddCounter, ofi.CountRecv, ofi.CountRemoteWrite, ofi.CountRemoteRead)
		}
		if e.rx != nil && e.rx.format < hook.FormatData {
			e.rx.miss(noData)
		}
		e.rx.miss(e.deaf)
		e.process.partial = e.process.partial || e.rx != nil && e.rx.deaf
	}
	for _, p := range w.processes {
		for _, c := range p.counters {
			if c.domain == nil || len(c.domain.endpoints) == 0 {
				c.drop(oddCounter)
			}
		}
	}
}

func (w *world) settleSends(from, to *endpoint, t traffic) {
	why := unrecorded
	if to != nil {
		why = to.deaf
	}
	if why != "" {
		from.dropCounters(why, ofi.CountSend)
		from.process.partial = true
		// A send that finds no receive may hold up what follows it.
		if t&transfers != 0 && w.whyNoTransfer(from, to) == "" {
			w.noIdle = why
		}
	} else if to.process.Clock != from.process.Clock {
		to.dropCounters(otherClock, ofi.CountRecv)
	}
}

func (w *world) settleTransfers(from, to *endpoint, t traffic) {
	why := w.whyNoTransfer(from, to)
	if why == "" {
		from.initiates, to.serves = true, true
		if t&atomicData != 0 {
			to.rx.miss(uncovered)
		}
		if t&unfollowed == 0 {
			return
		}
		why = unlogged
	}
	from.process.partial = true
	if t&writes != 0 {
		from.dropCounters(why, ofi.CountWrite)
	}
	if t&fetches != 0 {
		from.dropCounters(why, ofi.CountRead)
	}
	if to == nil {
		w.blurred = cmp.Or(w.blurred, why)
	} else {
		to.missTransfers(why, t)
	}
}

// missTransfers gives up what could show some traffic to an endpoint, if there is a reason to leave that out.
func (e *endpoint) missTransfers(why reason, t traffic) {
	e.dropCounters(why, ofi.CountRemoteWrite, ofi.CountRemoteRead)
	if t&(putsData|atomicData) != 0 {
		e.rx.miss(why)
	}
	if d := e.domain; d != nil && why != "" && t&changesBytes != 0 {
		d.blurred = cmp.Or(d.blurred, why)
		for _, c := range d.counters {
			c.drop(why)
		}
	}
}

// miss gives up the notices of a queue that may be nil, if there is a reason.
func (q *queue) miss(why reason) {
	if q != nil {
		q.noNotices = cmp.Or(q.noNotices, why)
	}
}
