package infer

import (
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// What counting shows of addresses, reservations and batches.

type address struct{ av, peer calls.Name }

// inserts counts those of one address that have begun, and those that are over.
type inserts struct {
	begun, over int
	removed     bool
	changes     []*Op // its inserts and removes
}

func (p *Pairer) beginAddress(o *Op) {
	if o.Result != ofi.OK {
		return
	}
	at := address{o.Object, o.Peer}
	known := p.addresses[at]
	if known.changes = append(known.changes, o); o.Op == calls.Insert {
		known.begun, o.counts[0] = known.begun+1, known.over
	} else {
		known.removed, p.undefined = true, true
	}
	p.addresses[at] = known
}

func (p *Pairer) dueInsert(o *Op) {
	at := address{o.Object, o.Peer}
	known := p.addresses[at]
	if known.over++; o.counts[0] > 0 && !known.removed {
		o.Edit().Impossible = contract.Tell(p.names, contract.AddressInUse, &o.Action, "%v was inserted into %v, which already had it.", o.Peer, o.Object)
	}
	p.addresses[at] = known
}

// addressOf returns the inserts of the address that a post names, if it needs one.
func (p *Pairer) addressOf(e *Endpoint, post *Op) (known inserts, needed bool) {
	if e.bound.AV == calls.Nobody || e.connected || post.Peer == calls.Nobody || post.Is(calls.Reserved) {
		return known, false
	}
	return p.addresses[address{e.bound.AV, post.Peer}], true
}

// Changes yields the inserts and removes of an address vector, in no order.
func (p *Pairer) Changes(av calls.Name) iter.Seq[*Op] {
	return func(yield func(*Op) bool) {
		for at, known := range p.addresses {
			for _, o := range known.changes {
				if at.av == av && !yield(o) {
					return
				}
			}
		}
	}
}

// MayBeUndefined reports whether a post may have lacked its address, or been cut off by a remove at either end.
func (p *Pairer) MayBeUndefined(post *Op) bool {
	own, needed := p.addressOf(p.Endpoint(post.Endpoint), post)
	if needed && (!own.insertedBetween(nil, post) || own.mayCut(post)) {
		return true
	}
	return post.Op.Transfers() && p.addresses[address{p.Endpoint(post.To).bound.AV, post.Endpoint}].mayCut(post)
}

func (known inserts) insertedBetween(remove, post *Op) bool {
	return slices.ContainsFunc(known.changes, func(o *Op) bool {
		return o.Op == calls.Insert && o.Precedes(post) && (remove == nil || remove.Precedes(o))
	})
}

func (known inserts) mayCut(post *Op) bool {
	return slices.ContainsFunc(known.changes, func(o *Op) bool {
		before := func(entry *Op) bool { return entry != nil && entry.Precedes(o) }
		over := before(post.Final) && !post.Unsure && (post.Op == calls.Recv || before(post.Delivery()) && post.Partner.Named)
		return o.Op == calls.Remove && !over && !known.insertedBetween(o, post)
	})
}

type reservation struct {
	at      calls.Name
	context ofi.Context
}

func (p *Pairer) beginTake(e *Endpoint, peek *Op) {
	e.learnMask(peek)
	if e.Reserves, e.uncounted = true, true; !peek.Is(calls.Discards) {
		under := reservation{peek.Endpoint, peek.Context}
		p.reserved[under] = append(p.reserved[under], peek)
	}
}

// useReservation ties a reserved receive or a discard that is due to its likeliest peek.
func (p *Pairer) useReservation(e *Endpoint, o *Op) {
	under := reservation{o.Endpoint, o.Context}
	switch peeks := p.reserved[under]; len(peeks) {
	case 0:
		if !e.Ending {
			p.refute(o, contract.ReservePair, "%v has no message reserved under context %d.", o.Context)
		}
		return
	case 1:
		delete(p.reserved, under)
		o.Post, peeks[0].Final = peeks[0], o
	default:
		p.reserved[under], o.Post, peeks[0].Final = peeks[1:], peeks[0], o
	}
}

// lastPost is the post of one direction that began last, and when all before it were over.
type lastPost struct {
	op     *Op
	before int64
}

func (p *Pairer) noteBatch(e *Endpoint, post *Op) {
	last := &e.last[queueOf(post)]
	if last.op != nil {
		last.before = max(last.before, last.op.End)
	}
	last.op, e.Batches = post, e.Batches || post.Is(calls.More) && !p.profile.MoreIsHint
}

// proveBatches refutes an idle, which overlaps no call, if some endpoint's last post had more.
func (p *Pairer) proveBatches(idle *Op) {
	for _, e := range p.endpoints {
		for _, last := range e.last {
			if o := last.op; e.Batches && e.opened && !e.Ending && o != nil && o.IsPost() && o.Is(calls.More) && o.Precedes(idle) && last.before < o.Start {
				idle.Edit().Impossible = contract.Tell(p.names, contract.MoreFollows, &idle.Action,
					"at idle, %v has posted %v with more, and nothing since.", o.Endpoint, &o.Action)
			}
		}
	}
}
