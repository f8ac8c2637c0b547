package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// A put, a get or an atomic is a message that needs no receive. Where a message
// is processed it lands, and unless it has a notice to give, it then counts as seen.

// OneSided reports whether p is a put, a get or an atomic.
func (p *Post) OneSided() bool { return p.Call.Op.OneSided() }

// InFlight reports whether p is a one-sided transfer that has yet to land, and is neither denied nor lost.
func (p *Post) InFlight() bool { return p.OneSided() && p.Stage < Landed && !p.Is(Lost) }

// size returns how much room p takes in a receive.
func (p *Post) size() int {
	if p.OneSided() {
		return 0
	}
	return p.Call.Len
}

// aim shows a one-sided transfer to its target, as soon as that is open.
func (s *State) aim(h Handle) {
	if s.askAccess(h); s.Post(h).Call.Notifies() {
		s.listNotice(h)
	}
}

func (s *State) land(h Handle) {
	s.endFlight(h)
	m := s.Post(h)
	if m.Stage = Landed; !m.Call.Notifies() {
		s.see(h, m)
		s.tidy(h)
	}
}

// endFlight has a transfer's regions bear on it no more.
func (s *State) endFlight(h Handle) {
	s.leave(h, flightList|deniableList)
	m := s.Post(h)
	m.flags, m.barred = m.flags&^Deniable, 0
}

// failInFlight is for a transfer whose error is read. It may still land, if it can, but no denial is to come.
func (s *State) failInFlight(h Handle) {
	if s.Post(h).Barred() {
		s.drop(h)
		return
	}
	s.endFlight(h)
}

// MayLand reports whether m is in flight, and can climb until it lands at a target that lives.
func (s *State) MayLand(m *Post) bool {
	return m.Call != nil && m.InFlight() && !m.Barred() && s.Endpoint(m.At).Live()
}

// OwesLanding reports whether m is in flight, and may not be so at an idle.
func (s *State) OwesLanding(m *Post) bool {
	to := s.Endpoint(m.At)
	return m.InFlight() && to.Live() && s.OwesEntries(to) && !m.Is(Forgiven|Undefined) && !s.withheld(m) && !m.Waiting() &&
		s.Blocker(m) == 0 && (!m.Call.Fetches() || !s.Endpoint(m.From()).Live() || s.AckBlocker(m) == 0)
}

// owesTarget raises what an idle finds undone at the target of a one-sided transfer.
func (j *judge) owesTarget(h Handle) {
	switch m := j.Post(h); {
	case j.OwesLanding(m):
		j.owes(h, Lands, "at idle, %v has not landed at %v, and nothing holds it up. It had to.", m, m.At)
	case m.Stage == Landed && j.OwesNotice(m) && m.Is(direct):
		j.owes(h, RemoteData, "at idle, %v has no notice of %v, which has the CQ data %#x. One had to come.", m.At, m, m.Call.Data)
	case m.Holder != 0 && !m.Is(Forgiven) && (m.Is(Lost) || j.OwesNotice(m)):
		j.owesHolder(h)
	case j.OwesNotice(m) && j.Overdue(m) != 0:
		j.owes(h, RemoteData, "at idle, %v has no notice of %v, though %v is posted for it. One had to come.", m.At, m, j.Post(j.Overdue(m)))
	}
}

// missesLanding judges the success of a one-sided transfer that had to land first, and has not.
func (j *judge) missesLanding(m *Post) {
	if m.Barred() || m.Is(Denied) {
		j.breaks(AccessError, "%v read success for %v, which no open region of %v allows. The entry had to be an error.", j.e, m, m.At)
	} else {
		j.breaks(PutLevel, "%v read success for %v, which cannot have landed at %v. The entry had to wait for that, or be an error.", j.e, m, m.At)
	}
}

// StageToSucceed returns the earliest stage at which a transfer of any kind may succeed.
func (p *Profile) StageToSucceed(post *calls.Action) Stage {
	switch {
	case post.Op == calls.Send:
		return p.StageFor(post.Level)
	case post.Fetches() || post.Is(calls.Fence) && p.AlwaysInOrder:
		return Landed
	case post.Level == ofi.LevelMatch && !p.DeliveryMatches:
		return Copied
	}
	return min(p.StageFor(post.Level), Landed)
}
