package infer

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// sharedQueue is what a Pairer knows of a named queue.
type sharedQueue struct {
	endpoints []calls.Name
	leaks     []*Op // the reads of it that never returned
}

func (p *Pairer) bind(e *Endpoint, open *Op) {
	if open.Extra.Bound == nil {
		return
	}
	e.bound = *open.Extra.Bound
	for i, name := range [...]calls.Name{e.bound.TxQueue, e.bound.RxQueue} {
		if name == calls.Nobody || i > 0 && name == e.bound.TxQueue {
			continue
		}
		q := p.queues[name]
		q.endpoints = append(q.endpoints, open.Endpoint)
		p.queues[name] = q
		e.Leaky, e.Milestones = e.Leaky || len(q.leaks) > 0, append(e.Milestones, q.leaks...)
	}
}

// readers returns the endpoints whose entries a read can give.
func (p *Pairer) readers(read *Op) []calls.Name {
	if read.Endpoint == calls.Nobody {
		return p.queues[read.Object].endpoints
	}
	return []calls.Name{read.Endpoint}
}

func (p *Pairer) leak(read *Op) {
	for _, name := range p.readers(read) {
		e := p.Endpoint(name)
		e.Leaky, e.Milestones = true, append(e.Milestones, read)
	}
	if read.Endpoint == calls.Nobody {
		q := p.queues[read.Object]
		q.leaks = append(q.leaks, read)
		p.queues[read.Object] = q
	}
}

// holder is a chain that an entry may belong to.
type holder struct {
	at   calls.Name
	kind ofi.EntryKind
	*chain
}

// holdersOf returns all of those, and perhaps more. From the first entry that tells no endpoint, they are kept by queue and context.
func (p *Pairer) holdersOf(entry *Op) (holders []holder) {
	if entry.Endpoint != calls.Nobody || entry.Err != ofi.OK { // a quiet send's error has any context
		for _, name := range p.readers(entry) {
			for _, kind := range [...]ofi.EntryKind{ofi.EntrySend, ofi.EntryRecv} {
				holders = append(holders, holder{name, kind, p.chains.need(chainKey(name, entry.Context, postOf(kind)))})
			}
		}
		return holders
	}
	spent := func(h holder) bool { return h.spent(p.horizon) }
	if p.holders.spent == nil {
		p.chains.reuses = false
		p.holders = newShelf(func(holders *[]holder) bool {
			return !slices.ContainsFunc(*holders, func(h holder) bool { return !spent(h) })
		})
		for _, it := range p.chains.items[1:] {
			p.noteHolder(it.key, it.item)
		}
	}
	listed := p.holders.need(keyOf(entry.Object, calls.Nobody, 0, uint64(entry.Context)))
	*listed = slices.DeleteFunc(*listed, spent)
	return *listed
}

func (p *Pairer) noteHolder(k key, c *chain) {
	h := holder{k.at(), ofi.EntryRecv, c}
	if calls.Op(k.kind()) == calls.Send {
		h.kind = ofi.EntrySend
	}
	if listed := p.holders.need(keyOf(p.Endpoint(h.at).bound.Queue(h.kind), calls.Nobody, 0, k.Value)); !slices.Contains(*listed, h) {
		*listed = append(*listed, h)
	}
}

// attribute gives an entry the endpoint and kind that it does not tell, and reports whether
// they are sure. Nor are they for one that a closed endpoint may have left, which can say anything.
func (p *Pairer) attribute(entry *Op) (sure bool) {
	if !entry.Is(calls.AnyEndpoint|calls.AnyKind) && (entry.Object == calls.Nobody || !p.Endpoint(entry.Endpoint).closing) {
		return true
	}
	var readings []holder
	sure = true
	consider := func(h holder) {
		if e := p.Endpoint(h.at); slices.Contains(entry.Kinds(), h.kind) && (entry.Object == calls.Nobody || e.bound.Queue(h.kind) == entry.Object) {
			readings, sure = append(readings, h), len(readings) == 0 && (entry.Object == calls.Nobody || !e.closing)
		}
	}
	for _, h := range p.holdersOf(entry) {
		e := p.Endpoint(h.at)
		if !entry.Is(calls.AnyKind) && postOf(h.kind) == postOf(entry.Kind) && entry.Kind != ofi.EntryNotice {
			h.kind = entry.Kind
		}
		if h.size > 0 || h.sloppy || len(h.released) > 0 || calls.Transmits(h.kind) && entry.Err != ofi.OK && e.quiet.any {
			consider(h)
		}
	}
	if p.oneSided && slices.Contains(entry.Kinds(), ofi.EntryNotice) {
		for _, name := range p.readers(entry) {
			if p.mayNotify(name, entry) {
				consider(holder{name, ofi.EntryNotice, &chain{}})
			}
		}
	}
	best := int64(calls.Never)
	for _, r := range readings {
		rank := int64(calls.Never - 1)
		if send := p.sends[entry.Msg]; send != nil && send.To == r.at && r.kind == ofi.EntryRecv {
			rank = -1
		} else if r.size > 0 {
			rank = int64(r.head.ID)
		}
		if rank < best {
			best, entry.Endpoint, entry.Kind = rank, r.at, r.kind
		}
		if e := p.Endpoint(r.at); !sure && r.kind == ofi.EntryNotice {
			if e.strayNotices = true; e.bound.RxCQData {
				p.doubt(p.chains.need(chainKey(r.at, entry.Context, calls.Recv)))
			}
		} else if !sure {
			p.doubt(r.chain)
		}
	}
	p.Guessing = p.Guessing || !sure
	return sure
}

// doubt notes that any post of a chain may have had an entry that is put down to another.
func (p *Pairer) doubt(c *chain) {
	if c.sloppy = true; c.size > 0 {
		c.head.Unsure = true
	}
	for _, buffer := range c.released {
		buffer.Unsure = true
	}
}

func postOf(kind ofi.EntryKind) calls.Op {
	if calls.Transmits(kind) {
		return calls.Send
	}
	return calls.Recv
}
