package contract

import (
	"iter"
	"slices"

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
				found := calls.Envelope{Source: send.Endpoint, Len: send.Len, Tag: ofi.Optional[uint64]{Value: send.Tag, Present: send.Is(calls.Tagged)},
					Data: send.CQData()}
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
		for _, errno := range call.Op.Refusals() {
			offer(func(a *calls.Action) { a.Result = errno })
		}
	}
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
	if bare.Kind = p.Call.Op.EntryKind(); p.Call.Op != calls.Recv {
		last := ofi.ErrTruncated
		if p.OneSided() {
			last = ofi.ErrDenied
		}
		for _, bare.Err = range [...]ofi.Errno{ofi.OK, ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO, last} {
			if p.Is(Outstanding) {
				add(bare)
			}
		}
		return entries
	}
	for m := range s.Held(h) {
		add(s.Delivery(m))
	}
	for _, bare.Err = range [...]ofi.Errno{ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO} {
		add(bare)
	}
	if p.Multi() {
		bare.Kind, bare.Err = ofi.EntryRelease, ofi.OK
		entries = append(entries, bare)
	}
	return entries
}

// Notices appends those that an endpoint might read now or after hidden steps, and that use up no receive.
func (s *State) Notices(entries []calls.Action, at calls.Name) []calls.Action {
	for h := range s.Inbox(at) {
		if m := s.Post(h); m.AwaitsNotice() && m.Is(direct) {
			entries = append(entries, s.Delivery(h))
		}
	}
	return entries
}

// Delivery returns the notice of a put, or the entry of a message that has claimed a receive, at the lowest offset that it can have.
func (s *State) Delivery(message Handle) calls.Action {
	return s.DeliveryIn(s.Post(message), s.Post(s.Post(message).Holder))
}

// DeliveryIn is [State.Delivery] for a receive that m has claimed, or a plain one that it may.
func (s *State) DeliveryIn(m, r *Post) calls.Action {
	if m.OneSided() {
		return noticeOf(m, r)
	}
	send := m.Call
	entry := calls.Action{
		Op: calls.Read, Endpoint: m.At, Kind: ofi.EntryRecv, Context: r.Call.Context, Flags: calls.Answered | send.Flags&(calls.Tagged|calls.HasData),
		Data: send.Data, Len: send.Len, Peer: send.Endpoint, Tag: send.Tag, Msg: send.Msg,
	}
	if r.Multi() {
		entry.Offset, entry.Flags = s.Offset(m), entry.Flags|calls.HasOffset
	}
	if room := r.Call.Len - entry.Offset; send.Len > room {
		entry.Err, entry.Len, entry.Overflow = ofi.ErrTruncated, room, send.Len-room
	}
	return entry
}

// Posts yields an endpoint's unfinished sends, and then its receives.
func (s *State) Posts(at calls.Name) iter.Seq[Handle] {
	return slices.Values(slices.AppendSeq(slices.Collect(s.Outbox(at)), s.Receives(at)))
}

// Answers returns the call once for each result that breaks no rule on the provider as things stand.
// It leaves out the errors that belong to no post.
func (s *State) Answers(call calls.Action) []calls.Action {
	candidates := slices.Collect(s.Results(call))
	if call.Op == calls.Read {
		var entries []calls.Action
		for e := range s.Readers(&call) {
			for h := range s.Posts(e.Name) {
				entries = s.Entries(entries, h)
			}
			entries = s.Notices(entries, e.Name)
		}
		for i := range entries {
			entries[i].Object = call.Object
		}
		candidates = slices.Insert(candidates, 1, entries...)
	}
	var answers AnswerSet
	for i := range candidates {
		for about := range s.Subjects(&candidates[i]) {
			if s.Judge(&candidates[i], about)&^Misuses == 0 && !s.Unowned(&candidates[i], about) {
				answers.Add(&candidates[i])
				break
			}
		}
	}
	return answers.List
}

// AnswerSet collects the different results of one call.
type AnswerSet struct {
	List []calls.Action
	has  map[answer]bool
}

// answer is a result that can be compared.
type answer struct {
	calls.Action
	credits ofi.Credits
	found   calls.Envelope
}

func answerOf(a *calls.Action) answer {
	key := answer{Action: *a}
	if a.Extra != nil {
		key.Extra, key.credits, key.found = nil, a.Extra.Credits, a.Extra.Found
	}
	return key
}

// Has reports whether the set holds a result.
func (set *AnswerSet) Has(a *calls.Action) bool { return set.has[answerOf(a)] }

// Add puts a result last, if it is new.
func (set *AnswerSet) Add(a *calls.Action) {
	if set.has == nil {
		set.has = map[answer]bool{}
	}
	if !set.Has(a) {
		set.has[answerOf(a)], set.List = true, append(set.List, *a)
	}
}
