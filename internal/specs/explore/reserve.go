package explore

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// cqData holds the values that Reserve.tla names.
var cqData = map[string]ofi.Optional[uint64]{
	"none": {}, "zero": ofi.Some[uint64](0), "one": ofi.Some[uint64](1), "wide": ofi.Some[uint64](257),
}

// reserve drives Reserve.tla. Message m has length m, so that a peek can name it.
func reserve(d *driver) {
	modes, data := d.words("Modes", "quiet", "match"), d.words("Data", "none", "zero", "one", "wide")
	flags := d.words("Flags", "plain", "reserve", "discard")
	txBytes, rxBytes := d.number("TxBytes", 0, 2), d.number("RxBytes", 0, 2)
	d.open(ofi.Config{})
	d.openBound(a, history.Binding{Terms: history.Terms{DataSize: ofi.Some(txBytes)}})
	d.openBound(b, history.Binding{Terms: history.Terms{DataSize: ofi.Some(rxBytes)}})

	for m := range upTo(d.sends) {
		for _, name := range data {
			for _, mode := range modes {
				call := history.Call{Len: m, Data: cqData[name], Inject: true, Quiet: mode == "quiet", Level: ofi.LevelMatch}
				d.offerSend(m, call, ", with the data "+name, mode, name)
			}
			for r := range upTo(d.receives) {
				entry := messageEntry(r, m, m, maxPosts)
				entry.Source, entry.Data = a, cqData[name]
				d.offerEntry(entry, label("got", r, m, name), fmt.Sprintf("B reads the entry of receive %d: message %d, with the data %s.", r, m, name))
			}
			for _, flag := range flags {
				d.offerFinds(flag, m, name)
			}
		}
		d.offerSendEntries(m, ofi.Context(m))
	}
	for r := range upTo(d.receives) {
		d.offerRecv(r, history.Call{Len: maxPosts}, "ordinary")
		taking := d.offerRecv(r, history.Call{Len: maxPosts, Reserved: true, Tag: tag(1)}, "reserved").logged()
		taking.careful, taking.story = true, fmt.Sprintf("B posts receive %d as a reserved one, with a filter that fits nothing.", r)
		d.add(move{
			label: label("discard", r), story: fmt.Sprintf("B discards what is reserved under %d.", r),
			call: &history.Call{Op: history.Discard, Endpoint: b, Context: ofi.Context(r)}, careful: true,
		}).logged()
		d.offerFailures(r)
	}
	d.offerIdle()

	reserveRules(d, min(txBytes, rxBytes))
	reserves := slices.Contains(flags, "reserve") && d.receives > 0
	d.witness(reserves, "ReservedMessageReceived", func(s *state) bool { return s.entries(s.ofReserved) > 0 })
	d.witness(reserves && d.sends > 1 && d.receives > 1, "ReservedMessagePassed",
		func(s *state) bool { return s.received(2) && s.send(1).holder == 0 })
	d.witness(reserves && d.sends > 1 && !d.strict, "ReservedMessageBlocks", func(s *state) bool {
		return s.sent > 1 && s.posted > 0 && len(s.did) == 1 && len(s.got) == 0 && s.isIdle()
	})
}

// offerFinds offers the peeks that find message m with this data. One that
// reserves takes the context of a receive to come, if that holds no reservation.
func (d *driver) offerFinds(flag string, m int, data string) {
	most, contexts := d.number("Peeks", 0, maxPosts), []int{0}
	if flag == "reserve" {
		contexts = slices.Collect(upTo(d.receives))
	}
	for _, r := range contexts {
		context := ofi.Context(r)
		d.add(move{
			label: label("peek", flag, r, m, data),
			story: fmt.Sprintf("B peeks (%s, context %d), and finds message %d with the data %s.", flag, r, m, data),
			call: &history.Call{
				Op: history.Peek, Endpoint: b, Context: context, Reserve: flag == "reserve", Discard: flag == "discard",
				Found: &ofi.Envelope{Source: a, Len: m, Data: cqData[data]},
			},
			when: func(s *state) bool {
				return s.countCalls(func(c *history.Call) bool { return c.Op == history.Peek }) < most &&
					(r == 0 || r > int(s.posted) && s.reservations(context) == s.uses(context))
			},
		}).logged()
	}
}

func (l *log) reservations(context ofi.Context) int {
	return l.countCalls(func(c *history.Call) bool { return c.Reserve && c.Context == context })
}

func (l *log) uses(context ofi.Context) int {
	return l.countCalls(func(c *history.Call) bool { return (c.Reserved || c.Op == history.Discard) && c.Context == context })
}

// ofReserved reports whether an entry is that of a reserved receive.
func (l *log) ofReserved(e *history.Entry) bool {
	return l.countCalls(func(c *history.Call) bool { return c.Reserved && c.Context == e.Context }) > 0
}

// keepsTo reports whether all that followed the peek at did[i] leaves its message to it.
func (s *state) keepsTo(i int) bool {
	peek := s.did[i].call
	m, discarded := peek.Found.Len, peek.Discard
	for _, later := range s.did[i+1:] {
		if later.call.Op == history.Peek && later.call.Found.Len == m {
			return false
		}
		discarded = discarded || later.call.Op == history.Discard && later.call.Context == peek.Context
	}
	hangs := discarded && s.send(m).unanswered() && s.isIdle()
	return !hangs && s.everyEntry(func(e *history.Entry) bool {
		return int(e.Msg) != m || !discarded && e.Context == peek.Context && s.ofReserved(e)
	})
}

func reserveRules(d *driver, bytes int) {
	reservedEnded := func(s *state) bool {
		return s.countCalls(func(c *history.Call) bool { return c.Reserved && !s.ended(int(c.Context)) }) == 0
	}
	d.liveness["ReservedEnds"] = leadsTo{to: reservedEnded}
	d.invariants["Reserve"] = func(s *state) bool {
		for i, m := range s.did {
			if (m.call.Reserve || m.call.Discard) && !s.keepsTo(i) {
				return false
			}
		}
		return (reservedEnded(s) || !s.isIdle()) && s.everyEntry(func(e *history.Entry) bool {
			return !s.ofReserved(e) ||
				s.countCalls(func(c *history.Call) bool { return c.Reserve && c.Context == e.Context && c.Found.Len == int(e.Msg) }) > 0
		})
	}
	d.invariants["ReservePair"] = func(s *state) bool {
		return s.countCalls(func(c *history.Call) bool { return s.uses(c.Context) > s.reservations(c.Context) }) == 0
	}
	d.invariants["RemoteData"] = func(s *state) bool {
		shows := func(m int, data ofi.Optional[uint64]) bool {
			sent := s.send(m).call().Data
			return bytes == 0 || sent.Present == data.Present && (sent.Value^data.Value)%(1<<(8*bytes)) == 0
		}
		return s.everyEntry(func(e *history.Entry) bool { return e.Msg == 0 || shows(int(e.Msg), e.Data) }) &&
			s.countCalls(func(c *history.Call) bool { return c.Op == history.Peek && !shows(c.Found.Len, c.Found.Data) }) == 0
	}
}
