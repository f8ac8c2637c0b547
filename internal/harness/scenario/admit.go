package scenario

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// This file keeps the run from misusing the provider. Where it cannot be sure
// that a post has ended, it takes it to be outstanding.

type post struct {
	worker.Request
	message *message // nil but for a send
}

type message struct {
	from, to ofi.Addr
	len      int
	tag      *uint64
	level    ofi.Level
	quiet    bool
	// settled says that no receive need be posted for it: it was refused, or has been seen.
	settled bool
}

func (s *session) message(id history.MsgID) *message {
	if id == 0 || id > history.MsgID(len(s.messages)) {
		return nil
	}
	return s.messages[id-1]
}

// admit reports whether the step may run now, and if so completes its request.
func (s *session) admit(ep *endpoint, step *Step) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Libfabric gives no answer to a call that makes no sense: it is undefined.
	fragile := s.Target.hello.Profile == history.Libfabric
	if ep.dead || !s.Target.hello.Supports(step.Request) || !ep.offers(step.Needs()) || ep.absent[cmp.Or(step.To, step.From)] && !step.Is(history.Insert) ||
		fragile && (ep.closed || ep.ending > 0) && !step.Is(history.Look) {
		return false
	}
	mustFinishSends := s.Profile == history.Strict && ep.config.Type == ofi.Connected

	if step.Transfers() && (step.Context != 0 && ep.posts[step.Context] != nil ||
		mustFinishSends && ep.ending > 0 ||
		fragile && step.Inject && step.Len > ep.config.InjectSize ||
		s.Profile == history.Strict && step.Quiet && !step.Inject && !step.Is(history.Atomic)) {
		return false
	}

	switch {
	case step.Region != "" || step.Accesses():
		return s.admitOnRegion(ep, step)
	case step.Counter != "":
		return ep.admitsOnCounter(step)
	case step.Is(history.Insert, history.Remove):
		return s.admitOnTable(ep, step)
	case step.Reserve:
		return ep.posts[step.Context] == nil && !ep.reserved[step.Context]
	case step.Is(history.Discard):
		return ep.redeem(step.Context)
	case step.Is(history.Send):
		if len(s.messages) == worker.MaxMsg {
			return false
		}
		if ofi.Level(step.Level) >= ofi.LevelPersistent {
			step.Len = max(step.Len, 1) // recover and commit know a message by its bytes
		}
		m := &message{from: ep.name, to: step.To, len: step.Len, tag: step.Tag, level: ofi.Level(step.Level), quiet: step.Quiet}
		s.messages = append(s.messages, m)
		step.Msg = history.MsgID(len(s.messages))
		if ep.offered++; step.Context == 0 {
			ep.unnamed = append(ep.unnamed, m)
		} else {
			ep.posts[step.Context] = &post{Request: step.Request, message: m}
		}
	case step.Is(history.Recv):
		if ep.posts[step.Context] != nil || step.Multi && step.Len < max(ep.config.MinMultiRecv, 1) || step.Reserved && !ep.redeem(step.Context) {
			return false
		}
		ep.posts[step.Context] = &post{Request: step.Request}
		ep.offered++
		ep.persistent = ep.persistent || step.Persistent
	case step.Is(history.Commit):
		if len(ep.uncommitted) == 0 {
			return false
		}
		i := 0
		if step.Newest {
			i = len(ep.uncommitted) - 1
		}
		step.Msg = ep.uncommitted[i]
		ep.uncommitted = slices.Delete(ep.uncommitted, i, i+1)
	case step.Is(history.Credits):
		ep.promised = true
	case step.Is(history.Wait):
		ep.promised = true
		step.Tx, step.Rx = atMost(step.Tx, ep.config.TxSize), atMost(step.Rx, ep.config.RxSize)
	case step.Is(history.Shutdown, history.Close):
		if mustFinishSends && ep.sending() && !step.Regardless || fragile && ep.inFlight > 0 {
			return false
		}
		ep.ending++
	}
	return true
}

// offers reports whether the endpoint was opened with these features.
func (e *endpoint) offers(needs worker.Limits) bool {
	return needs.Caps&^e.asked.Caps == 0 && needs.Counters&^e.asked.Counters == 0
}

// redeem uses up a reservation, and reports whether there was one.
func (e *endpoint) redeem(post ofi.Context) bool {
	defer delete(e.reserved, post)
	return e.reserved[post]
}

