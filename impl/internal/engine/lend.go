package engine

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// lending is the target's side of direct transfers. Peers can write the table,
// so nothing that is read from it here decides where this process writes.
type lending struct {
	regions map[uint64]*region // the open ones, by key
	lastKey uint64

	// The table is made for the first region that can be direct.
	table        shm.Table
	tableMemory  host.Shared
	stopVouching func()
	// tenants holds the latest region of each slot that has had one.
	tenants []*region
	vacant  queue[int]
}

func (e *Endpoint) makeTable() error {
	t := &e.settings.Tuning
	memory, err := e.home.Share(shm.TableBuffer, shm.TableSize(t.Gates, t.Slots))
	if err != nil {
		return err
	}
	if err := memory.Lend(); err != nil {
		memory.Free()
		return err
	}
	e.table, e.tableMemory = shm.NewTable(memory.Bytes(), t.Gates, t.Slots), memory
	e.counters[ofi.CountRemoteWrite].shared, e.counters[ofi.CountRemoteRead].shared = &e.table.Writes, &e.table.Reads
	var life uint64
	life, e.stopVouching = e.home.Vouch(&e.table.Life)
	regardless(func() {
		e.table.Life.Store(life)
		e.table.Publish()
	})
	return nil
}

// lend gives a new region a slot and the key that names it, if there is one to give.
func (e *Endpoint) lend(r *region) error {
	err := r.allocation.shared.Lend()
	if err == nil && e.tableMemory == nil {
		err = e.makeTable()
	}
	if err != nil {
		return fmt.Errorf("%w: register shared memory: %w", ofi.ErrIO, err)
	}
	i := e.takeSlot()
	if i < 0 {
		return nil
	}
	r.key, r.direct, e.tenants[i] = shm.NewKey(e.lastKey, i), true, r
	g := shm.Grant{Buffer: r.allocation.number, Offset: uint64(r.span.Offset), Len: uint64(r.span.Len), Flags: shm.GrantFlags(r.access)}
	if e.cfg.Counters[ofi.CountRemoteRead] {
		g.Flags |= shm.CountsReads
	}
	if e.cfg.Counters[ofi.CountRemoteWrite] {
		g.Flags |= shm.CountsWrites
	}
	slot := &e.table.Slots[i]
	regardless(func() {
		if r.counter != nil {
			g.Flags |= shm.CountsInSlot
			r.counter.shared, r.counter.seen = &slot.Count, slot.Count.Load()
		}
		slot.Open(r.key, g)
	})
	return nil
}

// takeSlot returns a slot that no initiator is using, or -1.
func (e *Endpoint) takeSlot() int {
	for range e.vacant.len() {
		i, named := *e.vacant.pop(), false
		e.eachGate(func(_ *shm.Gate, state uint64) { named = named || shm.SlotOf(shm.KeyIn(state)) == i })
		if named {
			*e.vacant.push() = i
			continue
		}
		if r := e.tenants[i]; r.counter != nil {
			e.retire(r)
		}
		return i
	}
	if len(e.tenants) == len(e.table.Slots) {
		return -1
	}
	e.tenants = append(e.tenants, nil)
	return len(e.tenants) - 1
}

// retire parts a closed region's counter from its slot, which no gate names.
func (e *Endpoint) retire(r *region) {
	r.counter.gather()
	r.counter.shared = nil
	e.takeNotices() // a link that has yet to be taken may hold a notice
	for _, p := range e.allPeers() {
		e.guarded(func() {
			if in := p.in; in != nil && in.HasRequest() {
				if in.retired == nil {
					in.retired = map[uint64]*counter{}
				}
				in.retired[r.key] = r.counter
			}
		})
	}
}

// eachGate visits the gates that are in use, and reports false if the table has shrunk.
func (e *Endpoint) eachGate(visit func(gate *shm.Gate, state uint64)) bool {
	return regardless(func() {
		for i := range e.table.Gates {
			if state := e.table.Gates[i].State.Load(); state != 0 {
				visit(&e.table.Gates[i], state)
			}
		}
	})
}

// freeGate frees the gate of an initiator that has died or closed.
func (e *Endpoint) freeGate(id host.ID) {
	regardless(func() {
		for i := range e.table.Gates {
			if gate := &e.table.Gates[i]; gate.Owner.Load() == gateOwner(id) {
				vacate(gate)
			}
		}
	})
}

