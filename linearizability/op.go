package linearizability

import (
	"cmp"
	"math"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

const never = math.MaxInt64

// op is an atomic action with the interval in which it took effect.
type op struct {
	call       *history.Call
	start, end int64
	id         int32 // position among all ops, which are sorted by start
	part       int32
	// follows is an op that the history's future says came before this one, if any.
	follows     *op
	fate        int32
	forgettable bool
}

func (o *op) entry() *history.Entry {
	if len(o.call.Entries) == 0 {
		return nil
	}
	return &o.call.Entries[o.part]
}

// accepted reports whether o is a post that took effect, or may have.
func (o *op) accepted() bool {
	return (o.call.Op == history.Send || o.call.Op == history.Recv) && o.call.Result == ofi.OK
}

func (o *op) action() refmodel.Action {
	return refmodel.Action{Call: o.call, Part: int(o.part)}
}

// byDeadline orders ops by when they must have taken effect. The first line
// that no run can produce is the first in this order.
func byDeadline(a, b *op) int {
	return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.id, b.id))
}

// lifetime bounds the times at which an endpoint is certainly open and whole.
type lifetime struct {
	opened int64 // end of its open
	ending int64 // start of its first shutdown, close or crash
	dead   int64 // end of its first crash
	leaky  bool  // one of its reads never returned
	peer   ofi.Addr
}

type lifetimes map[ofi.Addr]*lifetime

func (ls lifetimes) of(name ofi.Addr) *lifetime {
	l := ls[name]
	if l == nil {
		l = &lifetime{opened: never, ending: never, dead: never}
		ls[name] = l
	}
	return l
}

// target returns the endpoint that a send goes to.
func (ls lifetimes) target(send *history.Call) ofi.Addr {
	if send.Peer != "" {
		return send.Peer
	}
	return ls.of(send.Endpoint).peer
}

func interval(h *history.History, i int) (start, end int64) {
	if !h.Timed {
		return 2 * int64(i), 2 * int64(i)
	}
	return h.Calls[i].Start, h.Calls[i].End
}

// survey finds the lifetimes of the endpoints, and the messages that a commit or recover names.
func survey(h *history.History) (lifetimes, map[history.MsgID]bool) {
	lives, named := lifetimes{}, map[history.MsgID]bool{}
	for i := range h.Calls {
		c := &h.Calls[i]
		start, end := interval(h, i)
		switch {
		case c.Op == history.Open && c.Result == ofi.OK && !c.Unreturned:
			lives.of(c.Endpoint).opened = end
		case c.Op == history.Connect && c.Result == ofi.OK:
			lives.of(c.Endpoint).peer, lives.of(c.Peer).peer = c.Peer, c.Endpoint
		case c.Op == history.Read && c.Unreturned:
			lives.of(c.Endpoint).leaky = true
		case c.Op == history.Commit:
			named[c.Msg] = true
		case c.Op == history.Recover:
			for _, id := range c.Recovered {
				named[id] = true
			}
		case c.Op == history.Shutdown || c.Op == history.Close || c.Op == history.Crash:
			l := lives.of(c.Endpoint)
			if l.ending = min(l.ending, start); c.Op == history.Crash {
				l.dead = min(l.dead, end)
			}
		}
	}
	return lives, named
}

// splitCalls turns calls into ops, leaving out the empty reads that no rule can forbid.
func splitCalls(h *history.History) ([]*op, lifetimes) {
	lives, named := survey(h)
	count := 0
	for i := range h.Calls {
		count += refmodel.Parts(&h.Calls[i])
	}
	store := make([]op, 0, count)
	for i := range h.Calls {
		c := &h.Calls[i]
		start, end := interval(h, i)
		if c.Unreturned {
			// After the death it has no effect, which stands for "never".
			end = max(start, min(lives.of(c.Endpoint).dead, never-1)+1)
		} else if emptyRead(c) && lives.of(c.Endpoint).opened < start && end < lives.of(c.Endpoint).ending {
			continue
		}
		for part := range refmodel.Parts(c) {
			store = append(store, op{call: c, start: start, end: end, part: int32(part),
				forgettable: c.Op == history.Send && !named[c.Msg]})
		}
	}
	ops := make([]*op, len(store))
	for i := range store {
		ops[i], store[i].id = &store[i], int32(i)
	}
	slices.SortFunc(ops, func(a, b *op) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.id, b.id)) })
	for i, o := range ops {
		o.id = int32(i)
	}
	return ops, lives
}

func emptyRead(c *history.Call) bool {
	return (c.Op == history.Read || c.Op == history.Events) && c.Result == ofi.OK && len(c.Entries)+len(c.Events) == 0
}
