package onesided

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

type domain struct {
	regions  map[string]*region
	keys     map[uint64]*key
	counters map[string]*counter
	// shared is the memory of the regions that give their place in it.
	shared *memory
	cache  bool
	// closed holds the latest regions to be deregistered, for the looks that follow. Older ones are forgotten.
	closed []*region
	// denied holds the latest writes that must be denied, to tell whose bytes those are that should not be there.
	denied []*transfer
	// misplaced holds the calls that name a region which is forgotten, or whose register has yet to begin.
	misplaced []*transfer
	keyLimit  int
}

const (
	maxClosed = 1024
	maxDenied = 64
)

type region struct {
	*transfer // its register
	memory    *memory
	counter   *counter
	// opened is the end of its register, closing the start of its deregister and closed the end.
	opened, closing, closed int64
	closeLine               int
	// stopped is a time after which no transfer touches it.
	stopped int64
	// cached says that a registration cache keeps it, and lets through any transfer with its key.
	cached bool
	// borrowers holds the posts whose own buffer it holds.
	borrowers []*transfer
}

// key is what one key of a domain leads to.
type key struct {
	// regions holds those that may serve a transfer that is posted now.
	regions []*region
	// flying holds the transfers with this key that may not have settled.
	flying []*transfer
	// lax says that a forgotten region may still serve it.
	lax bool
}

func (m *Monitor) domain(name calls.Name) *domain {
	if m.domains[name] == nil {
		m.domains[name] = &domain{regions: map[string]*region{}, keys: map[uint64]*key{}, counters: map[string]*counter{}, shared: &memory{}}
	}
	return m.domains[name]
}

// domainOf returns the domain of a call on a region or a counter.
func (m *Monitor) domainOf(a *calls.Action) *domain {
	if a.Object == calls.Nobody && m.endpoint(a.Endpoint).domain != nil {
		return m.endpoint(a.Endpoint).domain
	}
	return m.domain(cmp.Or(a.Object, a.Endpoint))
}

// regionOf returns the region that a call names, or nil if that is forgotten.
func (m *Monitor) regionOf(a *calls.Action) *region { return m.domainOf(a).regions[a.OneSided.Region] }

func (d *domain) key(k uint64) *key {
	if found := d.keys[k]; found != nil {
		return found
	}
	if len(d.keys) > d.keyLimit {
		for k, old := range d.keys {
			if old.flying = slices.DeleteFunc(old.flying, (*transfer).isSettled); len(old.regions)+len(old.flying) == 0 && !old.lax {
				delete(d.keys, k)
			}
		}
		d.keyLimit = 2*len(d.keys) + maxClosed
	}
	d.keys[k] = &key{}
	return d.keys[k]
}

// place returns where in its memory the byte of r with some address lies. The bias leaves room for the guard bytes below.
func (r *region) place(addr uint64) uint64 {
	const bias = 4 * calls.MaxLen
	return bias + r.OneSided.At.Value + addr - r.OneSided.Remote.Addr
}

func (r *region) whole() span { return spanAt(r.place(r.OneSided.Remote.Addr), r.Len) }

func (r *region) addr(place uint64) uint64 { return place - r.place(0) }

func (r *region) has(addr uint64) bool { return addr-r.OneSided.Remote.Addr < uint64(r.Len) }

func (m *Monitor) register(a *calls.Action) *transfer {
	d, x := m.domainOf(a), a.OneSided
	r := &region{transfer: newTransfer(a), memory: d.shared, opened: never, closing: never, closed: never, stopped: never}
	if d.regions[x.Region] = r; !x.At.Present {
		r.memory = &memory{}
	}
	if x.Counter != "" {
		r.counter = d.counter(x.Counter)
	}
	m.write(r.memory, r.wrote(r.transfer, 0, calls.Part{Remote: x.Remote, Len: a.Len}))
	if x.Access != 0 {
		k := d.key(x.Remote.Key)
		k.regions = append(k.regions, r)
		m.admitFlying(k, r)
	}
	d.misplaced = slices.DeleteFunc(d.misplaced, func(t *transfer) bool { return t.End < a.Start })
	for _, t := range d.misplaced {
		switch {
		case t.OneSided.Region != x.Region:
		case t.Op == calls.Store:
			m.storeIn(r, t)
		case t.Op == calls.Deregister:
			m.beginDeregister(&t.Action)
		default:
			m.sinkIn(r, t)
		}
	}
	return r.transfer
}

// admitFlying lets a new region serve the transfers that were posted before it.
func (m *Monitor) admitFlying(k *key, r *region) {
	k.flying = slices.DeleteFunc(k.flying, (*transfer).isSettled)
	for _, t := range k.flying {
		m.unbar(t)
		m.mayDeny(t)
	}
	if len(k.flying) > maxWrites {
		all := newGroup(k.flying[0])
		for _, t := range k.flying {
			t.astray = true
			all.include(t)
		}
		k.flying = []*transfer{all}
	}
	for _, t := range k.flying {
		if t.OneSided == nil {
			m.write(r.memory, &write{by: t, region: r, span: r.whole()})
			r.counter.lose()
			continue
		}
		i := 0
		for offset, part := range t.Ranges() {
			if part.Key == r.OneSided.Remote.Key {
				m.offer(r, t, i, offset, part)
			}
			i++
		}
	}
}

