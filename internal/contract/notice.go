package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
	"github.com/ofispec/ofispec/ofi"
)

// A put with CQ data is listed at its target until its notice is read, or it is lost. In mode rx_cq_data it also waits there, as a message does.

// The lists of the kind noticeList.
const (
	withData    = iota // those whose notices show the same
	withAnyData        // those whose initiator carries less than their target shows
	inTurn             // one initiator's
)

func noticeKey(list int, at, from calls.Name, data uint64) store.Key {
	return matchKey(noticeList, at, from, list, data)
}

func (s *State) listNotice(h Handle) {
	m := s.Post(h)
	to := s.Endpoint(m.At).bound
	if 8*s.Endpoint(m.From()).bound.DataBytes() >= to.ShownBits() {
		s.join(h, noticeKey(withData, m.At, calls.Nobody, to.Shown(m.Call.Data)))
	} else {
		s.join(h, noticeKey(withAnyData, m.At, calls.Nobody, 0))
	}
	if s.OrderedEntries {
		s.join(h, noticeKey(inTurn, m.At, m.From(), 0))
	}
	if to.RxCQData {
		m.flags = m.flags&^direct | unqueued
		s.listWaiting(h)
	}
}

// AwaitsNotice reports whether p is a put whose notice can still be read.
func (p *Post) AwaitsNotice() bool { return p.Call.Notifies() && p.Stage < Seen && !p.Is(Lost) }

// OwesNotice reports whether the notice of m has to be read by idle, if m lands.
func (s *State) OwesNotice(m *Post) bool {
	return m.AwaitsNotice() && !m.Is(Forgiven|Undefined) && !s.withheld(m) && PromisesNotices(s.Endpoint(m.From()).bound, s.Endpoint(m.At).bound)
}

// PromisesNotices reports whether the queue of a target must show the puts with data from an initiator.
func PromisesNotices(from, to *calls.Bound) bool {
	return !to.RxSelective && (to.RxCQData || to.ShownBits() > 0 && from.DataBytes() > 0)
}

// EarlierNotice returns a put of h's initiator whose notice must be read before h's, or zero.
func (s *State) EarlierNotice(h Handle) Handle {
	m := s.Post(h)
	for other := range s.lists.All(noticeKey(inTurn, m.At, m.From(), 0)) {
		if other == h || s.Endpoint(m.At).leaky {
			break
		}
		if !s.Post(other).Is(Bypassed) {
			return other
		}
	}
	return 0
}

// noticed yields the puts that have the data of a notice, older ones first.
func (s *State) noticed(notice *calls.Action) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		data := s.Endpoint(notice.Endpoint).bound.Shown(notice.Data)
		for _, list := range [...]store.Key{noticeKey(withData, notice.Endpoint, calls.Nobody, data), noticeKey(withAnyData, notice.Endpoint, calls.Nobody, 0)} {
			for h := range s.lists.All(list) {
				if s.carries(s.Post(h), notice.CQData()) && !yield(h) {
					return
				}
			}
		}
	}
}

func (s *State) noticeSubjects(notice *calls.Action, yield func(Subject) bool) {
	for h := range s.noticed(notice) {
		if !yield(Subject{Message: h, Receive: s.Post(h).Holder}) {
			return
		}
	}
}

// noticeOf returns the notice of a put, in its receive if it needs one.
func noticeOf(m, r *Post) calls.Action {
	put := m.Call
	notice := calls.Action{
		Op: calls.Read, Endpoint: m.At, Kind: ofi.EntryNotice, Flags: calls.Answered | calls.HasData, Data: put.Data, Len: put.Len, Peer: put.Endpoint,
	}
	if r.Call != nil {
		notice.Context = r.Call.Context
	}
	return notice
}

func (j *judge) mayReadNotice() {
	a, e, m, r := j.a, j.e, j.Post(j.Message), j.Post(j.Receive)
	switch {
	case a.Err != ofi.OK:
		j.rejects(ErrorCause, "%v read a notice with the error %v. A put that fails gives none.", e, a.Err)
		return
	case m.Call == nil || !m.AwaitsNotice() || m.At != e.Name:
		j.rejects(RemoteData, "%v read a notice with %s, but no put to it with that data is still to give one. Each gives one.", e, spellData(a.CQData()))
		return
	case m.Barred():
		j.breaks(RegionGuard, "%v read the notice of %v, which none of its open regions allows. A denied put gives no signal.", e, m)
	case m.Stage < Landed:
		j.breaks(RemoteData, "%v read the notice of %v, which has not landed yet.", e, m)
	case m.Is(direct) && (a.Context != 0 || j.Receive != 0):
		j.breaks(RemoteData, "%v read the notice of %v with context %d. It had to have none.", e, m, a.Context)
	case !m.Is(direct) && (m.Holder == 0 || m.Holder != j.Receive || r.Call.Context != a.Context):
		j.breaks(RemoteData, "%v read the notice of %v with context %d. It had to use up the oldest untagged receive, and have its context.", e, m, a.Context)
	}
	j.mayReportNotice(m)
	if earlier := j.EarlierNotice(j.Message); earlier != 0 {
		j.breaks(SignalOrder, "%v read the notice of %v before that of %v, which was posted first. They had to come in that order.", e, m, j.Post(earlier))
	}
}

func (j *judge) mayReportNotice(m *Post) {
	switch a, e := j.a, j.e; {
	case !j.carries(m, a.CQData()):
		j.breaks(RemoteData, "%v read a notice with %s for %v, which was posted with %s.", e, spellData(a.CQData()), m, spellData(m.Call.CQData()))
	case a.Len != m.Call.Len && (a.Len != 0 || j.FullDetails && e.bound.Format.Holds(calls.FormatMsg)):
		j.breaks(RemoteData, "%v read a length of %d in the notice of %v, which is %d bytes long.", e, a.Len, m, m.Call.Len)
	case a.Peer != m.From() && a.Peer != calls.Nobody:
		j.breaks(RemoteData, "%v read %v as the source of %v, which %v posted.", e, a.Peer, m, m.From())
	}
}

func (j *judge) readNotice() {
	for earlier := j.EarlierNotice(j.Message); earlier != 0; earlier = j.EarlierNotice(j.Message) {
		j.set(earlier, Bypassed)
	}
	if j.Post(j.Message).Waiting() {
		// The receive that it names is used up, though it was the wrong one.
		if r := j.first(j.ReceivesWith(j.e.Name, j.a.Context), func(r *Post) bool { return r.Accepts(j.Post(j.Message)) }); r != 0 {
			j.removeReceive(r)
		}
	}
	j.endNotice(j.Message)
}

// endNotice ends the target's interest in a put, and in the receive that it has taken.
func (s *State) endNotice(h Handle) {
	holder := s.Post(h).Holder
	s.endFlight(h)
	if s.finishReceiving(h); holder != 0 {
		s.removeReceive(holder)
	}
}

// dropNotices is for an idle, which shows that the notices that an endpoint is not owed will not come.
func (s *State) dropNotices(e *Endpoint) {
	for h := range s.Inbox(e.Name) {
		if m := s.Post(h); m.AwaitsNotice() && m.Stage == Landed && !m.Waiting() && !PromisesNotices(s.Endpoint(m.From()).bound, e.bound) {
			s.endNotice(h)
		}
	}
}
