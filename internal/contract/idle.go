package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
	"github.com/ofispec/ofispec/ofi"
)

// mayIdle is where "eventually" falls due: an idle is legal only if nothing is owed.
func (j *judge) mayIdle() {
	for e := range j.Endpoints() {
		if !e.Live() {
			continue
		}
		if j.mayLeaveBatches(e); j.OwesEntries(e) {
			j.owesReceives(e)
			j.owesMessages(e)
			j.owesSends(e)
		} else if e.disabled {
			j.owesOverruns(e)
		}
		if j.owesShutdownEvent(e) {
			peer := j.Endpoint(e.Peer)
			j.breaks(ShutdownEvent, "at idle, %v has had no shutdown event, though %v broke the connection%v. One had to come.",
				e, peer, peer.endedAt)
		}
		if j.owesEndEvent(e) {
			j.breaks(EndOfStream, "at idle, %v has had no end event, though %v has finished and all its messages are placed. "+
				"One had to come.", e, e.Peer)
		}
	}
}

// owes is breaks for a debt to a post, which is raised once.
func (j *judge) owes(h Handle, rule Rule, format string, args ...any) {
	switch p := j.Post(h); {
	case rule == Completes && j.Post(p.Holder).Call != nil && j.Post(p.Holder).Call.Is(calls.Reserved):
		rule = Reserve
	case rule == Completes && p.Call.Is(calls.More) && !j.MoreIsHint:
		rule = More
	case rule == Completes && p.Call.Op.OneSided():
		rule = Lands
	}
	j.breaks(rule, format, args...)
	j.noteDebt(h)
}

// noteDebt keeps a post for the effect of the idle, if that can come.
func (j *judge) noteDebt(h Handle) {
	if j.broken&^j.excused == 0 {
		j.debts = append(j.debts, h)
	}
}

func (j *judge) owesReceives(e *Endpoint) {
	for h := range j.Receives(e.Name) {
		switch r := j.Post(h); {
		case r.Is(Forgiven|Undefined) || r.Status == released || r.Status == Taken || j.withheld(r):
		case r.Multi() && r.Is(Canceled):
			j.owes(h, Release, "at idle, %v has not read the release of %v, which it canceled. It had to come.", e, r)
		case j.Broken(e):
			j.owes(h, ShutdownFlush, "at idle, %v has no final entry for %v, though its connection broke%v. "+
				"The post had to be flushed.", e, r, j.breakLine(e))
		case r.Is(Canceled):
			j.owes(h, Cancel, "at idle, %v has no entry for %v, which it canceled. It had to end canceled.", e, r)
		case r.Multi() && (r.Status != Accepting || r.slice != 0 && !r.Is(jumbled) && j.end(r).Lo > j.fullAfter(r)):
			j.owes(h, Release, "at idle, %v has not read the release of %v, which has %d bytes left and takes no more. "+
				"It had to come.", e, r, r.Call.Len-j.end(r).Lo)
		}
	}
}

// fullAfter returns how far the slices of buffer r can reach without calling for its release.
func (s *State) fullAfter(r *Post) int {
	room := s.Endpoint(r.At).config.MinMultiRecv
	if s.ReleaseWhenFull {
		room = max(room, 1)
	}
	return r.Call.Len - room
}

func (s *State) breakLine(e *Endpoint) cite {
	if e.shut {
		return e.endedAt
	}
	return s.Endpoint(e.Peer).endedAt
}

func (j *judge) owesMessages(e *Endpoint) {
	for h := range j.Inbox(e.Name) {
		m := j.Post(h)
		if m.OneSided() {
			j.owesTarget(h)
			continue
		}
		if m.Holder != 0 && !m.Is(Forgiven) {
			j.owesHolder(h)
		}
		r := j.Overdue(m)
		if r == 0 {
			continue
		}
		if from := j.Endpoint(m.From()); from.life == closed && from.Connectionless() && j.DrainingClose {
			j.owes(h, CloseDrains, "at idle, %v has not received %v, though %v fits it and %v's close%v gave ok. "+
				"Close had to see it arrive.", e, m, j.Post(r), from, from.endedAt)
		} else {
			j.owes(h, Completes, "at idle, %v has not received %v, though %v is posted and fits it. Its entry had to come.", e, m, j.Post(r))
		}
	}
}

