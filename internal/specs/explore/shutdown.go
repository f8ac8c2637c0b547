package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

var sides = []ofi.Addr{a, b}

// shutdown drives Shutdown.tla.
func shutdown(d *driver) {
	endings := d.words("Endings", "finish A", "shutdown A", "shutdown B", "close A", "close B", "kill A", "kill B")
	finishes := slices.Contains(endings, "finish A")
	d.assume(d.strict || !finishes, "finish needs the strict profile")
	d.open(ofi.Config{Type: ofi.Connected}, a, b)
	d.setUp(history.Call{Op: history.Connect, Endpoint: a, Peer: b})

	for m := range upTo(d.sends) {
		// A hasty shutdown is a misuse that the state keeps, and sends go on after it.
		d.offerSend(m, history.Call{Len: 1, Inject: true, Level: ofi.LevelTransmit}, ", at level transmit").careful = false
		d.offerSendEntries(m, ofi.Context(m))
	}
	d.offerPlainReceives()
	for _, name := range sides {
		d.offerEvent(name, ofi.Event{Kind: ofi.EventShutdown}, 2)
		d.offerEvent(name, ofi.Event{Kind: ofi.EventEnd}, 2)
		d.add(move{
			label: label("nothing", name), story: fmt.Sprintf("%s reads no entry.", name),
			call: &history.Call{Op: history.Read, Endpoint: name},
			when: func(s *state) bool { return s.endpoint(name).shut },
		}).and(alive(name))
	}
	for _, ending := range endings {
		how, name, _ := strings.Cut(ending, " ")
		d.offerEnding(how, ofi.Addr(name))
	}
	d.offerIdle()
	if !d.strict {
		d.watchLateCancels()
	}

	shutdownRules(d)
	hasty := d.strict && slices.Contains(endings, "shutdown A")
	d.witness(hasty, "PendingSendsReported", func(s *state) bool { return s.model.Misuse() != 0 })
	d.witness(finishes, "StreamEnds", func(s *state) bool {
		return s.endpoint(b).events[ofi.EventEnd] > 0 && (s.received(1) || d.receives == 0)
	})
	d.witness(slices.Contains(endings, "shutdown A"), "SuccessThenLoss", func(s *state) bool {
		return s.someSend(func(m *sendLog) bool { return m.succeeded() && m.marks.has(lost) })
	})
}

// watchLateCancels has the log note a canceled entry that was not there when its shutdown returned.
func (d *driver) watchLateCancels() {
	for i, name := range sides {
		caught, drained := noteCaught+i, noteDrained+i
		for _, m := range d.moves {
			switch call := m.call; {
			case call.Endpoint != name && call.Op != history.Idle:
			case call.Op == history.Shutdown:
				m.also(func(l *log) { l.notes[caught] = [...]uint8{l.sent, l.posted}[i] })
				d.sometimes["ShutdownDiscards"] = func(s *state) bool {
					return s.notes[drained] != 0 && [...]bool{s.someSend((*sendLog).unanswered), !s.ended(1)}[i]
				}
			case call.Op == history.Idle, call.Op == history.Read && call.Entries == nil:
				m.also(func(l *log) { l.notes[drained] = bit(l.notes[caught] != 0) })
			case call.Op == history.Read && m.entry().Err == ofi.ErrCanceled:
				m.also(func(l *log) {
					l.notes[noteLate] |= l.notes[drained] & bit(m.entry().Context <= ofi.Context(l.notes[caught]))
				})
			}
		}
	}
}

func (l *log) isBroken() bool {
	return slices.ContainsFunc(l.endpoints[:], func(e endpointLog) bool { return e.shut || e.gone })
}

func (d *driver) offerEnding(how string, name ofi.Addr) {
	switch how {
	case "kill":
		d.offerKill(name)
		return
	case "finish":
		d.add(move{
			label: "finish A", story: "A calls finish.", call: &history.Call{Op: history.Finish, Endpoint: a},
			when: func(s *state) bool { return !s.endpoint(a).finished },
			note: func(l *log) { l.endpoint(a).finished = true },
		}).and(alive(a))
		return
	}
	for _, result := range []ofi.Errno{ofi.OK, ofi.ErrPendingSends} {
		m := d.add(move{
			label: label(how, name, result), story: fmt.Sprintf("%s calls %s, which gives %v.", name, how, result),
			call: &history.Call{Op: history.Close, Endpoint: name, Result: result}, when: alive(name),
			note: func(l *log) {
				if name == a && !l.isBroken() && l.someSend((*sendLog).unanswered) {
					l.notes[noteHastyOK+bit(result != ofi.OK)] = 1
				}
			},
		})
		if how == "close" {
			m.also(closed(name, ofi.OK))
			continue
		}
		m.call.Op = history.Shutdown
		m.and(func(s *state) bool { return !s.endpoint(name).shut }).also(func(l *log) { l.endpoint(name).shut = true })
	}
}

func shutdownRules(d *driver) {
	flushed := func(s *state) bool {
		return !s.isBroken() || (s.endpoint(a).gone || !s.someSend((*sendLog).unanswered)) &&
			(s.endpoint(b).gone || len(s.got) == int(s.posted))
	}
	d.invariants["ShutdownFlush"] = func(s *state) bool { return !d.strict || flushed(s) || !s.isIdle() }
	d.invariants["CanceledFirst"] = func(s *state) bool { return s.notes[noteLate] == 0 }
	d.invariants["ShutdownEvent"] = func(s *state) bool {
		for i, e := range s.endpoints {
			count := e.events[ofi.EventShutdown]
			owed := s.isBroken() && !e.shut && !e.gone && (d.strict || !s.endpoints[1-i].gone)
			if count > bit(s.isBroken()) || owed && count == 0 && s.isIdle() {
				return false
			}
		}
		return true
	}
	d.invariants["EndOfStream"] = func(s *state) bool {
		finished, ends := s.endpoint(a).finished, s.endpoint(b).events[ofi.EventEnd]
		all := s.everySend(func(m *sendLog) bool { return m.stage == seen })
		early, owed := ends > 0 && !all && !s.endpoint(b).gone, ends == 0 && all && finished && !s.isBroken()
		return s.endpoint(a).events[ofi.EventEnd] == 0 && ends <= bit(finished) && (!early && !owed || !s.isIdle())
	}
	d.invariants["PendingSends"] = func(s *state) bool {
		if !d.strict {
			return s.notes[noteHastyPending] == 0
		}
		return s.notes[noteHastyOK] == 0 || s.everySend(func(m *sendLog) bool { return m.stage >= arrived })
	}
	d.liveness["EveryPostEnds"] = leadsTo{to: flushed}
}
