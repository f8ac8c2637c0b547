package workload

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// PingPong returns what an unmodified program gives: two threads whose calls
// overlap, with no message ids, contexts or sources, and depth receives posted ahead.
func PingPong(calls, depth int) *history.History {
	h := &history.History{Profile: history.Libfabric, Timed: true}
	add := func(c history.Call) {
		c.Start = int64(10 * len(h.Calls))
		c.End = c.Start + 5
		if c.Op == history.Send {
			c.End += 20 // it returns after the peer has begun to read
		}
		h.Calls = append(h.Calls, c)
	}
	names := [...]ofi.Addr{"client", "server"}
	for _, name := range names {
		add(history.Call{Op: history.Open, Endpoint: name})
		for range depth {
			add(history.Call{Op: history.Recv, Endpoint: name, Len: messageLen})
		}
	}
	for turn := 0; len(h.Calls) < calls; turn++ {
		from, to := names[turn%2], names[1-turn%2]
		add(history.Call{Op: history.Send, Endpoint: from, Peer: to, Len: messageLen})
		add(read(to, ofi.Entry{Kind: ofi.EntryRecv, Len: messageLen}, 0))
		add(history.Call{Op: history.Recv, Endpoint: to, Len: messageLen})
		add(read(from, ofi.Entry{Kind: ofi.EntrySend}, 0))
	}
	add(history.Call{Op: history.Idle})
	return h
}