func (j *judge) owesHolder(message Handle) {
	m := j.Post(message)
	j.owes(message, Completes, "at idle, %v has no entry for %v, which %v must have taken. It had to come.", m.At, j.Post(m.Holder), m)
	j.noteDebt(m.Holder)
}

// Overdue returns a posted receive that message m must have taken by an idle, or zero.
func (s *State) Overdue(m *Post) Handle {
	if !m.Waiting() || m.Is(Forgiven) || s.withheld(m) {
		return 0
	}
	if r := s.wanting(m); r != 0 && s.Blocker(m) == 0 {
		return r
	}
	return 0
}

// wanting returns the oldest receive that is owed a message and accepts m, or zero.
func (s *State) wanting(m *Post) Handle {
	if r := s.OldestReceive(m, 0, Forgiven|Undefined); r != 0 && !s.withheld(s.Post(r)) {
		return r
	}
	return 0
}

// Blocker returns another message of its sender that waiting message m may be stuck behind, or zero.
func (s *State) Blocker(m *Post) Handle {
	if s.NoHeadOfLine || m.Stage >= Arrived {
		return 0
	}
	inOrder := s.pairInOrder(m)
	for _, list := range untaken(m.At, m.From()) {
		for h := range s.lists.All(list) {
			other := s.Post(h)
			if inOrder && other.Before(m) || !inOrder && other != m && (other.Is(Reserved) || s.wanting(other) == 0) {
				return h
			}
			if inOrder && !other.Is(Reserved) {
				break // those that wait are in the order sent
			}
		}
	}
	return 0
}

// untaken names the lists of one sender's messages that wait or are reserved at an endpoint.
func untaken(at, from calls.Name) [3]store.Key {
	return [...]store.Key{matchKey(waitingList, at, from, untagged, 0), matchKey(waitingList, at, from, anyTag, 0), reservedFrom(at, from)}
}

// AckBlocker returns a message in the other direction that the answer to m may be stuck behind, or zero.
func (s *State) AckBlocker(m *Post) Handle {
	for _, list := range untaken(m.From(), m.At) {
		if h := s.first(s.lists.All(list), func(back *Post) bool { return back.Stage < Arrived }); h != 0 && !s.NoHeadOfLine {
			return h
		}
	}
	return 0
}

func (j *judge) owesSends(e *Endpoint) {
	for h := range j.Outbox(e.Name) {
		m := j.Post(h)
		switch to := j.Endpoint(m.At); {
		case j.mayEndUntold(m) || j.owesRejection(h):
		case to.disabled && to.Live() || to.Gone() && j.GoneIsSilent:
		case j.OwesLateError(m):
			j.owes(h, LateError, "at idle, %v has had no error event about %v, which went%v without matching %v. "+
				"No entry can report that loss, so the event had to.", e, to, to.endedAt, m)
		case j.OwesQuietError(m):
			j.owes(h, Quiet, "at idle, %v has no error entry for the quiet %v, which cannot have reached "+
				"level %v before %v went%v. One had to come.", e, m, m.Call.Level, to, to.endedAt)
		case m.Is(Denied) && to.Live() && !j.Broken(e):
			j.owesDenial(h)
		case !m.AwaitsEntry():
		case j.Broken(e):
			j.owes(h, ShutdownFlush, "at idle, %v has no entry for %v, though its connection broke%v. The send had to be flushed.",
				e, m, j.breakLine(e))
		case to.Gone():
			j.owes(h, PeerGone, "at idle, %v has no entry for %v, though %v is gone%v. The send had to end, well or with peer_gone.",
				e, m, to, to.endedAt)
		case m.Is(Lost):
			j.owes(h, Cancel, "at idle, %v has no entry for %v, which its cancel lost. It had to end canceled.", e, m)
		case m.OneSided() && m.Stage >= Landed && !m.Waiting() && j.AckBlocker(m) == 0:
			j.owes(h, Completes, "at idle, %v has no entry for %v, though nothing holds it up at %v. It had to come.", e, m, to)
		case (m.Stage == Committed || m.Stage == Seen && m.Call.Level != ofi.LevelCommit) && j.AckBlocker(m) == 0:
			j.owes(h, Completes, "at idle, %v has no entry for %v, which %v has %v. It had to come.", e, m, to, m.Stage)
		}
	}
}

