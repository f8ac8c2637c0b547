package explore

import (
	"fmt"
	"iter"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// The moves in this file are those that the protocols share. Each is offered
// with every result that a provider might give, for the Go model to sort out.

// The endpoints. B is always the receiver.
const (
	a ofi.Addr = "A"
	b ofi.Addr = "B"
	c ofi.Addr = "C"
)

// failures are the errors of a receive that got no message.
var failures = []ofi.Errno{ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO}

// upTo yields 1..n.
func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if !yield(i + 1) {
				return
			}
		}
	}
}

func alive(name ofi.Addr) func(*state) bool {
	return func(s *state) bool { return name == c || !s.endpoint(name).gone && !s.endpoint(name).closing }
}

// offerSend offers call as send m. Its sender defaults to A, and its target to B.
func (d *driver) offerSend(m int, call history.Call, how string, words ...any) *move {
	call.Op, call.Msg = history.Send, history.MsgID(m)
	if call.Endpoint == "" {
		call.Endpoint = a
	}
	if call.Peer == "" {
		call.Peer = b
	}
	if call.Context == 0 {
		call.Context = ofi.Context(m)
	}
	post := d.add(move{
		label: label(append([]any{"send", m}, words...)...),
		story: fmt.Sprintf("%s sends message %d to %s%s.", call.Endpoint, m, call.Peer, how),
		call:  &call, careful: true,
		when: func(s *state) bool { return int(s.sent) == m-1 },
	})
	return post.and(alive(call.Endpoint)).also(func(l *log) {
		l.sent++
		*l.send(m) = sendLog{post: post, stage: posted + stage(bit(call.Inject))}
		if l.endpoint(b).gone {
			l.send(m).marks = lost
		}
	})
}

// offerRecv offers call as B's receive r.
func (d *driver) offerRecv(r int, call history.Call, words ...any) *move {
	call.Op, call.Endpoint, call.Context = history.Recv, b, ofi.Context(r)
	story := fmt.Sprintf("B posts receive %d.", r)
	if call.Multi {
		story = fmt.Sprintf("B posts multi-receive buffer %d, of length %d.", r, call.Len)
	}
	post := d.add(move{
		label: label(append([]any{"recv", r}, words...)...), story: story, call: &call,
		when: func(s *state) bool { return int(s.posted) == r-1 },
	})
	return post.and(alive(b)).also(func(l *log) {
		l.posted++
		l.receive(r).length = uint8(call.Len)
	})
}

func read(name ofi.Addr, entry history.Entry) *history.Call {
	return &history.Call{Op: history.Read, Endpoint: name, Entries: []history.Entry{entry}}
}

// offerSendEntries offers A each entry that send m could get under this context.
func (d *driver) offerSendEntries(m int, context ofi.Context) []*move {
	var moves []*move
	for _, err := range append([]ofi.Errno{ofi.OK, ofi.ErrTruncated}, failures...) {
		moves = append(moves, d.offerSendEntry(a, m, context, err))
	}
	return moves
}

func (d *driver) offerSendEntry(from ofi.Addr, m int, context ofi.Context, err ofi.Errno) *move {
	return d.add(move{
		label: label("sent", m, err), story: fmt.Sprintf("%s reads the entry of send %d: %v.", from, m, err),
		call: read(from, history.Entry{Entry: ofi.Entry{Kind: ofi.EntrySend, Context: context, Err: err}}),
		when: alive(from), fair: reading,
		note: func(l *log) {
			sent := l.send(m)
			sent.entries++
			sent.outcome, sent.stage = err, max(sent.stage, copied)
		},
	})
}

// offerEntry offers B an entry.
func (d *driver) offerEntry(entry history.Entry, name, story string) *move {
	m := d.add(move{label: name, story: story, call: read(b, entry), when: alive(b), fair: reading})
	return m.also(func(l *log) {
		l.got = append(l.got, m)
		if entry.Msg != 0 {
			l.send(int(entry.Msg)).stage = seen
		}
	})
}

