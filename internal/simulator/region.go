package simulator

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// region is registered memory. It is the Note of its region in the contract.
type region struct {
	owner   *endpoint
	handle  onesided.Handle
	name    string
	buf     []byte
	remote  ofi.Remote
	counter *counter
}

// keyring gives out an endpoint's keys.
type keyring struct {
	registered int
	closedKeys []uint64
}

func (e *endpoint) newKey() uint64 {
	if last := len(e.closedKeys) - 1; last >= 0 && e.fated(&e.habits.reusesKeys, ReuseKey) {
		key := e.closedKeys[last]
		e.closedKeys = e.closedKeys[:last]
		return key
	}
	return uint64(e.registered) * e.habits.keyStride
}

func (e *endpoint) Register(buf []byte, opts ofi.Register) (registered ofi.Region, err error) {
	err = e.do(func() error {
		switch {
		case !e.offers(ofi.CapRMA | capIf(opts.Counted, ofi.CapRegionCounters)):
			return ofi.ErrUnsupported
		case opts.Access > ofi.RemoteRead|ofi.RemoteWrite:
			return fmt.Errorf("unknown rights in %#x: %w", opts.Access, ofi.ErrInvalid)
		}
		if e.fated(&e.habits.oddKeys, OddKeys) {
			e.habits.base, e.habits.keyStride = oddBase, oddStride
		}
		e.registered++
		r := &region{owner: e, name: strconv.Itoa(e.registered), buf: buf, remote: ofi.Remote{Key: e.newKey(), Addr: e.habits.base}}
		call := r.call(calls.Register, 0, len(buf))
		call.OneSided.Access, call.OneSided.At = opts.Access, ofi.Some(e.locate(buf))
		if opts.Counted {
			call.OneSided.Counter = r.name
		}
		e.act(call, contract.Subject{})
		r.handle = e.model.RegionNamed(call)
		if e.model.Region(r.handle).Note = r; opts.Counted {
			r.counter = e.newCounter(r.name)
		}
		e.reviewAccesses()
		registered = r
		return nil
	})
	return registered, err
}

// locate returns the address by which the contract knows memory that is being registered. A steered provider
// makes one up, so that equal states of two runs have one key. Slices of one array keep their
// distance if their capacities overlap, and are otherwise taken for two arrays.
func (p *Provider) locate(buf []byte) uint64 {
	if !p.steered() {
		return uint64(address(buf))
	}
	const apart = 1 << 40
	at := uint64(len(p.regions)+1) * apart
	if i := slices.IndexFunc(p.regions, func(r []byte) bool { return Overlap(r[:cap(r)], buf[:cap(buf)]) }); i >= 0 {
		at = p.places[i] + uint64(address(buf)) - uint64(address(p.regions[i]))
	}
	p.regions, p.places = append(p.regions, buf), append(p.places, at)
	return at
}

// reviewAccesses is for a region that has opened or closed.
func (e *endpoint) reviewAccesses() { reviewAll(e.transfers(e.state.Deniable())) }

func (r *region) call(op calls.Op, offset, length int) *calls.Action {
	call := r.owner.call(op)
	call.Len, call.OneSided = length, &calls.OneSided{Region: r.name, Remote: r.remote.Plus(offset)}
	return call
}

func (r *region) Remote() ofi.Remote { return r.remote }

func (r *region) Counter() ofi.Counter {
	if r.counter == nil {
		return nil
	}
	return r.counter
}

func (r *region) Look(dst []byte, offset int) error {
	return r.reach(offset, len(dst), func(memory []byte) {
		e := r.owner
		copy(dst, memory)
		e.garble(dst, offset, e.model.ContestedAt(e.model.Region(r.handle), onesided.Span{Lo: offset, Hi: offset + len(dst)}))
	})
}

func (r *region) Store(src []byte, offset int) error {
	return r.reach(offset, len(src), func(memory []byte) {
		if !bytes.Equal(memory, src) {
			r.owner.changes++
		}
		copy(memory, src)
		r.owner.apply(r.call(calls.Store, offset, len(src)), contract.Subject{})
	})
}

// reach is [endpoint.do] for some of the memory, which outlives the region and its endpoint.
func (r *region) reach(offset, length int, use func(memory []byte)) error {
	if offset < 0 || length > len(r.buf)-offset {
		return fmt.Errorf("%d bytes at offset %d do not lie in a region of %d: %w", length, offset, len(r.buf), ofi.ErrInvalid)
	}
	r.owner.mu.Lock()
	defer r.owner.mu.Unlock()
	r.owner.passTime()
	use(r.buf[offset:][:length])
	return nil
}

func (r *region) Close() error {
	e := r.owner
	return e.do(func() error {
		if !e.model.Region(r.handle).Open() {
			return ofi.ErrClosed
		}
		e.act(r.call(calls.Deregister, 0, 0), contract.Subject{})
		e.closedKeys = append(e.closedKeys, r.remote.Key)
		e.reviewAccesses()
		return nil
	})
}

// garble spoils a byte in each of the spans, whose offsets count so that buf starts at the given one.
func (e *endpoint) garble(buf []byte, start int, contested []onesided.Span) {
	for _, span := range contested {
		if e.takes(Garble, e.habits.garble) {
			buf[span.Lo-start+e.anyBelow(span.Len())] ^= 0xff
		}
	}
}
