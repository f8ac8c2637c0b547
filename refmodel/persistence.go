package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// mustPersist reports whether m has to survive its receiver if its send succeeds.
func (m *message) mustPersist() bool {
	return m.is(durable) && m.level >= ofi.LevelPersistent && m.is(succeeded|outstanding) && !m.is(quiet|tainted|pardoned)
}

// reuseBuffer ends the promise of persistence for the messages that a touched
// buffer held, from this stage on.
func (d *draft) reuseBuffer(at int, context ofi.Context, from stage) {
	for i := len(d.endpoints[at].inbox) - 1; i >= 0; i-- {
		if m := d.endpoints[at].inbox[i]; m.is(durable) && m.holderContext == context && m.stage >= from {
			m = d.editMessage(spot{at, i})
			m.flags &^= durable
			m.holderContext = 0
			d.tidy(spot{at, i})
		}
	}
}

func (j *judge) recover(s State, at int) {
	e, found := s.endpoints[at], j.Call.Recovered
	if j.Call.Result != ofi.OK || j.Call.Unreturned {
		j.accept(s)
		return
	}
	if !e.gone() && j.breaks(CallResult, "%v was recovered while it lived. Only a gone endpoint can be.", e) {
		return
	}
	for _, id := range found {
		whole := e.seen.has(id) && !e.cut.has(id) ||
			slices.ContainsFunc(e.inbox, func(m *message) bool { return m.id == id && m.stage >= placed && !m.is(truncated) })
		if !whole && j.breaks(Persistence, "message %d was recovered from %v, which cannot have placed it whole. "+
			"Only whole, received messages can be.", id, e) {
			return
		}
	}
	d := s.draft()
	for i, m := range e.inbox {
		switch {
		case m.level < ofi.LevelPersistent || m.id == 0 || slices.Contains(found, m.id):
		case m.is(outstanding):
			d.editMessage(spot{at, i}).flags |= missing
		case m.mustPersist() && j.breaks(Persistence, "%v was not recovered after %v went%v, though its send at level %v had succeeded "+
			"into a persistent buffer. It had to survive.", m, e, cite(e.endedAt), m.level):
			return
		}
	}
	j.accept(d.State)
}
