package onesided

import (
	"cmp"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

type endpoint struct {
	name, peer calls.Name
	calls.Bound
	connected bool
	domain    *domain // nil until it opens
	counters  [len(ofi.CountKinds{})]*counter
	queues    [2]*queue // by direction

	links    map[calls.Name]*link
	incoming []*link
	// early holds the transfers to it that were posted before it opened.
	early []*transfer

	// ending says that it has begun to shut down or go, so that anything may fail.
	ending, gone bool
	// drain is the times of a close which has shown that all its earlier transfers arrived.
	drain struct{ start, end int64 }
	// cancelUntil and touchUntil are the ends of its latest cancel and touch.
	cancelUntil, touchUntil int64
	// touched has the end of the latest touch of each context, while lent quiet puts have yet to land.
	touched map[ofi.Context]int64
	lent    int
	// quietSends says that it has posted a send whose source a touch may reach unnoticed.
	quietSends bool
	// flush is the times of its latest transfer without more, which ends a batch.
	flush struct{ start, end int64 }
	inbox
}

// direction is that of a post or an entry.
type direction int

const (
	tx direction = iota
	rx
)

func (m *Monitor) endpoint(name calls.Name) *endpoint {
	for int(name) >= len(m.endpoints) {
		m.endpoints = append(m.endpoints, nil)
	}
	if m.endpoints[name] == nil {
		own := &queue{}
		m.endpoints[name] = &endpoint{name: name, queues: [2]*queue{own, own}, cancelUntil: -1, touchUntil: -1}
		m.endpoints[name].drain.end = never
	}
	return m.endpoints[name]
}

func (m *Monitor) open(a *calls.Action) {
	e := m.endpoint(a.Endpoint)
	if e.connected = a.Extra.Config.Type == ofi.Connected; a.Extra.Bound != nil {
		e.Bound = *a.Extra.Bound
	}
	e.domain = m.domain(e.DomainOf(e.name))
	e.domain.cache = e.domain.cache || e.MRCache && !m.profile.DeregisterStops
	for kind, name := range e.Counters {
		if name != "" {
			e.counters[kind] = e.domain.counter(name)
			m.list(e.counters[kind])
		}
	}
	m.bindQueues(e)
	for _, l := range e.incoming {
		m.agree(l)
		m.agree(l.back)
	}
	for _, t := range e.early {
		m.aim(t)
	}
	e.early = nil
}

// address is one peer in one address vector.
type address struct {
	// A post that began by absentUntil may have found it missing, and one by removedUntil removed.
	absentUntil, removedUntil int64
	removeEnd                 int64
}

// present is every peer of an endpoint that has no address vector.
var present = &address{-1, -1, -1}

func (m *Monitor) address(vector, peer calls.Name) *address {
	k := [2]calls.Name{vector, peer}
	if vector == calls.Nobody {
		return present
	} else if m.addresses[k] == nil {
		m.addresses[k] = &address{never, -1, -1}
	}
	return m.addresses[k]
}

func (p *address) insert(a *calls.Action) {
	if p.removeEnd < a.Start {
		p.absentUntil, p.removedUntil = min(p.absentUntil, a.End), min(p.removedUntil, a.End)
	}
}

// link is the transfers from one endpoint to another.
type link struct {
	*Monitor
	from, to *endpoint
	back     *link
	// out is the target's address at the initiator, and in the reverse.
	out, in *address
	order   ofi.Order
	limits  ofi.OrderLimits

	// flying holds the puts, gets and atomics that may not have settled, by the end of their posts.
	flying []*transfer
	// covered says how far each kind of signal has gone through those.
	covered [signalKinds]int64
	listed  bool // among the busy
	// rest stands for the transfers that were abandoned, in the regions that it lists.
	rest   *transfer
	restIn map[*region]bool
	// fence is the latest fenced post that has returned, and flush the latest at delivery.
	fence, flush *transfer
	// refused holds the latest put to each range that was refused and has had no retry, and refusedBefore the others.
	refused       map[calls.Part]*transfer
	refusedBefore []*transfer

	// denials is how many transfers may be denied and still harm others. Those that began by harmedUntil may have been.
	denials     int
	harmedUntil int64
	// unnoticed is how many puts with data have not had their notice.
	unnoticed int
	outbox
}

// link returns the link that a transfer takes.
func (m *Monitor) link(a *calls.Action) *link {
	from := m.endpoint(a.Endpoint)
	to := cmp.Or(a.Peer, from.peer)
	if l := from.links[to]; l != nil {
		return l
	}
	l := m.newLink(from, m.endpoint(to))
	if l.back = l; l.from != l.to {
		l.back = m.newLink(l.to, l.from)
		l.back.back = l
	}
	return l
}

func (m *Monitor) newLink(from, to *endpoint) *link {
	l := &link{Monitor: m, from: from, to: to, harmedUntil: -1}
	if from.links == nil {
		from.links = map[calls.Name]*link{}
	}
	from.links[to.name], to.incoming = l, append(to.incoming, l)
	m.agree(l)
	return l
}

// agree works out the terms of a link, as far as its endpoints have opened.
func (m *Monitor) agree(l *link) {
	from, to := l.from, l.to
	l.out, l.in = m.address(from.AV, to.name), m.address(to.AV, from.name)
	l.order = from.TxOrder.Value & to.RxOrder.Value
	l.limits = ofi.OrderLimits{
		RAW: min(from.Limits.RAW, to.Limits.RAW), WAR: min(from.Limits.WAR, to.Limits.WAR), WAW: min(from.Limits.WAW, to.Limits.WAW),
	}
	if m.profile.AlwaysInOrder {
		l.order, l.limits = ofi.AllOrders, ofi.OrderLimits{RAW: ofi.NoLimit, WAR: ofi.NoLimit, WAW: ofi.NoLimit}
	}
}

// mayBeBroken reports whether the link may have stopped for good, so that not even an idle ends what is on it.
func (l *link) mayBeBroken() bool {
	switch p := &l.profile; {
	case l.from.ending || l.to.ending:
		return true
	case l.from.connected:
		return !p.TruncationIsHarmless && (l.from.tight || l.to.tight) || l.denials+l.back.denials > 0
	}
	return l.profile.TruncationDisables && l.tight > 0
}

// endangers reports whether a transfer that began at some time has a cause to fail in its link.
func (l *link) endangers(start int64) bool {
	return l.mayBeBroken() || l.denials+l.back.denials > 0 ||
		start <= max(l.harmedUntil, l.back.harmedUntil, l.out.absentUntil) || start <= l.in.removedUntil && !l.profile.RemoveIsHarmless
}

// mayStall reports whether what is on the link may be stuck at an idle, behind something that waits for a receive.
func (l *link) mayStall() bool {
	waits := func(l *link) bool { return l.unnoticed > 0 && l.to.RxCQData }
	return waits(l) || !l.profile.NoHeadOfLine && (l.unheard() > 0 || l.back.unheard() > 0 || waits(l.back))
}

// withholds reports whether a transfer may still be part of an open batch at an idle.
func (e *endpoint) withholds(t *transfer, idle *calls.Action) bool {
	return t.Is(calls.More) && !t.link.profile.MoreIsHint && (t.End >= e.flush.start || e.flush.end >= idle.Start)
}
