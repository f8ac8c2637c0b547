package explore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// sharer holds the bounds of Queues.tla.
type sharer struct {
	*driver
	endpoints   []ofi.Addr
	byDirection bool
}

// queues drives Queues.tla.
func queues(d *driver) {
	q := sharer{d, append(d.senders(), b), d.word("Sharing", "direction", "endpoint") == "direction"}
	batchers, closers := d.words("Batchers", "A", "B", "C"), d.words("Closers", "A")
	d.open(ofi.Config{})
	for _, e := range q.endpoints {
		d.openBound(e, history.Binding{TxQueue: q.bound(e, ofi.EntrySend), RxQueue: q.bound(e, ofi.EntryRecv)})
		q.offerPosts(e, slices.Contains(batchers, string(e)))
	}
	q.offerEntries()
	if len(closers) > 0 {
		d.add(move{
			label: label("close", a), story: "A closes.", call: &history.Call{Op: history.Close, Endpoint: a},
			when: func(s *state) bool {
				return s.everySend(func(m *sendLog) bool { return m.call().Endpoint != a || m.stage == seen })
			},
			note: func(l *log) { l.endpoint(a).gone, *l.batch(a) = true, 0 },
		}).and(alive(a))
	}
	d.offerIdle().also(func(l *log) { l.notes[noteIdled] = 1 }).careful = true
	d.add(move{label: "stall", story: "Nothing moves, for want of the end of a batch.", when: func(s *state) bool {
		return s.model.Judge(idleAction, contract.Subject{}) == 1<<contract.MoreFollows
	}})

	q.rules()
	d.witness(len(closers) > 0, "EntryOutlivesItsEndpoint", func(s *state) bool {
		return s.someSend(func(m *sendLog) bool { return m.outcome == ofi.ErrIO })
	})
	d.witness(slices.Contains(batchers, "A") && slices.Contains(q.endpoints, a) && d.sends > 1, "SendEndsBatch", func(s *state) bool {
		return s.sent > 1 && s.send(1).call().More && !s.send(2).call().More && s.before(1, 2)
	})
	d.witness(len(batchers) > 0 && d.receives > 0 && !d.strict, "BatchHoldsAMessageUp", func(s *state) bool {
		return s.sent > 0 && s.posted > 0 && len(s.got) == 0 && s.isIdle()
	})
}

// bound returns the queue that gets an endpoint's entries of this kind.
func (q sharer) bound(e ofi.Addr, kind ofi.EntryKind) string {
	if q.byDirection {
		return kind.String()
	}
	return string(e)
}

// batch returns how many of an endpoint's latest posts were accepted with more.
func (l *log) batch(e ofi.Addr) *uint8 { return &l.notes[noteBatch+int(e[0]-'A')] }

// offerPosts offers B its receives, or another endpoint its sends.
func (q sharer) offerPosts(e ofi.Addr, batches bool) {
	counted := func(more bool) func(*log) {
		return func(l *log) { l.notes[noteIdled], *l.batch(e) = 0, (*l.batch(e)+1)*bit(more) }
	}
	offer := func(more bool, flag string) {
		if e == b {
			for r := range upTo(q.receives) {
				q.offerRecv(r, history.Call{Len: 1, More: more}, flag).also(counted(more)).story = fmt.Sprintf("B posts receive %d (%s).", r, flag)
			}
			return
		}
		for m := range upTo(q.sends) {
			q.offerSend(m, history.Call{Endpoint: e, Len: 1, Inject: true, More: more}, " ("+flag+")", e, flag).also(counted(more))
		}
	}
	offer(false, "last")
	if !batches {
		return
	}
	offer(true, "more")
	refusal := history.Call{Op: history.Send, Endpoint: e, Peer: b, Len: 1, More: true, Result: ofi.ErrAgain}
	if e == b {
		refusal.Op, refusal.Peer = history.Recv, ""
	}
	q.add(move{
		label: label("refused", e), story: fmt.Sprintf("A post of %s's is refused.", e), call: &refusal,
		when: func(s *state) bool { return *s.batch(e) > 0 }, note: counted(false),
	})
}

// offerEntries offers each entry on every queue, under every endpoint's name and under none.
func (q sharer) offerEntries() {
	var all []string
	for _, e := range q.endpoints {
		all = append(all, q.bound(e, ofi.EntrySend), q.bound(e, ofi.EntryRecv))
	}
	for _, queue := range slices.Compact(slices.Sorted(slices.Values(all))) {
		for _, name := range append([]ofi.Addr{""}, q.endpoints...) {
			for m := range upTo(q.sends) {
				q.offerEntriesOf(m, queue, name)
			}
		}
	}
}

func (q sharer) offerEntriesOf(m int, queue string, name ofi.Addr) {
	onQueue := func(read *move) *move {
		read.call.Endpoint, read.call.Queue, read.entry().Endpoint = "", queue, name
		read.label = label(read.label, queue, cmp.Or(name, "nobody"))
		read.story += fmt.Sprintf(" It is on the queue %s, and names %s.", queue, cmp.Or(name, "nobody"))
		return read.logged()
	}
	for _, err := range []ofi.Errno{ofi.OK, ofi.ErrIO} {
		onQueue(q.add(move{
			label: label("sent", m, err), story: fmt.Sprintf("The entry of send %d is read: %v.", m, err),
			call: read(a, history.Entry{Entry: ofi.Entry{Kind: ofi.EntrySend, Context: ofi.Context(m), Err: err}}),
			when: func(s *state) bool { return m <= int(s.sent) },
			note: func(l *log) { l.send(m).entries, l.send(m).outcome = l.send(m).entries+1, err },
		}))
	}
	for r := range upTo(q.receives) {
		for _, from := range q.senders() {
			entry := messageEntry(r, m, 1, 1)
			entry.Source = from
			onQueue(q.offerEntry(entry, label("got", r, m), fmt.Sprintf("The entry of receive %d is read: message %d.", r, m)))
		}
	}
}

func (q sharer) rules() {
	q.invariants["SharedQueue"] = func(s *state) bool {
		return s.countCalls(func(read *history.Call) bool {
			e, owner := &read.Entries[0], b
			if e.Kind == ofi.EntrySend {
				owner = s.send(int(e.Context)).call().Endpoint
			}
			repeats := s.countCalls(func(c *history.Call) bool { return c.Entries[0].Kind == e.Kind && c.Entries[0].Context == e.Context })
			return read.Queue != q.bound(owner, e.Kind) || cmp.Or(e.Endpoint, owner) != owner || repeats > 1 ||
				q.strict && q.byDirection && e.Endpoint == ""
		}) == 0
	}
	held := func(s *state, e ofi.Addr) int { return int(*s.batch(e) * bit(!q.strict)) }
	q.invariants["More"] = func(s *state) bool {
		released, answered := 0, true
		for _, e := range q.senders() {
			sends := slices.DeleteFunc(slices.Clone(s.sends()), func(m sendLog) bool { return m.call().Endpoint != e })
			for _, m := range sends[:len(sends)-held(s, e)] {
				released, answered = released+1, answered && (m.entries > 0 || !alive(e)(s))
			}
		}
		return len(s.got) >= min(released, int(s.posted)-held(s, b)) && (answered || len(s.got) < int(s.sent)) || !s.isIdle()
	}
	q.invariants["MoreFollows"] = func(s *state) bool {
		return s.notes[noteIdled] == 0 || held(s, a)+held(s, b)+held(s, c) == 0
	}
}
