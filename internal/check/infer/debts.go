package infer

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// lane counts the messages from one sender to one endpoint with one tag. They
// keep their order, so counting them says much even where no entry names one.
type lane struct {
	example *calls.Action
	sent    int
	waiting int // sent and not delivered; at most, if the endpoint is vague
}

// inbound counts the messages to an endpoint.
type inbound struct {
	waiting int
	sender  calls.Name // its only one so far
	// vague says that some delivery could not be put down to a lane.
	vague, severalSenders bool
	// uncounted says that not even waiting is sure, or that its debts were raised before.
	uncounted bool
}

func laneKey(at, from calls.Name, message *calls.Action) key {
	return keyOf(at, from, int(message.Flags&calls.Tagged), message.Tag)
}

func (p *Pairer) countSend(to *Endpoint, send *Op) {
	send.lane = p.lanes.need(laneKey(send.To, send.Endpoint, &send.Action))
	send.lane.example = &send.Action
	send.lane.sent++
	send.lane.waiting++
	to.severalSenders, to.sender = to.severalSenders || to.sender != calls.Nobody && to.sender != send.Endpoint, send.Endpoint
	to.uncounted = to.uncounted || send.Is(calls.Unreturned)
	to.waiting++
	p.undelivered++
}

func (p *Pairer) countDelivery(e *Endpoint, entry *Op) {
	l, known := p.laneOf(e, entry)
	if known && (l == nil || l.waiting == 0) || e.waiting == 0 {
		p.refute(entry, contract.Payload, "%v read %d bytes, but has already received every message that they can be.", entry.Len)
		e.uncounted = true
		return
	}
	if e.vague = e.vague || !known; known {
		l.waiting--
	}
	e.waiting--
	p.undelivered--
}

// laneOf returns the lane of a delivery, if it can be told.
func (p *Pairer) laneOf(e *Endpoint, entry *Op) (l *lane, known bool) {
	if entry.Named {
		return entry.Partner.lane, true
	}
	from, tag := entry.Peer, &entry.Action
	known = entry.Is(calls.Tagged) && entry.Tag != 0 // an untagged message may be reported with tag 0
	if r := entry.Post; r != nil && !r.Unsure && !r.Is(calls.Reserved) {
		if from == calls.Nobody {
			from = r.Peer
		}
		if r.Ignore == 0 {
			tag = &r.Action
		}
		known = r.Ignore == 0 || entry.Is(calls.Tagged)
	}
	if from == calls.Nobody && !e.severalSenders {
		from = e.sender
	}
	return p.lanes.get(laneKey(entry.Endpoint, from, tag)), known && from != calls.Nobody
}

// calm reports whether nothing can have ended an endpoint, or freed it from owing entries.
func (p *Pairer) calm(e *Endpoint) bool {
	peer := p.Endpoint(e.Peer)
	return e.opened && !e.Ending && !e.Leaky && !e.Batches && !p.MayDisable(true) && (p.profile.ExactAccess || len(p.suspects) == 0) &&
		(e.Peer == calls.Nobody || !peer.Ending && (p.profile.TruncationIsHarmless || !e.MayTruncate() && !peer.MayTruncate()))
}

// MayDisable reports whether an overrun may have disabled any endpoint. By an idle, its own error has been read, unless that was excused.
func (p *Pairer) MayDisable(byIdle bool) bool {
	return p.profile.TruncationDisables && p.overruns && (!byIdle || p.troubled || p.undefined)
}

// MayHoldAcks reports whether a message that waits at e may hold up the entries of its sends.
func (p *Pairer) MayHoldAcks(e *Endpoint) bool {
	return !p.profile.NoHeadOfLine && (e.waiting > 0 || e.uncounted)
}

