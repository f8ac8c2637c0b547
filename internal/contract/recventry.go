package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) mayEndReceive() {
	a, m, r := j.a, j.Post(j.Message), j.Post(j.Receive)
	switch {
	case r.Call == nil || !r.MayOwn(a):
		j.strayEntry()
		j.void, j.Receive = j.Message == 0, 0
		if j.Message != 0 {
			j.mayHoldTheseBytes(m, r)
		}
		return
	case j.Message != 0:
		j.mayEndMessage(m, r)
	case a.Delivers():
		j.breaks(Payload, "%v read %d bytes in %v, but no send to it that is still to be received explains them. "+
			"The receive could only stay posted.", j.e, a.Len, r)
	case a.Kind == ofi.EntryRecv:
		j.mayFailEmpty(r)
	}
	if j.mayCancelLate(r); r.Multi() && a.Releases() {
		j.mayRelease(r)
	}
}

func (j *judge) mayEndMessage(m, r *Post) {
	a, holds := j.a, m.Holder == j.Receive
	switch {
	case !m.MayBeNamedBy(r, a):
		j.breaks(Payload, "%v found the bytes of message %d in %v, which %v had taken.", j.e, a.Msg, r, m)
	case a.Delivers():
		if j.mayReport(m, r); !holds || m.Stage != Placed || m.Is(Lost) {
			j.blameMatch(m, r)
		} else if r.Multi() {
			j.mayLieThere(m, r)
		}
	case !holds || a.Kind != ofi.EntryRecv || !m.Is(Lost) || a.Peer != calls.Nobody && a.Peer != m.From() || !j.lossMayBeCalled(m, r):
		j.breaks(ErrorCause, "%v read %v for %v, which does not tell of the loss of %v.", j.e, a.Err, r, m)
	}
	if earlier := j.EarlierEntry(j.Message); holds && earlier != 0 {
		j.breaks(EntryOrder, "%v read the entry of %v before that of %v, which was matched first. Errors too come in that order.",
			j.e, m, j.Post(earlier))
	}
}

// lossMayBeCalled reports whether the entry's error is a fit name for the loss of m, which had claimed r.
func (j *judge) lossMayBeCalled(m, r *Post) bool {
	switch {
	case !j.ExactErrors || m.Is(Undefined):
		return true
	case j.a.Err == ofi.ErrCanceled:
		return m.Is(Canceled) || r.Is(Canceled) || j.mayBeBroken(j.e)
	case j.a.Err == ofi.ErrPeerGone:
		return j.Endpoint(m.From()).Gone() || j.mayBeBroken(j.e)
	}
	return false
}

// blameMatch says why message m is not in receive r.
func (j *judge) blameMatch(m, r *Post) {
	switch e := j.e; {
	case m.Is(Lost):
		j.breaks(Payload, "%v received %v, which earlier calls show to be lost.", e, m)
	case m.Holder == j.Receive:
		j.breaks(Payload, "%v received %v, which is not placed yet.", e, m)
	case m.Is(Reserved):
		j.breaks(Reserve, "%v received %v in %v, though a peek had reserved it under context %d.", e, m, r, m.holderContext)
	case m.Holder != 0 && j.Post(m.Holder).Call.Is(calls.Reserved):
		j.breaks(Reserve, "%v received %v in %v, though it was reserved for %v.", e, m, r, j.Post(m.Holder))
	case r.Call.Is(calls.Reserved) && !r.Is(Undefined):
		j.breaks(Reserve, "%v received %v in %v, which had to get the message that was reserved for it.", e, m, r)
	case !m.Call.Fits(r.Call):
		j.breaksStated(MatchOrder, "%v received %v in %v, whose tag or source filter it does not fit.", e, m, r)
	case r.Status == Withdrawn && r.Is(Canceled):
		j.breaks(Cancel, "%v received %v in %v, which it cannot have matched before the cancel returned. "+
			"The receive had to end canceled.", e, m, r)
	case r.Status == Withdrawn:
		j.breaks(ShutdownFlush, "%v received %v in %v, which the broken connection had flushed before they could match. "+
			"The receive had to end in an error.", e, m, r)
	case r.Status == released:
		j.breaks(ReleaseLast, "%v received %v in %v after its release.", e, m, r)
	case m.Holder != 0:
		j.breaks(MatchOrder, "%v received %v in %v, but it had to take the older %v.", e, m, r, j.Post(m.Holder))
	case j.EarlierMessage(m, r.Call) != 0:
		j.breaks(MatchOrder, "%v received %v in %v, but %v was sent first and fits it too. That one had to match first.",
			e, m, r, j.Post(j.EarlierMessage(m, r.Call)))
	case j.OlderReceive(m, r) != 0:
		j.breaks(MatchOrder, "%v received %v in %v, but the older %v fits it too. It had to take that one.",
			e, m, r, j.Post(j.OlderReceive(m, r)))
	case r.Status != Accepting:
		j.breaks(MatchOrder, "%v received %v in %v, which earlier calls show to be used up.", e, m, r)
	case r.Multi() && j.broken == 0 && j.a.Is(calls.HasOffset) && j.Offsets(m, r, j.a.Err != ofi.OK).Intersect(Span{j.a.Offset, j.a.Offset}).Empty():
		j.breaks(Slices, "%v received %v at a place in %v that the other slices rule out.", e, m, r)
	default:
		j.breaks(Payload, "%v received %v, which has not claimed %v yet.", e, m, r)
	}
}

