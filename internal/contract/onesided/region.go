package onesided

import (
	"iter"
	"math"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/store"
)

// Region is registered memory. It is kept once it is closed, since a look may follow.
type Region struct {
	// Call is the register that made it.
	Call *calls.Action
	// Note belongs to whoever drives the state.
	Note any

	domain          calls.Name
	memory, counter Handle
	closedAt        uint64 // a serial, or zero
	cached          bool   // a registration cache may keep it open for ever
	keyed           store.Membership
}

// Region returns a region, to read or to give a Note. The pointer is good until the next register.
func (s *State) Region(h Handle) *Region { return s.regions.At(h) }

// Open reports whether r has not been deregistered.
func (r *Region) Open() bool { return r.closedAt == 0 }

// Offset returns how far from r's first byte an address lies.
func (r *Region) Offset(addr uint64) int { return int(addr - r.Call.OneSided.Remote.Addr) }

// place is some bytes of one memory.
type place struct {
	memory Handle
	Span
}

func (r *Region) place(addr uint64, length int) place {
	return place{r.memory, Span{0, length}.plus(int(r.Call.OneSided.At.Value) + r.Offset(addr))}
}

func (r *Region) whole() place { return r.place(r.Call.OneSided.Remote.Addr, r.Call.Len) }

// inside returns the offsets, in its transfer's buffer, of the bytes of p that lie in r. A cache may have kept any range.
func (r *Region) inside(p *part) Span {
	if r.cached {
		return p.Span
	}
	if offset := r.Offset(p.Addr); offset > math.MinInt/2 && offset < math.MaxInt/2 {
		return Span{0, r.Call.Len}.plus(p.Lo - offset).and(p.Span)
	}
	return Span{}
}

// RegionNamed returns the region that a call names, or zero.
func (s *State) RegionNamed(a *calls.Action) Handle {
	if a.OneSided == nil {
		return 0
	}
	for h := range s.lists.All(nameKey(regionList, s.domainOf(a), a.OneSided.Region)) {
		if s.Region(h).Call.OneSided.Region == a.OneSided.Region {
			return h
		}
	}
	return 0
}

func (s *State) withKey(domain calls.Name, k uint64) iter.Seq[Handle] {
	return s.lists.All(key(keyList, domain, 0, k))
}

func (s *State) allRegions() iter.Seq[*Region] {
	return func(yield func(*Region) bool) {
		for h := Handle(1); h < s.regions.Limit() && yield(s.Region(h)); {
			h++
		}
	}
}

func (j *judge) mayRegister() {
	x := j.a.OneSided
	if earlier := j.RegionNamed(j.a); earlier != 0 {
		j.rejects(contract.CallResult, "region %q was registered before, by %v. A name is used once.", x.Region, j.Region(earlier).Call)
	}
	for h := range j.withKey(j.domainOf(j.a), x.Remote.Key) {
		if r := j.Region(h); r.Open() && x.Access != 0 {
			j.breaks(contract.RegionKey, "region %q got the key %d, which the open region of %v has. It had to get another, or be refused.",
				x.Region, x.Remote.Key, r.Call)
		}
	}
}

func (j *judge) register() {
	x, domain := j.a.OneSided, j.domainOf(j.a)
	r := Region{Call: j.a, domain: domain, memory: j.memoryOf(domain, x), counter: j.includeCounter(domain, x.Counter)}
	content, whole := imageOf(&x.Content, j.a.Len), r.whole()
	if len(j.memories.At(r.memory).cut(whole.Span, 0)) > 0 && j.registered(whole) {
		j.learn(whole, content)
	} else {
		j.write(whole, content)
	}
	h := j.regions.Add(r)
	j.lists.Join(nameKey(regionList, domain, x.Region), h, 0)
	if x.Access != 0 {
		j.retireKey(domain, x.Remote.Key)
		j.Region(h).keyed = j.lists.Join(key(keyList, domain, 0, x.Remote.Key), h, 0)
	}
}

func (s *State) memoryOf(domain calls.Name, register *calls.OneSided) Handle {
	if !register.At.Present {
		return s.memories.Add(nil)
	}
	k := key(memoryRow, domain, 0, 0)
	if s.lists.Get(k) == 0 {
		s.lists.Set(k, s.memories.Add(nil))
	}
	return s.lists.Get(k)
}

// registered reports whether an open region has any of the bytes.
func (s *State) registered(p place) bool {
	for r := range s.allRegions() {
		if r.Open() && r.memory == p.memory && r.whole().meets(p.Span) {
			return true
		}
	}
	return false
}

// retireKey forgets that closed regions had a key, once no transfer can reach them.
func (s *State) retireKey(domain calls.Name, k uint64) {
	oldest := s.Transfer(s.lists.First(key(targetList, 0, 0, 0)))
	for h := range s.withKey(domain, k) {
		if r := s.Region(h); !r.Open() && !r.cached && (oldest.Call == nil || oldest.serial > r.closedAt) {
			s.regions.Edit(h).keyed = s.lists.Leave(r.keyed, anyList)
		}
	}
}

// named returns the region of a call that needs one.
func (j *judge) named() *Region {
	h := j.RegionNamed(j.a)
	if h == 0 {
		j.rejects(contract.CallResult, "%v names the region %q, which is not registered.", j.a, j.a.OneSided.Region)
		return nil
	}
	return j.Region(h)
}

func (j *judge) mayDeregister() {
	r := j.named()
	if j.void = r == nil || !r.Open(); j.void {
		return
	}
	for e := range j.Core.Endpoints() {
		if j.Core.Domain(e.Name) != r.domain {
			continue
		}
		for h := range j.Core.Posts(e.Name) {
			if p := j.Core.Post(h); p.Call.OneSided != nil && p.Call.OneSided.Region == j.a.OneSided.Region && holdsBuffer(p) {
				j.spoiled = append(j.spoiled, h)
				j.breaks(contract.RegionInUse, "region %q was deregistered while %v had its buffer there. That post's final entry had to be read first.",
					j.a.OneSided.Region, p)
			}
		}
	}
}

func (j *judge) deregister() {
	r := j.regions.Edit(j.RegionNamed(j.a))
	j.serial++
	r.closedAt = j.serial
	for e := range j.Core.Endpoints() {
		r.cached = r.cached || e.Bound().MRCache && j.Core.Domain(e.Name) == r.domain && !j.Core.DeregisterStops
	}
}
