package explore

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// fabric drives Fabric.tla, in which any endpoint may send, receive and close.
func fabric(d *driver) {
	names := d.words("Endpoints", "A", "B", "C")
	d.assume(slices.Contains(names, "A") && slices.Contains(names, "B"), "Endpoints must hold A and B")
	var terms history.Terms
	unordered := d.variant == "unordered"
	if unordered {
		terms.TxOrder = ofi.Some(ofi.Order(0))
	}
	var possible []string
	d.open(ofi.Config{})
	for _, from := range names {
		d.openBound(ofi.Addr(from), history.Binding{Terms: terms})
		for _, to := range names {
			possible = append(possible, from+to)
		}
	}
	routes, receivers, closers := d.words("Routes", possible...), d.words("Receivers", names...), d.words("Closers", names...)

	d.offerTransit(1, "AB")
	for m := 2; m <= d.sends; m++ {
		for _, route := range routes {
			d.offerTransit(m, route)
		}
	}
	for r := range upTo(d.receives) {
		for _, name := range receivers {
			d.offerReceiveAt(ofi.Addr(name), r)
		}
	}
	for _, name := range closers {
		d.offerDeparture(ofi.Addr(name), names)
	}
	d.offerIdle()

	received := func(m *sendLog) bool { return m.stage == seen }
	d.witness(d.receives >= d.sends && slices.Contains(receivers, "B"), "AllReceived", func(s *state) bool { return s.countSends(received) == d.sends })
	d.witness(!d.strict && slices.Contains(closers, "A"), "CloseLoses", func(s *state) bool {
		return s.someSend(func(m *sendLog) bool { return m.marks.has(lost) })
	})
	d.witness(unordered && d.sends > 1 && slices.Contains(routes, "AB"), "Overtaken", func(s *state) bool {
		return s.sent > 1 && s.before(1, 2) && s.send(2).holder == 1
	})
}

// offerTransit offers send m on a route at each level, and its entries at both ends.
func (d *driver) offerTransit(m int, route string) {
	from, to := ofi.Addr(route[:1]), ofi.Addr(route[1:])
	context := ofi.Context(maxPosts + m) // apart from those of the sender's receives
	for _, word := range d.words("Levels", "inject", "transmit", "delivery", "match") {
		call := &history.Call{Op: history.Send, Endpoint: from, Peer: to, Context: context, Msg: history.MsgID(m), Len: 1}
		call.Level = ofi.Level(slices.Index(levelNames, word))
		post := d.add(move{
			label: label("send", m, route, word), story: fmt.Sprintf("%s sends message %d to %s, at level %s.", from, m, to, word),
			call: call, when: func(s *state) bool { return int(s.sent) == m-1 },
		})
		post.note = func(l *log) { l.sent, *l.send(m) = uint8(m), sendLog{post: post, stage: posted} }
	}
	taken := func(s *state) bool { return int(s.sent) >= m && routeOf(s.send(m)) == route }
	for _, err := range []ofi.Errno{ofi.OK, ofi.ErrPeerGone} {
		d.add(move{
			label: label("sent", m, m, to, err), story: fmt.Sprintf("%s reads the entry of send %d: %v.", from, m, err),
			call: read(from, history.Entry{Entry: ofi.Entry{Kind: ofi.EntrySend, Context: context, Err: err}}), when: taken,
			note: func(l *log) { l.send(m).stage = max(l.send(m).stage, copied) },
		})
	}
	for r := range upTo(d.receives) {
		entry := messageEntry(r, m, 1, 1)
		entry.Source = from
		d.add(move{
			label: label("got", r, m, from), story: fmt.Sprintf("%s reads message %d in receive %d.", to, m, r),
			call: read(to, entry), when: taken, note: func(l *log) { l.send(m).stage = seen },
		})
	}
}

// offerReceiveAt offers receive r at one endpoint, and its failure.
func (d *driver) offerReceiveAt(name ofi.Addr, r int) {
	context := ofi.Context(r)
	d.add(move{
		label: label("recv", r, name), story: fmt.Sprintf("%s posts receive %d.", name, r),
		call: &history.Call{Op: history.Recv, Endpoint: name, Context: context, Len: 1},
		when: func(s *state) bool { return int(s.posted) == r-1 }, note: func(l *log) { l.posted++ },
	})
	d.add(move{
		label: label("failed", r), story: fmt.Sprintf("%s reads that receive %d failed.", name, r),
		call: read(name, history.Entry{Entry: ofi.Entry{Kind: ofi.EntryRecv, Context: context, Err: ofi.ErrPeerGone}}),
	})
}

// offerDeparture offers a close that gives ok. The fabric has no events, so the
// others read at once the one that strict may come to owe them.
func (d *driver) offerDeparture(name ofi.Addr, all []string) {
	handle := d.start.Names.Of(name)
	closing := d.add(move{
		label: label("close", name), story: fmt.Sprintf("%s closes.", name), call: &history.Call{Op: history.Close, Endpoint: name},
		when: func(s *state) bool { return s.model.Endpoint(handle).Live() },
	})
	var events []*calls.Action
	for _, other := range all {
		events = append(events, d.actionOf(&history.Call{
			Op: history.Events, Endpoint: ofi.Addr(other), Events: []ofi.Event{{Kind: ofi.EventError, Peer: name}},
		}))
	}
	closing.then = func(s *state) {
		for _, event := range events {
			s.rules.Apply(event, contract.Subject{}, 0) // refused where the reader has closed
		}
	}
}
