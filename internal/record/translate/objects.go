package translate

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// nameProcesses calls each by its rank, or else its command. It adds the pid, and then the host, only to tell two apart.
func (w *world) nameProcesses() {
	for _, p := range w.processes {
		if p.name = "rank " + strconv.Itoa(p.Rank); p.Rank < 0 {
			p.name = fmt.Sprintf("%.64s", filepath.Base(cmp.Or(p.Command, "process")))
		}
	}
	for _, detail := range []func(int, *process) string{
		func(_ int, p *process) string { return " pid " + strconv.Itoa(p.PID) },
		func(_ int, p *process) string { return " on " + p.Host },
		func(i int, _ *process) string { return " #" + strconv.Itoa(i+1) },
	} {
		bearers := map[string]int{}
		for _, p := range w.processes {
			bearers[p.name]++
		}
		for i, p := range w.processes {
			if bearers[p.name] > 1 {
				p.name += detail(i, p)
			}
		}
	}
}

// numbered names the nth object of its kind. Most processes have only one.
func numbered(name string, n int) string {
	if n == 1 {
		return name
	}
	return name + "/" + strconv.Itoa(n)
}

func (s *surveyor) open(o *hook.Open) {
	parent := s.handles[o.Object]
	switch o.Function {
	case hook.FiDomain:
		s.domains[o.New] = newDomain(numbered(s.name+" domain", len(s.domains)+1), o)
	case hook.FiCntrOpen:
		s.openCounter(o)
	case hook.FiCQOpen:
		s.completionQueues++
		s.queues[o.New] = &queue{name: numbered(s.name+" cq", s.completionQueues), format: cmp.Or(o.Format, hook.FormatContext)}
	case hook.FiEQOpen:
		s.queues[o.New] = &queue{name: s.name + " eq"}
	case hook.FiAVOpen:
		s.vectors[o.New] = &vector{name: numbered(s.name+" av", len(s.vectors)+1), open: o, slots: map[hook.Addr][]*slot{}}
	case hook.FiEndpoint, hook.FiScalableEP:
		e := s.newEndpoint(o, s.domains[o.Object])
		e.contexts = map[int]*endpoint{0: e}
		s.handles[o.New] = handle{e, e}
	case hook.FiEPAlias:
		s.handles[o.New] = parent
	case hook.FiTxContext:
		if e := parent.tx; e != nil {
			e.transmitters++
			e.txOrder = o.TxOrder
			s.handles[o.New] = handle{tx: e}
		}
	case hook.FiRxContext:
		if parent.rx != nil {
			s.handles[o.New] = handle{rx: s.receiveContext(o, parent.rx)}
		}
	case hook.FiSRxContext:
		s.sharedReceivers = append(s.sharedReceivers, o.New)
	case hook.FiSTxContext:
		s.sharedSenders[o.New] = o
	}
}

func (s *surveyor) newEndpoint(o *hook.Open, d *domain) *endpoint {
	e := &endpoint{
		name: ofi.Addr(numbered(s.name, len(s.endpoints)+1)), process: s.process, open: o, domain: d, routes: map[hook.Addr]traffic{},
		txOrder: o.TxOrder, rxOrder: o.RxOrder, directed: o.Caps.Has(hook.FlagDirectedRecv),
	}
	if s.endpoints = append(s.endpoints, e); d != nil {
		d.endpoints = append(d.endpoints, e)
	}
	return e
}

func (s *surveyor) receiveContext(o *hook.Open, first *endpoint) *endpoint {
	e := first.contexts[o.Index]
	if e == nil {
		e = s.newEndpoint(o, first.domain)
		e.contexts, e.vector, first.contexts[o.Index] = first.contexts, first.vector, e
	}
	e.rxOrder, e.directed = o.RxOrder, o.Caps.Has(hook.FlagDirectedRecv)
	return e
}

func (s *surveyor) bind(b *hook.Bind) {
	h, q := s.handles[b.Object], s.queues[b.Bound]
	switch e := h.endpoint(); {
	case s.counters[b.Bound] != nil:
		s.bindCounter(b, s.counters[b.Bound])
	case e == nil:
		// A region's queue takes notices from those of the endpoints.
		if r := s.exposed[b.Object]; r != nil {
			s.domains[r.Object].hide(oddRegion)
		}
	case s.sharedSenders[b.Bound] != nil:
		e.txOrder &= s.sharedSenders[b.Bound].TxOrder | hook.OrderSAS
	case s.vectors[b.Bound] != nil:
		for _, context := range e.contexts {
			context.vector = s.vectors[b.Bound]
		}
	case slices.Contains(s.sharedReceivers, b.Bound):
		e.deafen(otherBuffers)
	case q == nil:
	case q.format == 0:
		e.events = q
	default:
		// A context has one direction, so it need not name it.
		if h.tx != nil && (h.rx == nil || b.Flags.Has(hook.FlagSend)) {
			h.tx.sendThrough(q)
		}
		if h.rx != nil && (h.tx == nil || b.Flags.Has(hook.FlagRecv)) {
			h.rx.rx, q.receivers = q, append(q.receivers, h.rx)
			h.rx.rxSelective = b.Flags.Has(hook.FlagSelective)
		}
	}
}

func (e *endpoint) sendThrough(q *queue) {
	if slices.Contains(e.tx, q) {
		return
	}
	if len(e.tx) > 0 && e.tx[0].root() != q.root() {
		q.root().joined = e.tx[0].root()
	}
	e.tx, q.senders = append(e.tx, q), append(q.senders, e)
}

// closeHandle notes a close. That of a scalable endpoint runs from the close of its first context to its own.
func (s *surveyor) closeHandle(c *hook.Call, h handle) {
	e := h.endpoint()
	if e == nil {
		return
	}
	if c.Object == e.open.New {
		e.close = c
	}
	if c.Object == e.open.New || h.tx != h.rx {
		e.closing = cmp.Or(e.closing, c.Start)
	}
}

func (q *queue) notePoll(c *hook.Call) {
	if q.lastPoll = max(q.lastPoll, c.Start, c.End); !c.Returned() {
		q.lastPoll = math.MaxInt64
	}
}
