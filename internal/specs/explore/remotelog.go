package explore

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// The largest bounds of the one-sided specs.
const (
	maxTransfers = 4
	maxRegions   = 2
)

// remoteLog is the part of the log that only the one-sided protocols keep.
// Transfer t also has the log of send t, whose stage is processed once it has landed.
type remoteLog struct {
	transfers [maxTransfers]transferLog
	regions   [maxRegions]regionLog
	// shown holds the writes that are known to have landed, and beforeStore those that were when B stored.
	shown, beforeStore set
	// wiped holds the transfers that the set of a counter has wiped out, and 0 for the add.
	wiped set
	did   extras
	// over and told are how many transfers were posted by the latest idle, and by the latest error event.
	over, told uint8
	// still is 1 plus the look that must go on succeeding, or 0.
	still uint8
	// trusted and fooled are for a wrong belief.
	trusted, fooled uint8
}

type transferLog struct {
	touched set
	// after is what was shown when it was posted.
	after   set
	signals uint8
	brought [2]int8
	// welcome and unwelcome say that B's regions, at some time in its flight, might allow it or deny it.
	welcome, unwelcome bool
}

type regionLog struct {
	key    uint8 // 0 until it is registered
	rights ofi.Access
	open   bool
}

// set is a set of small numbers.
type set uint16

func setOf(n int) set        { return 1 << n }
func (s set) has(n int) bool { return s&setOf(n) != 0 }

// extras are the calls that happen at most once.
type extras uint8

const (
	didStore extras = 1 << iota
	didRefuse
	didUnpin
	didAdd
	didSet
	didAddLately // in libfabric, with no idle since
)

// A transfer is lost as a message is, and has two marks of its own.
const (
	denied  = cut
	counted = answered
)

func (l *log) transfer(t int) *transferLog { return &l.remote.transfers[t-1] }

// edit returns the remote log for writing. Earlier moments share the old one.
func (l *log) edit() *remoteLog {
	l.remote = new(*l.remote)
	return l.remote
}

func (m *sendLog) landed() bool  { return m.stage >= processed }
func (m *sendLog) flying() bool  { return !m.landed() && !m.marks.has(lost) }
func (m *sendLog) isPut() bool   { return m.call().Op == history.Put }
func (m *sendLog) failed() bool  { return m.outcome != ofi.OK }
func (m *sendLog) number() int   { return int(m.call().Context) }
func (m *sendLog) signals() bool { return m.call().Op == history.Send || m.call().Data.Present }

func (r *remoteLog) appendKey(b []byte, posted int) []byte {
	for _, t := range r.transfers[:posted] {
		b = append(b, uint8(t.touched), uint8(t.after), uint8(t.after>>8), t.signals, uint8(t.brought[0]), uint8(t.brought[1]), bit(t.welcome), bit(t.unwelcome))
	}
	for _, region := range r.regions {
		b = append(b, region.key, uint8(region.rights), bit(region.open))
	}
	b = append(b, uint8(r.shown), uint8(r.shown>>8), uint8(r.beforeStore), uint8(r.wiped), uint8(r.did))
	return append(b, r.over, r.told, r.still, r.trusted, r.fooled)
}
