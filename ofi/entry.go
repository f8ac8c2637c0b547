package ofi

// EntryKind says what sort of post an entry belongs to.
type EntryKind uint8

// The kinds of entry.
const (
	EntrySend    EntryKind = iota
	EntryRecv              // a receive, or one slice of a multi-receive buffer
	EntryRelease           // the release of a multi-receive buffer, with no message
	EntryPut
	EntryGet
	EntryAtomic
	EntryNotice // a peer's put with Data has landed here; it has no context
)

// Receipt is a provider's token for a received message, for [Endpoint.Commit].
// Zero is never a valid receipt.
type Receipt uint64

// Entry reports the outcome of a post. A failure carries all its details in
// the same entry, so no state passes between two calls.
type Entry struct {
	Kind EntryKind
	// Err is [OK], [ErrTruncated], [ErrCanceled], [ErrPeerGone], [ErrDenied] or [ErrIO].
	// Compare it with OK: as an error value, even OK is not nil.
	Err Errno
	// Release says that this entry also hands back its multi-receive buffer.
	Release bool
	Context Context
	// Len is the number of bytes kept, and Overflow the number lost to truncation.
	Len, Overflow int
	// Offset is where the message starts in a multi-receive buffer.
	Offset Optional[int]
	// Source is the sender. In the libfabric profile any entry may leave it out.
	Source  Addr
	Tag     Optional[uint64]
	Receipt Receipt
	// Data is what came with a message or a notice, and Old what an atomic fetched.
	Data, Old Optional[uint64]
}

// Releases reports whether the entry hands back a multi-receive buffer, in either of the two forms.
func (e Entry) Releases() bool { return e.Release || e.Kind == EntryRelease }

// EventKind says what an event reports.
type EventKind uint8

// The kinds of event.
const (
	EventShutdown EventKind = iota // the connection broke; messages may be lost
	EventEnd                       // the peer finished, and all its messages are placed
	EventError                     // sends to Peer that had already ended may be lost
)

// Event reports something that belongs to no outstanding post.
type Event struct {
	Kind EventKind
	Peer Addr
}
