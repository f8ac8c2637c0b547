package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// A direct region closes in two steps: shut keeps initiators out, and revoke deals with those inside.

func (e *Endpoint) shut(r *region) {
	delete(e.regions, r.key)
	if i := shm.SlotOf(r.key); i >= 0 {
		e.setKey(r, 0)
		*e.vacant.push() = i
	}
	if r.direct {
		e.closing = append(e.closing, r)
	}
}

// revoke sees to it that no initiator can touch some closing regions. Those for which it fails stay closing.
func (e *Endpoint) revoke(regions []*region, grace int) (failure error) {
	// Once every gate has been seen clear, whoever marks one will find the slot empty.
	overdue := !e.pauseUntil(grace, func() bool { return !e.occupied(regions, shm.Inside, shm.Counting) })
	// Whoever is still inside may be stopped for good. Its transfer fails, and what it writes goes to pages that no one reads.
	cut := map[*region]bool{}
	whole := e.eachOccupant(regions, func(gate *shm.Gate, r *region, mark uint64) {
		if mark == shm.Cut || overdue && mark == shm.Inside && gate.State.CompareAndSwap(r.key|shm.Inside, r.key|shm.Cut) {
			cut[r] = true
		}
	})
	for _, r := range regions {
		var err error
		if (cut[r] || !whole) && !r.allocation.freed {
			err = e.withdrawPages(r, grace)
		}
		r.direct, failure = err != nil, cmp.Or(failure, err)
	}
	e.closing = slices.DeleteFunc(e.closing, func(r *region) bool { return !r.direct })
	return failure
}

// pauseUntil reports whether something came true within so many pauses.
func (e *Endpoint) pauseUntil(rounds int, done func() bool) bool {
	for round := 0; !done(); round++ {
		if round == rounds {
			return false
		}
		e.home.Pause(round)
	}
	return true
}

// eachOccupant visits the gates of the live initiators that name one of some regions.
func (e *Endpoint) eachOccupant(regions []*region, visit func(gate *shm.Gate, r *region, mark uint64)) bool {
	return len(regions) == 0 || e.eachGate(func(gate *shm.Gate, state uint64) {
		i := slices.IndexFunc(regions, func(r *region) bool { return r.key == shm.KeyIn(state) })
		if i >= 0 && !e.dead(host.ID(gate.Owner.Load()-1)) {
			visit(gate, regions[i], state-regions[i].key)
		}
	})
}

func (e *Endpoint) occupied(regions []*region, marks ...uint64) (found bool) {
	e.eachOccupant(regions, func(_ *shm.Gate, _ *region, mark uint64) { found = found || slices.Contains(marks, mark) })
	return found
}

// dead reports whether an endpoint is known to have died or closed.
func (e *Endpoint) dead(id host.ID) bool {
	if e.peers[id] == nil {
		e.takeNotices() // its link may not have been taken yet
	}
	p := e.peers[id]
	return p != nil && (p.remote == nil || !p.remote.Alive())
}

// withdrawPages takes the pages of a closing region away from peers.
func (e *Endpoint) withdrawPages(r *region, grace int) error {
	span := pages(r.span, e.settings.PageSize)
	if !e.relayNeighbours(r.allocation, span, grace) {
		return fmt.Errorf("%w: close a region: an initiator is stopped inside it and may yet write to it, "+
			"and a second is stopped in an open region that shares a page; call Close again, or Free the buffer", ofi.ErrTimeout)
	}
	err := e.moveStore(r.allocation)
	if err == nil {
		err = r.allocation.withdraw(span, e.settings.PageSize)
	}
	if err != nil {
		return fmt.Errorf("%w: close a region: an initiator is stopped inside it and may yet write to it: %w", ofi.ErrIO, err)
	}
	return nil
}

// relayNeighbours has the open regions that touch some pages relayed from now on, and reports whether it could.
// Their initiators cannot be cut off: such a transfer may not fail, and no one could tell whether to repeat it.
func (e *Endpoint) relayNeighbours(a *allocation, span shm.Span, grace int) bool {
	neighbours := slices.DeleteFunc(e.openRegions(), func(n *region) bool {
		other := pages(n.span, e.settings.PageSize)
		return !n.direct || n.allocation != a || other.End() <= span.Offset || span.End() <= other.Offset
	})
	for _, n := range neighbours {
		e.setKey(n, n.key|shm.Relayed)
	}
	left := e.pauseUntil(grace, func() bool { return !e.occupied(neighbours, shm.Inside) })
	for _, n := range neighbours {
		if n.direct = !left; n.direct {
			e.setKey(n, n.key)
		}
	}
	return left
}
