package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// store is a persistent buffer, with a journal of the whole messages in it.
type store struct {
	file     host.Store
	size     int
	journal  shm.Journal
	capacity int
	free     []int
	kept     []keptMessage // by start
}

// keptMessage is the private index of a record.
type keptMessage struct {
	record int
	// The message lies from start to end. An empty one stands at a byte of its
	// receive, so that reposting that receive finds it.
	start, end int
	// emptyReceive is set if there is no such byte. The context then tells receives apart.
	emptyReceive bool
	context      ofi.Context
}

const firstJournalRecords = 32

func (e *Endpoint) newStore(r *allocation, size int) error {
	file, err := e.home.Keep(r.number, shm.StorePreamble(size, e.settings.Born), shm.StoreJournal(size, 0).Offset)
	if err != nil {
		return err
	}
	r.file, r.store = file, &store{file: file, size: size}
	if err := r.store.grow(); err != nil {
		file.Free()
		return err
	}
	r.buf = file.Bytes()[shm.StoreBuffer(size).Offset:][:size:max(size, 1)]
	return nil
}

func (s *store) grow() error {
	capacity := max(2*s.capacity, firstJournalRecords)
	journal, err := s.file.MapJournal(shm.StoreJournal(s.size, capacity))
	if err != nil {
		return err
	}
	for record := capacity - 1; record >= s.capacity; record-- {
		s.free = append(s.free, record)
	}
	s.journal, s.capacity = journal, capacity
	return nil
}

// firstFrom returns the index of the first kept message that starts at an offset or later.
func (s *store) firstFrom(offset int) int {
	i, _ := slices.BinarySearchFunc(s.kept, offset, func(k keptMessage, offset int) int { return cmp.Compare(k.start, offset) })
	return i
}

// repost erases the records of the messages that a new receive may overwrite.
func (e *Endpoint) repost(buf []byte, context ofi.Context) (*store, int, error) {
	r, start := e.allocationOf(buf)
	if r == nil || r.store == nil {
		return nil, 0, invalid("a persistent receive needs a buffer in this endpoint's persistent memory")
	}
	s, end := r.store, start+len(buf)
	from, to := s.firstFrom(start), s.firstFrom(max(end, start+1))
	// Of the messages that start earlier, only the last that has bytes can reach this far.
	for from > 0 {
		if from--; s.kept[from].end > s.kept[from].start {
			break
		}
	}
	rest := slices.DeleteFunc(s.kept[from:to], func(k keptMessage) bool {
		stale := len(buf) > 0 && (k.start >= start || k.end > start)
		if k.emptyReceive {
			stale = k.start == start && k.context == context
		}
		if stale {
			s.journal.Erase(k.record)
			s.free = append(s.free, k.record)
		}
		return stale
	})
	s.kept = slices.Delete(s.kept, from+len(rest), to)
	return s, start, nil
}

// record makes a message that is in place recoverable.
func (e *Endpoint) record(m *message, data []byte) error {
	r := &m.receive.value
	s := r.store
	if len(s.free) == 0 {
		if err := s.grow(); err != nil {
			return err
		}
	}
	offset := r.storeOffset + m.start
	k := keptMessage{record: s.free[len(s.free)-1], start: offset, end: offset + len(data), emptyReceive: len(r.buf) == 0, context: r.context}
	s.free = s.free[:len(s.free)-1]
	s.kept = slices.Insert(s.kept, s.firstFrom(offset+1), k)
	e.lastRecord++
	s.journal.Put(k.record, &shm.Record{
		Serial: e.lastRecord, Context: uint64(r.context), Offset: offset, Len: len(data),
		Tag: m.tag().Value, Tagged: m.Tagged, Source: string(m.in.peer.name),
	}, data, &e.scratch)
	return nil
}

func (e *Endpoint) abandonStores() {
	for _, r := range e.allocations {
		if r.store != nil {
			r.store.file.Abandon()
		}
	}
}

// Recover returns the whole messages that gone owners of a name left, in the
// order placed. If a store is damaged, those of the others come with the error.
func Recover(h host.Host, name ofi.Addr) ([]ofi.Recovered, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	type found struct {
		born, serial uint64
		message      ofi.Recovered
	}
	var all []found
	err := h.Stores(string(name), func(file []byte) error {
		s, err := shm.DecodeStore(file)
		for _, r := range s.Records {
			all = append(all, found{s.Born, r.Serial, ofi.Recovered{
				Context: ofi.Context(r.Context), Source: ofi.Addr(r.Source),
				Tag:  ofi.Optional[uint64]{Value: r.Tag, Present: r.Tagged},
				Data: slices.Clone(s.Buffer[r.Offset:][:r.Len]),
			}})
		}
		return err
	})
	slices.SortFunc(all, func(a, b found) int { return cmp.Or(cmp.Compare(a.born, b.born), cmp.Compare(a.serial, b.serial)) })
	var messages []ofi.Recovered
	for _, f := range all {
		messages = append(messages, f.message)
	}
	if err != nil {
		err = fmt.Errorf("%w: recover %q: %w", ofi.ErrIO, name, err)
	}
	return messages, err
}

// Discard deletes the stores that gone owners of a name left.
func Discard(h host.Host, name ofi.Addr) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := h.Discard(string(name)); err != nil {
		return fmt.Errorf("%w: discard %q: %w", ofi.ErrIO, name, err)
	}
	return nil
}