// mayEndUntold reports whether the sender of m is owed no word of it.
func (s *State) mayEndUntold(m *Post) bool { return m.Is(Forgiven|Undefined|Harmed) || s.withheld(m) }

// OwesQuietError reports whether a quiet send must have failed, in a profile that says so with an entry.
func (s *State) OwesQuietError(m *Post) bool {
	return !s.QuietIsSilent && !s.GoneIsSilent && m.Is(quiet) && m.Is(Outstanding) && s.Endpoint(m.At).Gone() &&
		m.Stage < s.StageToSucceed(m.Call) && (!m.OneSided() || !s.mayEndUntold(m))
}

func (s *State) owesShutdownEvent(e *Endpoint) bool {
	peer := s.Endpoint(e.Peer)
	// Where a truncation or a denial may have broken it first, either side may be the one that did.
	return !e.shut && !e.sawShutdown && (peer.shut && !peer.Gone() || peer.Gone() && s.ExactShutdownEvent) && !s.BrokenUnseen(e)
}

func (s *State) owesEndEvent(e *Endpoint) bool {
	return s.EndOfStream && s.Endpoint(e.Peer).finished && !e.sawEnd && !s.mayBeBroken(e) &&
		s.lists.First(key(waitingList, e.Name, calls.Nobody, 0)) == 0 && s.lists.First(reservedFrom(e.Name, e.Peer)) == 0
}

func (j *judge) idle() {
	j.idled = j.serial
	for _, h := range j.debts {
		j.set(h, Bypassed|Forgiven)
	}
	for e := range j.Endpoints() {
		if e.Live() && j.OwesEntries(e) {
			j.dropNotices(e)
		}
	}
	for e := range j.Endpoints() {
		if e.Live() {
			j.settleEndpoint(j.editEndpoint(e.Name))
		}
		j.tidyAll(j.Inbox(e.Name))
	}
}

// settleEndpoint records what an idle has shown.
func (j *judge) settleEndpoint(e *Endpoint) {
	e.sawShutdown, e.sawEnd = e.sawShutdown || j.owesShutdownEvent(e), e.sawEnd || j.owesEndEvent(e)
	j.drain(e, j.a)
	unfinished, unsettled := 0, false
	for l := range j.linksOf(e) {
		if l.quiet > 0 || l.refusals.fresh || l.denials > 0 {
			edited := j.editLink(e.Name, l.peer)
			edited.quiet, edited.quietCut, edited.refusals.fresh, edited.denials = 0, 0, false, 0
		}
		unsettled = unsettled || l.dropped && !j.Endpoint(l.peer).Gone()
	}
	for h := range j.Outbox(e.Name) {
		m := j.Post(h)
		if m.Is(harming) {
			j.posts.Edit(h).flags &^= harming
		}
		underWay := !m.Is(Lost) && !j.Endpoint(m.At).Gone()
		if unsettled = unsettled || underWay && m.Stage < Seen; m.AwaitsEntry() || underWay && m.Stage < Matched {
			unfinished++
		}
	}
	if e.unsettled = unsettled && j.DrainingClose; j.CreditsReturn {
		e.tx.raise(e.config.TxSize-unfinished, j.a)
		e.rx.raise(e.config.RxSize-e.receives, j.a)
	}
	if !j.NoPeeks {
		j.markPresent(e.Name)
	}
	for h := range j.Receives(e.Name) {
		if r := j.Post(h); r.Status == Accepting && j.OwesEntries(e) {
			j.bound(r, Span{0, j.fullAfter(r)})
		}
	}
}
