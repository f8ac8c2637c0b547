package onesided_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// walker makes a legal history by a random walk of the model.
type walker struct {
	*rand.Rand
	state refmodel.State
	h     *history.History
	// small keeps the closure of the model within reach.
	small bool
	// These say which features this walk has, so that each history dwells on a few.
	words, bytes, messages, counters, regions, trouble, sloppy, shared, connected bool

	registered []history.Call
	contexts   ofi.Context
}

var endpoints = []ofi.Addr{"A", "B", "C"}

func pick[T any](w *walker, among ...T) T { return among[w.IntN(len(among))] }

func (w *walker) oneIn(n int) bool { return w.IntN(n) == 0 }

func walk(seed uint64, small bool) *history.History {
	w := &walker{Rand: rand.New(rand.NewPCG(seed, 1)), small: small}
	w.h = &history.History{Profile: pick(w, history.Strict, history.Libfabric)}
	if w.h.Profile == history.Libfabric && w.oneIn(8) {
		w.h.Version = "1.17"
	}
	profile, _ := refmodel.ProfileOf(w.h.Profile, w.h.Version)
	w.state, w.words, w.messages, w.counters = refmodel.Initial(profile), w.oneIn(2), w.oneIn(3), w.oneIn(3)
	w.bytes, w.regions, w.trouble, w.sloppy = !w.words || w.oneIn(2), w.oneIn(4), w.oneIn(5), w.oneIn(5)
	w.shared, w.connected = w.oneIn(6), w.oneIn(10)
	w.open()
	w.try(w.register())
	length, haste := 5+w.IntN(8), pick(w, 1, 3, 8, 30)
	if !small {
		length = pick(w, 15, 30, 80)
	}
	for tries := 0; len(w.h.Calls) < 4+length && tries < 10*length; tries++ {
		w.progress(w.IntN(haste + 1))
		c := w.call()
		if c.Op == history.Idle {
			w.progress(300)
		}
		w.try(c)
	}
	return w.h
}

func (w *walker) progress(n int) {
	for steps := w.state.Steps(); n > 0 && len(steps) > 0; n, steps = n-1, w.state.Steps() {
		w.state = w.state.Take(pick(w, steps...))
	}
}

func (w *walker) open() {
	order := func() ofi.Optional[ofi.Order] {
		return pick(w, ofi.Optional[ofi.Order]{}, ofi.Some(ofi.AllOrders), ofi.Some(ofi.AllOrders), ofi.Some(ofi.Order(w.Uint32()|w.Uint32())&ofi.AllOrders))
	}
	limit := func() int { return pick(w, 0, 2, 9, ofi.NoLimit, ofi.NoLimit, ofi.NoLimit) }
	format := history.Format(0)
	if w.sloppy {
		format = history.Format(w.IntN(5))
	}
	for _, name := range endpoints {
		b, config := &history.Binding{}, &ofi.Config{TxSize: 64, RxSize: 64, InjectSize: 64}
		b.TxOrder, b.RxOrder, b.Limits, b.Format = order(), order(), ofi.OrderLimits{RAW: limit(), WAR: limit(), WAW: limit()}, format
		b.MRCache, b.RxCQData = w.regions && w.oneIn(3), w.messages && w.oneIn(8)
		for kind := range b.Counters {
			if w.counters && !w.oneIn(3) {
				b.Counters[kind] = pick(w, "c", "d", fmt.Sprint("k", kind), fmt.Sprint("k", kind))
			}
		}
		if w.shared && name != "A" {
			b.Domain, b.TxQueue, b.RxQueue = "d", "q", "q"
		}
		if w.connected && name != "C" {
			config.Type = ofi.Connected
		}
		w.try(history.Call{Op: history.Open, Endpoint: name, Config: config, Binding: b})
	}
	if w.connected {
		w.try(history.Call{Op: history.Connect, Endpoint: "A", Peer: "B"})
	}
}

const regionLen = 16

func (w *walker) content(length int) history.Content {
	switch value := byte(1 + w.IntN(6)); {
	case w.sloppy && w.oneIn(4):
		return pick(w, history.Content{}, history.Content{Samples: []history.Sample{{Offset: w.IntN(max(length, 1)), Bytes: []byte{value}}}[:min(length, 1)]})
	case length >= 8 && w.words:
		return history.Content{Word: ofi.Some(uint64(value))}
	default:
		return history.Content{Bytes: []byte{value}}
	}
}

func (w *walker) register() history.Call {
	x := &history.OneSided{Region: fmt.Sprint("m", len(w.registered)), Access: ofi.RemoteRead | ofi.RemoteWrite, Content: w.content(regionLen)}
	if w.regions {
		x.Remote.Key, x.Access = w.Uint64N(2), pick(w, x.Access, x.Access, x.Access, x.Access, ofi.RemoteWrite, ofi.RemoteRead)
		x.At = pick(w, ofi.Optional[uint64]{}, ofi.Some[uint64](0), ofi.Some[uint64](8))
	}
	if w.counters && w.oneIn(3) {
		x.Counter = pick(w, "c", "r")
	}
	return history.Call{Op: history.Register, Endpoint: "B", Len: regionLen, OneSided: x}
}

