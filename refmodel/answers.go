package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Answers returns the call once for each result that [State.Apply] accepts now.
// The call's own result is ignored.
//
// Answers are in their fullest form. A read returns one entry or none, with
// every field that a provider can give; a truncation keeps all that fits; a
// credits call answers for one queue, up to its size.
func (s State) Answers(call history.Call) []history.Call {
	return s.answers(call, false, func(c *history.Call) bool {
		j := judge{Action: Action{Call: c}, lenient: true}
		j.apply(s)
		return len(j.next) > 0
	})
}

// answers returns the candidate results that legal accepts. With ahead, they
// include results that need hidden steps first.
func (s State) answers(call history.Call, ahead bool, legal func(*history.Call) bool) []history.Call {
	call.Result, call.Unreturned, call.Entries, call.Events, call.Found = ofi.OK, false, nil, nil, nil
	var found []history.Call
	try := func(change func(*history.Call)) {
		c := call
		if change(&c); legal(&c) {
			found = append(found, c)
		}
	}
	e := s.named(call.Endpoint)
	switch call.Op {
	case history.Peek:
		for _, envelope := range e.envelopes() {
			try(func(c *history.Call) { c.Found = &envelope })
		}
	case history.Credits:
		for n := range e.config.TxSize + 1 {
			try(func(c *history.Call) { c.Credits = ofi.Credits{Tx: ofi.Some(n)} })
		}
		for n := range e.config.RxSize + 1 {
			try(func(c *history.Call) { c.Credits = ofi.Credits{Rx: ofi.Some(n)} })
		}
	default:
		try(func(*history.Call) {})
	}
	switch call.Op {
	case history.Read:
		for _, entry := range s.entries(e, ahead) {
			try(func(c *history.Call) { c.Entries = []history.Entry{entry} })
		}
	case history.Events:
		for _, event := range s.events() {
			try(func(c *history.Call) { c.Events = []ofi.Event{event} })
		}
	}
	for _, errno := range refusalsOf(call.Op) {
		try(func(c *history.Call) { c.Result = errno })
	}
	return found
}

func refusalsOf(op history.Op) []ofi.Errno {
	switch {
	case op >= history.Crash || op == history.Open:
		return nil
	case op == history.Read || op == history.Events:
		return []ofi.Errno{ofi.ErrClosed, ofi.ErrUnsupported, ofi.ErrTimeout} // again only spells "nothing" another way
	}
	return []ofi.Errno{ofi.ErrAgain, ofi.ErrClosed, ofi.ErrInvalid, ofi.ErrUnsupported, ofi.ErrPeerGone,
		ofi.ErrTimeout, ofi.ErrPendingSends}
}

func (e *endpoint) envelopes() []ofi.Envelope {
	var envelopes []ofi.Envelope
	for _, m := range e.inbox {
		if envelope := (ofi.Envelope{Source: m.from, Len: m.length, Tag: m.tag}); m.waiting() {
			envelopes = appendNew(envelopes, envelope)
		}
	}
	return envelopes
}

func (s State) events() []ofi.Event {
	events := []ofi.Event{{Kind: ofi.EventShutdown}, {Kind: ofi.EventEnd}}
	for _, peer := range s.endpoints {
		events = append(events, ofi.Event{Kind: ofi.EventError, Peer: peer.name})
	}
	return events
}

func appendNew[T comparable](list []T, v T) []T {
	if slices.Contains(list, v) {
		return list
	}
	return append(list, v)
}

// entries returns the entries that e might read.
func (s State) entries(e *endpoint, ahead bool) []history.Entry {
	var entries []history.Entry
	add := func(entry ofi.Entry, id history.MsgID) {
		entries = appendNew(entries, history.Entry{Entry: entry, Msg: id})
	}
	failures := []ofi.Errno{ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO}
	for p, m := range s.sentBy(e.name) {
		if !m.is(outstanding) {
			continue
		}
		add(ofi.Entry{Kind: ofi.EntrySend, Context: m.context}, 0)
		if ahead || s.hasCause(e, s.endpoints[p.at], m) {
			for _, errno := range append(failures, ofi.ErrTruncated) {
				add(ofi.Entry{Kind: ofi.EntrySend, Context: m.context, Err: errno}, 0)
			}
		}
	}
	for _, r := range e.receives {
		addBoth := func(entry ofi.Entry, id history.MsgID) {
			add(entry, id)
			if entry.Release = true; r.layout != nil {
				add(entry, id)
			}
		}
		mayFail := ahead || s.mayEndInError(e, r)
		for _, m := range e.inbox {
			mayFail = mayFail || m.holder == r.serial && m.is(lost)
			if m.holder == r.serial && (ahead || m.stage == placed) || ahead && m.waiting() && r.accepts(m) {
				addBoth(s.entryFor(m, r), m.id)
			}
		}
		for _, errno := range failures {
			if mayFail {
				addBoth(ofi.Entry{Kind: ofi.EntryRecv, Context: r.context, Err: errno}, 0)
			}
		}
		if r.layout != nil {
			add(ofi.Entry{Kind: ofi.EntryRelease, Context: r.context}, 0)
		}
	}
	return entries
}

// entryFor returns the entry of m in r, at the lowest offset that it can have.
func (s State) entryFor(m *message, r *receive) ofi.Entry {
	entry := ofi.Entry{Kind: ofi.EntryRecv, Context: r.context, Len: m.length, Source: m.from, Tag: m.tag}
	room := r.length
	if r.layout != nil {
		offset := r.layout.end(s.profile.MaxGap).lo
		if m.holder == r.serial {
			offset = r.offsetOf(m)
		}
		entry.Offset, room = ofi.Some(offset), room-offset
	}
	if m.length > room {
		entry.Err, entry.Len, entry.Overflow = ofi.ErrTruncated, room, m.length-room
	}
	return entry
}
