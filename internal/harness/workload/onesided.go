package workload

import (
	"container/heap"
	"fmt"
	"math/rand/v2"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Style is how a program uses one-sided transfers.
type Style uint8

// The styles.
const (
	// Awaited gives each transfer a context and an entry, and each notice its own data, in the strict profile.
	Awaited Style = iota
	// Counted is how MPI uses a window, in the libfabric profile. Puts and sums ask for delivery, most are quiet,
	// and a wait on their counter flushes them. A notice tells only its initiator's rank.
	Counted
	// Blind is Counted with any level, no wait and no context. Nothing shows that its puts have landed, or which get an entry is for.
	Blind
)

func (s Style) String() string { return [...]string{"awaited", "counted", "blind"}[s] }

// A window has slots for puts and gets, and behind them words for atomics.
const (
	slots, slotLen = 256, 64
	words          = 16
	windowKey      = 7
)

// window is an endpoint with its region. Every transfer lands at the instant of its post.
type window struct {
	name     ofi.Addr
	rank     uint64
	slots    [slots]byte // what fills each
	words    [words]uint64
	ready    []history.Entry
	contexts ofi.Context
	writes   uint64
}

type windows struct {
	Style
	backlog int
	rand    *rand.Rand
	all     []*window
	notices uint64
}

// OneSided is [Concurrent] for puts, gets, atomics, looks and counts, with all their bytes. Of the shape, it uses the counts and the seed.
func OneSided(shape Shape, style Style) *history.History {
	h := &history.History{Profile: history.Strict, Timed: true, Calls: make([]history.Call, 0, shape.Calls+3*shape.Endpoints+1)}
	if style != Awaited {
		h.Profile = history.Libfabric
	}
	w := &windows{Style: style, backlog: shape.Backlog, rand: rand.New(rand.NewPCG(shape.Seed, 0))}
	for i := range shape.Endpoints {
		e, binding := &window{name: endpointName(i), rank: uint64(i)}, &history.Binding{}
		w.all, binding.Counters[ofi.CountWrite] = append(w.all, e), "writes"
		h.Calls = append(h.Calls, history.Call{Op: history.Open, Endpoint: e.name, Binding: binding, End: 1}, history.Call{
			Op: history.Register, Endpoint: e.name, Len: slots*slotLen + 8*words, Start: 2, End: 3, OneSided: &history.OneSided{
				Region: "window", Remote: ofi.Remote{Key: windowKey}, Access: ofi.RemoteRead | ofi.RemoteWrite, Content: filled(0),
			},
		})
	}
	var threads schedule
	for i := range shape.Threads {
		t := &thread{number: i, label: fmt.Sprint("t", i), end: 10}
		t.plan(w.rand)
		heap.Push(&threads, t)
	}
	var now int64
	for len(h.Calls) < shape.Calls {
		t := threads[0]
		c := w.call(w.all[t.number%len(w.all)])
		c.Thread, c.Start, c.End, now = t.label, t.start, t.end, max(now, t.end)
		h.Calls = append(h.Calls, c)
		t.plan(w.rand)
		heap.Fix(&threads, 0)
	}
	for _, e := range w.all {
		h.Calls = append(h.Calls, history.Call{Op: history.Read, Endpoint: e.name, Entries: e.ready, Start: now + 1, End: now + 2})
	}
	h.Calls = append(h.Calls, history.Call{Op: history.Idle, Start: now + 3, End: now + 4})
	return h
}

func filled(b byte) history.Content { return history.Content{Bytes: []byte{b}} }

func (w *windows) call(e *window) history.Call {
	switch n := w.rand.IntN(32); {
	case n == 0:
		op := history.Count
		if w.Style == Counted {
			op = history.CountWait
		}
		return history.Call{Op: op, Endpoint: e.name, OneSided: &history.OneSided{Counter: "writes", Value: ofi.Some(e.writes)}}
	case n == 1:
		slot := w.rand.IntN(slots)
		return history.Call{Op: history.Look, Endpoint: e.name, Len: slotLen, OneSided: &history.OneSided{
			Region: "window", Remote: ofi.Remote{Addr: uint64(slot * slotLen)}, Content: filled(e.slots[slot]),
		}}
	case len(e.ready) < w.backlog/2 || len(e.ready) < w.backlog && n%2 == 0:
		return w.transfer(e)
	}
	n := 1 + w.rand.IntN(4)/3
	entries := append([]history.Entry(nil), e.ready[:n]...)
	e.ready = e.ready[n:]
	return history.Call{Op: history.Read, Endpoint: e.name, Entries: entries}
}

func (w *windows) transfer(e *window) history.Call {
	to := w.all[(int(e.rank)+1+w.rand.IntN(len(w.all)-1))%len(w.all)]
	slot, word := w.rand.IntN(slots), w.rand.IntN(words)
	x := &history.OneSided{Remote: ofi.Remote{Key: windowKey, Addr: uint64(slot * slotLen)}}
	c, entry := history.Call{Endpoint: e.name, Peer: to.name, Len: slotLen, OneSided: x}, history.Entry{}
	switch n := w.rand.IntN(8); {
	case n < 4:
		to.slots[slot] = byte(w.rand.Uint32())
		c.Op, entry.Kind, x.Content = history.Put, ofi.EntryPut, filled(to.slots[slot])
		if n == 0 {
			w.notify(&c, e, to)
		}
	case n < 6:
		c.Op, entry.Kind, entry.Content = history.Get, ofi.EntryGet, new(filled(to.slots[slot]))
	default:
		c.Op, entry.Kind, c.Len, x.Remote.Addr, x.Operand = history.Atomic, ofi.EntryAtomic, 8, uint64(slots*slotLen+8*word), 1
		if n == 7 {
			x.Fn, entry.Old = ofi.FetchSum, ofi.Some(to.words[word])
		}
		to.words[word]++
	}
	if c.Op != history.Get && !x.Fn.Fetches() {
		c.Level, c.Quiet = ofi.Level(w.rand.IntN(3)), w.Style != Awaited && w.rand.IntN(4) > 0
		if w.Style == Counted {
			c.Level = ofi.LevelDelivery
		}
		e.writes++
	}
	if w.Style != Blind && !c.Quiet {
		e.contexts++
		c.Context, entry.Context = e.contexts, e.contexts
	}
	if !c.Quiet {
		e.ready = append(e.ready, entry)
	}
	return c
}

func (w *windows) notify(put *history.Call, from, to *window) {
	w.notices++
	notice := ofi.Entry{Kind: ofi.EntryNotice, Len: put.Len, Data: ofi.Some(from.rank)}
	if w.Style == Awaited {
		notice.Data, notice.Source = ofi.Some(w.notices), from.name
	}
	put.Data, to.ready = notice.Data, append(to.ready, history.Entry{Entry: notice})
}

// OneSidedFaults returns one fault of each kind that the entries of such a workload can carry.
func OneSidedFaults() []Fault {
	change := func(name string, kind ofi.EntryKind, edit func([]history.Entry) []history.Entry) Fault {
		return Fault{Name: name, Plant: func(h *history.History, from int) int {
			i := nextEntry(h, from, kind)
			h.Calls[i].Entries = edit(h.Calls[i].Entries)
			return i
		}}
	}
	repeat := func(entries []history.Entry) []history.Entry { return append(entries, entries[0]) }
	drop := func(entries []history.Entry) []history.Entry { return entries[1:] }
	return []Fault{
		change("twice", ofi.EntryPut, repeat),
		change("silent", ofi.EntryPut, drop),
		change("noticed twice", ofi.EntryNotice, repeat),
		change("unnoticed", ofi.EntryNotice, drop),
		change("wrong length", ofi.EntryNotice, func(entries []history.Entry) []history.Entry { entries[0].Len++; return entries }),
		change("denied for nothing", ofi.EntryPut, func(entries []history.Entry) []history.Entry { entries[0].Err = ofi.ErrDenied; return entries }),
		{Name: "bad key", NeedsIDs: true, Plant: func(h *history.History, from int) int {
			for h.Calls[from].Op != history.Get {
				from++
			}
			h.Calls[from].OneSided.Remote.Key++
			return from
		}},
	}
}