// cache keeps a region that is closing within reach, if its domain may.
func (m *Monitor) cache(d *domain, r *region) {
	if r.cached || !d.cache || r.OneSided.Access == 0 {
		return
	}
	r.cached = true
	for _, t := range d.key(r.OneSided.Remote.Key).flying {
		if t.isSettled() || t.OneSided == nil {
			continue
		}
		m.unbar(t)
		for offset, part := range t.Ranges() {
			if part.Key == r.OneSided.Remote.Key && m.profile.Permits(&r.Action, &t.Action, part) == contract.Barred {
				m.trespass(r, t, offset, part)
			}
		}
	}
}

// servedBy returns the place that holds the region of the range with some index.
func (t *transfer) servedBy(i int) **region {
	if i == 0 {
		return &t.region
	}
	if t.edit().regions == nil {
		t.regions = make([]*region, len(t.OneSided.Parts)-1)
	}
	return &t.regions[i-1]
}

// reach finds the regions that may serve a put, get or atomic.
func (m *Monitor) reach(t *transfer) { m.reachIn(t.link.to.domain, t) }

func (m *Monitor) reachIn(d *domain, t *transfer) {
	i := 0
	var last *key
	for offset, part := range t.Ranges() {
		k, best := d.key(part.Key), m.profile.PermitsWithout(part)
		for _, r := range k.regions {
			best = max(best, m.offer(r, t, i, offset, part))
		}
		if k.lax {
			if t.astray, best = true, max(best, contract.EitherWay); t.Op != calls.Get {
				m.strayInto(d.shared, t)
			}
		}
		if k != last {
			last, k.flying = k, keep(k.flying, t, (*transfer).isSettled)
		}
		if t.barred = t.barred || best == contract.Barred; best != contract.Granted {
			m.mayDeny(t)
		}
		i++
	}
	if t.barred && t.Op != calls.Get {
		d.denied = append(d.denied[max(0, len(d.denied)-maxDenied):], t)
	}
}

// offer lets a region serve one range of a transfer, if it may, and returns how surely it does.
func (m *Monitor) offer(r *region, t *transfer, i, offset int, part calls.Part) contract.Permission {
	permission := m.profile.Permits(&r.Action, &t.Action, part)
	switch {
	case permission != contract.Barred:
	case r.cached:
		m.trespass(r, t, offset, part)
		return contract.EitherWay
	case t.Op == calls.Put && !m.profile.ExactAccess && r.OneSided.Access&ofi.RemoteWrite != 0:
		m.writeInside(r, t, offset, part)
		fallthrough
	default:
		return contract.Barred
	}
	served := t.servedBy(i)
	t.astray, *served = t.astray || *served != nil, r
	if t.Op != calls.Get {
		m.countInRegion(r, t)
	}
	switch {
	case t.Op == calls.Get:
		r.memory.read(t)
	case m.restStandsFor(t, r):
		t.link.rest.End = max(t.link.rest.End, t.End)
	case t.Op == calls.Atomic && t.hasPlainWord() && !t.astray && t.stretch == nil:
		m.joinStretch(r, spanAt(r.place(part.Addr), part.Len), t)
	default:
		m.write(r.memory, r.wrote(t, offset, part))
	}
	if r.opened >= t.Start || r.closing != never {
		return contract.EitherWay
	}
	return permission
}

// trespass lets a cached region serve a range that it would have denied.
func (m *Monitor) trespass(r *region, t *transfer, offset int, part calls.Part) {
	if t.astray = true; t.Op != calls.Get {
		m.writeInside(r, t, offset, part)
		m.countInRegion(r, t)
	}
}

// writeInside lets a transfer write the part of its range that lies inside a region.
func (m *Monitor) writeInside(r *region, t *transfer, offset int, part calls.Part) {
	w := r.wrote(t, offset, part)
	if w.span = w.and(r.whole()); w.lo < w.hi {
		t.astray = true
		m.write(r.memory, w)
	}
}

// judgeKey judges a register as it ends.
func (m *Monitor) judgeKey(a *calls.Action) *contract.Breach {
	d, x := m.domainOf(a), a.OneSided
	if own := d.regions[x.Region]; x.Access == 0 || own != nil && own.closing != never {
		return nil
	}
	for _, r := range d.key(x.Remote.Key).regions {
		if r.opened != never && r.closing == never && r.OneSided.Region != x.Region {
			return m.tell(contract.RegionKey, a, "region %s got the key %d, which the open region %s has from its %v. It had to get another, or be refused.",
				calls.Quote(x.Region), x.Remote.Key, calls.Quote(r.OneSided.Region), &r.Action)
		}
	}
	return nil
}