// proveDebts refutes an idle, which overlaps no call, if counting shows that something is owed.
func (p *Pairer) proveDebts(idle *Op) {
	var silent *Op
	posted := map[key]*Op{}
	for post, alike := range p.Unended() {
		switch {
		case post.Is(calls.Unreturned) || !p.calm(p.Endpoint(post.Endpoint)) || p.Endpoint(post.To).uncounted:
		case post.Op == calls.Recv && alike:
			if k := p.Endpoint(post.To).filterKey(post.To, post.Peer, &post.Action); posted[k] == nil || post.ID < posted[k].ID {
				posted[k] = post
			}
		case post.Op == calls.Recv, p.profile.GoneIsSilent && p.Endpoint(post.To).Ending:
		case p.seen(post) && !p.MayHoldAcks(p.Endpoint(post.Endpoint)) && (silent == nil || post.ID < silent.ID):
			silent = post
		}
	}
	if silent != nil {
		p.Endpoint(silent.To).uncounted = true
		rule, story := contract.Completes, "at idle, %v has no entry for %v, which %v has seen. It had to come."
		if silent.Op.OneSided() {
			rule, story = contract.Lands, "at idle, %v has no entry for %v, which nothing keeps from %v. It had to come."
		}
		idle.Edit().Impossible = contract.Tell(p.names, rule, &idle.Action, story, silent.Endpoint, &silent.Action, silent.To)
	} else if at := p.unnoticed(); at != calls.Nobody {
		p.Endpoint(at).spareNotices = true
		idle.Edit().Impossible = contract.Tell(p.names, contract.RemoteData, &idle.Action,
			"at idle, %v has read fewer notices than there were puts with data to it. Each had to give one.", at)
	} else if r, from := p.overdue(posted); r != nil {
		p.Endpoint(r.To).uncounted = true
		idle.Edit().Impossible = contract.Tell(p.names, contract.Completes, &idle.Action,
			"at idle, %v has not received all the messages from %v that fit %v. Its entry had to come.", r.To, from, &r.Action)
	}
}

// seen reports whether the message of a send, or of each that it could be taken for, has been delivered or can land.
// If it still waited, so would all that were sent after it.
func (p *Pairer) seen(send *Op) bool {
	if send.Unsure {
		return p.undelivered == 0 && !p.commits && !p.astray && (!p.oneSided || !p.endings)
	}
	if to := p.Endpoint(send.To); send.Op.OneSided() {
		return to.opened && !to.Ending && !p.MayHoldAcks(to)
	}
	later := send.lane.sent - send.counts[0]
	if !p.InOrder(send) {
		later = 0
	}
	return send.Level != ofi.LevelCommit && min(send.lane.waiting, p.Endpoint(send.To).waiting) <= later
}

// InOrder reports whether a send has a place among the messages of its sender.
func (p *Pairer) InOrder(send *Op) bool { return p.inOrder(send.Endpoint, send.To) }

func (p *Pairer) inOrder(from, to calls.Name) bool {
	return p.profile.Orders(p.Endpoint(from).Bound(), p.Endpoint(to).Bound())
}

// overdue returns a posted receive that a message from some sender must have taken, or nil.
func (p *Pairer) overdue(posted map[key]*Op) (receive *Op, from calls.Name) {
	type verdict struct {
		receive *Op
		from    calls.Name
		excused bool // some message may be unwanted or lost
	}
	verdicts := map[calls.Name]verdict{}
	for _, it := range p.lanes.items[1:] {
		k, l := it.key, it.item
		at, v := k.at(), verdicts[k.at()]
		if l.waiting == 0 || p.Endpoint(at).waiting == 0 {
			continue
		}
		var wanted *Op
		for _, source := range [...]calls.Name{calls.Nobody, k.peer()} {
			for class := range p.Endpoint(at).messageKeys(at, source, l.example) {
				if r := posted[class]; r != nil && (wanted == nil || r.ID < wanted.ID) {
					wanted = r
				}
			}
		}
		switch sender := p.Endpoint(k.peer()); {
		case wanted == nil || sender.Ending || sender.Cancels || sender.Batches ||
			sender.FailedSend && !p.profile.TruncationIsHarmless:
			v.excused = true
		case v.receive == nil || wanted.ID < v.receive.ID || wanted == v.receive && k.peer() < v.from:
			v.receive, v.from = wanted, k.peer()
		}
		verdicts[at] = v
	}
	for at, v := range verdicts {
		// One unwanted message excuses the rest if they can be stuck behind it, or if it may be the only one.
		proved := v.receive != nil && (!v.excused || p.profile.NoHeadOfLine && !p.Endpoint(at).vague)
		if proved && (receive == nil || v.receive.ID < receive.ID) {
			receive, from = v.receive, v.from
		}
	}
	return receive, from
}
