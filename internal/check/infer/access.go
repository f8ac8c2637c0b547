package infer

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// A denial may excuse much, so a Pairer follows the regions far enough to say when there can have been none.
// A register's Final is its deregister, and its counts are of the transfers that it granted: those not known to have landed, and all.

// access is what a Pairer knows of regions.
type access struct {
	keyed  map[regionKey][]*Op // the registers with remote rights that no deregister has followed
	named  map[regionName]*Op
	closed []*Op // the latest registers that one has
	// forgotten is the last deregister of those before them.
	forgotten *Op
	// suspects are the first ops that may have led to a denial: transfers, and deregisters under them.
	suspects []*Op
	// astray says that a one-sided transfer may have had no target, or no effect.
	astray, oneSided bool
}

type regionKey struct {
	domain calls.Name
	key    uint64
}

type regionName struct {
	domain calls.Name
	name   string
}

const maxSuspects, maxClosed = 8, 1024

func (p *Pairer) domainOf(endpoint calls.Name) calls.Name {
	return p.Endpoint(endpoint).bound.DomainOf(endpoint)
}

func (p *Pairer) beginRegion(e *Endpoint, o *Op) {
	o.To = cmp.Or(o.Object, p.domainOf(o.Endpoint))
	name := regionName{o.To, o.OneSided.Region}
	register := p.named[name]
	if o.Object == calls.Nobody && len(e.Milestones) == 0 || (register == nil) != (o.Op == calls.Register) {
		p.Guessing = true // there is no telling which region it is
	}
	switch {
	case o.Op == calls.Register:
		if p.named[name] = o; o.OneSided.Access != 0 {
			p.keyed[keyOfRegion(o)] = append(p.keyed[keyOfRegion(o)], o)
		}
	case register != nil:
		if delete(p.named, name); register.OneSided.Access != 0 {
			p.closeRegion(register, o)
		}
	}
}

func keyOfRegion(register *Op) regionKey { return regionKey{register.To, register.OneSided.Remote.Key} }

func (p *Pairer) closeRegion(register, deregister *Op) {
	k := keyOfRegion(register)
	if p.keyed[k] = slices.DeleteFunc(p.keyed[k], func(o *Op) bool { return o == register }); len(p.keyed[k]) == 0 {
		delete(p.keyed, k)
	}
	if register.Final = deregister; register.counts[0] > 0 || register.counts[1] > 0 && p.undefined {
		p.suspect(deregister)
	}
	if p.closed = append(p.closed, register); len(p.closed) > maxClosed {
		if oldest := p.closed[0].Final; p.forgotten == nil || oldest.End > p.forgotten.End {
			p.forgotten = oldest
		}
		p.closed[0], p.closed = nil, p.closed[1:]
	}
}

func (p *Pairer) suspect(o *Op) {
	if len(p.suspects) <= maxSuspects && !slices.Contains(p.suspects, o) {
		p.suspects = append(p.suspects, o)
	}
}

func (p *Pairer) beginOneSided(e *Endpoint, o *Op) {
	to, domain := p.Endpoint(o.To), p.domainOf(o.To)
	p.oneSided, p.astray = true, p.astray || !to.opened || o.Is(calls.Unreturned)
	for _, part := range o.Ranges() {
		registers := p.keyed[regionKey{domain, part.Key}]
		i := slices.IndexFunc(registers, func(r *Op) bool {
			return r.Precedes(o) && p.profile.Permits(&r.Action, &o.Action, part) == contract.Granted
		})
		if i < 0 || !to.opened {
			p.suspect(o)
			continue
		}
		o.Post = registers[i]
		o.Post.counts[0]++
		o.Post.counts[1]++
	}
	if o.Notifies() {
		p.expectNotice(e, to, o)
	}
}

// noteLanding takes the entry of a transfer that a region granted.
func (p *Pairer) noteLanding(entry *Op) {
	if post := entry.Post; entry.Err == ofi.OK && !post.Unsure && p.profile.StageToSucceed(&post.Action) == contract.Landed {
		post.Post.counts[0]--
	}
}

// Suspects returns the ops that may have led to a denial by some time, and whether those are all.
func (p *Pairer) Suspects(by int64) (suspects []*Op, all bool) {
	for _, o := range p.suspects {
		if o.Start <= by {
			suspects = append(suspects, o)
		}
	}
	return suspects, len(suspects) <= maxSuspects
}

// RegionsFor returns the registers and deregisters that can bear on a transfer, and whether those are all.
func (p *Pairer) RegionsFor(transfer *Op) (ops []*Op, all bool) {
	domain, cached := p.domainOf(transfer.To), p.Endpoint(transfer.To).bound.MRCache
	bears := func(deregister *Op) bool { return cached || !deregister.Precedes(transfer) }
	for _, part := range transfer.Ranges() {
		k := regionKey{domain, part.Key}
		ops = append(ops, p.keyed[k]...)
		for _, register := range p.closed {
			if keyOfRegion(register) == k && bears(register.Final) {
				ops = append(ops, register, register.Final)
			}
		}
	}
	return ops, p.forgotten == nil || !bears(p.forgotten)
}

// pullDeregister is for a transfer whose error is due. A deregister that is running may be the cause.
func (m *matcher) pullDeregister(transfer *Op) {
	regions, _ := m.RegionsFor(transfer)
	for _, o := range regions {
		if o.Op == calls.Deregister && o.Start <= m.now && !o.Is(calls.Unreturned) {
			m.pull(o)
		}
	}
}
