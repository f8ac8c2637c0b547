package explore

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

var levelNames = []string{"inject", "transmit", "delivery", "match", "persistent", "commit"}

// completion drives Completion.tla.
func completion(d *driver) {
	levels := d.words("Levels", levelNames...)
	modes := d.words("Modes", "plain", "inject", "quiet")
	long := d.numbers("Long", 1, maxPosts)
	extras := d.words("Extras", "kill A", "kill B", "cancel", "reuse")
	d.assume(d.strict || d.sends == 1 || !slices.Contains(modes, "quiet"),
		"in libfabric a quiet send's error may bear any context, so the mode quiet needs Sends=1")
	d.open(ofi.Config{}, a, b)

	for m := range upTo(d.sends) {
		length := 1 + int(bit(slices.Contains(long, m)))
		for _, name := range levels {
			for _, mode := range modes {
				level := ofi.Level(slices.Index(levelNames, name))
				call := history.Call{Len: length, Level: level, Inject: mode != "plain", Quiet: mode == "quiet"}
				send := d.offerSend(m, call, strings.TrimSuffix(", at level "+name+", "+mode, ", plain"), level, mode)
				if level == ofi.LevelDelivery && !d.strict {
					send.also(func(l *log) { l.send(m).marks |= awaited * marks(bit(m <= int(l.posted))) })
				}
			}
		}
		d.offerSendEntries(m, ofi.Context(m))
		for r := range upTo(d.receives) {
			d.offerMessage(a, messageEntry(r, m, length, 1))
		}
		d.offerActsOn(m, extras)
	}
	for r := range upTo(d.receives) {
		d.offerRecv(r, history.Call{Len: 1, Persistent: true}).fair = serving
		d.offerFailures(r)
	}
	d.offerIdle().and(alive(b))
	if slices.Contains(extras, "kill A") {
		d.offerKill(a)
	}
	if slices.Contains(extras, "kill B") {
		d.offerKill(b)
		d.offerRecoveries()
	}

	completionRules(d)
	d.witness(d.receives > 0, "MessageReceived", func(s *state) bool { return s.received(1) })
	d.witness(slices.ContainsFunc(modes, func(mode string) bool { return mode != "quiet" }) && d.receives > 0 && len(long) < d.sends,
		"SendSucceeds", func(s *state) bool { return s.someSend((*sendLog).succeeded) })
	d.witness(len(long) > 0 && slices.Min(long) <= min(d.sends, d.receives), "MessageTruncated", func(s *state) bool {
		return s.entries(func(e *history.Entry) bool { return e.Err == ofi.ErrTruncated }) > 0
	})
	d.witness(slices.Contains(extras, "kill A") && d.receives > 0, "ClaimLost", func(s *state) bool {
		return s.entries(func(e *history.Entry) bool { return e.Msg == 0 }) > 0
	})
	delivers := !d.strict && slices.Contains(levels, "delivery") && slices.Contains(modes, "plain")
	d.witness(delivers, "DeliveredWithNoBuffer", func(s *state) bool {
		return s.someSend(func(m *sendLog) bool {
			return m.call().Level == ofi.LevelDelivery && m.succeeded() && m.stage == processed
		})
	})
	d.witness(delivers && d.receives > 0, "DeliveredToReadyBuffer", func(s *state) bool {
		return s.someSend(func(m *sendLog) bool { return m.marks.has(awaited) && m.succeeded() })
	})
	d.witness(!d.strict && slices.Contains(long, 1) && d.receives > 0, "RejectLeavesTheReceive", func(s *state) bool {
		return s.send(1).rejected() && len(s.got) == 0 && s.isIdle()
	})
}

// unfilled drives Unfilled.tla.
func unfilled(d *driver) {
	completion(d)
	for r := range upTo(d.receives) {
		d.offerLook(r)
	}
	d.invariants["LevelFilled"] = func(s *state) bool { return s.notes[noteMissed] == 0 }
}

// offerLook lets B find no whole message in receive r.
func (d *driver) offerLook(r int) {
	inside := func(m *sendLog) bool { return int(m.holder) == r && !isLong(m) }
	look := d.add(move{
		label: label("unfilled", r), story: fmt.Sprintf("B looks into receive %d, and finds no whole message.", r),
		call: &history.Call{Op: history.Unfilled, Endpoint: b, Context: ofi.Context(r)},
		when: func(s *state) bool { return r <= int(s.posted) && !s.ended(r) },
		note: func(l *log) {
			l.notes[noteMissed] |= bit(l.someSend(func(m *sendLog) bool {
				return inside(m) && m.succeeded() && (m.marks.has(awaited) || d.rung(m) >= placed)
			}))
		},
	}).and(alive(b))
	d.sometimes["UnfilledAfterAClaim"] = func(s *state) bool { return s.someSend(inside) && look.when(s) && s.allows(look) }
}

// offerActsOn offers what the applications can do about message m once it is sent.
func (d *driver) offerActsOn(m int, extras []string) {
	offer := func(word, story string, call history.Call, when func(*sendLog) bool, note func(*sendLog)) *move {
		return d.add(move{
			label: label(word, m), story: fmt.Sprintf(story, m), call: &call,
			when: func(s *state) bool { return m <= int(s.sent) && when(s.send(m)) },
			note: func(l *log) { note(l.send(m)) },
		}).and(alive(call.Endpoint))
	}
	offer("commit", "B commits message %d.", history.Call{Op: history.Commit, Endpoint: b, Msg: history.MsgID(m)},
		func(m *sendLog) bool { return m.call().Level == ofi.LevelCommit && m.stage != committed },
		func(m *sendLog) { m.stage = committed }).fair = serving
	if slices.Contains(extras, "cancel") {
		offer("cancel", "A cancels send %d.", history.Call{Op: history.Cancel, Endpoint: a, Context: ofi.Context(m)},
			func(m *sendLog) bool { return m.unanswered() && !m.marks.has(canceled) },
			func(m *sendLog) { m.marks |= canceled })
	}
	if slices.Contains(extras, "reuse") {
		offer("reuse", "A writes new data into the buffer of send %d.",
			history.Call{Op: history.Touch, Endpoint: a, Context: ofi.Context(m)},
			func(m *sendLog) bool { return !m.marks.has(reused) },
			func(m *sendLog) { m.marks |= reused }).careful = true
	}
}

