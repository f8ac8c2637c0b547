package store

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// ByStart implements [Store]. It merges the chunks, and opens each only when
// its first call is due. A file in rough order has few open at a time; a
// shuffled one has them all, at a few kilobytes each.
func (s *Spool) ByStart() Reader {
	m := &merge{spool: s}
	for i := range s.chunks {
		m.waiting = append(m.waiting, &s.chunks[i])
	}
	slices.SortStableFunc(m.waiting, func(a, b *chunk) int { return cmp.Compare(a.firstStart, b.firstStart) })
	return m.read
}

type merge struct {
	spool   *Spool
	waiting []*chunk
	open    cursors
	// spare holds the buffers of finished cursors.
	spare [][]byte
}

// cursor is a position in a chunk.
type cursor struct {
	*chunk
	// start is that of the next record, which is whole at the front of ready.
	start  int64
	ready  []byte
	buffer []byte
	// loaded counts the bytes of the chunk that have been made ready.
	loaded int
}

const cursorBytes = 8 << 10

func (m *merge) read(batch []calls.Action) ([]calls.Action, error) {
	for len(batch) < BatchSize {
		if len(m.waiting) > 0 && (len(m.open) == 0 || m.waiting[0].firstStart <= m.open[0].start) {
			if err := m.openNext(); err != nil {
				return nil, err
			}
			continue
		} else if len(m.open) == 0 {
			break
		}
		c := m.open[0]
		batch, _ = c.actions(batch, c.ready, nil)
		if c.ready = c.ready[record(c.ready).size():]; len(c.ready) == 0 && c.loaded == c.size {
			if heap.Pop(&m.open); c.buffer != nil {
				m.spare = append(m.spare, c.buffer)
			}
		} else if err := m.load(c); err != nil {
			return nil, err
		} else if len(m.open) > 1 {
			heap.Fix(&m.open, 0)
		}
	}
	return batch, nil
}

func (m *merge) openNext() error {
	next := m.waiting[0]
	c := &cursor{chunk: next, ready: next.memory, loaded: len(next.memory)}
	if last := len(m.spare) - 1; last >= 0 {
		c.buffer, m.spare = m.spare[last], m.spare[:last]
	}
	err := m.load(c)
	m.waiting = m.waiting[1:]
	heap.Push(&m.open, c)
	return err
}

// load makes the next record of c ready.
func (m *merge) load(c *cursor) error {
	for len(c.ready) < headerBytes || len(c.ready) < record(c.ready).size() {
		size := cursorBytes
		if len(c.ready) >= headerBytes {
			size = max(size, record(c.ready).size())
		}
		kept := len(c.ready)
		fresh := min(size-kept, c.size-c.loaded)
		c.buffer = append(slices.Grow(c.buffer[:0], size), c.ready...)[:kept+fresh]
		if err := m.spool.readAt(c.buffer[kept:], c.offset+int64(c.loaded)); err != nil {
			return err
		}
		c.ready, c.loaded = c.buffer, c.loaded+fresh
	}
	if c.start = record(c.ready).start(); !c.timed {
		c.start = c.firstStart // such chunks do not overlap
	}
	return nil
}

// cursors is a heap, with the next call on top.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h cursors) Less(i, j int) bool {
	return h[i].start < h[j].start || h[i].start == h[j].start && h[i].indexBase < h[j].indexBase
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
