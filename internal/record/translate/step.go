package translate

import (
	"strconv"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// A step is a line of the history, with its times still on its own clock, and with what the merge and the namer need to know of it.
type step struct {
	calls.Call
	// at is its place: the start of a call that can cause something, and just past the end of one that shows something.
	at             int64
	endpoint, peer *endpoint
	sent           envelope // of an accepted send
	posted         *receive // of an accepted receive
	arrivals       []*arrival
	// departures are the peers whose going would explain its errors. Nil stands for one that is not known.
	departures []*endpoint
	// excused says that it need wait no longer for any endpoint to open, connect or go.
	excused bool
}

// place returns the place of a record's steps.
func place(record hook.Record) int64 {
	c := record.Base()
	if c.Function.Polls() && c.Returned() {
		return c.End + 1
	}
	return c.Start
}

// An envelope is what is known of a message.
type envelope struct {
	known              facts
	tagged, flagged    bool // the second says that it has FI_REMOTE_CQ_DATA
	to, from           *endpoint
	tag, data, hash, n uint64
}

// facts is a set of the fields of an envelope. Its target is always known.
type facts uint8

const (
	factFrom facts = 1 << iota
	factTag
	factData
	factLen
	factHash

	allFacts = factFrom | factTag | factData | factLen | factHash
)

func (e envelope) knows(f facts) bool { return e.known&f == f }

// only returns e without its other facts, as a key for the messages that agree in these.
func (e envelope) only(f facts) envelope {
	key := envelope{known: f, to: e.to}
	if key.knows(factFrom) {
		key.from = e.from
	}
	if key.knows(factTag) {
		key.tagged, key.tag = e.tagged, e.tag
	}
	if key.knows(factData) {
		key.data = e.data
	}
	if key.knows(factLen) {
		key.n = e.n
	}
	if key.knows(factHash) {
		key.hash = e.hash
	}
	return key
}

// A receive is a posted one, or a peek.
type receive struct {
	filter
	start, end int64
	// arrivals are its entries that have been read from the log and not yet admitted.
	arrivals []*arrival
	ended    bool
}

// A filter says which messages fit a receive.
type filter struct {
	to, from    *endpoint
	tagged      bool
	tag, ignore uint64
}

// An arrival is a receive entry or the answer to a peek.
type arrival struct {
	// envelope has no target if it shows no message.
	envelope
	receive *receive // nil if it is not known
	// entry is that of a receive that succeeded.
	entry *calls.Entry
	// leaves says that the message goes on waiting, and claimed that a peek had reserved it.
	leaves, claimed  bool
	waited, admitted bool
}

// step starts the line for a call.
func (w *world) step(p *process, op calls.Op, e *endpoint, c *hook.Call) *step {
	s := &step{at: c.Start, endpoint: e, Call: calls.Call{
		Op: op, Endpoint: e.addr(), Start: c.Start, End: c.End, Unreturned: !c.Returned(), Result: errno(c.Err(), calls.Results),
		Function: c.Function.String(), Caller: w.symbols.Caller(c.Stack),
	}}
	if len(p.threads) > 1 {
		s.Thread = strconv.Itoa(c.Thread)
	}
	return s
}

// addr returns the name of an endpoint that may be nil.
func (e *endpoint) addr() ofi.Addr {
	if e == nil {
		return ""
	}
	return e.name
}

// size returns a length that a history can hold.
func size(n uint64) int { return int(min(n, calls.MaxLen)) }
