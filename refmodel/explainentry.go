package refmodel

import (
	"cmp"
	"math"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

func (x *search) explainEntry(s State, at int, entry *history.Entry) {
	if entry.Kind == ofi.EntrySend {
		x.explainSendEntry(s, at, entry)
		return
	}
	for ri, r := range s.endpoints[at].receives {
		if !r.mayOwn(entry) || x.done() {
			continue
		}
		if !carriesMessage(entry) {
			x.explainEmptyHanded(s, at, ri, entry)
		}
		if entry.Kind == ofi.EntryRecv {
			x.explainMessage(s, at, ri, entry)
		}
	}
}

// owners returns the sends that the entry may end, likeliest first.
func (x *search) owners(s State, sender ofi.Addr, entry *history.Entry, owners []spot) []spot {
	for p, m := range s.sentBy(sender) {
		if s.mayOwn(m, entry) {
			owners = append(owners, p)
		}
	}
	if len(owners) < 2 {
		return owners
	}
	// A send that holds the context comes first, by when its entry falls due. A quiet one
	// may take any error, so the least likely to have succeeded comes first.
	rank := func(p spot) (int, int64) {
		switch m := s.message(p); {
		case m.is(quiet) && m.context == entry.Context && m.context != 0:
			return 1, 0
		case m.is(quiet) && s.endpoints[p.at].gone():
			return 2, -int64(m.level)<<32 - int64(p.index)
		case m.is(quiet):
			return 3, 0
		case m.stage >= seen:
			return 0, math.MinInt64
		case x.sight.received(m):
			return 0, x.sight.of(&m.post).ReadEnd
		}
		return 0, math.MaxInt64
	}
	slices.SortStableFunc(owners, func(a, b spot) int {
		classA, orderA := rank(a)
		classB, orderB := rank(b)
		return cmp.Or(cmp.Compare(classA, classB), cmp.Compare(orderA, orderB))
	})
	// A send that is over in all but its entry can stand in for others to the same
	// peer: whatever entry it would have got later, they can take instead.
	first := owners[0]
	plain := func(m *message) bool { return m.level < ofi.LevelPersistent && !m.is(truncated|canceled|mustFail) }
	if m := s.message(first); entry.Err != ofi.OK || m.stage < seen || !plain(m) {
		return owners
	}
	return slices.DeleteFunc(owners, func(p spot) bool {
		m := s.message(p)
		return p != first && p.at == first.at && plain(m) && m.is(shadowed|injected)
	})
}

func (x *search) explainSendEntry(s State, at int, entry *history.Entry) {
	e := s.endpoints[at]
	for _, p := range x.owners(s, e.name, entry, make([]spot, 0, 4)) {
		m := s.message(p)
		end := func(s State) { x.endSend(s, s.endpoints[at], p, entry) }
		switch {
		case x.done():
			return
		case entry.Err == ofi.OK:
			x.reach(s, p, s.profile.stageFor(m.level), end)
		case m.waiting() && !s.sendMayFail(e, s.endpoints[p.at], m, entry.Err) && x.Excused == 0:
			x.claimed(s, p, end) // only a truncation is left as a cause
		default:
			end(s)
		}
	}
	if entry.Err != ofi.OK && !s.profile.QuietIsSilent {
		x.failSeenQuietSend(s, at)
	}
}

// explainMessage tries each message that the entry could be about, in receive ri.
func (x *search) explainMessage(s State, at, ri int, entry *history.Entry) {
	e := s.endpoints[at]
	r := e.receives[ri]
	for i, m := range e.inbox {
		if !m.mayBeNamedBy(r, entry) || m.holder != r.serial && (!m.waiting() || !r.accepts(m) || !x.sight.allows(m, r)) {
			continue
		}
		if x.done() {
			return
		}
		if carriesMessage(entry) && x.misreports(s, e, m, r, entry) ||
			!carriesMessage(entry) && !m.is(lost) && (!s.canLose(e, m) || x.sight.received(m)) {
			continue
		}
		x.pursue(s, at, i, func(p *plan) {
			switch m := p.e.inbox[i]; {
			case m.holder == r.serial:
				x.endClaim(p.State, spot{at, i}, ri, entry)
			case m.waiting() && !p.passed(ri, entry):
				p.wantClaim(i, ri)
			}
		})
	}
}

// passed reports whether the slices of buffer ri already reach beyond the entry's offset.
func (p *plan) passed(ri int, entry *history.Entry) bool {
	l := p.e.receives[ri].layout
	return l != nil && entry.Offset.Present && carriesMessage(entry) && p.Excused == 0 && !p.tells &&
		l.end(p.profile.MaxGap).lo > entry.Offset.Value
}

// endClaim places or loses the message at p, which has claimed receive ri, and reads its entry.
func (x *search) endClaim(s State, p spot, ri int, entry *history.Entry) {
	if carriesMessage(entry) {
		s = s.raised(p, placed)
	} else if s.canLose(s.endpoints[p.at], s.message(p)) {
		d := s.draft()
		d.climbBeforeLoss(p)
		d.lose(p)
		s = d.State
	}
	end := func(s State) { x.endMessage(s, p, ri, entry) }
	if r := s.endpoints[p.at].receives[ri]; entry.Release && r.layout != nil {
		x.stopped(s, p.at, ri, true, end)
	} else {
		end(s)
	}
}

func (x *search) explainEmptyHanded(s State, at, ri int, entry *history.Entry) {
	e := s.endpoints[at]
	if entry.Kind == ofi.EntryRelease || s.canWithdraw(e, e.receives[ri]) {
		final := entry.Releases() || e.receives[ri].layout == nil
		x.stopped(s, at, ri, final, func(s State) { x.endEmptyHanded(s, at, ri, entry) })
	} else {
		x.endEmptyHanded(s, at, ri, entry)
	}
}

// stopped calls then for the states in which receive ri accepts no more, or for
// s if there are none. Before its final entry, nothing more may claim it.
func (x *search) stopped(s State, at, ri int, final bool, then func(State)) {
	before, reached := s.endpoints[at].receives[ri], false
	x.pursue(s, at, -1, func(p *plan) {
		r := p.e.receives[ri]
		grew := r.status == taken || r.layout != nil && len(r.layout.slices) > len(before.layout.slices)
		switch {
		case grew && final && (r.layout == nil || p.owesEntries(p.e) && !p.e.leaky):
		case r.status == accepting:
			p.wantVacant(ri)
		default:
			reached = true
			then(p.State)
		}
	})
	if !reached {
		then(s)
	}
}