// place picks a range, so that most meet.
func (w *walker) place() (addr uint64, length int) {
	switch {
	case w.regions && w.oneIn(12):
		return regionLen - 1, pick(w, 0, 2)
	case w.words && (!w.small || w.h.Profile == history.Strict || w.oneIn(3)) && !w.oneIn(4):
		return pick[uint64](w, 0, 0, 0, 8), pick(w, 8, 8, 8, 1)
	case !w.small && w.oneIn(8):
		return 0, regionLen
	}
	return w.Uint64N(2), pick(w, 1, 1, 2)
}

func (w *walker) post(op history.Op) history.Call {
	w.contexts++
	c := history.Call{Op: op, Endpoint: pick[ofi.Addr](w, "A", "A", "A", "C"), Peer: "B", Context: w.contexts}
	if w.connected {
		c.Endpoint = "A"
	} else if w.shared && w.oneIn(4) {
		c.Peer = "C"
	}
	if w.sloppy {
		c.Context = ofi.Context(w.IntN(3))
	}
	c.Level, c.Fence = pick(w, ofi.LevelInject, ofi.LevelTransmit, ofi.LevelDelivery, ofi.LevelDelivery, ofi.Level(w.IntN(5))), w.oneIn(7)
	c.More = w.trouble && w.oneIn(6)
	if op != history.Get && w.oneIn(4) {
		c.Inject, c.Quiet = !w.oneIn(4), true
	}
	return c
}

func (w *walker) transfer() history.Call {
	c, x := w.post(pick(w, history.Put, history.Put, history.Get)), &history.OneSided{}
	x.Remote.Addr, c.Len = w.place()
	switch {
	case w.words && (!w.bytes || w.oneIn(2)) && !w.oneIn(5):
		c.Op, c.Len, x.Remote.Addr, x.Fn = history.Atomic, 8, pick[uint64](w, 0, 0, 0, 8), pick(w, ofi.Sum, ofi.FetchSum, ofi.FetchSum, ofi.CompareSwap)
		if x.Operand = pick[uint64](w, 1, 1, 2, 3, 0, 1<<64-1); x.Fn == ofi.CompareSwap {
			x.Compare = w.Uint64N(7)
		}
		if w.sloppy && w.oneIn(6) {
			x.Fn, x.Operand, x.Compare = pick(w, ofi.OtherAtomic, ofi.OtherFetch), 0, 0
		}
		if x.Fn.Fetches() {
			c.Inject, c.Quiet = false, false
		}
	case c.Op == history.Put:
		if x.Content = w.content(c.Len); w.oneIn(4) {
			c.Data = ofi.Some(pick(w, 1, uint64(w.contexts)))
		}
	}
	if w.regions {
		x.Remote.Key = pick(w, w.registered...).OneSided.Remote.Key ^ pick[uint64](w, 0, 0, 0, 0, 0, 1)
		if c.Len == 2 && w.oneIn(2) {
			x.Parts, x.Remote = []history.Part{{Remote: x.Remote, Len: 1}, {Remote: ofi.Remote{Key: w.Uint64N(2), Addr: 8}, Len: 1}}, ofi.Remote{}
		}
	}
	c.OneSided = x
	return c
}

func (w *walker) inRegion(op history.Op) history.Call {
	c := history.Call{Op: op, Endpoint: "B", OneSided: &history.OneSided{Region: pick(w, w.registered...).OneSided.Region}}
	if op != history.Deregister {
		c.OneSided.Remote.Addr, c.Len = w.place()
	}
	if op == history.Store {
		c.OneSided.Content = w.content(c.Len)
	} else if op == history.Look && w.words && w.oneIn(2) {
		c.OneSided.Remote.Addr, c.Len = 0, 8
	}
	return c
}

func (w *walker) message() history.Call {
	c := w.post(history.Send)
	c.Len, c.Tag = 8, pick(w, ofi.Optional[uint64]{}, ofi.Some[uint64](1))
	if w.oneIn(2) {
		c.Msg = history.MsgID(w.contexts)
	}
	if w.oneIn(2) {
		return c
	}
	c = history.Call{Op: history.Recv, Endpoint: c.Peer, Context: c.Context, Len: 8, Tag: c.Tag}
	switch {
	case w.trouble && w.oneIn(3):
		c.Len = 4
	case w.oneIn(10):
		c.Len, c.Multi = 16, true
	case w.regions && w.oneIn(3):
		c.Endpoint, c.OneSided = "B", &history.OneSided{Region: pick(w, w.registered...).OneSided.Region, At: ofi.Some[uint64](0)}
	}
	return c
}

