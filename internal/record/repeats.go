package record

import (
	"sync"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/codec"
	"github.com/ofispec/ofispec/ofi"
)

// repeats remembers what an endpoint has asked in vain since its last call that did
// something. Further such calls are left out, so that a spinning application fills no disk.
type repeats struct {
	// peeksCount says that the endpoint has a receive counter, which each peek may move.
	peeksCount bool

	mu sync.Mutex
	// fruitless holds the ops that have come back empty-handed, and seen the looks, counts and refused puts, as lines.
	fruitless calls.OpSet
	seen      map[string]bool
}

// has takes a call that has returned, and reports whether it tells nothing new.
func (r *repeats) has(c *calls.Call) (repeated bool) {
	const mostSeen = 64
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case c.Op == calls.Look || c.Op == calls.Count || c.Op == calls.Put && c.Result == ofi.ErrAgain: // which may leave bytes behind
		line := string(codec.Marshal(&calls.Call{Op: c.Op, Peer: c.Peer, Len: c.Len, Fence: c.Fence, OneSided: c.OneSided}))
		if repeated = r.seen[line]; r.seen == nil || len(r.seen) > mostSeen {
			r.seen = map[string]bool{}
		}
		r.seen[line] = true
	case c.Op == calls.Peek && r.peeksCount:
	case c.Result == ofi.ErrAgain, (c.Op == calls.Read || c.Op == calls.Events) && c.Result == ofi.OK && len(c.Entries)+len(c.Events) == 0:
		repeated, r.fruitless = r.fruitless.Has(c.Op), r.fruitless|calls.SetOf(c.Op)
	default:
		r.fruitless, r.seen = 0, nil
	}
	return repeated
}

// forgetSights has the next looks, counts and refused puts kept, since an idle has raised what must show.
func (r *repeats) forgetSights() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = nil
}
