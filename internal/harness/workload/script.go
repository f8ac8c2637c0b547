package workload

import (
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// A script writes a timed history, one stage after another.
type script struct {
	history.History
	Variant
	clock int64
	rand  *rand.Rand
}

// open begins the history. Both queues of each endpoint hold depth posts.
func (s *script) open(profile history.ProfileName, depth int, names ...ofi.Addr) {
	s.Profile, s.Timed = profile, true
	config := history.DefaultConfig()
	config.TxSize, config.RxSize = depth, depth
	for _, name := range names {
		s.call(history.Call{Op: history.Open, Endpoint: name, Config: &config})
	}
}

// call adds a call that overlaps no other.
func (s *script) call(c history.Call) {
	s.clock += 10
	c.Start, c.End = s.clock, s.clock+1
	s.Calls = append(s.Calls, c)
}

// A stage is one of the calls that a transfer takes.
type stage func(transfer) history.Call

// inTurn takes each transfer through the stages before it starts the next.
func (s *script) inTurn(transfers []transfer, stages ...stage) {
	for _, t := range transfers {
		for _, stage := range stages {
			s.call(stage(t))
		}
	}
}

// inBulk takes all the transfers through each stage before it starts the next.
func (s *script) inBulk(transfers []transfer, stages ...stage) {
	for _, stage := range stages {
		s.inTurn(transfers, stage)
	}
}

// atOnce is inBulk with the calls of each stage all overlapping, and written in any order.
func (s *script) atOnce(transfers []transfer, stages ...stage) {
	for _, stage := range stages {
		for _, i := range s.rand.Perm(len(transfers)) {
			c := stage(transfers[i])
			c.Start, c.End = s.clock+10+s.rand.Int64N(100), s.clock+200+s.rand.Int64N(100)
			s.Calls = append(s.Calls, c)
		}
		s.clock += 400
	}
}

// repeatLastReceipt reads the latest receive entry a second time.
func (s *script) repeatLastReceipt() {
	for _, c := range slices.Backward(s.Calls) {
		if len(c.Entries) > 0 && c.Entries[0].Kind == ofi.EntryRecv {
			c.Entries = slices.Clone(c.Entries)
			s.call(c)
			return
		}
	}
}

// A transfer is a message and the receive that takes it.
type transfer struct {
	from, to                 ofi.Addr
	msg                      history.MsgID
	sendContext, recvContext ofi.Context
	level                    ofi.Level
	tag                      ofi.Optional[uint64]
	ignore                   uint64
	offset                   ofi.Optional[int]
	release                  bool
}

const transferLen = 8

// transfers returns n messages from A to B, each with an id and contexts of its own.
func transfers(n int) []transfer {
	all := make([]transfer, n)
	for i := range all {
		all[i] = transfer{from: "A", to: "B", msg: history.MsgID(i + 1), sendContext: ofi.Context(2*i + 1), recvContext: ofi.Context(2*i + 2)}
	}
	return all
}

func reversed(transfers []transfer) []transfer {
	transfers = slices.Clone(transfers)
	slices.Reverse(transfers)
	return transfers
}

func send(t transfer) history.Call {
	return history.Call{Op: history.Send, Endpoint: t.from, Peer: t.to, Context: t.sendContext, Len: transferLen,
		Msg: t.msg, Tag: t.tag, Level: t.level}
}

func recv(t transfer) history.Call {
	t.tag.Value &^= t.ignore
	return history.Call{Op: history.Recv, Endpoint: t.to, Context: t.recvContext, Len: transferLen, Tag: t.tag, Ignore: t.ignore}
}

func cancel(t transfer) history.Call {
	return history.Call{Op: history.Cancel, Endpoint: t.to, Context: t.recvContext}
}

func sent(t transfer) history.Call {
	return read(t.from, ofi.Entry{Kind: ofi.EntrySend, Context: t.sendContext}, 0)
}

func received(t transfer) history.Call {
	return read(t.to, ofi.Entry{Kind: ofi.EntryRecv, Context: t.recvContext, Len: transferLen, Source: t.from,
		Tag: t.tag, Offset: t.offset, Release: t.release}, t.msg)
}

func canceled(t transfer) history.Call {
	return read(t.to, ofi.Entry{Kind: ofi.EntryRecv, Context: t.recvContext, Err: ofi.ErrCanceled}, 0)
}

func read(name ofi.Addr, entry ofi.Entry, msg history.MsgID) history.Call {
	return history.Call{Op: history.Read, Endpoint: name, Entries: []history.Entry{{Entry: entry, Msg: msg}}}
}
