package store

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Spool is a [Store] of packed calls. It is filled with [Spool.Append], and
// can be read after [Spool.Seal].
type Spool struct {
	// SpillAfter is how many bytes stay in memory before the rest go to a
	// temporary file. Zero keeps them all.
	SpillAfter int
	// Stop, if set, is asked now and then during a Scan, and an error ends it.
	Stop func() error

	header calls.Header
	timed  bool
	names  calls.Names
	opened map[ofi.Addr]bool
	counts opCounts
	chunks []chunk

	inMemory int
	file     *os.File
	fileSize int64
}

// chunk is a run of consecutive calls, as records in order of start.
type chunk struct {
	// The records are in memory, or else at an offset in the file.
	memory []byte
	offset int64
	size   int

	count, indexBase              int
	firstLine, lastLine, lineBase int
	firstStart                    int64
	timed                         bool
	ops                           calls.OpSet
	counts                        *opCounts
	names                         *localNames
}

// Append adds a packer's sorted chunk, whose lines count from lineBase.
func (s *Spool) Append(p *Packer, lineBase int) error {
	if p.Len() == 0 {
		return nil
	}
	c := chunk{
		size: len(p.records), count: p.Len(), indexBase: s.Count(calls.AllOps), names: p.names,
		firstLine: lineBase + p.firstLine, lastLine: lineBase + p.lastLine, lineBase: lineBase,
		firstStart: record(p.records).start(), counts: new(p.counts),
	}
	for op := range calls.Ops() {
		if s.counts[op] += p.counts[op]; p.counts[op] > 0 {
			c.ops |= calls.SetOf(op)
		}
	}
	if s.opened == nil {
		s.opened = map[ofi.Addr]bool{}
	}
	for _, o := range p.opens {
		if !o.refused && o.addr != "" {
			s.opened[o.addr] = true
			s.names.Of(o.addr)
		}
	}
	err := s.keep(&c, p.records)
	s.chunks = append(s.chunks, c)
	return err
}

func (s *Spool) keep(c *chunk, records []byte) error {
	if s.file == nil && s.SpillAfter > 0 && s.inMemory+len(records) > s.SpillAfter {
		var err error
		if s.file, err = os.CreateTemp("", "ofispec-*"); err != nil {
			s.SpillAfter = 0 // with no place for a file, memory may still do
		} else {
			os.Remove(s.file.Name()) // Windows refuses, so Close tries again
		}
	}
	if s.file == nil {
		c.memory, s.inMemory = slices.Clone(records), s.inMemory+len(records)
		return nil
	}
	c.offset, s.fileSize = s.fileSize, s.fileSize+int64(len(records))
	if _, err := s.file.Write(records); err != nil {
		return fmt.Errorf("keep the history in a temporary file: %w", err)
	}
	return nil
}

// Seal ends the filling. A name that was never opened is read as the one open
// name that differs from it only in case or padding, if there is just one.
func (s *Spool) Seal(header calls.Header, timed bool) {
	s.header, s.timed = header, timed
	key := func(addr ofi.Addr) string { return strings.ToLower(strings.TrimSpace(string(addr))) }
	alike := map[string][]ofi.Addr{}
	for addr := range s.opened {
		alike[key(addr)] = append(alike[key(addr)], addr)
	}
	for i := range s.chunks {
		c := &s.chunks[i]
		if c.timed = timed; !timed {
			c.firstStart = 2 * int64(c.indexBase)
		}
		if c.names.shared != nil {
			continue
		}
		shared := []calls.Name{calls.Nobody}
		for name := range calls.Name(c.names.Len()) {
			addr := c.names.Addr(name + 1)
			if candidates := alike[key(addr)]; len(candidates) == 1 {
				addr = candidates[0]
			}
			shared = append(shared, s.names.Of(addr))
		}
		*c.names = localNames{shared: shared}
	}
	s.opened = nil
}

// Header implements [Store].
func (s *Spool) Header() calls.Header { return s.header }

// Timed implements [Store].
func (s *Spool) Timed() bool { return s.timed }

// Names implements [Store].
func (s *Spool) Names() *calls.Names { return &s.names }

// Count implements [Store].
func (s *Spool) Count(ops calls.OpSet) (count int) {
	for op, n := range s.counts {
		if ops.Has(calls.Op(op)) {
			count += n
		}
	}
	return count
}

// Close implements [Store].
func (s *Spool) Close() error {
	if s.file == nil {
		return nil
	}
	defer os.Remove(s.file.Name())
	return s.file.Close()
}

// Scan implements [Store].
func (s *Spool) Scan(ops calls.OpSet, visit func(int, []calls.Action) error) error {
	var actions []calls.Action
	var room calls.Room
	return s.inFileOrder(func(c *chunk) bool { return c.ops&ops != 0 }, func(c *chunk, r record) error {
		if !ops.Has(r.op()) {
			return nil
		}
		room = room[:0]
		actions, _ = c.actions(actions[:0], r, &room)
		return visit(c.indexBase+r.index(), actions)
	})
}

// Pieces implements [Store]. There is one for each core.
func (s *Spool) Pieces() (pieces []Store) {
	var asking sync.Mutex
	stop := func() error {
		asking.Lock()
		defer asking.Unlock()
		return s.Stop()
	}
	for chunks := range slices.Chunk(s.chunks, len(s.chunks)/runtime.GOMAXPROCS(0)+1) {
		piece := *s
		if piece.chunks, piece.counts = chunks, (opCounts{}); s.Stop != nil {
			piece.Stop = stop
		}
		for i := range chunks {
			for op, n := range chunks[i].counts {
				piece.counts[op] += n
			}
		}
		pieces = append(pieces, &piece)
	}
	return pieces
}

// History implements [Store].
func (s *Spool) History(lines []int) (*calls.History, error) {
	h, wanted := s.header.History(s.timed), newLineSet(lines)
	if lines == nil {
		h.Calls = make([]calls.Call, 0, s.Count(calls.AllOps))
	}
	var actions []calls.Action
	err := s.inFileOrder(func(c *chunk) bool { return wanted.meets(c.firstLine, c.lastLine) }, func(c *chunk, r record) error {
		var rest unpacker
		if actions, rest = c.actions(actions[:0], r, nil); !wanted.meets(actions[0].Line, actions[0].Line) {
			return nil
		}
		h.Calls = append(h.Calls, calls.Join(actions, &s.names))
		call := &h.Calls[len(h.Calls)-1]
		if rest.complete(call); !s.timed {
			call.Start, call.End = 0, 0
		}
		return nil
	})
	return h, err
}

func (s *Spool) inFileOrder(wanted func(*chunk) bool, visit func(*chunk, record) error) error {
	var buffer []byte
	var offsets []int
	for i := range s.chunks {
		c := &s.chunks[i]
		if !wanted(c) {
			continue
		}
		records := c.memory
		if records == nil {
			buffer = slices.Grow(buffer[:0], c.size)[:c.size]
			if err := s.readAt(buffer, c.offset); err != nil {
				return err
			}
			records = buffer
		}
		offsets = slices.Grow(offsets[:0], c.count)[:c.count]
		for at := 0; at < len(records); at += record(records[at:]).size() {
			offsets[record(records[at:]).index()] = at
		}
		for _, at := range offsets {
			if err := visit(c, records[at:]); err != nil {
				return err
			}
		}
		if s.Stop != nil {
			if err := s.Stop(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Spool) readAt(buffer []byte, offset int64) error {
	if _, err := s.file.ReadAt(buffer, offset); err != nil {
		return fmt.Errorf("read the history back from its temporary file: %w", err)
	}
	return nil
}