func (w *walker) counting() history.Call {
	e := pick(w, w.h.Calls[0], w.h.Calls[0], w.h.Calls[1])
	c := history.Call{Op: history.Count, Endpoint: e.Endpoint, OneSided: &history.OneSided{Counter: "r"}}
	if name := pick(w, e.Binding.Counters[:]...); name != "" && !w.oneIn(8) {
		c.OneSided.Counter = name
	}
	if w.oneIn(3) {
		c.Op, c.OneSided.Value = pick(w, history.CountWait, history.CountWait, history.CountAdd, history.CountSet), ofi.Some(w.Uint64N(3))
	}
	if (c.Op == history.CountAdd || c.Op == history.CountSet) && w.oneIn(3) {
		c.OneSided.Errors = ofi.Some(w.Uint64N(2))
	}
	return c
}

func (w *walker) call() history.Call {
	for {
		switch n := w.IntN(32); {
		case n < 8:
			return w.transfer()
		case n < 15 && w.shared && w.oneIn(3):
			return history.Call{Op: history.Read, Queue: "q"}
		case n < 15:
			return history.Call{Op: history.Read, Endpoint: pick[ofi.Addr](w, "A", "A", "A", "B", "B", "C")}
		case n < 19:
			return w.inRegion(pick(w, history.Look, history.Look, history.Look, history.Look, history.Store))
		case n < 20:
			return history.Call{Op: history.Idle}
		case n < 24 && w.messages:
			return w.message()
		case n >= 24 && n < 29 && w.counters:
			return w.counting()
		case n == 29 && w.regions:
			return pick(w, w.register(), w.inRegion(history.Deregister))
		case n == 30 && w.trouble:
			op := pick(w, history.Cancel, history.Cancel, history.Close, history.Crash, history.Shutdown)
			c := history.Call{Op: op, Endpoint: pick[ofi.Addr](w, "A", "A", "C", "B")}
			if op == history.Cancel {
				c.Context = w.contexts - ofi.Context(w.IntN(2))
			}
			return c
		case n == 31:
			return history.Call{Op: history.Events, Endpoint: pick[ofi.Addr](w, "A", "C")}
		}
	}
}

// try adds a call with one of its legal results, if it has any and is no misuse.
func (w *walker) try(c history.Call) {
	answers := w.state.Answers(c)
	answers = slices.DeleteFunc(answers, func(a history.Call) bool {
		empty := a.Op == history.Read && len(a.Entries) == 0 || a.Op == history.Events && len(a.Events) == 0
		waited := a.Op == history.CountWait && (a.Result == ofi.ErrTimeout || a.Result == ofi.ErrIO)
		refused := a.Op == history.Put && a.Result == ofi.ErrAgain && w.trouble
		return empty || a.Result != ofi.OK && !waited && !refused
	})
	if len(answers) == 0 {
		return
	}
	c = pick(w, answers...)
	w.fill(&c)
	next, breach := w.state.Apply(&c)
	whole := *w.h
	whole.Calls = append(whole.Calls, c)
	if breach != nil || len(next[0].Misuse()) > 0 || whole.Validate() != nil {
		return
	}
	if w.state, w.h.Calls = pick(w, next...), whole.Calls; c.Op == history.Register {
		w.registered = append(w.registered, c)
	}
}

// fill makes up the bytes and numbers that the model leaves open, and leaves out what a provider may.
func (w *walker) fill(c *history.Call) {
	number := func(n *ofi.Optional[uint64]) {
		if !n.Present {
			*n = ofi.Some(w.Uint64N(8))
		}
	}
	switch {
	case c.Op == history.Look && c.Len > 0:
		c.OneSided.Content = w.spell(&c.OneSided.Content, c.Len)
	case c.Op == history.Count:
		number(&c.OneSided.Value)
		number(&c.OneSided.Errors)
	}
	for i := range c.Entries {
		e := &c.Entries[i]
		post := slices.IndexFunc(w.h.Calls, func(p history.Call) bool { return p.Context == e.Context && p.Op.String() == e.Kind.String() })
		switch {
		case e.Err != ofi.OK || w.sloppy:
		case e.Kind == ofi.EntryGet && w.regions: // the model does not always learn from a get what a receive has left
		case e.Kind == ofi.EntryGet && w.h.Calls[post].Len > 0:
			e.Content = new(w.spell(e.Content, w.h.Calls[post].Len))
		case e.Kind == ofi.EntryAtomic && w.h.Calls[post].OneSided.Fn.Fetches():
			number(&e.Old)
		}
		if w.h.Profile == history.Libfabric && w.oneIn(2) {
			e.Source, e.Msg = "", 0
		}
		if c.Queue != "" && w.h.Profile == history.Libfabric && w.oneIn(2) {
			e.Endpoint = ""
		}
	}
}

func (w *walker) spell(known *history.Content, length int) history.Content {
	all := make([]byte, length)
	for i := range all {
		all[i] = byte(w.IntN(7))
	}
	if known == nil {
		return history.Content{Bytes: all}
	}
	for i := 0; i < length && len(known.Bytes) > 0; i++ {
		all[i] = known.Bytes[i%len(known.Bytes)]
	}
	for i := 0; i < length && known.Word.Present; i++ {
		all[i] = byte(known.Word.Value >> (i % 8 * 8))
	}
	for _, s := range known.Samples {
		copy(all[s.Offset:], s.Bytes)
	}
	return history.Content{Bytes: all}
}
