package linearizability

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check/onesided"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/refmodel"
)

// trail is the actions that have led to a belief, from the last. A belief holds no
// bytes or counts, so those are judged by going over the trail again. Nil is empty.
type trail struct {
	refmodel.Action
	before *trail
	hash   uint64
	// matters says that it has a region or a counter, and timed that its calls have times.
	matters, timed bool
}

func (t *trail) then(a refmodel.Action) *trail {
	next := &trail{Action: a, before: t, matters: a.Call.OneSided != nil, timed: a.Call.End > 0}
	if b := a.Call.Binding; b != nil {
		next.matters = slices.ContainsFunc(b.Counters[:], func(name string) bool { return name != "" })
	}
	if t != nil {
		next.hash, next.matters, next.timed = t.hash, next.matters || t.matters, next.timed || t.timed
	}
	next.hash = 31*next.hash + maphash.Comparable(beliefSeed, a)
	return next
}

// key is zero if the order of the trail makes no difference. Calls that have times are judged by those.
func (t *trail) key() uint64 {
	if t == nil || !t.matters || t.timed {
		return 0
	}
	return t.hash
}

func (t *trail) equal(other *trail) bool {
	for t != other && t.key() != 0 && other.key() != 0 && t.Action == other.Action {
		t, other = t.before, other.before
	}
	return t == other || t.key() == 0 && other.key() == 0
}

// legal reports whether a trail that was legal still keeps the rules on memory and counters.
func (t *trail) legal(profile refmodel.Profile) bool {
	if !t.matters || t.Call.OneSided == nil && len(t.Call.Entries) == 0 {
		return true
	}
	var actions []calls.Action
	names, timed := &calls.Names{}, t.timed
	for ; t != nil; t = t.before {
		actions = append(actions, tape.Split(nil, t.Call, names)[t.Part])
	}
	slices.Reverse(actions)
	for i := 0; i < len(actions) && !timed; i++ {
		a := &actions[i]
		a.Start, a.End = int64(i), max(a.End, int64(i))
	}
	slices.SortStableFunc(actions, func(a, b calls.Action) int { return cmp.Compare(a.Start, b.Start) })
	legal := true
	monitor := onesided.New(contract.Profile(profile), names, func(*contract.Breach) { legal = false })
	for i := range actions {
		actions[i].Detach()
		monitor.Add(&actions[i])
	}
	monitor.Finish()
	return legal
}
