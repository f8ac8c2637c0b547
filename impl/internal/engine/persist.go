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
	// file has the journal and the messages. It is origin, the buffer's own, until the store has moved.
	file, origin host.Store
	size         int
	journal      shm.Journal
	capacity     int
	free         []int
	kept         []keptMessage // by start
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
	file, journal, err := e.keep(r.number, size, firstJournalRecords)
	if err != nil {
		return err
	}
	r.file, r.store = file, &store{file: file, origin: file, size: size}
	r.store.extend(journal, firstJournalRecords)
	r.offset = shm.StoreBuffer(size).Offset
	r.buf = file.Bytes()[r.offset:][:size:max(size, 1)]
	return nil
}

// keep makes the file of a store, with room for so many records.
func (e *Endpoint) keep(number uint64, size, records int) (host.Store, shm.Journal, error) {
	file, err := e.home.Keep(number, shm.StorePreamble(size, e.settings.Born), shm.StoreJournal(size, 0).Offset)
	if err != nil {
		return nil, nil, err
	}
	journal, err := file.MapJournal(shm.StoreJournal(size, records))
	if err != nil {
		file.Free()
		return nil, nil, err
	}
	return file, journal, nil
}

func (s *store) grow() error {
	journal, err := s.file.MapJournal(shm.StoreJournal(s.size, 2*s.capacity))
	if err == nil {
		s.extend(journal, 2*s.capacity)
	}
	return err
}

func (s *store) extend(journal shm.Journal, capacity int) {
	for record := capacity - 1; record >= s.capacity; record-- {
		s.free = append(s.free, record)
	}
	s.journal, s.capacity = journal, capacity
}

func (s *store) moved() bool { return s.file != s.origin }

func (s *store) messages() []byte { return s.file.Bytes()[shm.StoreBuffer(s.size).Offset:][:s.size] }

// moveStore gives an allocation's messages, if it is persistent, a file that no peer maps. It comes before
// pages are withdrawn: from then on the buffer's own file misses this side's writes, and gets a cut-off initiator's.
func (e *Endpoint) moveStore(a *allocation) error {
	s := a.store
	if s == nil || s.moved() {
		return nil
	}
	e.lastNumber++
	file, journal, err := e.keep(e.lastNumber, s.size, s.capacity)
	if err != nil {
		return err
	}
	s.file, s.journal, journal = file, journal, s.journal
	for _, k := range s.kept {
		// A kill in between leaves the message in both files, and Recover takes one.
		regardless(func() {
			shm.ReadWords(s.messages()[k.start:k.end], a.buf, k.start)
			s.journal.Copy(k.record, journal)
			journal.Erase(k.record)
		})
	}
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
	if e.lastRecord++; s.moved() {
		shm.Write(s.messages()[k.start:], data)
	}
	s.journal.Put(k.record, &shm.Record{
		Serial: e.lastRecord, Context: uint64(r.context), Offset: offset, Len: len(data),
		Tag: m.tag().Value, Tagged: m.Tagged, Source: string(m.in.peer.name),
	}, data, &e.scratch)
	return nil
}

func (e *Endpoint) abandonStores() {
	for _, r := range e.allocations {
		if r.store != nil {
			r.store.origin.Abandon()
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
	// An owner that was killed as it moved a store may have left a message twice.
	all = slices.CompactFunc(all, func(a, b found) bool { return a.born == b.born && a.serial == b.serial })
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
