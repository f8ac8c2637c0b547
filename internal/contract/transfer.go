package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
	"github.com/ofispec/ofispec/ofi"
)

// Stage is how far a message has come.
type Stage uint8

// The stages.
const (
	Posted Stage = iota
	Copied
	Arrived
	Processed
	Matched
	Placed
	Seen
	Committed

	// Landed is as far as a one-sided transfer comes by itself.
	Landed = Processed
)

func (st Stage) String() string {
	return [...]string{"posted", "copied", "arrived", "processed", "matched", "placed", "seen", "committed"}[st]
}

// Status is what a receive is doing.
type Status uint8

// The statuses.
const (
	Accepting Status = iota
	Taken            // a plain receive that a message has claimed
	Retired          // a multi-receive buffer that takes no more
	Withdrawn        // canceled or flushed, with an error entry to give
	released         // a buffer that was released too early
)

// Post is an accepted transfer or receive, for as long as anyone can ask about it.
// One record serves both ends of a message.
type Post struct {
	// Call is the action that made it.
	Call *calls.Action
	// Note belongs to whoever drives the state. See [State.Annotate].
	Note any

	serial        uint64
	holderContext ofi.Context // that a message is reserved under, or of the persistent buffer that it lies in

	// At is the receiving endpoint.
	At calls.Name
	// Holder is the receive that a message has claimed, until its entry there is read.
	Holder Handle
	// slice is a message's slice, or a buffer's last. unread is a buffer's first whose entry is unread.
	slice, unread Handle
	lists         store.Membership

	Stage  Stage
	Status Status
	barred partSet
	flags  Flags
}

// partSet holds a bit for each of the first parts of a transfer. Any more are taken to be permitted.
type partSet uint16

// Flags are the facts about a post that come and go.
type Flags uint64

// The flags.
const (
	Outstanding Flags = 1 << iota // the sender has not read its final entry
	Truncated
	Lost
	Canceled   // cancel hit it
	MustFail   // the send's entry can only be an error
	succeeded  // that entry was a success
	quiet      // the send has given no entry, and will give none on success
	shadowed   // a later post has the same context
	idled      // it was waiting at an idle
	inFront    // it may be the one that held up its sender's others at an idle; see front.go
	durable    // a persistent buffer, or a message that is whole in one
	losable    // cancel hit it while its receiver lived
	stranded   // its sender went before its lingering receiver
	overtaken  // the end event has passed it
	tainted    // the application wrote its buffer while it was lent
	missing    // a recovery did not find it
	failed     // a buffer has given its one error entry
	stretched  // a buffer's release relies on gaps between its slices
	Reserved   // a peek has tied the message to a context
	unqueued   // and so its entry has no place among those of its sender
	Undefined  // it has lost its address or has no reservation, and may end in any way, or never
	sourceless // its receiver may have no address for its sender
	Expected   // a receive may have been ready for it; see ready.go
	Rejected   // it was too long for its receive, and fails at its sender
	flushed    // its endpoint has shut down since it was posted; see flush.go
	overrun    // a buffer has truncated a message
	direct     // it needs no receive
	Deniable   // see State.Deniable
	Denied     // and so lost
	Harmed     // another's denial may have it fail, be lost, or give no entry; see denial.go
	harmedLate // that denial came after its lingering receiver went, and so cannot have it lost there
	harming    // it is such a denial, until its error is read
	told       // an error event has answered for its denial

	// The rest are set only after a rule was broken, so that one fault is one finding.

	Bypassed // it was passed over out of order, and holds up nothing any more
	Forgiven // it is owed nothing
	jumbled  // a buffer's offsets have contradicted each other, and are no longer checked
)

// Post returns a post, to read. The pointer is good until the next post is made.
func (s *State) Post(h Handle) *Post { return s.posts.At(h) }

// Annotate sets the Note of a post that was just made.
func (s *State) Annotate(h Handle, note any) { s.posts.At(h).Note = note }

// Pardon has a post hold up nothing and be owed nothing, and lets a buffer's slices lie anywhere.
func (s *State) Pardon(h Handle) { s.set(h, Bypassed|Forgiven|jumbled) }

func (s *State) set(h Handle, flags Flags) { s.posts.Edit(h).flags |= flags }

