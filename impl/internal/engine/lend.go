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
	// closing holds those that admit no transfer, but may still have an initiator inside.
	closing []*region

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
	err := r.allocation.file.Lend()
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

// stopLending closes every region, as the endpoint closes.
func (e *Endpoint) stopLending() error {
	regions := e.openRegions()
	if e.regions = nil; e.tableMemory == nil {
		return nil
	}
	regardless(func() { e.table.Life.Store(0) })
	for _, r := range regions {
		e.shut(r)
	}
	err := e.revoke(slices.Clone(e.closing), e.settings.CloseGrace)
	e.stopVouching()
	for _, c := range e.watched {
		c.shared = nil
	}
	e.tableMemory.Free()
	e.lending = lending{}
	return err
}
