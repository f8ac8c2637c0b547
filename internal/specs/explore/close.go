package explore

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// closing drives Close.tla.
func closing(d *driver) {
	modes := d.words("Modes", "inject", "quiet")
	d.assume(d.strict || !slices.Contains(modes, "quiet"), "the mode quiet needs the strict profile here")
	d.open(ofi.Config{}, a, b)

	for m := range upTo(d.sends) {
		context := ofi.Context(m)
		if d.strict {
			context = 1
		}
		for _, mode := range modes {
			d.offerSend(m, history.Call{Context: context, Len: 1, Inject: true, Quiet: mode == "quiet"}, "", mode).
				also(func(l *log) { l.notes[noteUnsettled] = 1 })
		}
		for _, entry := range d.offerSendEntries(m, context) {
			entry.and(func(s *state) bool { return !d.strict || s.latestWithContext() == m })
		}
	}
	d.offerPlainReceives()
	d.offerEvent(a, ofi.Event{Kind: ofi.EventError, Peer: b}, 1)
	for _, m := range d.moves {
		m.fair = unfair
	}
	for _, why := range []ofi.Errno{ofi.ErrClosed, ofi.ErrPeerGone, ofi.ErrInvalid} {
		d.add(move{
			label: label("refused", why), story: fmt.Sprintf("A send of A's is refused: %v.", why),
			call: &history.Call{Op: history.Send, Endpoint: a, Peer: b, Context: 1, Len: 1, Result: why},
			when: func(s *state) bool { return s.notes[noteRefusal] == 0 && !s.endpoint(a).closing },
			note: func(l *log) { l.notes[noteRefusal] = uint8(why) },
		})
	}
	d.offerCloses()
	d.offerLatePeeks()
	d.offerIdle().and(func(s *state) bool { return !s.endpoint(a).closing }).also(func(l *log) {
		if !l.endpoint(a).gone {
			l.notes[noteUnsettled] = bit(!l.endpoint(b).gone && len(l.got) < int(l.sent))
		}
	})

	closeRules(d)
	d.witness(d.strict, "CloseTimesOut", func(s *state) bool { return s.endpoint(a).closeResult == ofi.ErrTimeout })
	d.witness(d.old, "PeerStaysSilent", func(s *state) bool {
		return alive(a)(s) && s.endpoint(b).gone && s.someSend((*sendLog).unanswered) && s.isIdle()
	})
	d.witness(true, "PeerReported", func(s *state) bool { return s.endpoint(a).events[ofi.EventError] > 0 })
	d.witness(true, "MessageLost", func(s *state) bool {
		return !s.endpoint(b).gone && s.someSend(func(m *sendLog) bool { return m.marks.has(lost) })
	})
}

// latestWithContext returns the last send that was not quiet, or 0.
func (l *log) latestWithContext() int {
	m := int(l.sent)
	for m > 0 && l.send(m).call().Quiet {
		m--
	}
	return m
}

func isClosing(s *state) bool { return s.endpoint(a).closing }

func closed(name ofi.Addr, result ofi.Errno) func(*log) {
	return func(l *log) {
		l.endpoint(name).closing, l.endpoint(name).closeResult = false, result
		l.depart(name)
	}
}

func (d *driver) offerCloses() {
	d.add(move{label: "closing A", story: "A calls close.", when: alive(a), note: func(l *log) { l.endpoint(a).closing = true }})
	offer := func(word string, call history.Call, when func(*state) bool) *move {
		call.Op = history.Close
		m := d.add(move{
			label: label(word, call.Endpoint, call.Result), call: &call, when: when,
			story: fmt.Sprintf("%s's %s gives %v.", call.Endpoint, word, call.Result),
		})
		if call.Result != ofi.ErrAgain {
			m.note = closed(call.Endpoint, call.Result)
		}
		return m
	}
	for _, result := range []ofi.Errno{ofi.OK, ofi.ErrAgain, ofi.ErrTimeout, ofi.ErrPendingSends} {
		if m := offer("close", history.Call{Endpoint: a, Result: result}, isClosing); result == ofi.OK {
			m.fair = serving
		}
		offer("try-close", history.Call{Endpoint: a, Result: result, Try: true}, alive(a))
		offer("close", history.Call{Endpoint: b, Result: result}, alive(b))
	}
}

// offerLatePeeks offers each answer to a peek after B's close.
func (d *driver) offerLatePeeks() {
	for _, result := range []ofi.Errno{ofi.OK, ofi.ErrAgain, ofi.ErrClosed} {
		peek := d.add(move{
			label: label("peek", result), story: fmt.Sprintf("B peeks after its close, and gets %v.", result),
			call: &history.Call{Op: history.Peek, Endpoint: b, Result: result},
			when: func(s *state) bool { return s.endpoint(b).gone && s.notes[noteRefusal] == 0 },
		}).and(alive(a))
		if result == ofi.OK {
			peek.also(func(l *log) { l.notes[noteFound] = 1 }).call.Found = &ofi.Envelope{Source: a, Len: 1}
		}
	}
}

func closeRules(d *driver) {
	orphanedAtIdle := func(s *state) bool { return alive(a)(s) && s.endpoint(b).gone && s.isIdle() }

	d.invariants["CloseDrains"] = func(s *state) bool {
		switch e := s.endpoint(a); {
		case !d.strict || !e.gone:
			return true
		case e.closeResult == ofi.ErrTimeout:
			return s.notes[noteUnsettled] != 0
		}
		whole := s.everyEntry(func(e *history.Entry) bool { return e.Err == ofi.OK })
		return whole && len(s.got) == int(min(s.sent, s.posted)) || s.endpoint(b).gone || !s.isIdle()
	}
	d.invariants["LateError"] = func(s *state) bool {
		ended := s.countSends(func(m *sendLog) bool { return m.succeeded() || m.call().Quiet })
		return !d.strict || ended <= int(s.posted) || s.endpoint(a).events[ofi.EventError] > 0 || !orphanedAtIdle(s)
	}
	d.invariants["PeerGone"] = func(s *state) bool {
		return d.old || !s.someSend((*sendLog).unanswered) || !orphanedAtIdle(s)
	}
	d.invariants["CallResult"] = func(s *state) bool {
		switch why := ofi.Errno(s.notes[noteRefusal]); {
		case why == ofi.OK:
			return true
		case !d.strict:
			return s.endpoint(a).gone || s.endpoint(b).gone
		default:
			return why == ofi.ErrClosed && s.endpoint(a).gone || why == ofi.ErrPeerGone && s.endpoint(b).gone
		}
	}
	d.invariants["ClosedIsEmpty"] = func(s *state) bool { return s.notes[noteFound] == 0 }
	d.invariants["ContextInUse"] = func(s *state) bool { return !d.strict || s.countSends((*sendLog).unanswered) <= 1 }
	d.liveness["CloseReturns"] = leadsTo{isClosing, func(s *state) bool { return s.endpoint(a).gone }}
}
