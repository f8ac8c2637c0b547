package contract

import (
	"hash/maphash"
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
	"github.com/ofispec/ofispec/ofi"
)

// Of a region the state knows only what decides a denial: its key, its range and
// its rights, from register to deregister. Its row is a post, in no endpoint's lists.

// Permission is what a region says to a transfer.
type Permission uint8

// The permissions, from the least.
const (
	Barred Permission = iota
	EitherWay
	Granted
)

// Permits returns what the region that a call registered says to one part of a transfer, while it is open.
func (p *Profile) Permits(register, transfer *calls.Action, part calls.Part) Permission {
	region, needs := register.OneSided, ofi.RemoteRead|ofi.RemoteWrite
	switch transfer.Op {
	case calls.Put:
		needs = ofi.RemoteWrite
	case calls.Get:
		needs = ofi.RemoteRead
	}
	offset := part.Addr - region.Remote.Addr
	switch {
	case p.PermitsWithout(part) == EitherWay:
		return EitherWay
	case part.Key != region.Remote.Key || part.Len > register.Len || offset > uint64(register.Len-part.Len):
		return Barred
	case region.Access&needs == needs:
		return Granted
	case region.Access == ofi.RemoteWrite && !p.ExactAccess:
		return EitherWay
	}
	return Barred
}

// PermitsWithout returns what holds for a part that no region speaks for.
func (p *Profile) PermitsWithout(part calls.Part) Permission {
	if part.Len == 0 && !p.ExactAccess {
		return EitherWay
	}
	return Barred
}

// The lists of the kinds regionList and flightList.
const (
	everywhere = iota // all regions
	withKey           // a domain's regions, or the transfers in flight to it, that have one key
	withName          // a domain's region with a name that has one hash
)

func accessKey(kind uint64, list int, domain calls.Name, value uint64) store.Key {
	return matchKey(kind, domain, calls.Nobody, list, value)
}

var nameSeed = maphash.MakeSeed()

func regionNamed(domain calls.Name, name string) store.Key {
	return accessKey(regionList, withName, domain, maphash.String(nameSeed, name))
}

// Domain returns the domain of an endpoint that was opened.
func (s *State) Domain(endpoint calls.Name) calls.Name {
	return s.Endpoint(endpoint).bound.DomainOf(endpoint)
}

// domain returns that of a call on a region.
func (j *judge) domain() calls.Name {
	if j.a.Object != calls.Nobody {
		return j.a.Object
	}
	return j.Domain(j.a.Endpoint)
}

func (s *State) permission(m *Post, part calls.Part) Permission {
	best, domain := s.PermitsWithout(part), s.Domain(m.At)
	for h := range s.lists.All(accessKey(regionList, withKey, domain, part.Key)) {
		best = max(best, s.Permits(s.Post(h).Call, m.Call, part))
	}
	if best == Barred && s.Endpoint(m.At).bound.MRCache && s.tally(counter{kind: cachedKey, of: domain, value: part.Key}) != 0 {
		return EitherWay
	}
	return best
}

// Barred reports whether transfer p has a part that no region has permitted since it was posted. It cannot land.
func (p *Post) Barred() bool { return p.barred != 0 }

// Deniable yields the transfers in flight that some region has failed to grant, at some time since they were posted.
func (s *State) Deniable() iter.Seq[Handle] {
	return s.lists.All(key(deniableList, calls.Nobody, calls.Nobody, 0))
}

// askAccess shows a transfer to the regions of its target, which have not seen it yet.
func (s *State) askAccess(h Handle) {
	m := s.posts.Edit(h)
	m.barred = ^partSet(0)
	keys := make([]uint64, 0, 4)
	for _, part := range m.Call.Ranges() {
		if keys = append(keys, part.Key); slices.Index(keys, part.Key) == len(keys)-1 {
			s.join(h, accessKey(flightList, withKey, s.Domain(m.At), part.Key))
		}
	}
	s.reviewAccess(h)
}

// reviewAccess adds what the regions say now to what they have said of a transfer.
func (s *State) reviewAccess(h Handle) {
	m := s.posts.Edit(h)
	barred, bit, least := partSet(0), partSet(1), Granted
	for _, part := range m.Call.Ranges() {
		permission := s.permission(m, part)
		if least = min(least, permission); permission == Barred {
			barred |= bit
		}
		bit <<= 1
	}
	if m.barred &= barred; least != Granted && !m.Is(Deniable) {
		m.flags |= Deniable
		s.join(h, key(deniableList, calls.Nobody, calls.Nobody, 0))
	}
	if m.Is(Deniable) && !m.Barred() {
		s.leave(h, flightList) // it can go either way, whatever opens or closes
	}
}

// reviewKey is for a region that has opened or closed.
func (s *State) reviewKey(domain calls.Name, regionKey uint64) {
	for h := range s.lists.All(accessKey(flightList, withKey, domain, regionKey)) {
		if s.Endpoint(s.Post(h).At).Live() {
			s.reviewAccess(h)
		}
	}
}

// mayUseMemory is the guard of every call on a region or a counter. Their rules are in package onesided.
func (j *judge) mayUseMemory() {
	a := j.a
	j.handled = a.Result == ofi.OK && (a.Op == calls.Deregister || a.Op == calls.Register && a.OneSided.Access != 0)
	if j.handled && a.Object == calls.Nobody && !j.e.opened() {
		j.rejects(CallResult, "%v is not open yet.", a.Endpoint)
	}
}

func (j *judge) register() {
	region, domain := j.a.OneSided, j.domain()
	h := j.posts.Add(Post{Call: j.a, At: domain})
	j.join(h, accessKey(regionList, everywhere, calls.Nobody, 0))
	j.join(h, accessKey(regionList, withKey, domain, region.Remote.Key))
	j.join(h, regionNamed(domain, region.Region))
	j.reviewKey(domain, region.Remote.Key)
}

func (j *judge) deregister() {
	name, domain := j.a.OneSided.Region, j.domain()
	h := j.first(j.lists.All(regionNamed(domain, name)), func(r *Post) bool { return r.Call.OneSided.Region == name })
	if h == 0 {
		return
	}
	regionKey := j.Post(h).Call.OneSided.Remote.Key
	j.remove(h)
	for e := range j.Endpoints() {
		if e.bound.MRCache && !j.DeregisterStops && j.Domain(e.Name) == domain {
			j.setTally(counter{kind: cachedKey, of: domain, value: regionKey}, 1)
		}
	}
	j.reviewKey(domain, regionKey)
}
