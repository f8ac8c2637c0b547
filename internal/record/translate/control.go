package translate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// controlSteps returns, in order, the few steps of a process that the survey alone gives: opens, addresses, connections and endings.
func (w *world) controlSteps(p *process) (steps []*step) {
	judged := map[*vector]bool{}
	for _, object := range slices.Sorted(maps.Keys(p.vectors)) {
		if v := p.vectors[object]; v.plain() && slices.ContainsFunc(p.endpoints, func(e *endpoint) bool { return e.vector == v }) {
			judged[v], steps = true, append(steps, w.addressSteps(p, v)...)
		}
	}
	for _, e := range p.endpoints {
		open := w.step(p, calls.Open, e, &e.open.Call)
		if open.Config, open.Binding = e.config(), w.binding(e); judged[e.vector] {
			open.Binding.AV = e.vector.name
		}
		steps = append(steps, open)
		if e.accept != nil && e.deaf == "" {
			connect := w.step(p, calls.Connect, e, e.accept)
			connect.peer, connect.Peer = e.peer, e.peer.name
			steps = append(steps, connect)
		}
		if e.close != nil {
			end := w.step(p, calls.Close, e, e.close)
			end.Start = e.closing
			steps = append(steps, end)
		}
	}
	// A read that never returned may have taken entries with it.
	for _, c := range p.inside {
		if q := p.queues[c.Object]; isRead(c.Function) && q.bound() {
			steps = append(steps, w.readStep(p, q, c))
		}
	}
	steps = append(steps, w.deaths(p)...)
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(a.at, b.at) })
	return steps
}

func (e *endpoint) config() *ofi.Config {
	o := e.open
	config := &ofi.Config{
		TxSize: size(o.TxSize), RxSize: size(o.RxSize), InjectSize: size(o.InjectSize), MinMultiRecv: size(e.minimum.inForce()),
	}
	if e.connected() {
		config.Type = ofi.Connected
	}
	return config
}

var formats = map[hook.CQFormat]calls.Format{
	hook.FormatContext: calls.FormatContext, hook.FormatMsg: calls.FormatMsg,
	hook.FormatData: calls.FormatData, hook.FormatTagged: calls.FormatTagged,
}

func (w *world) binding(e *endpoint) *calls.Binding {
	b := &calls.Binding{Terms: calls.Terms{Format: formats[e.format()], DataSize: ofi.Some(int(e.dataSize()))}}
	if len(e.tx) > 0 {
		b.TxQueue = e.tx[0].root().name
	}
	if e.rx != nil {
		b.RxQueue = e.rx.root().name
	}
	tx, rx := e.txOrder, e.rxOrder
	// The sends of two transmit contexts have no order.
	if e.transmitters > 1 {
		tx = 0
	}
	if !w.oneSided {
		b.TxOrder, b.RxOrder = order(tx&hook.OrderSAS), order(rx&hook.OrderSAS)
		return b
	}
	b.TxOrder, b.RxOrder, b.RxSelective = order(tx), order(rx), e.rxSelective
	b.Limits = ofi.OrderLimits{RAW: limit(e.open.MaxRAW), WAR: limit(e.open.MaxWAR), WAW: limit(e.open.MaxWAW)}
	if e.domain != nil {
		b.Domain, b.MRCache = e.domain.name, e.domain.cached
	}
	for kind, c := range e.counters {
		b.Counters[kind] = c.judgedName()
	}
	return b
}

// plain reports whether each of its addresses is one endpoint of the history.
func (v *vector) plain() bool {
	return !slices.ContainsFunc(v.inserted, func(s *slot) bool { return s.peer == nil || len(s.peer.contexts) > 1 })
}

func (w *world) addressSteps(p *process, v *vector) (steps []*step) {
	for _, slot := range v.inserted {
		insert := w.step(p, calls.Insert, nil, &slot.insert.Call)
		insert.AV, insert.peer, insert.Peer = v.name, slot.peer, slot.peer.name
		if v.open.AVType == hook.AVTable && slot.insert.Index != hook.AddrUnspec {
			insert.Index = ofi.Some(uint64(slot.index))
		}
		steps = append(steps, insert)
		if slot.remove != nil {
			remove := w.step(p, calls.Remove, nil, &slot.remove.Call)
			remove.AV, remove.Peer = v.name, slot.peer.name
			steps = append(steps, remove)
		}
	}
	return steps
}