// Is reports whether p has any of the flags.
func (p *Post) Is(flags Flags) bool { return p.flags&flags != 0 }

// From returns the endpoint that made the post.
func (p *Post) From() calls.Name { return p.Call.Endpoint }

// Multi reports whether p is a multi-receive buffer.
func (p *Post) Multi() bool { return p.Call.Is(calls.Multi) }

// Waiting reports whether message m has yet to claim a receive.
func (p *Post) Waiting() bool {
	return p.Holder == 0 && p.Stage < Matched && !p.Is(Lost|Reserved|direct)
}

// AwaitsEntry reports whether the sender can still read an entry under the message's context.
func (p *Post) AwaitsEntry() bool { return p.flags&(Outstanding|quiet) == Outstanding }

// Accepts reports whether receive p would take message m if it were its turn.
func (p *Post) Accepts(m *Post) bool { return p.Status == Accepting && m.Call.Fits(p.Call) }

// Before reports whether p was posted before q.
func (p *Post) Before(q *Post) bool { return p.serial < q.serial }

// Inbox yields the unfinished transfers to an endpoint, oldest first.
func (s *State) Inbox(at calls.Name) iter.Seq[Handle] { return s.lists.All(key(inboxList, at, 0, 0)) }

// Outbox yields the unfinished transfers from an endpoint, oldest first.
func (s *State) Outbox(from calls.Name) iter.Seq[Handle] {
	return s.lists.All(key(outboxList, from, 0, 0))
}

// Receives yields an endpoint's outstanding receives, oldest first.
func (s *State) Receives(at calls.Name) iter.Seq[Handle] {
	return s.lists.All(key(receiveList, at, 0, 0))
}

// SendsWith yields the outstanding sends that hold a context, or lend a buffer under it.
func (s *State) SendsWith(from calls.Name, context ofi.Context) iter.Seq[Handle] {
	return s.lists.All(key(sendContextList, from, 0, uint64(context)))
}

// ReceivesWith yields the outstanding receives that hold a context.
func (s *State) ReceivesWith(at calls.Name, context ofi.Context) iter.Seq[Handle] {
	return s.lists.All(key(recvContextList, at, 0, uint64(context)))
}

func held(r Handle) store.Key { return key(heldList, 0, 0, uint64(r)) }

// Held yields the messages that have claimed a receive and whose entries are unread.
func (s *State) Held(r Handle) iter.Seq[Handle] { return s.lists.All(held(r)) }

// first returns the first of the posts that is wanted, or zero.
func (s *State) first(posts iter.Seq[Handle], wanted func(*Post) bool) Handle {
	for h := range posts {
		if wanted(s.Post(h)) {
			return h
		}
	}
	return 0
}

// handBack returns a send's buffer. Whatever the provider still delivers, it must have read by now.
func (s *State) handBack(h Handle) {
	s.leave(h, sendContextList)
	m := s.Post(h)
	if m.AwaitsEntry() {
		s.editEndpoint(m.From()).awaited--
	}
	m.Stage = max(m.Stage, Copied)
	m.flags &^= Outstanding | MustFail | shadowed | overtaken | Expected | Rejected | flushed
}

// tidy forgets a message if neither end can still ask about it.
func (s *State) tidy(h Handle) {
	switch m := s.Post(h); {
	case m.Is(Outstanding|Reserved) || m.Holder != 0:
	case m.Stage >= Seen && !m.mustPersist(), m.Is(Lost) && !s.OwesLateError(m) && !s.owesDenialEvent(m):
		s.remove(h)
	}
}

func (s *State) tidyAll(messages iter.Seq[Handle]) {
	for h := range messages {
		s.tidy(h)
	}
}

// Holds reports whether a handle still names the post that an action made.
func (s *State) Holds(h Handle, post *calls.Action) bool {
	return h < s.posts.Limit() && s.Post(h).Call == post
}

// LastHeld returns the last of [State.Held], or zero.
func (s *State) LastHeld(r Handle) Handle { return s.lists.Last(held(r)) }

// Lends reports whether a touch under the context of send p would be a touch of its buffer.
func (p *Post) Lends() bool {
	return p.Is(Outstanding) && !p.Is(shadowed|Forgiven) && !p.Call.Is(calls.Inject) && (!p.Is(quiet) || p.Stage < Copied)
}
