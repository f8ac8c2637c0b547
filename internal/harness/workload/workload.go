// Package workload writes long histories to test and measure the checker: some
// in the shape of real recordings, and some in patterns that are hard to check.
// It plays a simple provider of its own, and so owes nothing to the model.
package workload

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Shape describes a history.
type Shape struct {
	Calls int
	// Threads are spread evenly over Endpoints, which all send to all.
	Threads, Endpoints int
	// Backlog is how many receives and sends each endpoint keeps outstanding.
	Backlog int
	// Tags is how many tags are in use, or 0 for untagged messages.
	Tags int
	// Slices, if above 1, makes each receive a multi-receive buffer for that many messages.
	Slices int
	// ReuseContexts takes contexts from a pool, as programs do.
	ReuseContexts bool
	Seed          uint64
}

const messageLen = 64

type message struct {
	id      history.MsgID
	from    *endpoint
	context ofi.Context
	tag     ofi.Optional[uint64]
	level   ofi.Level
}

type buffer struct {
	context ofi.Context
	used    int
}

// lane is the traffic with one tag into one endpoint.
type lane struct {
	waiting []message
	posted  []buffer
}

type endpoint struct {
	name            ofi.Addr
	lanes           []lane
	ready           []history.Entry
	sends, receives int
	free            []freed
	contexts        ofi.Context
}

// freed is a context that may be used again once the read that freed it has returned.
type freed struct {
	context ofi.Context
	at      int64
}

type world struct {
	Shape
	rand      *rand.Rand
	endpoints []*endpoint
	lastMsg   history.MsgID
	caller    *thread
}

// Concurrent returns a timed history in which every thread is nearly always
// inside a call. It ends with the backlog read, and an idle.
func Concurrent(shape Shape) *history.History {
	calls := slices.AppendSeq(make([]history.Call, 0, shape.Calls+2*shape.Endpoints+1), shape.play)
	return &history.History{Profile: history.Strict, Timed: true, Calls: calls}
}

// play yields the calls in the order in which they take effect.
func (shape Shape) play(yield func(history.Call) bool) {
	shape.Slices = max(shape.Slices, 1)
	w := &world{Shape: shape, rand: rand.New(rand.NewPCG(shape.Seed, 0))}
	config := &ofi.Config{TxSize: shape.Backlog, RxSize: shape.Backlog}
	for i := range shape.Endpoints {
		e := &endpoint{name: endpointName(i), lanes: make([]lane, max(shape.Tags, 1))}
		w.endpoints = append(w.endpoints, e)
		if !yield(history.Call{Op: history.Open, Endpoint: e.name, Config: config, End: 1}) {
			return
		}
	}
	var threads schedule
	for i := range shape.Threads {
		t := &thread{number: i, label: fmt.Sprint("t", i), endpoint: w.endpoints[i%shape.Endpoints], end: 10}
		t.plan(w.rand)
		heap.Push(&threads, t)
	}
	var now int64
	for range shape.Calls - shape.Endpoints {
		t := threads[0]
		w.caller = t
		c := w.call(t.endpoint)
		c.Thread, c.Start, c.End, now = t.label, t.start, t.end, max(now, t.end)
		if !yield(c) {
			return
		}
		t.plan(w.rand)
		heap.Fix(&threads, 0)
	}
	for _, e := range w.endpoints {
		if !yield(history.Call{Op: history.Read, Endpoint: e.name, Entries: e.ready, Start: now + 1, End: now + 2}) {
			return
		}
	}
	yield(history.Call{Op: history.Idle, Start: now + 3, End: now + 4})
}

func endpointName(i int) ofi.Addr { return ofi.Addr(fmt.Sprint("E", i)) }

func (w *world) call(e *endpoint) history.Call {
	switch n := w.rand.IntN(3); {
	case e.receives < w.Backlog && (n < 2 || len(e.ready) == 0):
		return w.recv(e)
	case e.sends < w.Backlog && len(e.ready) < w.Backlog && (n == 0 || len(e.ready) == 0):
		return w.send(e)
	}
	n := min(len(e.ready), 1+w.rand.IntN(4)/3)
	entries := append([]history.Entry(nil), e.ready[:n]...)
	e.ready = e.ready[n:]
	for _, entry := range entries {
		switch {
		case entry.Kind == ofi.EntrySend:
			e.sends--
		case entry.Release || w.Slices == 1:
			e.receives--
		default:
			continue
		}
		if w.ReuseContexts {
			e.free = append(e.free, freed{entry.Context, w.caller.end})
		}
	}
	return history.Call{Op: history.Read, Endpoint: e.name, Entries: entries}
}

func (w *world) context(e *endpoint) ofi.Context {
	if len(e.free) == 0 || e.free[0].at > w.caller.start {
		e.contexts++
		return e.contexts
	}
	context := e.free[0].context
	e.free = e.free[1:]
	return context
}

func (w *world) tag(lane int) ofi.Optional[uint64] {
	return ofi.Optional[uint64]{Value: uint64(lane), Present: w.Tags > 0}
}

func (w *world) recv(e *endpoint) history.Call {
	// Posting where the fewest wait keeps one tag from starving the others.
	i := 0
	for k := range e.lanes {
		if len(e.lanes[k].posted)-len(e.lanes[k].waiting) < len(e.lanes[i].posted)-len(e.lanes[i].waiting) {
			i = k
		}
	}
	c := history.Call{Op: history.Recv, Endpoint: e.name, Context: w.context(e), Len: messageLen * w.Slices,
		Multi: w.Slices > 1, Tag: w.tag(i)}
	e.receives++
	e.lanes[i].posted = append(e.lanes[i].posted, buffer{context: c.Context})
	w.match(&e.lanes[i], e)
	return c
}

func (w *world) send(e *endpoint) history.Call {
	to := e
	for to == e {
		to = w.endpoints[w.rand.IntN(len(w.endpoints))]
	}
	i := w.rand.IntN(len(to.lanes))
	w.lastMsg++
	m := message{id: w.lastMsg, from: e, context: w.context(e), tag: w.tag(i), level: ofi.Level(w.rand.IntN(3))}
	e.sends++
	to.lanes[i].waiting = append(to.lanes[i].waiting, m)
	w.match(&to.lanes[i], to)
	return history.Call{Op: history.Send, Endpoint: e.name, Peer: to.name, Context: m.context, Len: messageLen,
		Msg: m.id, Tag: m.tag, Level: m.level}
}

func (w *world) match(l *lane, to *endpoint) {
	for len(l.waiting) > 0 && len(l.posted) > 0 {
		m, b := l.waiting[0], &l.posted[0]
		entry := ofi.Entry{Kind: ofi.EntryRecv, Context: b.context, Len: messageLen, Source: m.from.name, Tag: m.tag}
		if w.Slices > 1 {
			entry.Offset, entry.Release = ofi.Some(b.used*messageLen), b.used == w.Slices-1
		}
		if b.used++; b.used == w.Slices {
			l.posted = l.posted[1:]
		}
		l.waiting = l.waiting[1:]
		to.ready = append(to.ready, history.Entry{Entry: entry, Msg: m.id})
		m.from.ready = append(m.from.ready, history.Entry{Entry: ofi.Entry{Kind: ofi.EntrySend, Context: m.context}})
	}
}
