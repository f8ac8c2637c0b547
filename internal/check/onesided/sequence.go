package onesided

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Sequence judges calls one after another, whatever their times, and can say what it would make of the next.
type Sequence struct {
	monitor *Monitor
	time    int64
	breach  *contract.Breach
}

// NewSequence returns a sequence with no call.
func NewSequence(profile contract.Profile, names *calls.Names) *Sequence {
	s := &Sequence{}
	s.monitor = New(profile, names, func(b *contract.Breach) { s.breach = cmp.Or(s.breach, b) })
	return s
}

// stamp returns the actions of a call with the next time.
func (s *Sequence) stamp(actions []calls.Action) []calls.Action {
	actions = slices.Clone(actions)
	for i := range actions {
		a := &actions[i]
		if a.Start, a.End = s.time, s.time; a.Is(calls.Unreturned) {
			a.End = never
		}
	}
	s.monitor.now, s.monitor.effort = &actions[0], maxEffort
	return actions
}

// Take takes the actions of the next call, and returns the first rule that they break.
func (s *Sequence) Take(actions []calls.Action) *contract.Breach {
	s.breach, actions = nil, s.stamp(actions)
	for i := range actions {
		s.monitor.Add(&actions[i])
	}
	s.time++
	s.monitor.advanceTo(s.time)
	return s.breach
}

// Try returns a rule on the provider that the next call would break, and does not take it.
func (s *Sequence) Try(actions []calls.Action) *contract.Breach {
	m, actions := s.monitor, s.stamp(actions)
	switch a := &actions[0]; {
	case a.Is(calls.Unreturned):
	case a.Op == calls.CountWait, a.Op == calls.Count && a.Result == ofi.OK:
		return m.judgeCounter(a, new(m.counterOf(a).reading()))
	case a.Result != ofi.OK:
	case a.Op == calls.Register:
		return m.judgeKey(a)
	case a.Op == calls.Look:
		t := newTransfer(a)
		t.region = m.regionOf(a)
		return m.tryViews(m.viewsOfLook(nil, t))
	case a.IsEntry():
		return m.tryEntries(actions)
	}
	return nil
}

func (m *Monitor) tryViews(views []view) *contract.Breach {
	for i := range views {
		if b, _ := m.judgeView(&views[i]); b != nil && views[i].region.watched(views[i].span) {
			return b
		}
	}
	return nil
}

// tryEntries judges each entry as if those before it had been read.
func (m *Monitor) tryEntries(entries []calls.Action) (b *contract.Breach) {
	for i := 0; i < len(entries) && b == nil; i++ {
		m.now = &entries[i]
		if _, p, at := m.poolOf(m.now); at >= 0 && at < len(p.posts) && !m.mayBeStray(m.now) {
			if b = m.judgeEnd(p.posts[at], m.now); b != nil {
				break
			}
		}
		t := m.fetcher(m.now)
		if t == nil || t.old.Present {
			continue
		}
		defer func(landed bool) { t.landed, t.old = landed, ofi.Optional[uint64]{} }(t.landed)
		if t.landed = t.landed || !t.isSettled(); t.Op == calls.Get {
			b = m.tryViews(m.viewsOfGet(nil, t, m.now))
		} else if st := t.stretch; st != nil && st.write.region.watched(st.write.span) && t.takeOld(m.now) {
			b = m.judgeOld(st, t)
		}
	}
	return b
}

// fetcher returns the get or fetching atomic that an entry is the success of, if that can be told.
func (m *Monitor) fetcher(entry *calls.Action) *transfer {
	if _, p, i := m.poolOf(entry); entry.Err == ofi.OK && i >= 0 && i < len(p.posts) && p.posts[i].Fetches() {
		return p.posts[i]
	}
	return nil
}
