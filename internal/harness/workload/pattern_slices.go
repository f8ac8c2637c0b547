package workload

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// slicing fills multi-receive buffers, all posted before any send.
type slicing struct {
	perBuffer int // 0 for one buffer that takes all
	reversed  bool
}

func (l slicing) write(s *script, n int) {
	profile, perBuffer, all := history.Strict, l.perBuffer, transfers(n)
	if l.reversed {
		profile = history.Libfabric
	}
	if perBuffer == 0 {
		perBuffer = n
	}
	s.open(profile, n, "A", "B")
	for buffer := range slices.Chunk(all, perBuffer) {
		post := recv(buffer[0])
		post.Multi, post.Len = true, len(buffer)*transferLen
		s.call(post)
		for i := range buffer {
			buffer[i].recvContext, buffer[i].offset = post.Context, ofi.Some(i*transferLen)
		}
		readLast := len(buffer) - 1
		if l.reversed {
			readLast = 0
		}
		buffer[readLast].release = true
	}
	s.inBulk(all, send, sent)
	if l.reversed {
		all = reversed(all)
	}
	s.inTurn(all, received)
}
