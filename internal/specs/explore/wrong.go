package explore

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Each wrong design adds to a protocol what its module adds to the spec: a step
// that the Go model would refuse, or a belief that the contract does not bear out.

func twoCompletions(d *driver) {
	completion(d)
	for m := range upTo(d.sends) {
		d.add(move{
			label: label("early", m), story: fmt.Sprintf("A reads an entry for send %d which says that its buffer is free.", m),
			when: func(s *state) bool { return s.send(m).stage >= copied && s.send(m).entries == 0 },
			note: func(l *log) { l.send(m).entries++ },
		})
	}
	d.moral = "The first entry freed the context. If A has used it again, it takes the second for the end of the new post."
}

func earlyReuse(d *driver) {
	completion(d)
	d.drop("reuse")
	for m := range upTo(d.sends) {
		d.add(move{
			label: label("local", m), story: fmt.Sprintf("A reads a local completion for send %d, though no copy was made.", m),
			when: func(s *state) bool { return s.send(m).stage == posted && s.send(m).entries == 0 },
			note: func(l *log) { l.send(m).entries++ },
		})
		d.add(move{
			label: label("reuse", m), story: fmt.Sprintf("A writes new data into the buffer of send %d.", m),
			when: func(s *state) bool { return s.send(m).stage == posted && s.send(m).entries > 0 },
			note: func(l *log) { l.send(m).marks |= reused },
		})
	}
	d.moral = "B got the new data, not what was sent. A buffer is free only once it is copied or acknowledged."
}

func deliveryAsDurable(d *driver) {
	completion(d)
	d.invariants["DeliverySurvives"] = survives(ofi.LevelDelivery)
	d.moral = "A was told of success for a message that no longer exists. Ask for persistent or commit."
}

func bestEffortClose(d *driver) {
	closing(d)
	for _, m := range d.labelled("closing") {
		m.and(func(s *state) bool { return !s.someSend((*sendLog).unanswered) })
	}
	d.add(move{
		label: "rush A", story: "A's close gives ok at once, with a message still on its way out.",
		// What really happens is a close that times out at once.
		call: &history.Call{Op: history.Close, Endpoint: a, Result: ofi.ErrTimeout},
		when: func(s *state) bool {
			return isClosing(s) && !s.endpoint(b).gone && s.someSend(func(m *sendLog) bool { return m.stage < arrived })
		},
		note: closed(a, ofi.OK),
	})
	d.moral = "Every call and entry at A said ok, and B will wait for ever. Close must drain, or say that it did not."
}

func shutdownAsEnd(d *driver) {
	shutdown(d)
	d.invariants["ShutdownEndsStream"] = func(s *state) bool {
		hasty := s.notes[noteHastyOK]+s.notes[noteHastyPending] > 0
		return hasty || s.endpoint(b).events[ofi.EventShutdown] == 0 ||
			s.everyEntry(func(e *history.Entry) bool { return e.Err == ofi.OK || e.Context > ofi.Context(s.sent) })
	}
	d.moral = "B has the event but not the message, though A waited for its success. Use finish, and wait for the end event."
}

func summedCredits(d *driver) {
	credits(d)
	p := newLender(d)
	sum := p.depth * len(p.queues)
	answer := p.offerAnswer(label("summed", sum), anyTarget, sum).and(func(s *state) bool { return s.sent == 0 })
	answer.story = fmt.Sprintf("A asks how many sends it may post, and is told %d: the room in all hidden queues together.", sum)
	d.moral = "A promised send was refused, because its own queue was full. Only the room in the fullest queue is safe to promise."
}

func errorsOvertake(d *driver) {
	multiRecv(d)
	unreadIn := func(r int) func(*sendLog) bool {
		return func(m *sendLog) bool { return int(m.holder) == r && m.stage < seen }
	}
	for r := range upTo(d.receives) {
		for m := range upTo(d.sends) {
			overtake := d.add(move{
				label: label("overtake", r, m),
				story: fmt.Sprintf("B reads the error of message %d first: truncated. It also releases buffer %d.", m, r),
				when: func(s *state) bool {
					return s.receive(r).marks.has(retired) && s.send(m).marks.has(cut) && unreadIn(r)(s.send(m)) &&
						!s.someSend(func(k *sendLog) bool { return unreadIn(r)(k) && k.stage < placed })
				},
			})
			overtake.also(func(l *log) { l.send(m).stage, l.receive(r).marks = seen, l.receive(r).marks|overtaken })
		}
		d.add(move{
			label: label("repost", r), story: fmt.Sprintf("B posts buffer %d again, for new messages to overwrite.", r),
			when: func(s *state) bool { return s.receive(r).marks.has(overtaken) || s.releases(r) > 0 },
			note: func(l *log) { l.receive(r).marks |= reused },
		})
	}
	d.invariants["NoRepostOverUnread"] = func(s *state) bool {
		return !s.someSend(func(m *sendLog) bool {
			return m.holder != 0 && m.stage < seen && s.receive(int(m.holder)).marks.has(reused)
		})
	}
	d.moral = "The buffer still holds a message whose entry B has not read. The release must come last, errors included."
}

