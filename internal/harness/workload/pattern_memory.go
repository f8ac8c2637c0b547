package workload

import (
	"fmt"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// MemoryPattern is a one-sided history that is hard to check in one way.
type MemoryPattern struct {
	Name string
	play func(m *memoryScript, size int)
}

// MemoryPatterns returns them all. The calls of each are a few times its size.
func MemoryPatterns() []MemoryPattern {
	return []MemoryPattern{
		{"deep puts", deepPuts}, {"hot flag", hotFlag}, {"hot counter", hotCounter}, {"hot lock", hotLock},
		{"many regions", manyRegions}, {"one key", oneKey}, {"terabyte", terabyte}, {"never proved", neverProved},
	}
}

// History returns the pattern at a size. It is legal, unless fault has its last look see bytes that nothing wrote.
func (p MemoryPattern) History(size int, fault bool) *history.History {
	m := &memoryScript{}
	for _, name := range [...]ofi.Addr{"A", "B"} {
		m.add(history.Call{Op: history.Open, Endpoint: name, Config: &ofi.Config{TxSize: size + steady, RxSize: 1, InjectSize: 8}})
	}
	p.play(m, size)
	m.add(history.Call{Op: history.Idle})
	if fault {
		m.last.word++
	}
	m.look(m.last.region, m.last.addr, 8, m.last.word)
	return &history.History{Profile: history.Strict, Calls: m.calls}
}

// memoryScript holds the calls of A on the memory of B.
type memoryScript struct {
	calls    []history.Call
	contexts ofi.Context
	// last is a word that is known at the end.
	last struct {
		region     string
		addr, word uint64
	}
}

// steady is how many transfers a plain pattern keeps in flight.
const steady = 8

func repeated(word uint64) history.Content { return history.Content{Word: ofi.Some(word)} }

func (m *memoryScript) add(c history.Call) { m.calls = append(m.calls, c) }

func (m *memoryScript) register(name string, key uint64, length int) {
	m.last.region, m.last.addr, m.last.word = name, 0, 0
	m.add(history.Call{Op: history.Register, Endpoint: "B", Len: length, OneSided: &history.OneSided{
		Region: name, Remote: ofi.Remote{Key: key}, Access: ofi.RemoteRead | ofi.RemoteWrite, Content: history.Content{Bytes: []byte{0}},
	}})
}

func (m *memoryScript) look(region string, addr uint64, length int, word uint64) {
	m.add(history.Call{Op: history.Look, Endpoint: "B", Len: length, OneSided: &history.OneSided{
		Region: region, Remote: ofi.Remote{Addr: addr}, Content: repeated(word),
	}})
}

// post returns the entry that a transfer is to get.
func (m *memoryScript) post(op history.Op, kind ofi.EntryKind, length int, x history.OneSided) history.Entry {
	m.contexts++
	m.add(history.Call{Op: op, Endpoint: "A", Peer: "B", Context: m.contexts, Len: length, Level: ofi.LevelDelivery, OneSided: &x})
	return history.Entry{Entry: ofi.Entry{Kind: kind, Context: m.contexts}}
}

func (m *memoryScript) put(at ofi.Remote, length int, word uint64) history.Entry {
	m.last.addr, m.last.word = at.Addr, word
	return m.post(history.Put, ofi.EntryPut, length, history.OneSided{Remote: at, Content: repeated(word)})
}

func (m *memoryScript) atomic(fn ofi.AtomicFn) history.Entry {
	x := history.OneSided{Fn: fn, Operand: 1}
	if fn == ofi.CompareSwap {
		x.Compare, x.Operand = m.last.word, m.last.word+1
	}
	entry := m.post(history.Atomic, ofi.EntryAtomic, 8, x)
	entry.Old = ofi.Some(m.last.word)
	m.last.word++
	return entry
}

func (m *memoryScript) read(entries ...history.Entry) {
	for _, entry := range entries {
		m.add(history.Call{Op: history.Read, Endpoint: "A", Entries: []history.Entry{entry}})
	}
}

// steadily keeps so many transfers in flight.
func (m *memoryScript) steadily(size, flying int, post func(i uint64) history.Entry) {
	var entries []history.Entry
	for i := range uint64(size) {
		if entries = append(entries, post(i)); len(entries) == flying {
			m.read(entries[0])
			entries = entries[1:]
		}
	}
	m.read(entries...)
}

// deepPuts has all its puts in flight, while the target looks at the whole region.
func deepPuts(m *memoryScript, size int) {
	m.register("m", 0, 8*size)
	m.steadily(size, size, func(i uint64) history.Entry {
		m.look("m", 0, 8*size, 0)
		return m.put(ofi.Remote{Addr: 8 * i}, 8, i+1)
	})
}

func hotFlag(m *memoryScript, size int) {
	m.register("m", 0, 8)
	m.steadily(size, size/2, func(i uint64) history.Entry {
		m.look("m", 0, 8, i)
		return m.put(ofi.Remote{}, 8, i+1)
	})
	m.read(m.put(ofi.Remote{}, 8, 1))
}

func hotCounter(m *memoryScript, size int) {
	m.register("m", 0, 8)
	m.steadily(size, size/2, func(uint64) history.Entry { return m.atomic(ofi.FetchSum) })
}

func hotLock(m *memoryScript, size int) {
	m.register("m", 0, 8)
	m.steadily(size, steady/2, func(uint64) history.Entry { return m.atomic(ofi.CompareSwap) })
}

func manyRegions(m *memoryScript, size int) {
	for i := range uint64(size) {
		m.register(fmt.Sprint("m", i), i, 8)
	}
	m.steadily(size, steady, func(i uint64) history.Entry { return m.put(ofi.Remote{Key: i}, 8, i+1) })
}

// oneKey gives one key to one region after another.
func oneKey(m *memoryScript, size int) {
	for i := range uint64(size) {
		name := fmt.Sprint("m", i)
		m.register(name, 0, 8)
		m.read(m.put(ofi.Remote{}, 8, i+1))
		m.add(history.Call{Op: history.Deregister, Endpoint: "B", OneSided: &history.OneSided{Region: name}})
	}
}

// terabyte has small puts all over a huge region, and now and then one of the whole.
func terabyte(m *memoryScript, size int) {
	const length = 1 << 40
	m.register("m", 0, length)
	for i := range uint64(size) {
		if i%1000 == 0 {
			m.read(m.put(ofi.Remote{}, length, 0))
			m.look("m", 0, length, 0)
		}
		m.read(m.put(ofi.Remote{Addr: i * 0x9e3779b97f4a7c15 % length &^ 7}, 8, i+1))
	}
}

// neverProved has puts at level transmit, which nothing shows to have landed before the idle.
func neverProved(m *memoryScript, size int) {
	m.register("m", 0, 8*slots)
	m.steadily(size, steady, func(i uint64) history.Entry {
		entry := m.put(ofi.Remote{Addr: 8 * (i % slots)}, 8, i+1)
		m.calls[len(m.calls)-1].Level = ofi.LevelTransmit
		return entry
	})
	m.add(history.Call{Op: history.Idle})
	m.read(m.put(ofi.Remote{}, 8, 1))
}