// MayEndInError reports whether r can give an error entry that is about no message.
func (s *State) MayEndInError(r *Post) bool {
	return r.Status == Withdrawn || r.Status == Retired && !r.Is(failed) && (r.Is(Canceled|Undefined) || s.mayBeBroken(s.Endpoint(r.At)))
}

// mayFailEmpty judges an error entry that is about no message.
func (j *judge) mayFailEmpty(r *Post) {
	e, err := j.e, j.a.Err
	if j.MayEndInError(r) && (err == ofi.ErrCanceled || r.Is(Undefined) || j.mayBeBroken(e) && (err == ofi.ErrPeerGone || !j.ExactErrors)) {
		return
	}
	holds := j.first(j.Held(j.Receive), func(m *Post) bool { return !m.Is(Lost) })
	switch m := j.Post(holds); {
	case r.Status == Taken && m.Is(succeeded) && m.Call.Level == ofi.LevelDelivery && !j.DeliveryMatches && m.Stage == Placed:
		j.breaks(Level, "%v read %v for %v, which was ready for %v, after that had succeeded at level delivery. "+
			"The message had to be in the buffer by then.", e, err, r, m)
	case r.Status == Taken && holds != 0 && r.Is(Canceled):
		j.breaks(Cancel, "%v read %v for %v, which %v had already taken. "+
			"Cancel cannot undo that: the entry had to be the message's.", e, err, r, j.Post(holds))
	case r.Status == Taken && holds != 0 && j.mayBeBroken(e):
		j.breaks(ErrorCause, "%v read %v for %v, which %v had matched. "+
			"A break cannot lose it any more: the entry had to be the message's.", e, err, r, j.Post(holds))
	case r.Is(failed):
		j.breaks(Once, "%v read a second error entry for %v. Only its release was left to come.", e, r)
	case r.Is(Canceled) || j.mayBeBroken(e):
		j.breaks(ErrorCause, "%v read %v for %v, which does not name the cause. The error had to be canceled.", e, err, r)
	case j.tooLongFor(r) != 0:
		j.breaks(Truncation, "%v read %v for %v, for which %v is too long. The error had to be truncated.", e, err, r, j.Post(j.tooLongFor(r)))
	default:
		j.breaks(ErrorCause, "%v read %v for %v, but nothing in the history causes that error. "+
			"The receive could only take a message or stay posted.", e, err, r)
	}
}

// tooLongFor returns the message that r has or would get, if that does not fit it.
func (j *judge) tooLongFor(r *Post) Handle {
	if h := j.displaced(r); h != 0 && r.TooShortFor(j.Post(h)) {
		return h
	}
	return 0
}

