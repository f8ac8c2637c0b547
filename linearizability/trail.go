package linearizability

import (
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
	// matters says that it has a region or a counter. Until then all trails to a belief are alike.
	matters bool
}

func (t *trail) then(a refmodel.Action) *trail {
	next := &trail{Action: a, before: t, matters: a.Call.OneSided != nil}
	if b := a.Call.Binding; b != nil {
		next.matters = slices.ContainsFunc(b.Counters[:], func(name string) bool { return name != "" })
	}
	if t != nil {
		next.hash, next.matters = t.hash, next.matters || t.matters
	}
	next.hash = 31*next.hash + maphash.Comparable(beliefSeed, a)
	return next
}

func (t *trail) key() uint64 {
	if t == nil || !t.matters {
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

// legal reports whether the last action keeps the rules on memory and counters.
func (t *trail) legal(profile refmodel.Profile) bool {
	if !t.matters || t.Call.OneSided == nil && len(t.Call.Entries) == 0 {
		return true
	}
	var actions []calls.Action
	names := &calls.Names{}
	for ; t != nil; t = t.before {
		actions = append(actions, tape.Split(nil, t.Call, names)[t.Part])
	}
	sequence := onesided.NewSequence(contract.Profile(profile), names)
	var breach *contract.Breach
	for _, a := range slices.Backward(actions) {
		breach = sequence.Take([]calls.Action{a})
	}
	return breach == nil
}
