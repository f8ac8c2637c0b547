package refmodel

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) newPost() post {
	return post{context: j.Call.Context, length: j.Call.Len, line: int32(j.Call.Line), fate: j.Own}
}

func (j *judge) send(s State, at int) {
	c, e := j.Call, s.endpoints[at]
	if why := s.forbiddenSend(e, c); why != "" &&
		j.breaks(e.ruleAgainstSend(), "%v accepted %s. It had to give invalid.", e, why) {
		return
	}
	if s.lacks(c) && j.breaks(CallResult, "%v accepted a send at level commit. It had to give unsupported.", e) {
		return
	}
	if e.shut && s.profile.ExactRefusals && j.postAfterShutdown(e) {
		return
	}
	s, to := s.including(e.target(c))
	at = s.indexOf(e.name)
	d := s.draft()
	if j.takeContext(&d, at) {
		return
	}
	m := &message{post: j.newPost(), from: e.name, id: c.Msg, tag: c.Tag, level: c.Level, flags: outstanding}
	if c.Inject {
		m.stage, m.flags = copied, m.flags|injected
	}
	if c.Quiet {
		m.flags |= quiet
	}
	if j.Forgettable {
		m.flags |= forgettable
	}
	peer := d.editEndpoint(to)
	if peer.gone() {
		m.flags |= lost
	}
	_, end := peer.from(e.name)
	peer.inbox = inserted(peer.inbox, end, m)

	e = d.editEndpoint(at)
	e.unsettled = s.profile.DrainingClose
	e.spendTx()
	j.accept(d.State)
}

func (e *endpoint) ruleAgainstSend() Rule {
	if e.finished {
		return EndOfStream
	}
	return CallResult
}

func filterOf(c *history.Call) ofi.Filter {
	if !c.Tag.Present {
		return ofi.Filter{From: c.Peer}
	}
	return ofi.Filter{From: c.Peer, Tag: c.Tag, Ignore: c.Ignore}
}

func (j *judge) recv(s State, at int) {
	c := j.Call
	if e := s.endpoints[at]; e.shut && s.profile.ExactRefusals && j.postAfterShutdown(e) {
		return
	}
	d := s.draft()
	if j.takeContext(&d, at) {
		return
	}
	e := d.editEndpoint(at)
	e.lastSerial++
	r := &receive{post: j.newPost(), filter: filterOf(c), serial: e.lastSerial}
	r.persistent = c.Persistent
	if c.Multi {
		r.layout = &layout{size: c.Len}
	}
	e.receives = inserted(e.receives, e.placeFor(r), r)
	e.rx.spend()
	j.accept(d.State)
}

// placeFor returns where a new receive goes in the list. It is the youngest, but
// receives that no message fits both of are in no race. Sorting those by tag
// makes one state of the many orders in which they can be posted.
func (e *endpoint) placeFor(r *receive) int {
	i, f := len(e.receives), &r.filter
	for ; i > 0; i-- {
		g := &e.receives[i-1].filter
		apart := g.Tag.Present && (!f.Tag.Present || (f.Tag.Value^g.Tag.Value)&^(f.Ignore|g.Ignore) != 0)
		if !apart || f.Tag.Value > g.Tag.Value {
			break
		}
	}
	return i
}

// takeContext makes the call the latest post with its context, and reports
// whether a misuse stops it.
func (j *judge) takeContext(d *draft, at int) bool {
	c, e := j.Call, d.endpoints[at]
	mustBeFree := d.profile.UniqueContexts && c.Context != 0 && !c.Quiet && !e.leaky
	const story = "%v posted with context %d while %v still held it. It had to read that post's final entry first."
	for i, r := range e.receives {
		if r.context != c.Context {
			continue
		}
		if mustBeFree && !r.pardoned && r.status != released && j.misuses(d, ContextInUse, story, e, c.Context, r) {
			return true
		}
		if !r.shadowed {
			d.editReceive(at, i).shadowed = true
		}
	}
	for p, m := range d.sentBy(e.name) {
		if m.context != c.Context || !m.is(outstanding) {
			continue
		}
		if mustBeFree && !m.is(quiet|pardoned) && j.misuses(d, ContextInUse, story, e, c.Context, m) {
			return true
		}
		if !m.is(shadowed | injected) {
			d.editMessage(p).flags |= shadowed
		}
	}
	d.reuseBuffer(at, c.Context, seen)
	return false
}

func (j *judge) touch(s State, at int) {
	e, context := s.endpoints[at], j.Call.Context
	const story = "%v wrote or freed the buffer of %v before reading its final entry. Until then it is the provider's."
	d := s.draft()
	for i, r := range e.receives {
		if r.context != context {
			continue
		}
		owned := !r.shadowed && !e.gone() && r.status != released && !r.pardoned
		if owned && j.misuses(&d, OwnedBuffer, story, e, r) {
			return
		}
		r = d.editReceive(at, i)
		r.tainted, r.persistent = r.tainted || owned, false
	}
	for p, m := range s.sentBy(e.name) {
		if m.context == context && m.borrowsBuffer() && !m.is(shadowed|pardoned) {
			if j.misuses(&d, OwnedBuffer, story, e, m) {
				return
			}
			d.editMessage(p).flags |= tainted
		}
	}
	d.reuseBuffer(at, context, posted)
	j.accept(d.State)
}

// borrowsBuffer reports whether the provider still owns the source of m.
func (m *message) borrowsBuffer() bool {
	return m.is(outstanding) && !m.is(injected) && (!m.is(quiet) || m.stage < copied)
}

func (j *judge) cancel(s State, at int) {
	e, context := s.endpoints[at], j.Call.Context
	hit := false
	for i, r := range e.receives {
		if r.context != context {
			continue
		}
		hit = true
		d := s.draft()
		r = d.editReceive(at, i)
		r.canceled = true
		if s.profile.PromptCancel && r.status == accepting {
			r.status = withdrawn
		}
		j.accept(d.State)
	}
	for p, m := range s.sentBy(e.name) {
		if m.context != context || !m.awaitsEntry() {
			continue
		}
		hit = true
		d := s.draft()
		m = d.editMessage(p)
		if m.flags |= canceled; !s.endpoints[p.at].gone() {
			m.flags |= losable
		}
		d.editLink(at, s.endpoints[p.at].name).canceled = true
		j.accept(d.State)
	}
	if !hit || context == 0 || e.leaky {
		j.accept(s)
	}
}

func (j *judge) commit(s State, at int) {
	e, id := s.endpoints[at], j.Call.Msg
	if !e.seen.has(id) && j.breaks(CallResult,
		"%v committed message %d, whose entry it had not read. The call had to give invalid.", e, id) {
		return
	}
	for i, m := range e.inbox {
		if m.id == id && m.stage == seen && m.level == ofi.LevelCommit {
			d := s.draft()
			d.editMessage(spot{at, i}).stage = committed
			s = d.State
		}
	}
	j.accept(s)
}
