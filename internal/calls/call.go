package calls

import (
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// History, Call and Entry are the types of package history, field for field, for
// the code that lies below it. Their meaning is documented there. The layouts
// must stay equal, since a pointer to one is read as a pointer to the other.
type (
	// History is a recorded run.
	History struct {
		Profile string
		Timed   bool
		Calls   []Call

		Provider, Version string
	}

	// Call is one line of a history.
	Call struct {
		Op         Op
		Result     ofi.Errno
		Unreturned bool

		Level             ofi.Level
		Inject, Quiet     bool
		Multi, Persistent bool
		Try               bool

		Endpoint ofi.Addr
		Peer     ofi.Addr
		Context  ofi.Context
		Len      int
		Msg      MsgID
		Tag      ofi.Optional[uint64]
		Ignore   uint64
		Credits  ofi.Credits

		Config    *ofi.Config
		Found     *ofi.Envelope
		Entries   []Entry
		Events    []ofi.Event
		Recovered []MsgID

		Start, End   int64
		Line         int
		Thread, Note string

		Function, Caller                 string
		Queue, AV                        string
		Binding                          *Binding
		Data, Index                      ofi.Optional[uint64]
		More, Reserve, Reserved, Discard bool
		Fence                            bool
		Domain                           string
		OneSided                         *OneSided
	}

	// Entry is an entry as read, with what the recorder found in the buffer.
	Entry struct {
		ofi.Entry
		Msg     MsgID
		Corrupt bool

		NoKind   bool
		Content  *Content
		Endpoint ofi.Addr
	}
)

// Header is what a file says of itself.
type Header struct{ Profile, Provider, Version string }

// Header returns what the first line of h's file says.
func (h *History) Header() Header { return Header{h.Profile, h.Provider, h.Version} }

// History returns a history with this header and no calls.
func (h Header) History(timed bool) *History {
	return &History{Profile: h.Profile, Provider: h.Provider, Version: h.Version, Timed: timed}
}

// Limits that hold for every history, in a file or in memory.
const (
	MaxEndpoints = 1 << 16
	MaxNameBytes = 256
	MaxLen       = 1 << 40
	// MaxTime leaves a checker room above the last time, for "never".
	MaxTime = 1<<62 - 1
)

// Profiles are the names that a header may give.
var Profiles = []string{"strict", "libfabric"}

// DefaultConfig returns the settings of an open line that gives none.
func DefaultConfig() ofi.Config { return ofi.Config{TxSize: 64, RxSize: 64, InjectSize: 64} }

// Refused says that the call returned, and had no effect.
func (c *Call) Refused() bool { return !c.Op.TakesEffect(c.Result) }

// Second reports whether c needs version 2 of the format.
func (c *Call) Second() bool {
	return c.Op.Second() || c.Function != "" || c.Caller != "" || c.Queue != "" || c.Binding != nil || c.Data.Present ||
		c.More || c.Reserve || c.Reserved || c.Discard || c.Op == Peek && c.Context != 0 ||
		c.Fence || c.OneSided != nil || c.Found != nil && c.Found.Data.Present ||
		slices.ContainsFunc(c.Entries, func(e Entry) bool {
			return e.NoKind || e.Data.Present || e.Endpoint != "" || e.Kind > ofi.EntryRelease || e.Err == ofi.ErrDenied
		})
}
