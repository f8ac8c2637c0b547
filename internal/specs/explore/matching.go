package explore

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// filters are those of Matching.tla. Tags have two bits, and 0 stands for none.
var (
	filterNames = []string{"untagged", "tag-1", "tag-2", "odd-tag", "any-tag", "from-C"}
	filters     = []history.Call{
		{}, {Tag: tag(1)}, {Tag: tag(2)}, {Tag: tag(1), Ignore: 2}, {Tag: tag(1), Ignore: 3}, {Tag: tag(1), Ignore: 3, Peer: c},
	}
)

func tag(n int) ofi.Optional[uint64] { return ofi.Optional[uint64]{Value: uint64(n), Present: n != 0} }

// matching drives Matching.tla. Message m has length m, so that a peek can name it.
func matching(d *driver) {
	tags, peeks := d.numbers("Tags", 0, 3), d.words("Peeks", filterNames...)
	sas := d.words("Sas", "tx", "rx")
	order := func(side string) ofi.Optional[ofi.Order] {
		return ofi.Some(ofi.OrderSAS * ofi.Order(bit(slices.Contains(sas, side))))
	}
	d.open(ofi.Config{})
	// The directions that carry nothing say the opposite, so that to consult one changes the graph.
	unused := ofi.Some(ofi.OrderSAS * ofi.Order(bit(len(sas) < 2)))
	sending, receiving := history.Terms{TxOrder: order("tx"), RxOrder: unused}, history.Terms{TxOrder: unused, RxOrder: order("rx")}
	d.openBound(a, history.Binding{Terms: sending})
	d.openBound(b, history.Binding{Terms: receiving})
	d.openBound(c, history.Binding{Terms: sending})
	inOrder := d.strict || len(sas) == 2

	for m := range upTo(d.sends) {
		for _, from := range d.senders() {
			for _, n := range tags {
				call := history.Call{Endpoint: from, Len: m, Tag: tag(n), Inject: true, Quiet: true}
				d.offerSend(m, call, fmt.Sprintf(", with tag %d", n), from, n)
			}
			for r := range upTo(d.receives) {
				d.offerMessage(from, messageEntry(r, m, m, maxPosts))
			}
			for _, name := range peeks {
				d.offerPeek(name, &ofi.Envelope{Source: from, Len: m})
			}
		}
	}
	for r := range upTo(d.receives) {
		for _, name := range d.words("Filters", filterNames...) {
			filter := slices.Index(filterNames, name)
			call := filters[filter]
			call.Len = maxPosts
			recv := d.offerRecv(r, call, name).also(func(l *log) { l.receive(r).filter = uint8(filter) })
			recv.story = fmt.Sprintf("B posts receive %d, with the filter %s.", r, name)
		}
		d.offerFailures(r)
	}
	for _, name := range peeks {
		d.offerPeek(name, nil)
	}
	d.offerCancels((*log).ended)
	if idle := d.offerIdle(); len(peeks) > 0 {
		idle.also(func(l *log) { l.notes[noteMark] = l.sent })
	}

	matchingRules(d, inOrder)
	d.witness(d.sends > 1 && d.receives > 0 && len(tags)*len(d.senders()) > 1, "MessagePassesAnother",
		func(s *state) bool { return s.received(2) && s.send(1).holder == 0 })
	d.witness(!inOrder && d.sends > 1 && d.receives > 0, "MessageOvertakes", func(s *state) bool {
		return s.received(2) && s.before(1, 2) && s.send(1).holder == 0 && s.fits(1, s.receive(1).filter)
	})
	d.witness(len(peeks) > 0, "PeekFinds", func(s *state) bool { return s.notes[notePeekMsg] != 0 })
	d.witness(!d.strict && d.sends > 1 && len(peeks) > 0, "PeekMissesWhatIsHeldUp", func(s *state) bool {
		return s.notes[notePeekMsg] == 0 && s.notes[notePeekMark] > 1 && s.fits(2, s.notes[notePeekFilter]-1) && s.send(2).holder == 0
	})
}

// offerPeek offers the one peek, with an answer; nil is again.
func (d *driver) offerPeek(name string, found *ofi.Envelope) {
	filter := slices.Index(filterNames, name)
	call, m, story := filters[filter], 0, "nothing"
	call.Op, call.Endpoint, call.Found, call.Result = history.Peek, b, found, ofi.ErrAgain
	if found != nil {
		call.Result, m, story = ofi.OK, found.Len, fmt.Sprint("message ", found.Len)
	}
	d.add(move{
		label: label("peek", name, m), story: fmt.Sprintf("B peeks with the filter %s, and finds %s.", name, story),
		call: &call,
		when: func(s *state) bool { return s.notes[notePeekFilter] == 0 },
		note: func(l *log) {
			l.notes[notePeekFilter], l.notes[notePeekMsg] = uint8(filter+1), uint8(m)
			l.notes[notePeekReceives], l.notes[notePeekMark] = l.posted, l.notes[noteMark]
		},
	})
}

