package record

import (
	"sync"
	"sync/atomic"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/codec"
	"github.com/ofispec/ofispec/ofi"
)

// repeats remembers what an endpoint has asked in vain since its last call that did
// something. Further such calls are left out, so that a spinning application fills no disk.
type repeats struct {
	// peeksCount says that the endpoint has a receive counter, which each peek may move.
	peeksCount bool
	// news counts the idles, and the calls of all the recorder's endpoints that told something.
	// Any of those may raise what a look or a count must show, so that an equal one is then worth keeping.
	news *atomic.Uint64

	mu sync.Mutex
	// fruitless holds the ops that have come back empty-handed.
	fruitless calls.OpSet
	// seen holds the looks, counts and refused puts, as lines, each with the news that it came after.
	seen map[string]uint64
}

// has takes a call that has returned, and the news as it began, and reports whether it tells nothing new.
func (r *repeats) has(c *calls.Call, news uint64) (repeated bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case c.Op == calls.Look || c.Op == calls.Count || c.Op == calls.Put && c.Result == ofi.ErrAgain: // which may leave bytes behind
		repeated = r.see(c, news)
	case c.Op == calls.Peek && r.peeksCount:
	case c.Result == ofi.ErrAgain, (c.Op == calls.Read || c.Op == calls.Events) && c.Result == ofi.OK && len(c.Entries)+len(c.Events) == 0:
		repeated, r.fruitless = r.fruitless.Has(c.Op), r.fruitless|calls.SetOf(c.Op)
	default:
		r.fruitless, r.seen = 0, nil
		r.news.Add(1)
	}
	return repeated
}

func (r *repeats) see(c *calls.Call, news uint64) (repeated bool) {
	const mostSeen = 64
	line := string(codec.Marshal(&calls.Call{Op: c.Op, Peer: c.Peer, Len: c.Len, Fence: c.Fence, OneSided: c.OneSided}))
	last, known := r.seen[line]
	if !known && c.Op != calls.Put {
		r.news.Add(1)
		news++ // it is no news to itself
	}
	if r.seen == nil || len(r.seen) > mostSeen {
		r.seen = map[string]uint64{}
	}
	r.seen[line] = news
	return known && last == news
}
