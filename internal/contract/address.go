package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
)

// The values of a peer's presence in an address vector. One with an index has indexed plus that.
const (
	neverInserted = iota
	removed
	present
	indexed
)

func (s *State) presence(av, peer calls.Name) uint64 {
	if av == calls.Nobody {
		return present
	}
	return s.tally(counter{kind: presence, of: av, peer: peer})
}

// vector returns the address vector through which e names its peers, or Nobody.
func (e *Endpoint) vector() calls.Name {
	if e.Connectionless() {
		return e.bound.AV
	}
	return calls.Nobody
}

func (s *State) usersOf(av calls.Name) iter.Seq[*Endpoint] {
	return func(yield func(*Endpoint) bool) {
		for e := range s.Endpoints() {
			if e.Live() && e.vector() == av && !yield(e) {
				return
			}
		}
	}
}

// namesAbsentPeer reports whether a is a post or a peek with an address that stands for nobody.
func (s *State) namesAbsentPeer(a *calls.Action) bool {
	return a.Peer != calls.Nobody && (a.Op.Class() == calls.Post || a.Op == calls.Peek) && !a.Is(calls.Reserved) &&
		s.presence(s.Endpoint(a.Endpoint).vector(), a.Peer) < present
}

// address notes what the address vectors at both ends mean for a post that was just made.
func (j *judge) address() {
	if j.broken.Has(AddressInUse) {
		j.undefine(j.made)
	}
	if to := j.Endpoint(j.Post(j.made).At); j.a.Op.Transfers() && to.bound.AV != calls.Nobody {
		j.estrange(to, j.made)
	}
}

// estrange has a message lose what its sender's absence from the receiver's address vector costs it.
func (s *State) estrange(to *Endpoint, h Handle) {
	known := s.presence(to.vector(), s.Post(h).From())
	if known < present && to.bound.Source && !s.Post(h).OneSided() {
		s.set(h, sourceless)
	}
	if known == removed && !s.RemoveIsHarmless {
		s.undefine(h)
	}
}

func (s *State) undefine(h Handle) {
	p := s.posts.Edit(h)
	if p.flags |= Undefined; p.Call.Op.Transfers() && p.Stage < Seen && !s.Endpoint(p.At).Gone() {
		p.flags |= losable
	}
}

func (j *judge) mayInsert() {
	a := j.a
	switch known, lowest := j.presence(a.Object, a.Peer), j.tally(counter{kind: lowestFree, of: a.Object}); {
	case !a.Op.TakesEffect(a.Result):
		if j.void = true; known == removed {
			j.breaks(Address, "%v gave %v for %v, which it had held before. A removed peer can be inserted again.", a.Object, a.Result, a.Peer)
		}
	case known >= present:
		j.breaks(AddressInUse, "%v was inserted into %v, which already had it. It had to be removed first.", a.Peer, a.Object)
	case a.Is(calls.HasData) && a.Data != lowest && j.tally(counter{kind: unindexed, of: a.Object}) == 0:
		j.breaks(Address, "%v gave %v the index %d. It had to give the lowest that was free, %d.", a.Object, a.Peer, a.Data, lowest)
	}
}

func (j *judge) insert() {
	a, now := j.a, uint64(present)
	if j.broken != 0 || !a.Is(calls.HasData) || j.tally(counter{kind: unindexed, of: a.Object}) != 0 {
		j.addTally(counter{kind: unindexed, of: a.Object}, 1)
	} else {
		now = indexed + a.Data
		j.setTally(counter{kind: indexInUse, of: a.Object, value: a.Data}, 1)
		lowest := a.Data
		for j.tally(counter{kind: indexInUse, of: a.Object, value: lowest}) != 0 {
			lowest++
		}
		j.setTally(counter{kind: lowestFree, of: a.Object}, lowest)
	}
	if !j.broken.Has(AddressInUse) {
		j.setTally(counter{kind: presence, of: a.Object, peer: a.Peer}, now)
		j.forgetPresent(a.Object, a.Peer)
	}
}

// naming yields the posts of e that name a peer, as far as either end can still ask about them.
func (s *State) naming(e *Endpoint, peer calls.Name) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for h := range s.Posts(e.Name) {
			if p := s.Post(h); p.Call.Peer == peer && !p.Call.Is(calls.Reserved) && (p.Stage < Seen || p.Is(Outstanding)) && !yield(h) {
				return
			}
		}
	}
}

func (j *judge) mayRemove() {
	a := j.a
	if j.void = !a.Op.TakesEffect(a.Result) || j.presence(a.Object, a.Peer) < present; j.void {
		return
	}
	for e := range j.usersOf(a.Object) {
		owed := j.first(j.naming(e, a.Peer), func(p *Post) bool { return (p.Call.Op == calls.Recv || p.AwaitsEntry()) && !p.Is(Undefined|Forgiven) })
		if owed != 0 {
			j.breaks(AddressInUse, "%v was removed from %v while %v had no entry for %v. It had to wait for that.", a.Peer, a.Object, e, j.Post(owed))
		}
	}
}

func (s *State) removePeer(av, peer calls.Name) {
	if known := s.presence(av, peer); known == present {
		s.addTally(counter{kind: unindexed, of: av}, -1)
	} else {
		lowest := counter{kind: lowestFree, of: av}
		s.setTally(counter{kind: indexInUse, of: av, value: known - indexed}, 0)
		s.setTally(lowest, min(s.tally(lowest), known-indexed))
	}
	s.setTally(counter{kind: presence, of: av, peer: peer}, removed)
	for e := range s.usersOf(av) {
		for h := range s.naming(e, peer) {
			s.undefine(h)
		}
		for h := range s.Inbox(e.Name) {
			if m := s.Post(h); m.From() == peer && m.Stage < Seen {
				s.estrange(e, h)
			}
		}
	}
}
