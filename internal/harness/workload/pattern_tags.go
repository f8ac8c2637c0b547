package workload

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// syncBit stands for the bit with which Open MPI marks a synchronous send, and which all its receives ignore.
const syncBit = 1 << 32

// tagging gives each message a tag of its own, so that what is wanted next lies at the far end of a queue.
type tagging struct {
	suffix   string
	ignore   uint64
	contexts bool
}

func (t tagging) transfers(n int) []transfer {
	all := transfers(n)
	for i := range all {
		all[i].tag, all[i].ignore = ofi.Some(uint64(i)|uint64(i%2)*t.ignore), t.ignore
	}
	if !t.contexts {
		dropContexts(all)
	}
	return all
}

// posted has each message take the newest receive.
func (t tagging) posted(s *script, n int) {
	s.open(history.Strict, n, "A", "B")
	all := t.transfers(n)
	s.inTurn(reversed(all), recv)
	s.inBulk(all, send, sent, received)
}

// unexpected has each receive take the newest message.
func (t tagging) unexpected(s *script, n int) {
	s.open(history.Libfabric, n, "A", "B")
	all := t.transfers(n)
	s.inTurn(all, send, sent)
	s.inTurn(reversed(all), recv, received)
}

// read has each read take the newest entry.
func (t tagging) read(s *script, n int) {
	s.open(history.Libfabric, n, "A", "B")
	all := t.transfers(n)
	s.inBulk(all, recv, send, sent)
	s.inTurn(reversed(all), received)
}