func (m *Monitor) registered(a *calls.Action) {
	d, r := m.domainOf(a), m.regionOf(a)
	if r == nil {
		return
	}
	if r.opened = a.End; a.OneSided.Access != 0 && len(d.key(a.OneSided.Remote.Key).regions) > maxWrites {
		m.forget(d, d.key(a.OneSided.Remote.Key).regions[0])
	}
}

func (m *Monitor) beginDeregister(a *calls.Action) {
	r := m.regionOf(a)
	if r == nil {
		m.domainOf(a).misplace(newTransfer(a))
	}
	if r == nil || r.closing != never {
		return
	}
	if r.closing, r.closeLine = a.Start, a.Line; r.OneSided.Access != 0 {
		for _, t := range m.domainOf(a).key(r.OneSided.Remote.Key).flying {
			if !t.isSettled() {
				m.mayDeny(t)
			}
		}
	}
	m.cache(m.domainOf(a), r)
	for _, t := range r.borrowers {
		if !t.returnedBuffer() {
			m.spoil(t)
		}
	}
}

func (m *Monitor) deregistered(a *calls.Action) {
	d, r := m.domainOf(a), m.regionOf(a)
	if r == nil || r.closed != never {
		return
	}
	if r.closed, r.borrowers = a.End, nil; m.profile.DeregisterStops {
		r.stopped = a.End
	}
	if m.cache(d, r); !r.cached {
		d.unkey(r)
	}
	if d.closed = append(d.closed, r); len(d.closed) > maxClosed {
		m.forget(d, d.closed[0])
		d.closed[0], d.closed = nil, d.closed[1:]
	}
}

// unkey takes a region from its key, and reports whether it was there.
func (d *domain) unkey(r *region) bool {
	k := d.keys[r.OneSided.Remote.Key]
	if k == nil || !slices.Contains(k.regions, r) {
		return false
	}
	k.regions = slices.DeleteFunc(k.regions, func(other *region) bool { return other == r })
	return true
}

func (m *Monitor) forget(d *domain, r *region) {
	if d.unkey(r) {
		d.key(r.OneSided.Remote.Key).lax = true
		r.counter.lose()
	}
	if delete(d.regions, r.OneSided.Region); r.memory == d.shared {
		m.free(r)
	}
}

// borrow notes the region that holds the buffer of a post.
func (m *Monitor) borrow(e *endpoint, t *transfer) {
	if t.OneSided == nil || t.OneSided.Region == "" || e.domain == nil {
		return
	}
	r := e.domain.regions[t.OneSided.Region]
	switch {
	case r == nil:
		if m.spoil(t); t.hasSink() {
			e.domain.misplace(t)
			t.edit().sink = newGroup(t)
			m.strayInto(e.domain.shared, t.sink)
		}
		return
	case r.closing != never:
		m.spoil(t)
	case t.Op == calls.Recv || t.Fetches() || !t.Is(calls.Inject):
		r.borrowers = keep(r.borrowers, t, (*transfer).returnedBuffer)
	}
	if t.hasSink() {
		t.edit().sink = newGroup(t)
		m.sinkIn(r, t)
	}
}

func (m *Monitor) sinkIn(r *region, t *transfer) {
	w := &write{by: t.sink, region: r, span: r.whole()}
	if at := t.OneSided.At; at.Present {
		w.span = spanAt(r.place(at.Value), t.Len)
	}
	m.write(r.memory, w)
}

func (d *domain) misplace(t *transfer) {
	d.misplaced = keep(d.misplaced, t, func(old *transfer) bool { return old.End < t.Start })
}

func (t *transfer) hasSink() bool {
	return t.Op == calls.Recv || t.Fetches()
}

func (t *transfer) returnedBuffer() bool { return t.ended || t.Is(calls.Quiet) && t.isSettled() }

// judgeDeregister judges one as it ends.
func (m *Monitor) judgeDeregister(a *calls.Action) *contract.Breach {
	r := m.regionOf(a)
	if r == nil {
		return nil
	}
	for _, t := range r.borrowers {
		e, dir := m.endpoint(t.Endpoint), directionOf(t)
		q := e.queues[dir]
		p := m.poolKey(q, dir, t.Context).pool()
		untold := m.unpaired || q.leaky || q.reading > 0 || q.kindless && t.Context == 0 || p == nil || p.seen > 0 || p.sliced && len(p.posts) > 1
		if t.End < a.Start && !t.ended && !t.mayHaveEnded && !t.Is(calls.Quiet) && !e.ending && !untold {
			return m.tell(contract.RegionInUse, a, "region %s was deregistered while %v had its buffer there. That post's final entry had to be read first.",
				calls.Quote(a.OneSided.Region), &t.Action)
		}
	}
	return nil
}
