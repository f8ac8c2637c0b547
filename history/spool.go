package history

import (
	"encoding/binary"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// spool holds calls compactly until their number is known. A Call is large, so
// growing a slice of them would need over twice the memory of the result.
type spool struct {
	count   int
	full    []batch
	filling batch
	names   []string
	index   map[string]uint64
	rare    []rareFields
}

// batch holds the numbers of batchSize calls as varints, and the entries of the reads among them.
type batch struct {
	numbers []byte
	entries [][]Entry
}

const batchSize = 1024

type rareFields struct {
	call      int
	config    *ofi.Config
	found     *ofi.Envelope
	events    []ofi.Event
	recovered []MsgID
	note      string
}

func (c *Call) flags() [9]*bool {
	return [...]*bool{
		&c.Unreturned, &c.Inject, &c.Quiet, &c.Multi, &c.Persistent, &c.Try,
		&c.Tag.Present, &c.Credits.Tx.Present, &c.Credits.Rx.Present,
	}
}

func (s *spool) add(c *Call) {
	var flags uint64
	for i, set := range c.flags() {
		if *set {
			flags |= 1 << i
		}
	}
	numbers := s.filling.numbers
	for _, n := range [...]uint64{
		flags, uint64(c.Op), uint64(c.Result), uint64(c.Level),
		s.number(string(c.Endpoint)), s.number(string(c.Peer)), s.number(c.Thread),
		uint64(c.Context), uint64(c.Len), uint64(c.Msg), c.Tag.Value, c.Ignore,
		uint64(c.Credits.Tx.Value), uint64(c.Credits.Rx.Value),
		uint64(c.Start), uint64(c.End), uint64(c.Line),
	} {
		numbers = binary.AppendUvarint(numbers, n)
	}
	s.filling.numbers = numbers
	if c.Op == Read {
		s.filling.entries = append(s.filling.entries, c.Entries)
	}
	if c.Config != nil || c.Found != nil || c.Events != nil || c.Recovered != nil || c.Note != "" {
		s.rare = append(s.rare, rareFields{s.count, c.Config, c.Found, c.Events, c.Recovered, c.Note})
	}
	if s.count++; s.count%batchSize == 0 {
		s.full = append(s.full, batch{slices.Clone(numbers), slices.Clone(s.filling.entries)})
		s.filling = batch{numbers[:0], s.filling.entries[:0]}
	}
}

func (s *spool) number(name string) uint64 {
	n, ok := s.index[name]
	if !ok {
		n = uint64(len(s.names))
		s.index[name] = n
		s.names = append(s.names, name)
	}
	return n
}

func (s *spool) calls() []Call {
	calls := make([]Call, s.count)
	for i, b := range append(s.full, s.filling) {
		b.unpack(calls[i*batchSize:min(len(calls), (i+1)*batchSize)], s.names)
	}
	for _, r := range s.rare {
		c := &calls[r.call]
		c.Config, c.Found, c.Events, c.Recovered, c.Note = r.config, r.found, r.events, r.recovered, r.note
	}
	return calls
}

func (b batch) unpack(calls []Call, names []string) {
	numbers, entries := b.numbers, b.entries
	next := func() uint64 {
		n, width := binary.Uvarint(numbers)
		numbers = numbers[width:]
		return n
	}
	for i := range calls {
		c := &calls[i]
		flags := next()
		for bit, set := range c.flags() {
			*set = flags&(1<<bit) != 0
		}
		c.Op, c.Result, c.Level = Op(next()), ofi.Errno(next()), ofi.Level(next())
		c.Endpoint, c.Peer, c.Thread = ofi.Addr(names[next()]), ofi.Addr(names[next()]), names[next()]
		c.Context, c.Len, c.Msg, c.Tag.Value, c.Ignore = ofi.Context(next()), int(next()), MsgID(next()), next(), next()
		c.Credits.Tx.Value, c.Credits.Rx.Value = int(next()), int(next())
		c.Start, c.End, c.Line = int64(next()), int64(next()), int(next())
		if c.Op == Read {
			c.Entries, entries = entries[0], entries[1:]
		}
	}
}
