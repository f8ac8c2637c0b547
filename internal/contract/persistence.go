package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// mustPersist reports whether message p has to survive its receiver if its send succeeds.
func (p *Post) mustPersist() bool {
	return p.Is(durable) && p.Call.Level >= ofi.LevelPersistent && p.Is(succeeded|Outstanding) && !p.Is(quiet|tainted|Forgiven)
}

// reuseBuffer ends the promise of persistence for the messages that the action's buffer holds, from this stage on.
func (j *judge) reuseBuffer(from Stage) {
	for h := range j.lists.All(key(durableList, j.a.Endpoint, 0, uint64(j.a.Context))) {
		if m := j.Post(h); m.Stage >= from {
			j.leave(h, durableList)
			m.flags, m.holderContext = m.flags&^durable, 0
			j.tidy(h)
		}
	}
}

// Recovered returns the messages that a recover found, as a set.
func Recovered(a *calls.Action) map[calls.MsgID]bool {
	found := make(map[calls.MsgID]bool, len(a.Extra.Recovered))
	for _, id := range a.Extra.Recovered {
		found[id] = true
	}
	return found
}

// unrecovered reports whether m is a message that could have been promised to survive, and was not found.
func (p *Post) unrecovered(found map[calls.MsgID]bool) bool {
	return p.Call.Level >= ofi.LevelPersistent && p.Call.Msg != 0 && !found[p.Call.Msg]
}

func (j *judge) mayRecover() {
	a, e := j.a, j.e
	if j.void = a.Result != ofi.OK || a.Is(calls.Unreturned); j.void {
		return
	}
	if !e.Gone() {
		j.breaks(CallResult, "%v was recovered while it lived. Only a gone endpoint can be.", e)
	}
	found, placed := Recovered(a), map[calls.MsgID]bool{}
	for h := range j.Inbox(e.Name) {
		m := j.Post(h)
		if m.Stage >= Placed && !m.Is(Truncated) {
			placed[m.Call.Msg] = true
		}
		if m.unrecovered(found) && !m.Is(Outstanding) && m.mustPersist() {
			j.breaks(Persistence, "%v was not recovered after %v went%v, though its send at level %v had succeeded "+
				"into a persistent buffer. It had to survive.", m, e, e.endedAt, m.Call.Level)
		}
	}
	for _, id := range a.Extra.Recovered {
		if seen, cut := j.hasSeen(e.Name, id); (!seen || cut) && !placed[id] {
			j.breaks(Persistence, "message %d was recovered from %v, which cannot have placed it whole. "+
				"Only whole, received messages can be.", id, e)
		}
	}
}

func (j *judge) recover() {
	found := Recovered(j.a)
	for h := range j.Inbox(j.e.Name) {
		if m := j.Post(h); m.Is(Outstanding) && m.unrecovered(found) {
			j.set(h, missing)
		}
	}
}
