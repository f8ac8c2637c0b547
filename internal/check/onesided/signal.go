package onesided

import (
	"cmp"
	"math"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// A signal that could have come from several transfers of one link stands for the earliest that is left.
// Either that one has given it, or it has taken the place of a later one whose signal came before.

// inbox is what an endpoint knows of the messages to it.
type inbox struct {
	// senders holds the links that may have unheard messages, and expected is the number of those.
	senders  []*link
	expected int
	// anonymous is how many entries have come that told no sender.
	anonymous int
	// discarded says that some of those were discards, which are no signal.
	discarded bool
	// heardBy is the end of the latest entry that stood for a message.
	heardBy  int64
	ids      map[calls.MsgID]*transfer
	nameless bool // a message has had no id since all were last heard

	// tight says that a message may have been truncated here. It goes by the lengths since all was last quiet.
	tight, truncated  bool
	receives          int
	shortest, longest int
	// takers is the most messages that its receives and peeks so far can have matched.
	takers uint64
}

// outbox holds the messages of a link that no entry has stood for, oldest first.
type outbox struct {
	messages []*transfer
	left     int  // not heard
	sending  bool // among its target's senders
	// jumbled says that one has stood in for a message with another tag.
	jumbled bool
}

func (o *outbox) unheard() int { return o.left }

func (m *Monitor) receive(e *endpoint, t *transfer) {
	room := t.Len
	if e.takers++; t.Is(calls.Multi) {
		room, e.takers = 0, max(e.takers, far)
	}
	if e.receives == 0 && e.expected == 0 {
		e.shortest = math.MaxInt
	}
	e.receives, e.shortest = e.receives+1, min(e.shortest, room)
	m.measure(e)
	m.countReceive(e, t)
}

// measure brings up to date whether e may have truncated a message.
func (m *Monitor) measure(e *endpoint) {
	if e.expected == 0 {
		if e.longest = 0; e.receives == 0 {
			e.shortest = math.MaxInt
		}
	}
	if tight := e.truncated || e.longest > e.shortest; tight != e.tight {
		if e.tight = tight; tight {
			m.tight++
		} else {
			m.tight--
		}
	}
}

func (m *Monitor) expectMessage(t *transfer) {
	l, to := t.link, t.link.to
	if to.receives == 0 && to.expected == 0 {
		to.shortest = math.MaxInt
	}
	if !l.sending {
		l.sending, to.senders = true, append(to.senders, l)
	}
	l.messages = keep(l.messages, t, func(t *transfer) bool { return t.heard })
	l.left, to.expected, to.longest = l.left+1, to.expected+1, max(to.longest, t.Len)
	l.from.quietSends = l.from.quietSends || t.Is(calls.Quiet) && !t.Is(calls.Inject)
	m.garbledIDs = m.garbledIDs || t.spoilt
	if to.nameless = to.nameless || t.Msg == 0; t.Msg != 0 {
		if to.ids == nil {
			to.ids = map[calls.MsgID]*transfer{}
		}
		to.ids[t.Msg] = t
	}
	m.measure(to)
}

// hearWithoutKind deals with an entry that has no kind, and belongs to a receive.
func (m *Monitor) hearWithoutKind(receive *transfer, a *calls.Action) {
	if !receive.Is(calls.Multi) && !m.endpoint(receive.Endpoint).RxCQData {
		m.hearMessage(receive, a)
	}
}

// hearMessage deals with a receive entry. The receive is nil if it cannot be told.
func (m *Monitor) hearMessage(receive *transfer, a *calls.Action) {
	name := a.Endpoint
	if receive != nil {
		name = receive.Endpoint
	}
	if name == calls.Nobody {
		return
	}
	e := m.endpoint(name)
	if m.earnReceive(e, receive, a); a.Err != ofi.OK {
		e.truncated = e.truncated || e.tight
		return
	}
	e.senders = m.stillSending(e)
	from := m.endpoint(a.Peer).links[name]
	if named := e.ids[a.Msg]; named != nil && !e.nameless && !m.garbledIDs && (receive == nil || !receive.spoilt) {
		m.hear(named, true)
	} else if from = cmp.Or(from, soleSender(e)); from != nil && from.left > 0 {
		m.hear(from.earliest(a), from.left == 1)
	} else if e.expected > 0 {
		e.anonymous++
	}
	if e.anonymous == e.expected {
		m.hearAll(e)
	}
	m.measure(e)
}

// stillSending trims the senders of e enough to tell whether there is just one.
func (m *Monitor) stillSending(e *endpoint) []*link {
	for i := 0; i < min(2, len(e.senders)); {
		if l, last := e.senders[i], len(e.senders)-1; l.left == 0 {
			l.sending, e.senders[i], e.senders = false, e.senders[last], e.senders[:last]
		} else {
			i++
		}
	}
	return e.senders
}

func soleSender(e *endpoint) *link {
	if len(e.senders) == 1 {
		return e.senders[0]
	}
	return nil
}

// earliest returns the message that an entry stands for.
func (l *link) earliest(entry *calls.Action) *transfer {
	for l.messages[0].heard {
		l.messages[0], l.messages = nil, l.messages[1:]
	}
	tellsTag := entry.Is(calls.Tagged) || l.profile.FullDetails || l.to.Format == calls.FormatTagged
	i := slices.IndexFunc(l.messages[:min(len(l.messages), maxPool)], func(t *transfer) bool {
		return !t.heard && t.Is(calls.Tagged) == entry.Is(calls.Tagged) && t.Tag == entry.Tag
	})
	if l.jumbled = l.jumbled || !tellsTag || i < 0; l.jumbled {
		i = 0
	}
	return l.messages[i]
}

// discard ends one of the messages to an endpoint.
func (m *Monitor) discard(e *endpoint) {
	if e.expected > 0 {
		e.anonymous, e.discarded = e.anonymous+1, true
	}
	if e.anonymous == e.expected {
		m.hearAll(e)
	}
	m.measure(e)
}

func (m *Monitor) hear(t *transfer, exact bool) {
	m.stopExpecting(t)
	m.signal(t, exact || t.link.alone(t))
}

func (m *Monitor) stopExpecting(t *transfer) {
	l := t.link
	t.heard, l.left, l.to.expected = true, l.left-1, l.to.expected-1
	l.to.heardBy = m.now.End
	delete(l.to.ids, t.Msg)
	if l.left == 0 {
		l.jumbled = false
	}
}

// alone reports whether no later message of the link overlaps the post of t.
func (l *link) alone(t *transfer) bool {
	i, _ := slices.BinarySearchFunc(l.messages, t.Start, func(u *transfer, start int64) int { return cmp.Compare(u.Start, start) })
	return i < len(l.messages) && l.messages[i] == t && (i+1 == len(l.messages) || l.messages[i+1].Start > t.End)
}

func (m *Monitor) hearAll(e *endpoint) {
	for _, l := range e.senders {
		for _, t := range l.messages {
			if !t.heard && e.discarded {
				m.stopExpecting(t)
			} else if !t.heard {
				m.hear(t, true)
			}
		}
		clear(l.messages)
		l.messages, l.sending = l.messages[:0], false
	}
	e.senders, e.anonymous, e.nameless, e.discarded = e.senders[:0], 0, false, false
}

// notices is what a queue knows of the notices that it gets.
type notices struct {
	// mask has the bits of the data that all of them carry, once it is known.
	mask ofi.Optional[uint64]
	// deaf says that they cannot be told apart by that.
	deaf bool
	puts pools
}

func (m *Monitor) expectNotice(t *transfer) {
	if !t.Notifies() {
		return
	}
	l, q := t.link, t.link.to.queues[rx]
	if l.unnoticed++; l.to.RxCQData {
		m.mayCount(l.to.counters[ofi.CountRecv])
	}
	var mask uint64
	if l.to.Format.Holds(calls.FormatData) {
		mask = 1<<(8*min(l.from.DataBytes(), l.to.DataBytes())) - 1
	}
	if !q.mask.Present {
		q.mask = ofi.Some(mask)
	}
	if q.deaf = q.deaf || q.kindless || mask < q.mask.Value; !q.deaf {
		p := m.join(poolKey{&q.puts, t.Data & q.mask.Value}, t)
		p.mixed = p.mixed || p.posts[0].link != l || l.orders(t, t) != l.orders(p.posts[0], p.posts[0])
	}
}

func (m *Monitor) hearNotice(a *calls.Action) {
	q := m.queuesOf(a)[rx]
	k := poolKey{&q.puts, a.Data & q.mask.Value}
	p := k.pool()
	if p == nil || q.deaf || !a.Is(calls.HasData) && q.mask.Value != 0 {
		return
	}
	i := p.sole(func(t *transfer) bool {
		return (a.Endpoint == calls.Nobody || a.Endpoint == t.link.to.name) && (a.Peer == calls.Nobody || a.Peer == t.Endpoint) &&
			(a.Len == 0 || a.Len == t.Len)
	})
	switch {
	case i < 0:
	case i < len(p.posts):
		t := p.posts[i]
		m.leave(k, p, i)
		m.notice(t)
	case !p.mixed && p.seen == 0 && m.profile.AlwaysInOrder && p.posts[0].End < p.posts[1].Start && !p.posts[0].endangered():
		t := p.posts[0]
		p.posts[0], p.posts = nil, p.posts[1:]
		m.notice(t)
	case p.seen+1 == len(p.posts):
		k.drop()
		for _, t := range p.posts {
			m.notice(t)
		}
	default:
		if p.seen++; !p.mixed {
			m.signal(p.posts[p.seen-1], false)
		}
		p.shed(func(t *transfer) { t.link.unnoticed-- })
	}
}

func (m *Monitor) notice(t *transfer) {
	t.heard, t.link.unnoticed = true, t.link.unnoticed-1
	m.signal(t, true)
	m.land(t, m.because(contract.RemoteData))
}