// messageEntry returns the entry of message m in receive r, if that has this much room.
func messageEntry(r, m, length, room int) history.Entry {
	entry := ofi.Entry{Kind: ofi.EntryRecv, Context: ofi.Context(r), Len: length}
	if length > room {
		entry.Err, entry.Len, entry.Overflow = ofi.ErrTruncated, room, length-room
	}
	return history.Entry{Entry: entry, Msg: history.MsgID(m)}
}

// offerMessage offers B the entry of a message in a plain receive.
func (d *driver) offerMessage(from ofi.Addr, entry history.Entry) *move {
	entry.Source = from
	return d.offerEntry(entry, label("got", entry.Context, entry.Msg, entry.Err),
		fmt.Sprintf("B reads the entry of receive %d: message %d, %v.", entry.Context, entry.Msg, entry.Err))
}

// offerFailures offers B each error that plain receive r could end with.
func (d *driver) offerFailures(r int) {
	for _, err := range failures {
		d.offerFailure(r, err)
	}
}

func (d *driver) offerFailure(r int, err ofi.Errno) {
	d.offerEntry(history.Entry{Entry: ofi.Entry{Kind: ofi.EntryRecv, Context: ofi.Context(r), Err: err}},
		label("failed", r, err), fmt.Sprintf("B reads the entry of receive %d: %v, with no message.", r, err))
}

// offerPlainReceives offers B its receives, of length 1, and each entry that
// they could get from A's messages, of length 1 too.
func (d *driver) offerPlainReceives() {
	for r := range upTo(d.receives) {
		d.offerRecv(r, history.Call{Len: 1})
		d.offerFailures(r)
		for m := range upTo(d.sends) {
			d.offerMessage(a, messageEntry(r, m, 1, 1))
		}
	}
}

// offerCancels lets B cancel some of its receives, once each, until they end.
func (d *driver) offerCancels(over func(l *log, r int) bool) {
	for _, r := range d.numbers("Cancels", 1, maxPosts) {
		d.add(move{
			label: label("cancel", r), story: fmt.Sprintf("B cancels receive %d.", r),
			call: &history.Call{Op: history.Cancel, Endpoint: b, Context: ofi.Context(r)},
			when: func(s *state) bool {
				return r <= int(s.posted) && !s.receive(r).marks.has(canceled) && !over(&s.log, r)
			},
			note: func(l *log) {
				l.receive(r).marks |= canceled
				l.receive(r).sendsAtCancel = l.sent
			},
		})
	}
}

// offerEvent lets an endpoint read an event, up to limit times.
func (d *driver) offerEvent(name ofi.Addr, event ofi.Event, limit uint8) {
	d.add(move{
		label: label("event", name, event.Kind), story: fmt.Sprintf("%s reads the %v event.", name, event.Kind),
		call: &history.Call{Op: history.Events, Endpoint: name, Events: []ofi.Event{event}}, fair: reading,
		when: func(s *state) bool { return s.endpoint(name).events[event.Kind] < limit },
		note: func(l *log) { l.endpoint(name).events[event.Kind]++ },
	}).and(alive(name))
}

func (d *driver) offerKill(name ofi.Addr) {
	d.add(move{
		label: label("kill", name), story: fmt.Sprintf("%s's process is killed.", name),
		call: &history.Call{Op: history.Crash, Endpoint: name}, when: alive(name),
		note: func(l *log) { l.depart(name) },
	})
}

func (d *driver) offerIdle() *move {
	return d.add(move{label: "idle", story: "Everyone polls until nothing moves.", call: &history.Call{Op: history.Idle}})
}

// witness demands a state in which holds is true, if the bounds are meant to allow one.
func (d *driver) witness(expected bool, name string, holds func(*state) bool) {
	if expected {
		d.sometimes[name] = holds
	}
}