func (s *session) admitOnTable(ep *endpoint, step *Step) bool {
	if !s.hasTable(ep) || ep.tableInDoubt || step.Thread != 0 || ep.absent[step.To] != step.Is(history.Insert) {
		return false
	}
	if step.Is(history.Insert) {
		step.Address = s.endpoint(step.To).address
		return true
	}
	for _, p := range ep.posts {
		if p.To == step.To || p.From == step.To {
			return false
		}
	}
	ep.absent[step.To] = len(ep.unnamed) == 0
	return ep.absent[step.To]
}

func atMost(n *int, limit int) *int {
	if n == nil {
		return nil
	}
	return new(min(*n, limit))
}

func (e *endpoint) sending() bool {
	for _, p := range e.posts {
		if p.Transfers() {
			return true
		}
	}
	return len(e.unnamed) > 0
}

// observe learns from a call that has returned.
func (s *session) observe(ep *endpoint, call *history.Call) {
	switch call.Op {
	case history.Open:
		if call.Result == ofi.OK {
			ep.config = *call.Config
		}
	case history.Register:
		if r := ep.regions[call.OneSided.Region]; call.Result == ofi.OK {
			r.Remote, r.known, r.open = worker.Remote(call.OneSided.Remote), true, true
		}
	case history.Peek:
		ep.reserved[call.Context] = ep.reserved[call.Context] || call.Reserve && call.Found != nil
	case history.Remove:
		ep.tableInDoubt = ep.tableInDoubt || call.Result != ofi.OK
	case history.Insert:
		ep.absent[call.Peer] = call.Result != ofi.OK
	case history.Send, history.Put, history.Get, history.Atomic:
		ep.reached[call.Peer] = ep.reached[call.Peer] || call.Result == ofi.OK
	case history.Close:
		ep.closed = ep.closed || calls.Close.TakesEffect(call.Result)
		ep.ending--
	case history.Shutdown:
		ep.shut = true
		ep.ending--
	case history.Read:
		for _, entry := range call.Entries {
			s.observeEntry(ep, entry)
		}
	}
}

func (s *session) observeEntry(ep *endpoint, entry history.Entry) {
	if m := s.message(entry.Msg); m != nil && !m.settled {
		m.settled = true
		if entry.Err == ofi.OK {
			ep.uncommitted = append(ep.uncommitted, entry.Msg)
		}
	}
	switch p := ep.posts[entry.Context]; {
	case entry.Context == 0 && !worker.SurelyEndsUnnamed(entry.Entry):
	case entry.Context == 0 && entry.Kind == ofi.EntrySend:
		if i := slices.IndexFunc(ep.unnamed, func(m *message) bool { return !m.quiet }); i >= 0 {
			ep.unnamed = slices.Delete(ep.unnamed, i, i+1)
		}
	case p == nil:
	case p.message != nil && entry.Kind == ofi.EntrySend && !p.message.quiet:
		delete(ep.posts, entry.Context)
		if entry.Err == ofi.OK && p.message.level >= ofi.LevelDelivery {
			ep.delivered = append(ep.delivered, p.message)
		}
	case p.Accesses() && entry.Kind == p.EntryKind() && !p.Quiet:
		delete(ep.posts, entry.Context)
	case p.Is(history.Recv) && (entry.Kind == ofi.EntryRecv || entry.Kind == ofi.EntryRelease) && (!p.Multi || entry.Releases()):
		delete(ep.posts, entry.Context)
	}
}

// withdraw forgets a post that was admitted and then refused.
func (s *session) withdraw(ep *endpoint, req worker.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.message(req.Msg)
	if m != nil {
		m.settled = true
	}
	if m != nil && req.Context == 0 {
		ep.unnamed = slices.DeleteFunc(ep.unnamed, func(other *message) bool { return other == m })
	} else {
		delete(ep.posts, req.Context)
	}
}

// observeIdle ends the quiet sends whose messages have been seen, and the other quiet transfers that can have landed.
func (s *session) observeIdle() {
	s.underWay = 0
	for _, ep := range s.endpoints {
		for context, p := range ep.posts {
			if p.Quiet && (p.message != nil && p.message.settled || p.Accesses() && !ep.shut && !s.endpoint(p.To).shut && !s.endpoint(p.To).gone()) {
				delete(ep.posts, context)
			}
		}
		ep.unnamed = slices.DeleteFunc(ep.unnamed, func(m *message) bool { return m.quiet && m.settled })
	}
}