// setKey changes what a region's slot tells initiators.
func (e *Endpoint) setKey(r *region, key uint64) {
	regardless(func() { e.table.Slots[shm.SlotOf(r.key)].Key.Store(key) })
}

// revoke returns once no initiator can touch some regions, which have slots and are no longer open.
func (e *Endpoint) revoke(regions []*region, grace int) {
	for _, r := range regions {
		e.setKey(r, 0)
		*e.vacant.push() = shm.SlotOf(r.key)
	}
	regions = slices.DeleteFunc(regions, func(r *region) bool { return !r.direct })
	round := 0
	for ; round < grace && e.occupied(regions, shm.Inside|shm.Counting); round++ {
		e.home.Pause(round)
	}
	// Once every gate has been seen clear, whoever marks one will find the slot empty.
	overdue := round == grace
	// Whoever is still inside may be stopped for good. Its transfer fails, and what it writes goes to pages that no one reads.
	cut := map[*region]bool{}
	whole := e.eachOccupant(regions, shm.Inside, func(gate *shm.Gate, r *region) {
		cut[r] = overdue && gate.State.CompareAndSwap(r.key|shm.Inside, r.key|shm.Cut) || cut[r]
	})
	for _, r := range regions {
		if r.direct = false; cut[r] || !whole {
			e.withdrawPages(r)
		}
	}
}

// eachOccupant visits the gates of the live initiators that have one of some marks for one of some regions.
func (e *Endpoint) eachOccupant(regions []*region, marks uint64, visit func(*shm.Gate, *region)) bool {
	return e.eachGate(func(gate *shm.Gate, state uint64) {
		i := slices.IndexFunc(regions, func(r *region) bool { return r.key == shm.KeyIn(state) })
		if i >= 0 && state&marks != 0 && state&shm.Cut != shm.Cut && !e.dead(host.ID(gate.Owner.Load()-1)) {
			visit(gate, regions[i])
		}
	})
}

func (e *Endpoint) occupied(regions []*region, marks uint64) (found bool) {
	e.eachOccupant(regions, marks, func(*shm.Gate, *region) { found = true })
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

// withdrawPages takes the pages of a closed region away from peers. The open regions that
// share one are relayed from then on. Their transfers have no cause to fail, and are waited for.
func (e *Endpoint) withdrawPages(r *region) {
	size, a := e.settings.PageSize, r.allocation
	span := pages(r.span, size)
	neighbours := slices.DeleteFunc(e.openRegions(), func(n *region) bool {
		other := pages(n.span, size)
		return !n.direct || n.allocation != a || other.End() <= span.Offset || span.End() <= other.Offset
	})
	for _, n := range neighbours {
		n.direct = false
		e.setKey(n, n.key|shm.Relayed)
	}
	for round := 0; len(neighbours) > 0 && e.occupied(neighbours, shm.Inside); round++ {
		e.home.Pause(round)
	}
	if a.withdrawn == nil {
		a.withdrawn = map[int]bool{}
	}
	for at, round := span.Offset, 0; at < span.End(); {
		// Each call costs one of the few mappings that a process may have, so it takes all the pages that it can.
		run := shm.Span{Offset: at, Len: size}
		for run.End() < span.End() && a.withdrawn[run.End()] == a.withdrawn[at] {
			run.Len += size
		}
		var err error
		if !a.withdrawn[at] {
			regardless(func() { err = a.shared.Withdraw(run) })
		}
		if err == nil {
			for ; at < run.End(); at += size {
				a.withdrawn[at] = true
			}
			continue
		}
		// Out of memory or descriptors: all that is left is to try again until the initiator has gone.
		if !e.anyCut(r) {
			return
		}
		e.home.Pause(round)
		round++
	}
}

func (e *Endpoint) anyCut(r *region) (found bool) {
	e.eachGate(func(gate *shm.Gate, state uint64) {
		found = found || state == r.key|shm.Cut && !e.dead(host.ID(gate.Owner.Load()-1))
	})
	return found
}

// stopLending closes every region, as the endpoint closes.
func (e *Endpoint) stopLending() {
	regions := slices.DeleteFunc(e.openRegions(), func(r *region) bool { return shm.SlotOf(r.key) < 0 })
	if e.regions = nil; e.tableMemory == nil {
		return
	}
	regardless(func() { e.table.Life.Store(0) })
	e.revoke(regions, e.settings.CloseGrace)
	e.stopVouching()
	for _, c := range e.watched {
		c.shared = nil
	}
	e.tableMemory.Free()
	e.lending = lending{}
}
