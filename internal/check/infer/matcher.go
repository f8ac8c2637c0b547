package infer

import (
	"cmp"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// matcher finds an order for the claims that a history's entries show.
//
// Two posts that overlap may take effect in either order, but the wrong one
// shows only when their entries are read, a backlog later. By then a search has
// made many more such choices. So the matcher goes through the ops by deadline,
// and when one needs a claim, it first makes those that a rule forces to come
// before. A post is placed when it is claimed, as early as its line allows.
type matcher struct {
	*Pairer
	journal
	stop func() bool
	now  int64
	// wanted is a send whose claim is all that is needed now.
	wanted  *Op
	scratch [2][]*Op
	// These are the claims that the next op to be placed is to have.
	firstClaim, lastClaim *Op

	receives shelf[line]   // that have an entry still to claim, by filter
	sends    shelf[line]   // that have not claimed, by sender and each filter that fits them
	unpaired shelf[queue]  // deliveries with no send yet, by what they say of it
	looks    shelf[queue]  // sends with no delivery yet, by what that would say of them
	streams  shelf[stream] // deliveries by sender, where their order counts

	ready  []placement
	orders int
}

// line is posts that compete, by when each had been posted.
type line struct {
	paired, unpaired queue
	// floor is the latest post that they must all come after.
	floor int64
}

// stream is the deliveries from one sender to one endpoint.
type stream struct {
	unclaimed queue // by End
	unread    []*Op // in the order claimed
	last      *Op
}

// progress is how far the matcher has come with a delivery.
type progress uint8

const (
	unclaimed progress = iota
	claiming
	claimed
)

func isUnclaimed(entry *Op) bool      { return entry.progress != claimed }
func awaitsClaim(send *Op) bool       { return send.Partner != nil && isUnclaimed(send.Partner) }
func isUnpaired(o *Op) bool           { return o.Partner == nil && o.progress != claimed }
func streamKey(entry *Op) key         { return keyOf(entry.Endpoint, entry.Peer, 0, 0) }
func (s *stream) spent() bool         { return s.unclaimed.first(isUnclaimed).op == nil && len(s.unread) == 0 }
func (m *matcher) ordered(o *Op) bool { return m.profile.OrderedEntries && !o.Unordered }

func (m *matcher) awaitsMessage(r *Op) bool {
	r.listed = m.nextInto(r) != nil
	return r.listed
}

func newMatcher(p *Pairer) *matcher {
	m := &matcher{
		Pairer: p,
		sends: newShelf(func(l *line) bool {
			return l.paired.first(awaitsClaim).op == nil && l.unpaired.first(isUnpaired).op == nil
		}),
		unpaired: newShelf(func(q *queue) bool { return q.first(isUnpaired).op == nil }),
		looks:    newShelf(func(q *queue) bool { return q.first(isUnpaired).op == nil }),
		streams:  newShelf((*stream).spent),
	}
	m.receives = newShelf(func(l *line) bool { return l.paired.first(m.awaitsMessage).op == nil })
	return m
}

func (m *matcher) tidy() {
	m.receives.tidy()
	m.sends.tidy()
	m.unpaired.tidy()
	m.looks.tidy()
	m.streams.tidy()
}

// nextInto returns the delivery that claims a receive next, or nil.
func (m *matcher) nextInto(r *Op) *Op {
	if r.Is(calls.Multi) && len(r.unclaimed) > 0 {
		return m.first(&r.unclaimed, isUnclaimed).op
	}
	if entry := cmp.Or(r.Final, r.Partner); !r.Is(calls.Multi) && entry != nil && entry.Delivers() && isUnclaimed(entry) {
		return entry
	}
	return nil
}

// foresee takes a delivery as soon as it is paired, long before it is due here.
func (m *matcher) foresee(entry *Op) {
	r := entry.Post
	if r == nil {
		entry.progress = claimed
		return
	}
	if r.Is(calls.Multi) {
		rank := 2*int64(entry.Offset) + int64(min(entry.Len, 1))
		if !entry.Is(calls.HasOffset) && len(r.Slices) > 1 {
			rank = int64(r.Slices[len(r.Slices)-2].counts[0]) // it keeps its place among the entries
		}
		entry.counts[0] = int(rank)
		r.unclaimed.push(rank, entry)
	}
	if m.ordered(entry) {
		s := m.streams.need(streamKey(entry))
		if s.unclaimed.push(entry.End, entry); s.last != nil && s.last.SameCall(entry) {
			entry.sibling = s.last
		}
		s.last = entry
	}
	if entry.Partner == nil {
		m.on = true
		m.unpaired.need(laneKey(entry.Endpoint, entry.Peer, &entry.Action)).add(r.postedBy(), entry, isUnpaired)
	} else if entry.Partner.arrived {
		m.arrive(entry.Partner)
	}
	if r.Partner != nil {
		r.Partner.progress = claimed // it need be imagined no more
	}
	if r.arrived {
		m.arrive(r)
	}
}

// arrive puts a post in its lines, once it has begun.
func (m *matcher) arrive(post *Op) {
	e := m.Endpoint(post.To)
	if post.arrived = true; post.Is(calls.Reserved) {
		return // it competes with nothing
	} else if post.Op == calls.Put {
		m.foreseeNotice(post)
		return
	} else if post.Op == calls.Recv {
		if post.Final == nil && post.Cancel == nil && !post.Is(calls.Multi) {
			m.imagineEntry(post)
		}
		if !post.listed && m.awaitsMessage(post) {
			m.receives.need(e.filterKey(post.To, post.Peer, &post.Action)).paired.add(post.postedBy(), post, m.awaitsMessage)
		}
		return
	}
	if post.Partner == nil {
		m.looks.need(e.lookKey(post.To, &post.Action, &post.Action)).add(post.postedBy(), post, isUnpaired)
	}
	for k := range e.messageKeys(post.To, post.Endpoint, &post.Action) {
		if l := m.sends.need(k); post.Partner != nil {
			l.paired.add(post.postedBy(), post, awaitsClaim)
		} else {
			l.unpaired.add(post.postedBy(), post, isUnpaired)
			m.sends.need(keyOf(post.To, calls.Nobody, k.kind(), k.Value)).unpaired.add(post.postedBy(), post, isUnpaired)
		}
	}
}

// place gives an op its instant.
func (m *matcher) place(o *Op, at int64) {
	m.orders++
	p := point{at: at, order: m.orders}
	if o.IsPost() {
		p.order -= 1 << 60 // at one instant, a post comes before the entry that needs it
	} else if o.Op == calls.Open || o.Op == calls.Connect || o.Op == calls.Register {
		p.order -= 1 << 61
	}
	set(&m.journal, &o.point, p)
	set(&m.journal, &m.ready, append(m.ready, placement{p, o}))
}

// pull places an op that is not a post now, after whatever it needs.
func (m *matcher) pull(o *Op) {
	if m.failed = m.failed || !o.placed() && (o.pulled || o.Start > m.now); o.placed() || o.pulled || o.Start > m.now {
		return
	}
	if o.pulled = true; o.Previous != nil {
		m.pull(o.Previous)
	}
	switch post := o.Post; {
	case o.Op == calls.Peek && o.Final != nil && o.Final.Op == calls.Recv:
		m.fill(o.Final)
	case o.IsNotice():
		m.pullNotice(o)
	case post == nil:
	case o.Err != ofi.OK && post.Op.OneSided():
		m.pullDeregister(post)
	case o.Delivers():
		m.claim(o)
		m.pullEarlierEntries(o)
	case m.provesMatch(o):
		m.wanted = post
		if m.profile.StageFor(post.Level) >= contract.Matched {
			m.claimFor(post, calls.Never)
		} else {
			m.claimFor(post, post.End-1) // only a receive that was ready
		}
		m.wanted = nil
	case o.Op == calls.Cancel && post.Op == calls.Recv && m.profile.PromptCancel:
		m.fill(post)
	}
	if o.IsEntry() && o.Releases() && o.Post != nil {
		for _, slice := range o.Post.Slices {
			if slice != o {
				m.pull(slice)
			}
		}
	}
	set(&m.journal, &o.FirstClaim, m.firstClaim)
	o.pulled, m.firstClaim, m.lastClaim = false, nil, nil
	m.place(o, m.now)
}

// provesMatch reports whether o is a send's entry that can come only once its message has a receive.
// A delivery that is not yet paired may be one, since its receive may turn out to have been ready.
func (m *matcher) provesMatch(o *Op) bool {
	return o.IsEntry() && o.Post.Op == calls.Send && o.Err == ofi.OK && !o.Post.Unsure &&
		(o.Post.Need(m.profile) >= contract.Matched || o.Post.Level == ofi.LevelDelivery && o.Post.Partner == nil)
}

func (m *matcher) pullEarlierEntries(entry *Op) {
	s := m.streams.get(streamKey(entry))
	if s == nil || !entry.arrived {
		return
	}
	for len(s.unread) > 0 && entry.arrived {
		earlier := s.unread[0]
		set(&m.journal, &s.unread, s.unread[1:])
		if set(&m.journal, &earlier.arrived, false); earlier != entry {
			m.pull(earlier)
		}
	}
}

func (m *matcher) fill(r *Op) {
	for entry := m.nextInto(r); entry != nil && m.claim(entry); {
		entry = m.nextInto(r)
	}
}

// claim has a delivery claim its receive, after those that must. It reports
// false if that leads in a circle, which takes a fault or a wrong guess.
func (m *matcher) claim(entry *Op) bool {
	if entry.progress != unclaimed {
		return entry.progress == claimed
	}
	if entry.progress = claiming; entry.Partner == nil {
		m.tried = append(m.tried, entry)
	}
	send := m.sendOf(entry)
	for m.makeWay(entry, send) {
		if m.wanted != nil && m.wanted.Partner != nil && !awaitsClaim(m.wanted) {
			entry.progress = unclaimed
			return true
		}
		send = m.sendOf(entry)
	}
	entry.progress = unclaimed
	set(&m.journal, &entry.progress, claimed)
	if m.failed = m.failed || entry.Post.filter().Start > m.now; send != nil {
		m.record(entry, send)
	} else if !entry.Imagined {
		m.failed = true
		m.owe(entry)
	}
	return true
}

// makeWay makes one claim that has to come before this one, and reports whether there was any.
func (m *matcher) makeWay(entry, send *Op) bool {
	first := func(other *Op) bool {
		if other == nil || other == entry {
			return false
		}
		m.failed = m.failed || other.progress == claiming
		return other.progress == unclaimed && m.claim(other)
	}
	r, e := entry.Post, m.Endpoint(entry.Endpoint)
	if entry.prefers != nil && entry.prefers.IsEntry() && first(entry.prefers) || first(m.nextInto(r)) || r.Is(calls.Multi) && !r.placed() && first(m.rivalBuffer(r)) {
		return true
	}
	if m.ordered(entry) {
		earliest := m.first(&m.streams.need(streamKey(entry)).unclaimed, isUnclaimed)
		if earliest.rank < entry.Start && first(earliest.op) || first(entry.sibling) {
			return true
		}
	}
	if send == nil {
		return false
	}
	posted := m.earliest(r)
	for _, from := range [...]calls.Name{calls.Nobody, send.Endpoint} {
		for k := range e.messageKeys(r.To, from, &send.Action) {
			if l := m.receives.get(k); l != nil && r.Post == nil {
				if older := m.first(&l.paired, m.awaitsMessage); older.rank < posted && older.op != r && first(m.nextInto(older.op)) {
					return true
				}
			}
		}
	}
	if !m.InOrder(send) {
		return false
	}
	l, sent := m.sends.need(e.filterKey(r.To, send.Endpoint, &r.filter().Action)), m.earliest(send)
	if earlier := m.first(&l.paired, awaitsClaim); earlier.rank < sent && first(earlier.op.Partner) {
		return true
	}
	if earlier := m.first(&l.unpaired, isUnpaired); earlier.rank < sent && earlier.op != send {
		if !m.claimFor(earlier.op, r.postedBy()) {
			set(&m.journal, &earlier.op.progress, claimed) // no entry tells of it
		}
		return true
	}
	return false
}

// earliest returns when a post can first have taken effect, given the claims so far.
func (m *matcher) earliest(post *Op) int64 {
	if post.placed() {
		return post.at
	}
	at, e := post.Start, m.Endpoint(post.To)
	if post.Op == calls.Recv {
		at = max(at, m.receives.need(e.filterKey(post.To, post.Peer, &post.Action)).floor)
	} else {
		for k := range e.messageKeys(post.To, post.Endpoint, &post.Action) {
			at = max(at, m.sends.need(k).floor)
		}
	}
	return max(post.Start, min(at, post.postedBy()))
}

// record places the posts of a claim, and puts their rivals behind them.
func (m *matcher) record(entry, send *Op) {
	r, e := entry.Post, m.Endpoint(entry.Endpoint)
	if entry.Partner == nil {
		set(&m.journal, &entry.Partner, send)
		set(&m.journal, &send.Partner, entry)
	}
	if !entry.Named && !entry.Imagined {
		delete(m.Pairer.sends, send.Msg)
	}
	for _, post := range [...]*Op{r, send} {
		if !post.placed() {
			m.place(post, m.earliest(post))
		}
	}
	if r.Post != nil {
		if !r.Post.pulled {
			m.pull(r.Post) // it is the peek that takes the message
		}
		return
	}
	for _, from := range [...]calls.Name{calls.Nobody, send.Endpoint} {
		for k := range e.messageKeys(r.To, from, &send.Action) {
			if l := m.receives.get(k); l != nil {
				set(&m.journal, &l.floor, max(l.floor, r.at))
			}
		}
	}
	l := m.sends.need(e.filterKey(r.To, send.Endpoint, &r.Action))
	set(&m.journal, &l.floor, max(l.floor, send.at))
	if m.ordered(entry) {
		s := m.streams.need(streamKey(entry))
		set(&m.journal, &s.unread, append(s.unread, entry))
		set(&m.journal, &entry.arrived, true)
	}
	if m.lastClaim == nil {
		m.firstClaim = entry
	} else {
		set(&m.journal, &m.lastClaim.NextClaim, entry)
	}
	m.lastClaim = entry
}

// rivalBuffer returns the next slice of a buffer that overlaps r, and that some of their slices show to be the older.
func (m *matcher) rivalBuffer(r *Op) *Op {
	const few = 8
	l := m.receives.need(m.Endpoint(r.To).filterKey(r.To, r.Peer, &r.Action))
	for _, rival := range l.paired[:min(few, len(l.paired))] {
		if rival.op == r || rival.op.Start > r.End || m.nextInto(rival.op) == nil {
			continue
		}
		if rival.op.placed() || r.Final == nil && rival.op.Final != nil {
			return m.nextInto(rival.op) // a buffer that is never released can have none after it
		}
		for _, theirs := range rival.op.Slices[:min(few, len(rival.op.Slices))] {
			for _, ours := range r.Slices[max(0, len(r.Slices)-few):] {
				if m.claimsFirst(theirs, ours) {
					return m.nextInto(rival.op)
				}
			}
		}
	}
	return nil
}

func (m *matcher) claimsFirst(a, b *Op) bool {
	if m.ordered(b) && a.Peer == b.Peer && a.Precedes(b) || a.End < b.Post.Start {
		return true
	}
	if a.Partner == nil || b.Partner == nil {
		return false
	}
	return min(a.End, m.dueAt(a.Partner)) < b.Partner.Start || a.Partner.Endpoint == b.Partner.Endpoint && a.Partner.postedBy() < b.Partner.Start
}