func sharedErrorSource(d *driver) {
	multiRecv(d)
	for _, m := range d.labelled("got") {
		if e := m.entry(); e.Err == ofi.ErrTruncated {
			m.story = fmt.Sprintf("A thread of B's reads that message %d was truncated. The queue notes %s as the source, for a second call.", e.Msg, e.Source)
			m.also(func(l *log) { l.notes[noteSlot] = uint8(e.Msg) })
		}
	}
	for m := range upTo(d.sends) {
		for _, source := range d.senders() {
			d.add(move{
				label: label("source", m, source),
				story: fmt.Sprintf("The thread that read message %d's error asks for its source, and is told %s.", m, source),
				when: func(s *state) bool {
					sent := s.send(m)
					return sent.stage == seen && sent.marks&(cut|answered) == cut &&
						s.send(int(s.notes[noteSlot])).call().Endpoint == source
				},
				note: func(l *log) {
					l.send(m).marks |= answered
					l.notes[noteWrongSource] |= bit(l.send(m).call().Endpoint != source)
				},
			})
		}
	}
	d.invariants["RightSource"] = func(s *state) bool { return s.notes[noteWrongSource] == 0 }
	d.moral = "B will ask the wrong peer to send again. An error must carry its source in its own entry."
}

// believing has the transfers 1 and 2 go to cells 1 and 2, and makes a property of B's never being fooled.
// That is when a look with this label happens in a log that satisfies is.
func (d *driver) believing(property, look string, is func(*log) bool) {
	for _, m := range d.moves {
		if m.label == look {
			m.also(func(l *log) { l.edit().fooled |= bit(is(l)) })
		}
		if m.call != nil && (m.call.Op == history.Put || m.call.Op == history.Get) {
			m.and(func(*state) bool { return int(m.call.OneSided.Remote.Addr)/d.cellSize() == int(m.call.Context)-1 })
		}
	}
	d.invariants[property] = func(s *state) bool { return s.remote.fooled == 0 }
}

func flagAfterData(d *driver) {
	order(d)
	d.believing("FlagMeansData", "look 0 2", func(*log) bool { return true })
	d.moral = "B sees the flag in cell 2, and the old data in cell 1. Put the flag once the data has succeeded at delivery, or use the data's own notice."
}

func getAsFlush(d *driver) {
	order(d)
	d.believing("GetFlushes", "look 0 0", func(l *log) bool { return l.send(2).succeeded() })
	d.moral = "The get is back, and the put has not written. The bits order only shared bytes: put at delivery instead."
}

func countAsPrefix(d *driver) {
	counters(d)
	for _, m := range d.labelled("reading") {
		m.also(func(l *log) { l.edit().trusted = uint8(m.call.OneSided.Value.Value) })
	}
	for _, look := range d.offerLooks(d.sends, d.written()) {
		look.and(func(s *state) bool { return slices.Contains(look.values[:min(d.sends, int(s.remote.trusted))], 0) }).
			also(func(l *log) { l.edit().fooled = 1 })
	}
	d.invariants["FirstAreDone"] = func(s *state) bool { return s.remote.fooled == 0 }
	d.moral = "The count was for put 2, and cell 1 is still empty. A count names no transfer until it accounts for all."
}

func freeAfterDeregister(d *driver) {
	looks := keepRegions(d)
	for _, m := range d.labelled("deregister") {
		m.and(func(s *state) bool { return s.sent == 1 && s.send(1).succeeded() }).story += " It frees the memory."
	}
	d.invariants["FreedIsUntouched"] = func(s *state) bool { return s.standsStill(looks) }
	d.moral = "The put has written freed memory. Before B frees it, each initiator must have had success at delivery."
}
