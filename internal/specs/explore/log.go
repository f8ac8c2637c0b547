package explore

import (
	"encoding/binary"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// The largest bounds.
const (
	maxPosts  = 6
	maxLength = 16
)

// log is what an observer of all calls and hidden steps has seen. It holds the
// specs' history variables, and the Go model never reads it.
type log struct {
	sendLogs    [maxPosts]sendLog
	receiveLogs [maxPosts]receiveLog
	// got holds the moves by which B read its entries, in order.
	got []*move
	// did holds the further moves that a protocol's properties read, in order.
	did []*move
	// remote is nil in a protocol of messages.
	remote *remoteLog
	// broken holds each rule that a decided move broke.
	broken       contract.RuleSet
	sent, posted uint8 // how many sends and receives were accepted
	endpoints    [2]endpointLog
	notes        [noteCount]uint8
}

type stage uint8

const (
	posted stage = iota + 1
	copied
	arrived
	processed
	matched
	placed
	seen
	committed
)

type sendLog struct {
	post    *move
	stage   stage
	holder  uint8     // the receive that it claimed
	entries uint8     // how many its sender read
	outcome ofi.Errno // of the latest
	marks   marks
}

type receiveLog struct {
	length, filter uint8 // the filter is an index into filters
	marks          marks
	// sendsAtCancel is how many messages had been sent when it was canceled.
	sendsAtCancel uint8
}

type marks uint8

const (
	canceled marks = 1 << iota
	reused         // the application has written to its buffer, or posted it again
	lost
	cut      // it claimed too little room, or was rejected for its length
	late     // its source was read after being handed back
	missing  // B's successor did not find it
	answered // a thread has fetched the source of its error
	awaited  // at level delivery, a receive for it was posted beforehand
)

// A receive is canceled or reused as a send is, and has two marks of its own.
const (
	retired   marks = 4 << iota
	overtaken       // an error has brought its release out of turn
)

func (m marks) has(mark marks) bool { return m&mark != 0 }

type endpointLog struct {
	closing, gone, shut, finished bool
	closeResult                   ofi.Errno
	events                        [3]uint8 // how many it read, by kind
}

// A note is a small number that only one protocol keeps.
const (
	noteRefusal = iota // close: the reason, as an ofi.Errno; addresses: a removed peer's insert failed
	noteUnsettled
	noteHastyOK // shutdown: ok with a send outstanding and no break before
	noteHastyPending
	noteWaiter // credits: 0, 1 plus the account waited on, or waitDone
	noteLedger // and one more for each further account
	_
	_
	_
	noteMark // matching: how many messages were sent by the latest idle
	notePeekFilter
	notePeekMsg
	notePeekReceives
	notePeekMark
	noteSlot // shared error source: the message of the latest error read
	noteWrongSource
	noteIdled // queues: nothing was posted since the latest idle
	noteBatch // A's, and then B's and C's
	_
	_
	noteMissed // completion: B found a buffer empty that a success had vouched for
	noteFound  // close: a peek found a message after the close
	noteCaught // shutdown: how many posts A had made by its shutdown, and then B
	_
	noteDrained // A has since found its queue empty, and then B
	_
	noteLate
	noteBalks // credits: each account's run of groundless refusals
	_
	_
	_
	noteBalked // and the accounts that have had one since the latest idle, as bits
	noteCount
)

func (l *log) sends() []sendLog       { return l.sendLogs[:l.sent] }
func (l *log) receives() []receiveLog { return l.receiveLogs[:l.posted] }

// Messages and receives are numbered from 1, as in the specs.
func (l *log) send(m int) *sendLog       { return &l.sendLogs[m-1] }
func (l *log) receive(r int) *receiveLog { return &l.receiveLogs[r-1] }

// endpoint returns the log of A or B. C only ever sends or sits still.
func (l *log) endpoint(name ofi.Addr) *endpointLog { return &l.endpoints[name[0]-'A'] }

func (m *sendLog) call() *history.Call { return m.post.call }
func (m *sendLog) succeeded() bool     { return m.entries > 0 && m.outcome == ofi.OK }
func (m *sendLog) unanswered() bool    { return m.entries == 0 && !m.call().Quiet }
func (m *sendLog) rejected() bool      { return m.marks.has(cut) && m.holder == 0 }
func (m *sendLog) handedBack() bool    { return m.entries > 0 || m.call().Inject }

// entry returns the entry that a move reads.
func (m *move) entry() *history.Entry { return &m.call.Entries[0] }

// entries counts B's entries that satisfy is.
func (l *log) entries(is func(*history.Entry) bool) int {
	n := 0
	for _, m := range l.got {
		if is(m.entry()) {
			n++
		}
	}
	return n
}

// everyEntry reports whether all of B's entries satisfy is.
func (l *log) everyEntry(is func(*history.Entry) bool) bool { return l.entries(is) == len(l.got) }

// everyPair reports whether each entry of B's, with each later one, satisfies is.
func (l *log) everyPair(is func(earlier, later *history.Entry) bool) bool {
	for i, later := range l.got {
		for _, earlier := range l.got[:i] {
			if !is(earlier.entry(), later.entry()) {
				return false
			}
		}
	}
	return true
}

// countCalls counts the calls in did that satisfy is.
func (l *log) countCalls(is func(*history.Call) bool) int {
	n := 0
	for _, m := range l.did {
		if is(m.call) {
			n++
		}
	}
	return n
}

// countSends counts the accepted sends that satisfy is.
func (l *log) countSends(is func(*sendLog) bool) int {
	n := 0
	for i := range l.sends() {
		if is(&l.sendLogs[i]) {
			n++
		}
	}
	return n
}

func (l *log) everySend(is func(*sendLog) bool) bool { return l.countSends(is) == int(l.sent) }
func (l *log) someSend(is func(*sendLog) bool) bool  { return l.countSends(is) > 0 }

func (l *log) received(m history.MsgID) bool {
	return slices.ContainsFunc(l.got, func(read *move) bool { return read.entry().Msg == m })
}

func (l *log) ended(r int) bool {
	return slices.ContainsFunc(l.got, func(read *move) bool { return read.entry().Context == ofi.Context(r) })
}

// before reports whether one sender sent k and then m.
func (l *log) before(k, m history.MsgID) bool {
	return 0 < k && k < m && l.send(int(k)).call().Endpoint == l.send(int(m)).call().Endpoint
}

// observe records a hidden step.
func (l *log) observe(step hiddenStep) {
	if step.kind == contract.Retire {
		l.receive(int(step.receive)).marks |= retired
	}
	if step.kind == contract.Retire || step.kind == contract.Withdraw {
		return
	}
	switch m := l.send(int(step.message)); step.kind {
	case contract.Claim:
		m.holder = step.receive
		if int(step.offset)+m.call().Len > int(l.receive(int(m.holder)).length) {
			m.marks |= cut
		}
	case contract.Lose:
		m.marks |= lost
	case contract.Reject:
		m.marks |= lost | cut
	default:
		if m.stage++; step.kind == contract.Copy && m.handedBack() {
			m.marks |= late
		}
	}
}

// depart records that an endpoint closed or was killed.
func (l *log) depart(name ofi.Addr) {
	l.endpoint(name).gone = true
	for i := range l.sends() {
		if m := &l.sendLogs[i]; name == m.call().Endpoint {
			m.stage = max(m.stage, copied)
		} else if m.stage < matched {
			m.marks |= lost
		}
	}
}

// appendKey encodes the log. The size of a key bounds a search, so what is zero
// or implied in a run with no mishap is written only once there is one.
func (l *log) appendKey(b []byte) []byte {
	if l.remote != nil {
		b = l.remote.appendKey(append(b, l.sent), int(l.sent))
	}
	plain := l.broken == 0 && len(l.did) == 0 && l.endpoints == [2]endpointLog{} && l.notes == [noteCount]uint8{}
	head := len(b)
	b = append(b, l.sent|l.posted<<3, uint8(len(l.got)))
	for i := range l.sends() {
		m := &l.sendLogs[i]
		b = append(binary.AppendUvarint(b, m.post.id), uint8(m.stage)|m.holder<<4|m.entries<<7)
		plain = plain && m.entries <= 1 && m.outcome == ofi.OK && m.marks == 0
	}
	for _, m := range l.got {
		b = binary.AppendUvarint(b, m.id)
	}
	for _, r := range l.receives() {
		plain = plain && r.marks == 0 && r.filter == 0 // the length is fixed by the configuration
	}
	if plain {
		return b
	}
	b[head] |= 1 << 7
	for _, m := range l.sends() {
		b = append(b, m.entries, uint8(m.outcome), uint8(m.marks))
	}
	for _, r := range l.receives() {
		b = append(b, r.filter, uint8(r.marks), r.sendsAtCancel)
	}
	for _, e := range l.endpoints {
		b = append(b, bit(e.closing), bit(e.gone), bit(e.shut), bit(e.finished), uint8(e.closeResult))
		b = append(b, e.events[:]...)
	}
	b = append(b, uint8(len(l.did)))
	for _, m := range l.did {
		b = binary.AppendUvarint(b, m.id)
	}
	return append(binary.AppendUvarint(b, uint64(l.broken)), l.notes[:]...)
}

func bit(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}
