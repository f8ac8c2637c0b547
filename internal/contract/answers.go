package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Results yields the call, which has no result yet, once for each that is worth
// putting to the guards, apart from entries. They are in their fullest form.
func (s *State) Results(call calls.Action) iter.Seq[calls.Action] {
	return func(yield func(calls.Action) bool) {
		going := true
		offer := func(change func(*calls.Action)) {
			a := call
			change(&a)
			going = going && yield(a)
		}
		switch e := s.Endpoint(call.Endpoint); call.Op {
		case calls.Peek:
			for h := range s.Waiting(e.Name) {
				send := s.Post(h).Call
				found := calls.Envelope{Source: send.Endpoint, Len: send.Len, Tag: ofi.Optional[uint64]{Value: send.Tag, Present: send.Is(calls.Tagged)}}
				offer(func(a *calls.Action) { a.Extra = &calls.Extra{Found: found} })
			}
		case calls.Credits:
			for n := range e.config.TxSize + 1 {
				offer(func(a *calls.Action) { a.Extra = &calls.Extra{Credits: ofi.Credits{Tx: ofi.Some(n)}} })
			}
			for n := range e.config.RxSize + 1 {
				offer(func(a *calls.Action) { a.Extra = &calls.Extra{Credits: ofi.Credits{Rx: ofi.Some(n)}} })
			}
		case calls.Events:
			offer(func(*calls.Action) {})
			event := func(kind ofi.EventKind, peer calls.Name) {
				offer(func(a *calls.Action) { a.Event, a.Peer, a.Flags = kind, peer, calls.Answered })
			}
			event(ofi.EventShutdown, calls.Nobody)
			event(ofi.EventEnd, calls.Nobody)
			for peer := range s.Endpoints() {
				event(ofi.EventError, peer.Name)
			}
		default:
			offer(func(*calls.Action) {})
		}
		for _, errno := range refusalsOf(call.Op) {
			offer(func(a *calls.Action) { a.Result = errno })
		}
	}
}

func refusalsOf(op calls.Op) []ofi.Errno {
	switch {
	case op.Observed() || op == calls.Open:
		return nil
	case op == calls.Read || op == calls.Events:
		return []ofi.Errno{ofi.ErrClosed, ofi.ErrUnsupported, ofi.ErrTimeout} // again only spells "nothing" another way
	}
	return []ofi.Errno{ofi.ErrAgain, ofi.ErrClosed, ofi.ErrInvalid, ofi.ErrUnsupported, ofi.ErrPeerGone, ofi.ErrTimeout, ofi.ErrPendingSends}
}

// Entries appends the entries that a post might give now or after hidden steps
// of its own: its success, its errors, and one for each message that it holds.
func (s *State) Entries(entries []calls.Action, h Handle) []calls.Action {
	p := s.Post(h)
	bare := calls.Action{Op: calls.Read, Endpoint: p.From(), Context: p.Call.Context, Flags: calls.Answered}
	add := func(entry calls.Action) {
		if entries = append(entries, entry); p.Multi() {
			entry.Flags |= calls.Release
			entries = append(entries, entry)
		}
	}
	if p.Call.Op == calls.Send {
		for _, bare.Err = range [...]ofi.Errno{ofi.OK, ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO, ofi.ErrTruncated} {
			if p.Is(Outstanding) {
				add(bare)
			}
		}
		return entries
	}
	for m := range s.Held(h) {
		add(s.Delivery(m))
	}
	bare.Kind = ofi.EntryRecv
	for _, bare.Err = range [...]ofi.Errno{ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO} {
		add(bare)
	}
	if p.Multi() {
		bare.Kind, bare.Err = ofi.EntryRelease, ofi.OK
		entries = append(entries, bare)
	}
	return entries
}

// Delivery returns the entry of a message that has claimed a receive, at the lowest offset that it can have.
func (s *State) Delivery(message Handle) calls.Action {
	m := s.Post(message)
	send, r := m.Call, s.Post(m.Holder)
	entry := calls.Action{
		Op: calls.Read, Endpoint: m.At, Kind: ofi.EntryRecv, Context: r.Call.Context, Flags: calls.Answered | send.Flags&calls.Tagged,
		Len: send.Len, Peer: send.Endpoint, Tag: send.Tag, Msg: send.Msg,
	}
	if r.Multi() {
		entry.Offset, entry.Flags = s.Offset(m), entry.Flags|calls.HasOffset
	}
	if room := r.Call.Len - entry.Offset; send.Len > room {
		entry.Err, entry.Len, entry.Overflow = ofi.ErrTruncated, room, send.Len-room
	}
	return entry
}