// displaced returns the message that the entry's receive holds, or else the next that it fits.
func (j *judge) displaced(r *Post) Handle {
	if h := j.lists.First(held(j.Receive)); h != 0 {
		return h
	}
	return j.first(j.Candidates(r.Call, j.a.Peer), func(m *Post) bool { return !m.Is(Bypassed) && m.Call.Fits(r.Call) })
}

func (j *judge) mayRelease(r *Post) {
	if r.Status == released {
		j.breaks(Release, "%v read a second release of %v. A buffer is released once.", j.e, r)
		return
	}
	// An error that is already a finding ends the buffer as well as any other.
	if r.Status == Accepting && (j.a.Kind == ofi.EntryRelease || j.Message != 0 && j.Post(j.Message).Holder == j.Receive) {
		j.breaks(Release, "%v read the release of %v, though the entries so far leave it room, "+
			"and no cancel or break had ended it. It had to stay posted, or give the entries of its messages first.", j.e, r)
	}
	for h := range j.Held(j.Receive) {
		if h != j.Message && j.ReleasesLast(j.a) {
			j.breaks(ReleaseLast, "%v read the release of %v while the entry of %v in it was unread. The release had to come last.",
				j.e, r, j.Post(h))
			return
		}
	}
}

// ReleasesLast reports whether an entry that releases a buffer shows that none of its other entries is unread.
func (s *State) ReleasesLast(entry *calls.Action) bool {
	e := s.Endpoint(entry.Endpoint)
	return !e.leaky && s.OwesEntries(e) && !s.MayOvertake(entry)
}

func (j *judge) endReceive() {
	if j.broken != 0 {
		j.giveWay()
	}
	if j.Message != 0 {
		if m := j.Post(j.Message); m.slice != 0 {
			j.readSlice(m.Holder, m.slice, j.reported(m, j.Post(m.Holder), j.a))
		}
		if j.a.Err == ofi.ErrTruncated {
			j.disable(j.Post(j.Message))
		}
		j.finishReceiving(j.Message)
	}
	if j.Receive == 0 {
		return
	}
	r := j.posts.Edit(j.Receive)
	if j.Message == 0 && j.a.Kind == ofi.EntryRecv && !j.a.Delivers() {
		if r.flags |= failed; r.Status == Withdrawn {
			r.Status = Retired
		}
	}
	switch unread := j.lists.First(held(j.Receive)) != 0; {
	case r.Multi() && !j.a.Releases() && r.Status != released:
	case unread && (r.Status == released || j.broken.Has(ReleaseLast) || j.MayOvertake(j.a)):
		j.stop(j.Receive, released)
	default:
		// The application will never see the entries of what is left in it.
		for h := range j.Held(j.Receive) {
			j.set(h, Forgiven)
			j.finishReceiving(h)
		}
		j.removeReceive(j.Receive)
	}
}

func (s *State) removeReceive(h Handle) {
	s.dropSlices(s.Post(h).slice)
	s.editEndpoint(s.Post(h).At).receives--
	s.remove(h)
}

// finishReceiving ends the receiver's interest in a message.
func (s *State) finishReceiving(h Handle) {
	s.unreserve(h)
	s.stopWaiting(h)
	s.leave(h, heldList|turnList|noticeList)
	m := s.Post(h)
	if m.Holder, m.slice = 0, 0; !m.Is(Lost) {
		if s.see(h, m); m.Call.Msg != 0 && !m.Call.Is(calls.Forgettable) {
			s.noteSeen(m.At, m.Call.Msg, m.Is(Truncated))
		}
	}
	s.tidy(h)
}

func (s *State) see(h Handle, m *Post) {
	m.Stage, m.flags = Seen, m.flags&^(unqueued|sourceless)
	if m.Is(quiet) && m.Is(Outstanding) {
		s.endQuiet(h)
	}
}

// endQuiet has the link of a quiet transfer stand in for it.
func (s *State) endQuiet(h Handle) {
	s.handBack(h)
	m := s.Post(h)
	l := s.editLink(m.From(), m.At)
	if l.quiet++; s.QuietIsSilent {
		l.quiet = 1 // with no error entries to count, only "some" matters
	} else if m.Is(Truncated | Harmed) {
		l.quietCut++
	}
}
