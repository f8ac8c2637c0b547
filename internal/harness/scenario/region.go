package scenario

import (
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// A region is what the coordinator knows of one, from when its register is admitted.
type region struct {
	worker.Remote
	len     int
	counted bool
	known   bool // its register has succeeded
	open    bool // and no deregister has begun
}

// badKeyBit is low enough for the shortest keys.
const badKeyBit = 0x40

// admitOnRegion is admit for a step that names a region. No step leaves the guards
// of its region, since a provider that checks no bounds would write wherever it is told to.
func (s *session) admitOnRegion(ep *endpoint, step *Step) bool {
	owner := ep
	if step.Accesses() {
		owner = s.endpoint(step.To)
	}
	r := owner.regions[step.Region]
	if step.Is(history.Register) {
		if r == nil {
			ep.regions[step.Region] = &region{len: step.Len, counted: step.Counter != ""}
		}
		return r == nil
	}
	margin := worker.Guard
	if step.Is(history.Store) {
		margin = 0
	}
	if r == nil || !r.known || step.Offset < -margin || step.Offset > r.len+margin-step.Len {
		return false
	}
	if step.Is(history.Deregister) {
		defer func() { r.open = false }()
		return r.open
	}
	if step.Is(history.Look) && step.Offset < 0 && r.Addr < uint64(-step.Offset) {
		step.Offset, step.Len = 0, max(step.Len+step.Offset, 0) // a history has no address for the front guard
	}
	step.Remote = worker.Remote{Addr: r.Addr + uint64(step.Offset)}
	if step.Is(history.Atomic) && step.Remote.Addr%calls.WordSize != 0 {
		return false
	}
	if step.Is(history.Put, history.Store) {
		step.Bytes = worker.Pattern(history.MsgID(1 + s.writes%worker.MaxMsg))
		s.writes++
	}
	if step.Accesses() {
		if step.Region, step.Remote.Key = "", r.Key; step.BadKey {
			step.Remote.Key ^= badKeyBit
		}
		ep.posts[step.Context] = &post{Request: step.Request}
		ep.offered++
		s.underWay += 1 + step.Len
	}
	return true
}

// admitsOnCounter is admit for a step that names a counter.
func (e *endpoint) admitsOnCounter(step *Step) bool {
	if step.Needs().Counters == 0 {
		// A region's counter goes with its region, so no call on it may overlap a deregister.
		r := e.regions[step.Counter]
		return r != nil && r.counted && r.open && step.Thread == 0 && !step.Block
	}
	// No set may hide a new error from a sleeper, or race with its start.
	if step.Is(history.CountSet) {
		return e.sleeping(history.CountWait) == nil
	}
	return !step.Block || step.Thread == 0
}

// An await gives up after this long, and this many rounds more than the bytes under way need.
const (
	awaitTime   = 10 * time.Millisecond
	awaitRounds = 30
)

// await carries out [opAwait]. It does not settle a simulator, which would land everything.
func (s *session) await(ep *endpoint, step Step) {
	req, came := read(ep.name, 1).Request, false
	if step.Counter != "" {
		req = counterOf(ep.name, step.Counter).Request
	}
	keep := func(call *history.Call) bool {
		switch {
		case call.Result != ofi.OK:
			came = true
		case step.Counter != "":
			came = call.OneSided.Value.Value+call.OneSided.Errors.Value >= step.Value
		default:
			came = len(call.Entries) > 0 && call.Entries[0].Context == step.Context
		}
		return came || len(call.Entries) > 0
	}
	began, rounds := time.Now(), awaitRounds+s.roundsToMoveAll(0)
	for round := 0; round < rounds || s.settle == nil && time.Since(began) < awaitTime; round++ {
		if _, returned := s.call(ep, req, keep); came || !returned {
			return
		}
		for _, other := range s.endpoints {
			if other != ep || step.Counter != "" {
				s.pollOnce(other)
			}
		}
	}
}
