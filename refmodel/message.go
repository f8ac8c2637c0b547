package refmodel

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// stage is how far a message has come.
type stage uint8

const (
	posted stage = iota
	copied
	arrived
	processed
	matched
	placed
	seen
	committed
)

func (st stage) String() string {
	return [...]string{"posted", "copied", "arrived", "processed", "matched", "placed", "seen", "committed"}[st]
}

// post is what sends and receives have in common.
type post struct {
	context ofi.Context
	length  int
	line    int32
	fate    int32 // index into hint.Hints.Fates, or 0
}

// message is an accepted send, for as long as either end still cares about it.
type message struct {
	post
	from ofi.Addr
	id   history.MsgID
	tag  ofi.Optional[uint64]

	holder        uint32      // serial of the receive that it claimed, until its entry there is read
	holderContext ofi.Context // that receive's context, while the bytes must persist
	slot          uint32      // its slice's number in a multi-receive buffer
	turn          uint32      // orders the claims of one sender

	level ofi.Level
	stage stage
	flags messageFlags
}

type messageFlags uint16

const (
	injected    messageFlags = 1 << iota
	quiet                    // gives no entry on success
	outstanding              // the sender has not read its final entry
	succeeded                // that entry was a success
	mustFail                 // that entry can only be an error
	canceled                 // cancel hit it
	losable                  // and did so while its receiver lived
	lost
	truncated
	tainted     // the application wrote its buffer in flight
	shadowed    // a later post has the same context
	durable     // it is whole in a persistent buffer
	idled       // it was waiting at an idle
	forgettable // no later call names it
	missing     // a recovery did not find it
	pardoned    // a breach about it was excused, so it is owed nothing
)

func (m *message) is(flags messageFlags) bool { return m.flags&flags != 0 }

// waiting reports whether m has yet to claim a receive.
func (m *message) waiting() bool {
	return m.holder == 0 && m.stage < matched && !m.is(lost)
}

// awaitsEntry reports whether the sender can still read an entry under m's context.
func (m *message) awaitsEntry() bool { return m.flags&(outstanding|quiet) == outstanding }

// handBack returns the source buffer. Whatever the provider still delivers, it
// must have read by now.
func (m *message) handBack() {
	m.stage = max(m.stage, copied)
	m.flags &^= outstanding | mustFail | shadowed
}

type receiveStatus uint8

const (
	accepting receiveStatus = iota
	taken                   // a plain receive that a message has claimed
	retired                 // a multi-receive buffer that takes no more
	withdrawn               // canceled or flushed, with an error entry to give
	released                // released too early, and excused
)

// receive is an accepted receive whose final entry is unread.
type receive struct {
	post
	filter ofi.Filter
	layout *layout // nil unless multi-receive
	serial uint32
	status receiveStatus
	receiveFlags
}

type receiveFlags struct {
	persistent, canceled, tainted, shadowed, pardoned bool
	failed                                            bool // a multi-receive buffer has given its one error entry
}

// fits reports whether the filter selects m.
func fits(m *message, f *ofi.Filter) bool {
	return m.tag.Present == f.Tag.Present &&
		(!m.tag.Present || (m.tag.Value^f.Tag.Value)&^f.Ignore == 0) &&
		(f.From == "" || f.From == m.from)
}

func (r *receive) accepts(m *message) bool { return r.status == accepting && fits(m, &r.filter) }

// olderReceive returns the first receive before index r that m would take instead, or -1.
func (e *endpoint) olderReceive(m *message, r int) int {
	for i, older := range e.receives[:r] {
		if older.accepts(m) && !older.pardoned {
			return i
		}
	}
	return -1
}

// earlierMessage returns the first waiting message that fits f and that the
// sender of message i posted before it, or -1.
func (e *endpoint) earlierMessage(i int, f *ofi.Filter) int {
	first := -1
	for k := i - 1; k >= 0 && e.inbox[k].from == e.inbox[i].from; k-- {
		if m := e.inbox[k]; m.waiting() && !m.is(pardoned) && fits(m, f) {
			first = k
		}
	}
	return first
}

// nextReceive returns the receive that waiting message i would claim now, or -1.
func (e *endpoint) nextReceive(i int) int {
	for r, candidate := range e.receives {
		if candidate.accepts(e.inbox[i]) {
			if e.earlierMessage(i, &candidate.filter) >= 0 {
				return -1
			}
			return r
		}
	}
	return -1
}
