package translate

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/record/hook"
)

// A vector is an address vector, with all that it ever held.
type vector struct {
	name string
	open *hook.Open
	// slots holds what each index has stood for, in order of time, and inserted holds the same in order of insertion.
	slots    map[hook.Addr][]*slot
	inserted []*slot
	// free and next give a table's lowest free index.
	free []hook.Addr
	next hook.Addr
	// userIDs says that entries name their source by a number of the program's own.
	userIDs bool
}

// A slot is one address, from its insertion to its removal.
type slot struct {
	insert, remove *hook.Address
	index          hook.Addr
	peer           *endpoint // nil if it is not on record
}

func (s *surveyor) address(a *hook.Address) {
	e, v := s.handles[a.Object].endpoint(), s.vectors[a.Object]
	switch {
	case a.Function == hook.FiGetName && e != nil && a.Object == e.open.New:
		e.address = spelling(a.Bytes)
	case a.Function == hook.FiGetPeer && e != nil:
		e.peerAddress = spelling(a.Bytes)
	case v == nil:
	case a.Function == hook.FiAVRemove:
		v.remove(a)
	default:
		v.insert(a)
	}
}

func (v *vector) insert(a *hook.Address) {
	s := &slot{insert: a, index: a.Index}
	if s.index == hook.AddrUnspec {
		if s.index = v.next; len(v.free) > 0 {
			s.index = v.free[0]
		}
	}
	if len(v.free) > 0 && v.free[0] == s.index {
		v.free = v.free[1:]
	}
	v.next, v.userIDs = max(v.next, s.index+1), v.userIDs || a.Flags.Has(flagUserID)
	v.slots[s.index], v.inserted = append(v.slots[s.index], s), append(v.inserted, s)
}

func (v *vector) remove(a *hook.Address) {
	if s := v.slot(a.Index, a.Start); s != nil && s.remove == nil {
		s.remove = a
		at, _ := slices.BinarySearch(v.free, s.index)
		v.free = slices.Insert(v.free, at, s.index)
	}
}

// split takes an address apart into an index and a receive context.
func (v *vector) split(addr hook.Addr) (index hook.Addr, context int) {
	indexBits := 64 - min(uint(v.open.RxCtxBits), 64)
	return addr & (1<<indexBits - 1), int(addr >> indexBits)
}

// history returns all that an address has stood for. The vector may be nil.
func (v *vector) history(addr hook.Addr) []*slot {
	if v == nil {
		return nil
	}
	index, _ := v.split(addr)
	return v.slots[index]
}

func (v *vector) knows(addr hook.Addr) bool { return len(v.history(addr)) > 0 }

// slot returns what an address stood for at a time, or last had.
func (v *vector) slot(addr hook.Addr, at int64) *slot {
	all := v.history(addr)
	if len(all) == 0 {
		return nil
	}
	later, _ := slices.BinarySearchFunc(all, at+1, func(s *slot, t int64) int { return cmp.Compare(s.insert.Start, t) })
	return all[max(later-1, 0)]
}

// source returns the endpoint that sends from an address, or nil.
func (e *endpoint) source(addr hook.Addr, at int64) *endpoint {
	if e.connected() {
		return e.peer
	} else if s := e.vector.slot(addr, at); s != nil {
		return s.peer
	}
	return nil
}

// target returns the endpoint that a send to an address reaches, or nil.
func (e *endpoint) target(addr hook.Addr, at int64) *endpoint {
	peer := e.source(addr, at)
	if peer == nil || e.connected() {
		return peer
	}
	_, context := e.vector.split(addr)
	return peer.contexts[context]
}

// filtersBy reports whether the address on a receive means anything.
func (e *endpoint) filtersBy(p *hook.Post) bool {
	claims := p.Flags.Has(hook.FlagClaim) && !p.Flags.Has(hook.FlagPeek)
	return e.directed && !e.connected() && !claims && p.Addr != hook.AddrUnspec
}
