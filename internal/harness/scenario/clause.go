package scenario

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Clause is a part of a rule whose occasions are so much rarer than the rule's that they are counted apart.
type Clause struct {
	Rule refmodel.Rule
	Name string
}

var (
	readyBuffer     = Clause{refmodel.Level, "delivery to a ready buffer"}
	promisedTag     = Clause{refmodel.Payload, "the promised tag"}
	promisedSource  = Clause{refmodel.Payload, "the promised source"}
	peekAfterIdle   = Clause{refmodel.Peek, "a message that an idle has shown"}
	roomLeft        = Clause{refmodel.Release, "a buffer with room left"}
	sendAfterIdle   = Clause{refmodel.CreditReturn, "a send with nothing in its way"}
	recvAfterIdle   = Clause{refmodel.CreditReturn, "a receive with nothing in its way"}
	flushedAtReturn = Clause{refmodel.ShutdownFlush, "canceled entries by the return"}
)

// Clauses returns those that the profile has.
func Clauses(profile history.ProfileName) []Clause {
	if profile != history.Libfabric {
		return nil
	}
	return []Clause{readyBuffer, promisedTag, promisedSource, peekAfterIdle, roomLeft, sendAfterIdle, recvAfterIdle, flushedAtReturn}
}

// ClauseCoverage is [Coverage] for clauses.
type ClauseCoverage map[Clause]int

// Add counts the occasions in a run.
func (c ClauseCoverage) Add(o *Outcome) {
	countOccasions(o.History, Coverage{}, c)
	if !o.runner.Target.hello.Has(worker.FeatureUnfilled) {
		delete(c, readyBuffer) // nobody looked
	}
}

func (t *tally) countClause(occasion bool, clause Clause) bool {
	if occasion = occasion && !t.strict; occasion {
		t.clauses[clause]++
	}
	return occasion
}

// addClauses looks at a call before the tally has followed it.
func (t *tally) addClauses(ep *side, call *history.Call) {
	sound := t.lastIdle > 0 && !ep.gone && !ep.broken && (call.Result == ofi.OK || call.Result == ofi.ErrAgain)
	unfinished := func(m *sent) bool { return m.Endpoint == call.Endpoint && (!m.seen || !m.ended && !m.Quiet) }
	switch call.Op {
	case history.Send:
		free := sound && !t.side(call.Peer).gone && t.countSends(unfinished) == 0 && t.receiveBefore(call)
		t.count(t.countClause(free, sendAfterIdle), refmodel.CreditReturn)
	case history.Recv:
		t.count(t.countClause(sound && len(ep.receives) == 0, recvAfterIdle), refmodel.CreditReturn)
	case history.Peek:
		shown := func(m *sent) bool {
			return m.Peer == call.Endpoint && m.Line < t.lastIdle && !m.seen && !t.side(m.Endpoint).gone && t.fits(m.Call, call)
		}
		t.countClause(sound && slices.ContainsFunc(t.sends, shown), peekAfterIdle)
	case history.Shutdown:
		t.countClause(call.Result == ofi.OK && !ep.broken && (len(ep.receives) > 0 || t.countSends(unfinished) > 0), flushedAtReturn)
	}
}

// receiveBefore reports whether an outstanding receive that fits the send was posted before it.
func (t *tally) receiveBefore(send *history.Call) bool {
	for _, r := range t.side(send.Peer).receives {
		if r.Line < send.Line && t.fits(send, r.Call) {
			return true
		}
	}
	return false
}

// addSendClauses looks at a send that has just ended.
func (t *tally) addSendClauses(m *sent) {
	t.countClause(m.succeeded && m.Level == ofi.LevelDelivery && m.Len > 0 && m.Context != 0 && m.expected && !m.seen, readyBuffer)
}

// longestGap is the most that the libfabric profile lets a provider need before the next slice.
const longestGap = 4095

func (t *tally) addReceiveClauses(ep *side, buffer *posted, entry history.Entry) {
	good := entry.Kind == ofi.EntryRecv && entry.Err == ofi.OK
	t.countClause(good && ep.Format == history.FormatTagged && buffer.Tag.Present, promisedTag)
	t.countClause(good && ep.Source, promisedSource)
	roomy := good && buffer.Multi && buffer.Len-buffer.used > longestGap+ep.minRoom
	t.count(t.countClause(roomy, roomLeft), refmodel.Release)
}
