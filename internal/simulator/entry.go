package simulator

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// reporter is something that gives entries: a post, a delivery or a notice.
type reporter interface {
	// entries returns those that the contract allows now, and that this seed would give.
	entries() []entry
	common() *post
}

// entry is the reading of an entry, and the posts that it is about.
type entry struct {
	calls.Action
	about contract.Subject
}

// delivery is a message as its receiver sees it.
type delivery struct{ *message }

// bare returns an entry of the post that carries no message.
func (p *post) bare(kind ofi.EntryKind, err ofi.Errno) calls.Action {
	return calls.Action{Op: calls.Read, Flags: calls.Answered, Endpoint: p.owner.name, Context: p.call.Context, Kind: kind, Err: err}
}

// dropped reports whether the post will give no more entries.
func (p *post) dropped() bool {
	return !p.live() || p.owner.broken() && p.drops() || p.abandoned()
}

// abandoned reports whether a denial has cost a live post its entry.
func (p *post) abandoned() bool { return p.row().Is(contract.Harmed) && p.drops() }

func (p *post) drops() bool { return p.fated(&p.droppable, DropEntry) }

// offerEntry appends the entry if the contract allows it.
func (p *Provider) offerEntry(entries []entry, x entry) []entry {
	if p.legal(&x.Action, x.about) {
		return append(entries, x)
	}
	return entries
}

func (m *message) withholds() bool { return m.dropped() || m.awaitsReceive() || m.unanswered() }

func (m *message) entries() []entry {
	if !m.live() || !m.row().AwaitsEntry() || m.withholds() {
		return nil
	}
	return m.endings(!m.awaitsPlacing() && m.row().Stage >= m.owner.state.Need(m.row()))
}

// awaitsPlacing reports whether the success of m hangs on a receive that is ready for it.
func (m *message) awaitsPlacing() bool {
	h := m.owner.state.ReadyFor(m.row())
	if h == 0 || m.row().Stage < contract.Processed {
		return false
	}
	m.dependOn(h)
	return true
}

// unanswered reports whether the send of m waits in vain for a peer that is gone, or for an answer that is behind an unwanted message.
func (m *message) unanswered() bool {
	e := m.owner
	switch {
	case m.to.gone():
		return m.forsaken()
	case e.habits.headOfLine == no || m.row().Stage < contract.Seen || m.level == ofi.LevelInject || e.broken():
		return false
	case m.quiet:
		return false // the next idle ends it, so its error cannot wait
	}
	h := e.state.AckBlocker(m.row())
	if h == 0 || !e.fated(&e.habits.headOfLine, HeadOfLine) {
		return false
	}
	m.dependOn(h)
	return true
}

func (d delivery) entries() []entry {
	if !d.live() || d.row().Holder == 0 || d.to.state.EarlierEntry(d.handle) != 0 {
		return nil
	}
	d.awaitAhead()
	switch r := d.to.receive(d.row().Holder); {
	case r.dropped():
	case d.row().Is(contract.Lost):
		return r.failures(d.handle)
	case d.row().Stage == contract.Placed:
		return r.offerBoth(nil, d.to.state.Delivery(d.handle), d.handle)
	}
	return nil
}

func (r *receive) withholds() bool { return r.dropped() }

func (r *receive) entries() (entries []entry) {
	if r.dropped() {
		return nil
	}
	if r.owner.state.MayEndInError(r.row()) {
		entries = r.failures(0)
	}
	if r.mayRelease(0, false) {
		entries = r.owner.offerEntry(entries, entry{r.bare(ofi.EntryRelease, ofi.OK), contract.Subject{Receive: r.handle}})
	}
	return entries
}

// failures returns the entries that tell of the loss of a message in r, or for zero of r's own end.
func (r *receive) failures(message contract.Handle) (entries []entry) {
	for _, err := range [...]ofi.Errno{ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO} {
		entries = r.offerBoth(entries, r.bare(ofi.EntryRecv, err), message)
	}
	return entries
}

// offerBoth offers an entry of r as it is, and as the one that releases r.
func (r *receive) offerBoth(entries []entry, read calls.Action, message contract.Handle) []entry {
	about := contract.Subject{Message: message, Receive: r.handle}
	entries = r.owner.offerEntry(entries, entry{read, about})
	if r.mayRelease(message, read.Err != ofi.OK && r.Multi && r.owner.fated(&r.owner.habits.errorsOvertake, ErrorFirst)) {
		read.Flags |= calls.Release
		entries = r.owner.offerEntry(entries, entry{read, about})
	}
	return entries
}

