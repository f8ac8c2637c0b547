package history

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/validate"
	"github.com/ofispec/ofispec/ofi"
)

// History is a recorded run.
type History struct {
	// Profile is the profile that the header names, or "" if it names none.
	Profile ProfileName
	// Timed says that calls carry Start and End. Otherwise each call happens
	// after the one before.
	Timed bool
	Calls []Call

	// Provider and Version say what was recorded, such as "tcp" and "2.6". They are for display only.
	Provider, Version string
}

// Validate returns an [*Error] if h could not be the record of any run, with
// any provider, however faulty. Whether the run was legal is for a checker to say.
func (h *History) Validate() error {
	_, _, err := validate.History(h.internal())
	return public(err)
}

// Limits that hold for every history, in a file or in memory.
const (
	// MaxLen bounds every length, offset, queue size and credit count.
	MaxLen = calls.MaxLen
	// MaxEndpoints is a number of endpoints that every release accepts.
	//
	// Deprecated: It is not a limit. A history may open 65,536.
	MaxEndpoints = 256
)

// ProfileName names the reading of the contract by which a history is judged.
type ProfileName string

// The profiles.
const (
	Strict    ProfileName = "strict"
	Libfabric ProfileName = "libfabric"
)

// MsgID names the payload of one send. Zero means that it has no name.
type MsgID uint64

// Call is one line of a history: a call with its result, or an observation.
// Fields that its Op does not use are zero.
type Call struct {
	Op     Op
	Result ofi.Errno
	// Unreturned marks a call that never returned, and so has no Result or End.
	// It took effect at some time before its process died, or never.
	Unreturned bool

	Level             ofi.Level // a transfer: send, put, get or atomic
	Inject, Quiet     bool      // a transfer
	Multi, Persistent bool      // recv
	Try               bool      // close

	Endpoint ofi.Addr
	// Peer is the target of connect, a transfer, credits and wait, the source
	// filter of recv and peek, and the address of insert and remove.
	Peer    ofi.Addr
	Context ofi.Context          // any post, peek, discard, cancel, touch, stray
	Len     int                  // any post, register, look, store
	Msg     MsgID                // send, commit
	Tag     ofi.Optional[uint64] // send, recv, peek
	Ignore  uint64               // recv, peek
	Credits ofi.Credits          // the answer of credits; what wait waits for

	Config    *ofi.Config   // open; nil means DefaultConfig. Only its type and sizes are kept: Binding has the rest.
	Found     *ofi.Envelope // peek
	Entries   []Entry       // read
	Events    []ofi.Event   // events
	Recovered []MsgID       // recover

	// Start and End are nanoseconds on one clock, as a closed interval.
	Start, End int64
	// Line is the call's line in its file, from 1, or 0 if it has none.
	Line int
	// Thread and Note are for display only.
	Thread, Note string

	// The rest, and the ops after Idle, take version 2 of the format.

	// Function is the provider's function that was called, and Caller the application's that called it.
	// They are for display only.
	Function, Caller string
	Queue            string               // read, in place of Endpoint
	AV               string               // insert, remove
	Binding          *Binding             // open; nil is as good as the zero Binding
	Data             ofi.Optional[uint64] // the CQ data of a send or a put
	Index            ofi.Optional[uint64] // the place that a table gave to an insert
	More             bool                 // any post
	Reserve          bool                 // peek: it ties what it finds to Context
	Reserved         bool                 // recv: it takes what is tied to Context
	Discard          bool                 // peek: it ends what it finds
	Fence            bool                 // send, put, get, atomic
	// Domain stands in place of Endpoint, in a call on a region or a counter.
	Domain string
	// OneSided is never nil for the ops from Register on. A send or recv has it only to name its Region.
	OneSided *OneSided
}

// Entry is an entry as read, with what the recorder found in the buffer.
// Its Receipt is not recorded.
type Entry struct {
	ofi.Entry
	// Msg says whose bytes were found, or is 0 if the recorder could not tell.
	Msg MsgID
	// Corrupt says that the bytes were those of no send.
	Corrupt bool

	// NoKind says that the entry did not tell its Kind, as in [FormatContext].
	NoKind bool
	// Content is what a get brought, or nil.
	Content *Content
	// Endpoint is set only in the read of a Queue, and only if it is known.
	Endpoint ofi.Addr
}

// DefaultConfig returns the settings of an open line that gives none.
func DefaultConfig() ofi.Config { return calls.DefaultConfig() }

// Op is a kind of call or observation.
type Op uint8

// The calls and the observations.
const (
	Open Op = iota
	Connect
	Send
	Recv
	Read
	Events
	Peek
	Credits
	Wait
	Cancel
	Commit
	Finish
	Shutdown
	Close

	Crash   // the endpoint's process was killed
	Recover // what a successor found in its persistent buffers
	Touch   // the application wrote or freed a buffer
	Stray   // the provider wrote where it must not
	Idle    // every live endpoint was polled until nothing moved any more

	Discard // ends the message that a peek reserved
	Insert  // puts a peer into an address vector
	Remove  // takes it out

	Unfilled // the recorder saw no whole message in an outstanding receive

	Register
	Deregister
	Put
	Get
	Atomic
	Look  // the application read its own region
	Store // it wrote it
	Count // the reading of a counter
	CountWait
	CountAdd
	CountSet
)

func (op Op) String() string { return calls.Op(op).String() }
