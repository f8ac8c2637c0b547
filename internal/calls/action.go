// Package calls is the core's vocabulary: the table of ops, and the compact
// form in which the contract and the checker see a history.
package calls

import (
	"math"

	"github.com/ofispec/ofispec/ofi"
)

// Never is the End of a call that did not return.
const Never = math.MaxInt64

// MsgID names the payload of one send. Zero means that it has no name.
type MsgID uint64

// Action is what takes effect at one instant: one entry of a read, one event,
// or else a whole call. An entry or event uses the fields of the same meaning.
// Nothing changes an Action once the contract has seen it.
type Action struct {
	// Start and End are a closed interval. In an untimed history both are the call's position.
	Start, End int64
	Line       int

	Context     ofi.Context
	Msg         MsgID
	Tag, Ignore uint64 // zero unless Tagged
	// Data is the CQ data of a send, a put or an entry, or the index of an insert. It is zero unless HasData.
	Data uint64
	Len  int
	// Offset and Overflow are an entry's.
	Offset, Overflow int
	// Extra is nil but for open, credits, wait, recover, and a peek that found something.
	Extra *Extra
	// OneSided is the call's, or that of an entry which brought bytes or a word.
	OneSided *OneSided

	Endpoint Name
	// Peer is a call's target or source filter, an entry's source, or an event's peer.
	Peer Name
	// Object is the queue that a read names, the address vector of an insert or remove,
	// or the domain that a call on a region or counter names in place of an endpoint.
	Object Name
	// Part is the index of the entry or event in its call.
	Part int32

	Flags  Flags
	Op     Op
	Result ofi.Errno
	Level  ofi.Level
	Kind   ofi.EntryKind
	Err    ofi.Errno // of an entry
	Event  ofi.EventKind
}

// Flags are the yes-or-no fields of an [Action].
type Flags uint32

// The flags.
const (
	Unreturned Flags = 1 << iota
	Tagged
	Inject
	Quiet
	Multi
	Persistent
	Try
	Answered // a read or events action that holds an entry or event
	HasOffset
	Release
	Corrupt
	// Forgettable marks a send whose message no commit or recover names.
	Forgettable
	// Hung and Died mark a crash that was the provider's doing: a call never
	// returned and the process was killed for it, or the process died by itself.
	Hung
	Died
	// Overslept marks a timeout that a test run wrote for a blocking read which slept through an entry.
	Overslept
	HasData
	More
	Reserves // a peek that ties what it finds to its context
	Discards // a peek that ends what it finds
	Reserved // a receive of what such a peek tied
	// AnyEndpoint and AnyKind mark an entry that does not tell its Endpoint or its Kind.
	// Whoever judges it fills those in, in a copy.
	AnyEndpoint
	AnyKind
	Fence
)

// Extra holds the fields that few actions have.
type Extra struct {
	Config    ofi.Config
	Bound     *Bound // nil for an open that has no binding
	Credits   ofi.Credits
	Found     Envelope
	Recovered []MsgID
}

// Envelope is what a peek found.
type Envelope struct {
	Source    Name
	Len       int
	Tag, Data ofi.Optional[uint64]
}

// Is reports whether a has any of the flags.
func (a *Action) Is(flags Flags) bool { return a.Flags&flags != 0 }

// IsPost reports whether a is a post that took effect, or may have.
func (a *Action) IsPost() bool { return a.Op.Posts() && a.Result == ofi.OK }

// IsEntry reports whether a is the reading of an entry.
func (a *Action) IsEntry() bool { return a.Op == Read && a.Is(Answered) }

// Delivers reports whether a is an entry that stands for bytes that were placed.
func (a *Action) Delivers() bool {
	return a.IsEntry() && a.Kind == ofi.EntryRecv && (a.Err == ofi.OK || a.Err == ofi.ErrTruncated)
}

// Kinds returns the kinds that entry a can have. In one that does not tell, that of a send stands for any transfer's.
func (a *Action) Kinds() []ofi.EntryKind {
	if a.Is(AnyKind) {
		return []ofi.EntryKind{ofi.EntrySend, ofi.EntryRecv, ofi.EntryNotice}
	}
	return []ofi.EntryKind{a.Kind}
}

// Releases reports whether entry a hands back a multi-receive buffer.
func (a *Action) Releases() bool { return a.Is(Release) || a.Kind == ofi.EntryRelease }

// Takes reports whether a is a peek that keeps the message it finds from every other.
func (a *Action) Takes() bool { return a.Op == Peek && a.Is(Reserves|Discards) && a.Result == ofi.OK }

// Found returns what a peek found, which is zero if it found nothing.
func (a *Action) Found() Envelope {
	if a.Extra == nil {
		return Envelope{}
	}
	return a.Extra.Found
}

// CQData returns the data of a send or an entry.
func (a *Action) CQData() ofi.Optional[uint64] {
	return ofi.Optional[uint64]{Value: a.Data, Present: a.Is(HasData)}
}

func (a *Action) setData(data ofi.Optional[uint64]) {
	if data.Present {
		a.Data, a.Flags = data.Value, a.Flags|HasData
	}
}

// Fits reports whether the filter of a receive or peek selects the message of this send.
// The notice of a put fits only a plain receive.
func (a *Action) Fits(filter *Action) bool {
	return (a.Flags^filter.Flags)&Tagged == 0 && (a.Tag^filter.Tag)&^filter.Ignore == 0 &&
		(filter.Peer == Nobody || filter.Peer == a.Endpoint) && (a.Op != Put || filter.Op == Recv && !filter.Is(Multi))
}