// mayRelease reports whether r is a stopped buffer with no other message unread, or with all of them placed if its entry overtakes theirs.
// A broken connection may drop a buffer's entries, but this one never releases it under them.
func (r *receive) mayRelease(message contract.Handle, overtakes bool) bool {
	for h := range r.owner.state.Held(r.handle) {
		if h != message && (!overtakes || r.owner.state.Post(h).Stage < contract.Placed) {
			return false
		}
	}
	return r.Multi && !r.accepting()
}

// drawEntry picks any one of the entries that are ready, and reports whether there was one.
func (e *endpoint) drawEntry() (x entry, ok bool) {
	if e.steered() {
		return e.askEntry()
	}
	ok = e.ready.draw(e.random, func(r reporter) bool {
		entries := r.entries()
		if len(entries) > 0 {
			x = oneOf(e.random, entries...)
		}
		return len(entries) > 0
	})
	return x, ok
}

// takeEntry reads any one of the entries that are ready, and reports whether there was one.
func (e *endpoint) takeEntry(out *ofi.Entry) bool {
	if e.unowned {
		*out, e.unowned = ofi.Entry{Kind: ofi.EntrySend, Err: ofi.ErrIO}, false
		return true
	}
	x, ok := e.drawEntry()
	switch {
	case !ok:
	case calls.Transmits(x.Kind):
		*out = e.endTransfer(&x)
	case x.Kind == ofi.EntryNotice:
		*out = e.endNotice(&x)
	default:
		*out = e.endReceive(&x)
	}
	return ok
}

func (e *endpoint) endTransfer(x *entry) ofi.Entry {
	t := e.transfer(x.about.Message).(sent)
	o := t.leaving()
	e.apply(&x.Action, x.about)
	o.succeeded = x.Err == ofi.OK
	if x.Err != ofi.OK && o.to.gone() && !e.heardOfDeath && e.fated(&e.habits.reportsDeath, StrayError) {
		e.heardOfDeath, e.unowned = true, true
	}
	t.review()
	out := ofi.Entry{Kind: x.Kind, Err: x.Err, Context: o.context}
	if o.quiet && e.takes(NoContext, e.habits.withhold) {
		out.Context = 0
	}
	if a, ok := t.(*access); ok && o.succeeded && x.Kind == ofi.EntryAtomic && o.call.Fetches() {
		out.Old = ofi.Some(a.old)
	}
	return out
}

func (e *endpoint) endReceive(x *entry) ofi.Entry {
	r := e.receive(x.about.Receive)
	if x.about.Message == 0 {
		e.apply(&x.Action, x.about)
	} else {
		m := e.message(x.about.Message)
		e.apply(&x.Action, x.about)
		if m.quiet && m.live() && m.row().AwaitsEntry() && !m.row().Is(contract.Lost) {
			m.succeedQuietly(m.row().Is(contract.Truncated) && e.takes(OtherEnding, e.habits.lose))
		}
		m.review()
		m.reviewEnds()
		if next := e.state.NextInTurn(e.name, m.owner.name); next != 0 {
			e.message(next).review()
		}
	}
	r.returned = max(r.returned, x.Offset+x.Len)
	if r.review(); x.Kind == ofi.EntryRelease {
		e.countSpare()
	}

	out := ofi.Entry{
		Kind: x.Kind, Err: x.Err, Release: x.Is(calls.Release), Context: r.Context, Len: x.Len, Overflow: x.Overflow,
		Offset: ofi.Optional[int]{Value: x.Offset, Present: x.Is(calls.HasOffset)},
		Source: e.state.Names.Addr(x.Peer), Tag: tagOf(&x.Action), Data: x.CQData(), Receipt: ofi.Receipt(x.Msg),
	}
	if e.skimps(NoSource) {
		out.Source = ""
	}
	if out.Err == ofi.ErrTruncated && e.skimps(NoLength) {
		out.Len, out.Overflow, out.Offset = 0, out.Len+out.Overflow, ofi.Optional[int]{}
	}
	return out
}

// skimps reports whether to leave out a detail.
func (e *endpoint) skimps(detail Topic) bool {
	return !e.profile.FullDetails && e.takes(detail, e.habits.withhold)
}
