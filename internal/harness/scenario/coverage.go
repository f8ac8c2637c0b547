package scenario

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Coverage counts, for each rule on the provider, the occasions on which the
// provider could have broken it. It goes by what happened, not by what was planned.
type Coverage map[refmodel.Rule]int

// Add counts the occasions in a history that a [Runner] made.
func (c Coverage) Add(h *history.History) { countOccasions(h, c, ClauseCoverage{}) }

func countOccasions(h *history.History, rules Coverage, clauses ClauseCoverage) *tally {
	t := &tally{counts: rules, clauses: clauses, strict: h.Profile != history.Libfabric, sides: map[ofi.Addr]*side{}, byMsg: map[history.MsgID]*sent{}}
	for i := range h.Calls {
		if call := &h.Calls[i]; !call.Unreturned {
			t.add(call)
		}
	}
	return t
}

// Untested returns the profile's rules on the provider that had no occasion.
func (c Coverage) Untested(profile history.ProfileName) (rules []refmodel.Rule) {
	for _, rule := range ProviderRules(profile) {
		if c[rule] == 0 {
			rules = append(rules, rule)
		}
	}
	return rules
}

// ProviderRules returns the rules that a provider must keep in the profile, apart from
// returns: a run sees a hang or crash for itself, and reports it under that name. Nor do
// scenarios share a queue, or say that more posts follow.
func ProviderRules(profile history.ProfileName) (rules []refmodel.Rule) {
	for _, rule := range refmodel.Rules() {
		tested := rule != refmodel.Returns && rule != refmodel.SharedQueue && rule != refmodel.More
		if rule.Blame() == refmodel.BlameProvider && tested && (profile != history.Libfabric || !rule.StrictOnly()) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// A tally follows one history just closely enough to know an occasion when it sees one.
type tally struct {
	counts  Coverage
	clauses ClauseCoverage
	strict  bool
	names   calls.Names
	sides   map[ofi.Addr]*side
	sends   []*sent
	byMsg   map[history.MsgID]*sent
	// owed holds the occasions that count only once an idle follows.
	owed []refmodel.Rule
	// lastIdle is the line of the latest idle.
	lastIdle int
	accesses []*access
}

type side struct {
	history.Terms
	minRoom      int
	peer         *side // over a connection
	gone, broken bool
	receives     map[ofi.Context]*posted
	promised     bool // the last credit answer covers the next post
	ended, idled bool // a post has ended; an idle has followed

	regions []*registered
	// lastCounted has the line of the latest call that each of its counters is to count.
	lastCounted map[string]int
}

type posted struct {
	*history.Call
	slices, used int
}

type sent struct {
	*history.Call
	ended, succeeded, seen, persisted bool
	expected                          bool // a receive was ready for it
	orphaned                          bool // already counted for a gone peer
}

func (t *tally) count(occasion bool, rules ...refmodel.Rule) {
	for _, rule := range rules {
		if occasion && (t.strict || !rule.StrictOnly()) {
			t.counts[rule]++
		}
	}
}

func (t *tally) countAtIdle(occasion bool, rule refmodel.Rule) {
	if occasion {
		t.owed = append(t.owed, rule)
	}
}

func (t *tally) side(name ofi.Addr) *side {
	if t.sides[name] == nil {
		t.sides[name] = &side{receives: map[ofi.Context]*posted{}, lastCounted: map[string]int{}}
	}
	return t.sides[name]
}

func (t *tally) countSends(match func(*sent) bool) (n int) {
	for _, m := range t.sends {
		if match(m) {
			n++
		}
	}
	return n
}

func (t *tally) add(call *history.Call) {
	ep, ok := t.side(call.Endpoint), call.Result == ofi.OK
	t.count(!ok && call.Result != ofi.ErrAgain && call.Result != ofi.ErrTimeout, refmodel.CallResult)
	t.addClauses(ep, call)
	t.addOneSided(ep, call)
	switch call.Op {
	case history.Open:
		if ep.minRoom = history.DefaultConfig().MinMultiRecv; call.Config != nil {
			ep.minRoom = call.Config.MinMultiRecv
		}
		if call.Binding != nil {
			ep.Terms = call.Binding.Terms
		}
	case history.Connect:
		ep.peer = t.side(call.Peer)
		ep.peer.peer = ep
	case history.Send, history.Recv, history.Put, history.Get, history.Atomic:
		t.count(ep.promised, refmodel.CreditPromise)
		if ep.promised = false; ok {
			t.addPost(ep, call)
		}
	case history.Read:
		t.count(call.Note == noteBlocking && len(call.Entries) > 0 || call.Note == noteOverslept, refmodel.Wake)
		for _, entry := range call.Entries {
			t.addEntry(call.Endpoint, entry)
		}
	case history.Events:
		t.count(len(call.Events) > 0, refmodel.ErrorCause)
	case history.Peek:
		t.count(call.Found != nil, refmodel.Peek)
		t.countAtIdle(call.Found != nil && (call.Reserve || call.Discard), refmodel.Reserve)
	case history.Insert:
		t.count(call.Index.Present, refmodel.Address)
	case history.Credits, history.Wait:
		ep.promised = ok && call.Credits.Tx.Value+call.Credits.Rx.Value > 0
		t.count(ok && ep.idled && t.strict, refmodel.CreditReturn)
		t.count(ok && call.Op == history.Wait && t.strict, refmodel.Wake)
	case history.Cancel:
		target := ep.receives[call.Context]
		t.countAtIdle(ok && target != nil, refmodel.Cancel)
		t.countAtIdle(ok && target != nil && target.Multi, refmodel.Release)
	case history.Finish:
		t.countAtIdle(ok, refmodel.EndOfStream)
	case history.Shutdown, history.Close, history.Crash:
		if calls.Op(call.Op).TakesEffect(call.Result) {
			t.addEnding(ep, call)
		}
	case history.Recover:
		t.count(t.countSends(func(m *sent) bool {
			return m.Peer == call.Endpoint && m.persisted && m.succeeded && m.Level >= ofi.LevelPersistent
		}) > 0, refmodel.Persistence)
	case history.Idle:
		t.lastIdle = call.Line
		t.addIdle()
	}
}

func (t *tally) addPost(ep *side, call *history.Call) {
	t.count(true, refmodel.CallResult)
	if call.Op == history.Recv {
		ep.receives[call.Context] = &posted{Call: call}
		return
	}
	t.countAtIdle(call.Quiet, refmodel.Quiet)
	if call.Op == history.Send {
		m := &sent{Call: call, expected: t.receiveBefore(call)}
		t.sends, t.byMsg[call.Msg] = append(t.sends, m), m
	}
}

func (t *tally) addEntry(name ofi.Addr, entry history.Entry) {
	ep := t.side(name)
	ep.ended = true
	t.count(true, refmodel.KnownContext)
	t.count(entry.Err != ofi.OK, refmodel.ErrorCause)
	if entry.Kind >= ofi.EntryPut {
		t.addOneSidedEntry(name, entry)
		return
	}
	t.countAtIdle(true, refmodel.Completes)
	if entry.Kind == ofi.EntrySend {
		for _, m := range t.sends {
			if m.Endpoint == name && m.Context == entry.Context && !m.ended && !m.Quiet {
				m.ended, m.succeeded = true, entry.Err == ofi.OK
				t.count(m.succeeded, refmodel.Level)
				t.addSendClauses(m)
				t.addSuccess(m.Call, m.succeeded)
				t.handedBack()
			}
		}
		return
	}
	buffer := ep.receives[entry.Context]
	if buffer == nil {
		return
	}
	t.count(entry.Err == ofi.ErrTruncated, refmodel.Truncation, refmodel.ErrorDetails)
	if m := t.byMsg[entry.Msg]; m != nil && entry.Msg != 0 {
		m.seen, m.persisted = true, buffer.Persistent && entry.Err == ofi.OK
		t.addMatch(ep, m, buffer)
		t.count(m.Data.Present && entry.Err == ofi.OK, refmodel.RemoteData)
		t.addSignal(m.Call)
	}
	if buffer.Multi && entry.Kind == ofi.EntryRecv && entry.Len > 0 {
		buffer.slices, buffer.used = buffer.slices+1, max(buffer.used, entry.Offset.Value+entry.Len)
		t.count(true, refmodel.Slices)
	}
	t.addReceiveClauses(ep, buffer, entry)
	if !buffer.Multi || entry.Release || entry.Kind == ofi.EntryRelease {
		t.count(buffer.Multi, refmodel.Release)
		t.count(buffer.slices > 1, refmodel.ReleaseLast)
		t.handedBack()
		delete(ep.receives, entry.Context)
	}
}

func (t *tally) handedBack() {
	t.countAtIdle(true, refmodel.Once)
	t.countAtIdle(true, refmodel.HandsOff) // each idle comes with an audit
}

// addMatch counts an order as tested only where another one was possible.
func (t *tally) addMatch(ep *side, m *sent, buffer *posted) {
	t.count(true, refmodel.Payload)
	rivals := t.countSends(func(other *sent) bool {
		return !other.seen && other.Endpoint == m.Endpoint && other.Peer == m.Peer && t.fits(other.Call, buffer.Call)
	})
	choices := 0
	for _, other := range ep.receives {
		if t.fits(m.Call, other.Call) {
			choices++
		}
	}
	t.count(rivals > 0 || choices > 1, refmodel.MatchOrder)
	t.count(rivals > 0 && (choices > 1 || buffer.Multi), refmodel.EntryOrder)
}

func (t *tally) fits(send, recv *history.Call) bool { return t.matchKey(send).Fits(t.matchKey(recv)) }

// matchKey returns as much of a post as matching looks at.
func (t *tally) matchKey(post *history.Call) *calls.Action {
	a := calls.Action{Endpoint: t.names.Of(post.Endpoint), Peer: t.names.Of(post.Peer), Tag: post.Tag.Value, Ignore: post.Ignore}
	if post.Tag.Present {
		a.Flags = calls.Tagged
	}
	return &a
}

func (t *tally) addEnding(ep *side, call *history.Call) {
	if ep.gone {
		return
	}
	ep.gone = call.Op != history.Shutdown
	if ep.peer == nil {
		unseen := t.countSends(func(m *sent) bool { return m.Endpoint == call.Endpoint && !m.seen })
		t.countAtIdle(t.strict && call.Op == history.Close && call.Result == ofi.OK && unseen > 0, refmodel.CloseDrains)
	} else if !ep.broken {
		ep.broken, ep.peer.broken = true, true
		t.countAtIdle(t.strict || call.Op == history.Shutdown, refmodel.ShutdownEvent)
		t.countAtIdle(len(ep.peer.receives) > 0 || !ep.gone && len(ep.receives) > 0, refmodel.ShutdownFlush)
	}
	for _, m := range t.sends {
		// A send that ended before its peer went tests the late error, not the entry.
		if m.Peer == call.Endpoint && m.ended && !m.orphaned && ep.gone && ep.peer == nil {
			m.orphaned = true
			t.countAtIdle(m.succeeded && !m.seen && !t.side(m.Endpoint).gone, refmodel.LateError)
		}
	}
}

func (t *tally) addIdle() {
	for _, m := range t.sends {
		if peer := t.side(m.Peer); peer.gone && peer.peer == nil && !m.orphaned && !t.side(m.Endpoint).gone {
			m.orphaned = true
			t.count(!m.Quiet, refmodel.PeerGone)
			t.count(m.Quiet && !m.seen, refmodel.LateError)
		}
	}
	t.count(true, t.owed...)
	t.owed = nil
	for _, ep := range t.sides {
		ep.idled = ep.ended
	}
}