// offerRecoveries offers B's successor each set of messages that it might find.
func (d *driver) offerRecoveries() {
	for set := range 1 << d.sends {
		var found []history.MsgID
		var names []string
		for m := range upTo(d.sends) {
			if set>>(m-1)&1 != 0 {
				found, names = append(found, history.MsgID(m)), append(names, strconv.Itoa(m))
			}
		}
		story := "B's successor finds no message in its persistent buffers."
		if set != 0 {
			story = "B's successor finds these messages in its persistent buffers: " + strings.Join(names, ", ") + "."
		}
		d.add(move{
			label: "recover {" + strings.Join(names, " ") + "}", story: story,
			call: &history.Call{Op: history.Recover, Endpoint: b, Recovered: found},
			when: func(s *state) bool { return s.endpoint(b).gone },
			note: func(l *log) {
				for i := range l.sends() {
					if l.sendLogs[i].marks &^= missing; set>>i&1 == 0 {
						l.sendLogs[i].marks |= missing
					}
				}
			},
		})
	}
}

func (d *driver) rung(m *sendLog) stage {
	if m.call().Level == ofi.LevelDelivery && !d.strict {
		return processed
	}
	return [...]stage{copied, arrived, matched, matched, placed, committed}[m.call().Level]
}

func isLong(m *sendLog) bool { return m.call().Len > 1 }

// survives says that B's successor finds what a send at one of these levels reported.
func survives(levels ...ofi.Level) func(*state) bool {
	return func(s *state) bool {
		return !s.someSend(func(m *sendLog) bool {
			return m.marks.has(missing) && m.succeeded() && !isLong(m) && slices.Contains(levels, m.call().Level)
		})
	}
}

func completionRules(d *driver) {
	d.invariants["Once"] = func(s *state) bool {
		return s.everySend(func(m *sendLog) bool { return m.entries <= 1 }) &&
			s.everyPair(func(e, f *history.Entry) bool { return e.Context != f.Context })
	}
	d.invariants["KnownContext"] = func(s *state) bool {
		return !slices.ContainsFunc(s.sendLogs[s.sent:], func(m sendLog) bool { return m.entries > 0 }) &&
			s.everyEntry(func(e *history.Entry) bool { return e.Context <= ofi.Context(s.posted) })
	}
	d.invariants["Quiet"] = func(s *state) bool {
		return !s.someSend(func(m *sendLog) bool { return m.succeeded() && m.call().Quiet })
	}
	d.invariants["Level"] = func(s *state) bool {
		return s.everySend(func(m *sendLog) bool {
			return !m.succeeded() || m.stage >= d.rung(m) &&
				(d.rung(m) < matched || s.posted > 0 && (!d.strict || !isLong(m))) &&
				(d.rung(m) < committed || s.received(m.call().Msg))
		})
	}
	d.invariants["LevelReady"] = func(s *state) bool {
		return s.endpoint(b).gone || !s.someSend(func(m *sendLog) bool { return m.succeeded() && m.marks.has(awaited) && m.stage < placed })
	}
	d.invariants["Completes"] = func(s *state) bool {
		filled := len(s.got) == int(s.posted) ||
			s.everySend(func(m *sendLog) bool {
				return m.stage >= seen || m.marks.has(canceled) || !d.strict && isLong(m) && m.outcome != ofi.OK
			})
		ended := !s.someSend(func(m *sendLog) bool { return m.stage >= max(seen, d.rung(m)) && m.unanswered() })
		return filled && ended || s.endpoint(a).gone || s.endpoint(b).gone || !s.isIdle()
	}
	d.invariants["ErrorCause"] = func(s *state) bool {
		return s.everySend(func(m *sendLog) bool {
			return m.outcome == ofi.OK || isLong(m) || m.marks.has(canceled) || s.endpoint(b).gone
		}) && s.everyEntry(func(e *history.Entry) bool {
			return e.Msg != 0 || s.endpoint(a).gone ||
				s.someSend(func(m *sendLog) bool { return ofi.Context(m.holder) == e.Context && m.marks.has(canceled) })
		})
	}
	d.invariants["Payload"] = func(s *state) bool {
		return s.everyPair(func(e, f *history.Entry) bool { return e.Msg == 0 || e.Msg != f.Msg }) &&
			s.everyEntry(func(e *history.Entry) bool {
				return e.Msg == 0 || e.Msg <= history.MsgID(s.sent) && s.send(int(e.Msg)).marks&(late|reused) != late|reused
			})
	}
	d.invariants["HandsOff"] = func(s *state) bool {
		return !s.someSend(func(m *sendLog) bool { return m.marks.has(late) })
	}
	d.invariants["OwnedBuffer"] = func(s *state) bool {
		return !s.someSend(func(m *sendLog) bool { return m.marks.has(reused) && !m.handedBack() })
	}
	d.invariants["Persistence"] = survives(ofi.LevelPersistent, ofi.LevelCommit)
	d.liveness["EverySendEnds"] = leadsTo{to: func(s *state) bool {
		return s.endpoint(a).gone ||
			!s.someSend(func(m *sendLog) bool { return m.unanswered() && int(m.call().Msg) <= d.receives })
	}}
}
