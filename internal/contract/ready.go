package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Where delivery needs no receive, it still means placed if one was ready. No
// history shows when a message arrived, so only a receive older than the send counts as ready.

func (p *Post) readyFor(m *Post) bool {
	return p.Call != nil && p.Before(m) && !p.Is(Bypassed|Forgiven|Undefined) && !p.Call.Is(calls.More)
}

// expect marks a send that was just made, if a receive may be ready for it.
func (s *State) expect(h Handle) {
	m := s.Post(h)
	if m.Call.Level == ofi.LevelDelivery && !m.OneSided() && !s.DeliveryMatches && m.AwaitsEntry() && m.Waiting() && s.OldestReceive(m, 0, 0) != 0 {
		m.flags |= Expected
	}
}

// ReadyFor returns the receive that waiting message m is next to take, if that was ready for it, or zero.
func (s *State) ReadyFor(m *Post) Handle {
	if !m.Is(Expected) || !m.Waiting() {
		return 0
	}
	if r := s.OldestReceive(m, 0, 0); s.Post(r).readyFor(m) {
		return r
	}
	return 0
}

// Need returns the stage that m must have reached for its send to succeed now.
func (s *State) Need(m *Post) Stage {
	if m.Is(Expected) && (!m.Waiting() || s.ReadyFor(m) != 0) {
		return Placed
	}
	return s.StageToSucceed(m.Call)
}

// OlderReceives counts the receives that accept waiting message m and were posted before it, if that bears on its send.
func (s *State) OlderReceives(m *Post) (n int) {
	if !m.Is(Expected) || !m.Waiting() {
		return 0
	}
	for r := range s.accepting(m) {
		if s.Post(r).Before(m) {
			n++
		}
	}
	return n
}

func (j *judge) mayBeUnfilled() {
	for h := range j.ReceivesWith(j.e.Name, j.a.Context) {
		r := j.Post(h)
		if !j.e.Live() || r.Is(shadowed|tainted|Forgiven) || r.Status == released {
			continue
		}
		placed := j.first(j.Held(h), func(m *Post) bool {
			return m.Stage == Placed && m.Call.Len > 0 && !m.Is(Truncated|tainted|Forgiven)
		})
		if placed != 0 {
			j.breaks(Level, "at %v, %v was still unfilled, though an earlier entry showed that %v had been placed in it. "+
				"That entry had to wait for the bytes.", j.e, r, j.Post(placed))
		}
	}
}
