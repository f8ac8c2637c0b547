package calls

import "github.com/ofispec/ofispec/ofi"

// History, Call and Entry are the types of package history, field for field, for
// the code that lies below it. Their meaning is documented there. The layouts
// must stay equal, since a pointer to one is read as a pointer to the other.
type (
	// History is a recorded run.
	History struct {
		Profile string
		Timed   bool
		Calls   []Call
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
	}

	// Entry is an entry as read, with what the recorder found in the buffer.
	Entry struct {
		ofi.Entry
		Msg     MsgID
		Corrupt bool
	}
)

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