func (l *log) fits(m history.MsgID, index uint8) bool {
	sent, filter := l.send(int(m)).call(), &filters[index]
	return (filter.Peer == "" || filter.Peer == sent.Endpoint) && sent.Tag.Present == filter.Tag.Present &&
		sent.Tag.Value|filter.Ignore == filter.Tag.Value|filter.Ignore
}

// missed reports whether the peek found nothing, though a later receive got a
// message that fitted it, was sent before an idle, and satisfies is.
func (l *log) missed(is func(history.MsgID) bool) bool {
	return l.notes[notePeekFilter] != 0 && l.notes[notePeekMsg] == 0 && l.entries(func(e *history.Entry) bool {
		return e.Msg != 0 && e.Msg <= history.MsgID(l.notes[notePeekMark]) && e.Context > ofi.Context(l.notes[notePeekReceives]) &&
			l.fits(e.Msg, l.notes[notePeekFilter]-1) && is(e.Msg)
	}) > 0
}

// mayEscapePeek reports whether the peek does not fit m, or a receive posted before it does.
func (l *log) mayEscapePeek(m history.MsgID) bool {
	for r := range upTo(int(l.notes[notePeekReceives])) {
		if l.fits(m, l.receive(r).filter) {
			return true
		}
	}
	return !l.fits(m, l.notes[notePeekFilter]-1)
}

// matchedInTurn reports whether nothing that had to match before e is still to be read.
func (l *log) matchedInTurn(e *history.Entry, inOrder bool) bool {
	for q := range upTo(int(e.Context) - 1) {
		if l.fits(e.Msg, l.receive(q).filter) && !l.ended(q) {
			return false
		}
	}
	for k := range e.Msg {
		if inOrder && l.before(k, e.Msg) && l.fits(k, l.receive(int(e.Context)).filter) &&
			l.entries(func(f *history.Entry) bool { return f.Msg == k && f.Context < e.Context }) == 0 {
			return false
		}
	}
	return true
}

func matchingRules(d *driver, inOrder bool) {
	d.invariants["MatchOrder"] = func(s *state) bool {
		return s.everyEntry(func(e *history.Entry) bool {
			return e.Msg == 0 || s.fits(e.Msg, s.receive(int(e.Context)).filter) && (s.matchedInTurn(e, inOrder) || !s.isIdle())
		})
	}
	d.invariants["Peek"] = func(s *state) bool {
		if s.notes[notePeekFilter] == 0 {
			return true
		}
		filter, found := s.notes[notePeekFilter]-1, history.MsgID(s.notes[notePeekMsg])
		return (found == 0 || s.fits(found, filter)) && s.everyEntry(func(e *history.Entry) bool {
			switch {
			case e.Msg == 0 || e.Context <= ofi.Context(s.notes[notePeekReceives]) || !s.fits(e.Msg, filter):
				return true
			case found != 0:
				return !inOrder || !s.before(e.Msg, found)
			}
			return !d.strict || e.Msg > history.MsgID(s.notes[notePeekMark])
		})
	}
	d.invariants["PeekOwed"] = func(s *state) bool {
		return !s.missed(func(m history.MsgID) bool {
			return d.strict || !s.someSend(func(other *sendLog) bool {
				k := other.call().Msg
				return k <= history.MsgID(s.notes[notePeekMark]) && (s.before(k, m) || !inOrder && s.before(m, k)) && s.mayEscapePeek(k)
			})
		})
	}
	cancelsEnded := func(s *state) bool {
		for r := range upTo(int(s.posted)) {
			if s.receive(r).marks.has(canceled) && !s.ended(r) {
				return false
			}
		}
		return true
	}
	d.invariants["Cancel"] = func(s *state) bool {
		return (cancelsEnded(s) || !s.isIdle()) && s.everyEntry(func(e *history.Entry) bool {
			if r := s.receive(int(e.Context)); r.marks.has(canceled) {
				return !d.strict || e.Msg <= history.MsgID(r.sendsAtCancel)
			}
			return e.Msg != 0
		})
	}
	d.liveness["CancelEnds"] = leadsTo{to: cancelsEnded}
}
