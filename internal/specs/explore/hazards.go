package explore

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// hazards drives Hazards.tla.
func hazards(d *driver) {
	connected := d.word("Type", "rdm", "msg") == "msg"
	routes, long := d.words("Routes", "AB", "BA", "AC", "CB"), d.numbers("Long", 1, maxPosts)
	if connected {
		d.assume(!slices.Contains(routes, "AC") && !slices.Contains(routes, "CB"), "a connection has only the routes AB and BA")
		d.open(ofi.Config{Type: ofi.Connected}, a, b)
		d.setUp(history.Call{Op: history.Connect, Endpoint: a, Peer: b})
	} else {
		d.open(ofi.Config{}, a, b, c)
	}

	d.offerRoute(1, "AB", slices.Contains(long, 1))
	for m := 2; m <= d.sends; m++ {
		for _, route := range routes {
			d.offerRoute(m, route, slices.Contains(long, m))
		}
	}
	for r := range upTo(d.receives) {
		d.offerRecv(r, history.Call{Len: 1})
		d.offerFailure(r, ofi.ErrCanceled)
	}
	d.offerEvent(a, ofi.Event{Kind: ofi.EventShutdown}, 1)
	unowned := d.add(move{
		label: "unowned", story: "A reads an error that has no context.",
		call: read(a, history.Entry{Entry: ofi.Entry{Kind: ofi.EntrySend, Err: ofi.ErrIO}}),
		when: func(s *state) bool { return s.sent == 1 && s.send(1).unanswered() },
	})
	d.offerIdle()

	fragile := d.old || !d.strict && connected
	hazardRules(d, connected, fragile)
	overruns := slices.Contains(long, 1) && d.receives > 0
	// second demands an idle at which a second message, on this route, satisfies is.
	second := func(expected bool, route, name string, is func(s *state, m *sendLog) bool) {
		d.witness(expected && d.sends > 1 && slices.Contains(routes, route), name, func(s *state) bool {
			return s.sent > 1 && routeOf(s.send(2)) == route && is(s, s.send(2)) && s.isIdle()
		})
	}
	silentlyLost := func(_ *state, m *sendLog) bool { return m.succeeded() && m.marks.has(lost) }
	second(fragile && overruns, "AC", "LostFromDisabled", silentlyLost)
	second(fragile && overruns, "CB", "LostToDisabled", silentlyLost)
	second(fragile && overruns, "CB", "SendToDisabledNeverEnds", func(_ *state, m *sendLog) bool { return m.stage == seen && m.unanswered() })
	second(!d.strict && overruns, "AB", "NextMessageGetsTheReceive", func(s *state, m *sendLog) bool { return s.send(1).rejected() && m.stage == seen })
	second(!d.strict && d.receives > 0, "BA", "AckBehind", func(s *state, _ *sendLog) bool { return s.send(1).stage == seen && s.send(1).unanswered() })
	d.witness(fragile && overruns, "ReceiveDropped", func(s *state) bool { return s.entries(isFailure) > 0 })
	d.witness(fragile && overruns && connected, "RejectBreaksConnection", func(s *state) bool {
		return s.send(1).rejected() && s.endpoint(a).events[ofi.EventShutdown] > 0
	})
	d.witness(!d.strict, "UnownedError", func(s *state) bool { return unowned.when(s) && s.allows(unowned) })
}

// offerRoute offers send m from one endpoint to another, and its entries at both.
func (d *driver) offerRoute(m int, route string, long bool) {
	from, to, length := ofi.Addr(route[:1]), ofi.Addr(route[1:]), 1+int(bit(long))
	send := d.offerSend(m, history.Call{Endpoint: from, Peer: to, Len: length, Inject: true}, "", route)
	taken := func(s *state) bool { return s.send(m).post == send }
	for _, err := range []ofi.Errno{ofi.OK, ofi.ErrTruncated} {
		d.offerSendEntry(from, m, ofi.Context(m), err).and(taken)
	}
	for r := range upTo(d.receives) {
		d.offerMessage(from, messageEntry(r, m, length, 1)).and(taken)
	}
}

func routeOf(m *sendLog) string { return string(m.call().Endpoint + m.call().Peer) }

func isFailure(e *history.Entry) bool { return e.Msg == 0 }

func hazardRules(d *driver, connected, fragile bool) {
	d.invariants["HarmIsReported"] = func(s *state) bool {
		reported := s.entries(isFailure) > 0 || s.someSend(func(m *sendLog) bool { return m.outcome != ofi.OK || isLong(m) && m.stage == seen })
		return connected || reported || !s.someSend(func(m *sendLog) bool { return m.marks.has(lost) }) || !s.isIdle()
	}
	rule := func(name string, holds func(*state) bool) {
		d.invariants[name] = func(s *state) bool {
			excused := fragile && s.posted > 0 && s.someSend(func(m *sendLog) bool { return isLong(m) && m.call().Peer == b })
			return excused || holds(s)
		}
	}
	rule("HarmIsLocal", func(s *state) bool {
		return s.everySend(func(m *sendLog) bool { return isLong(m) || m.outcome == ofi.OK }) &&
			s.entries(isFailure) == 0 && s.endpoint(a).events[ofi.EventShutdown] == 0
	})
	rule("NoSilentLoss", func(s *state) bool {
		told := s.everySend(func(m *sendLog) bool { return m.call().Peer != b || m.stage == seen || m.outcome != ofi.OK })
		return told || len(s.got) == int(s.posted) || !s.isIdle()
	})
	rule("AckIsOwed", func(s *state) bool {
		returning := !d.strict && s.someSend(func(m *sendLog) bool { return routeOf(m) == "BA" })
		return !s.someSend(func(m *sendLog) bool {
			return m.stage == seen && m.unanswered() && (!returning || m.call().Endpoint != a)
		}) || !s.isIdle()
	})
}
