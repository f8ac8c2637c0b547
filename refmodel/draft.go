package refmodel

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// draft is a successor state under construction. It copies each part of its
// base on first write.
type draft struct {
	State
	base []*endpoint
}

func (s State) draft() draft {
	d := draft{State: s, base: s.endpoints}
	d.endpoints = slices.Clone(s.endpoints)
	return d
}

// including returns s with a record for the name, and that record's index.
func (s State) including(name ofi.Addr) (State, int) {
	if at := s.indexOf(name); at >= 0 {
		return s, at
	}
	at, _ := slices.BinarySearchFunc(s.endpoints, name, func(e *endpoint, name ofi.Addr) int {
		return cmp.Compare(e.name, name)
	})
	s.endpoints = inserted(s.endpoints, at, &endpoint{name: name, config: nobody.config})
	return s, at
}

func (d *draft) editEndpoint(at int) *endpoint {
	if d.endpoints[at] == d.base[at] {
		d.endpoints[at] = new(*d.base[at])
	}
	return d.endpoints[at]
}

func (d *draft) editMessage(p spot) *message {
	e := d.editEndpoint(p.at)
	return edit(&e.inbox, d.base[p.at].inbox, p.index)
}

func (d *draft) editReceive(at, index int) *receive {
	e := d.editEndpoint(at)
	return edit(&e.receives, d.base[at].receives, index)
}

func (d *draft) editLink(at int, peer ofi.Addr) *link {
	e := d.editEndpoint(at)
	i, found := slices.BinarySearchFunc(e.links, peer, func(l link, peer ofi.Addr) int {
		return cmp.Compare(l.peer, peer)
	})
	if found {
		e.links = slices.Clone(e.links)
	} else {
		e.links = inserted(e.links, i, link{peer: peer})
	}
	return &e.links[i]
}

func (d *draft) removeMessage(p spot) {
	e := d.editEndpoint(p.at)
	e.inbox = removed(e.inbox, d.base[p.at].inbox, p.index)
}

func (d *draft) removeReceive(at, index int) {
	e := d.editEndpoint(at)
	e.receives = removed(e.receives, d.base[at].receives, index)
}

// edit replaces element i by a private copy, first copying the list if base shares it.
func edit[T any](list *[]*T, base []*T, i int) *T {
	if shares(*list, base) {
		*list = slices.Clone(*list)
	}
	(*list)[i] = new(*(*list)[i])
	return (*list)[i]
}

// removed drops element i. Queues mostly lose their head, which needs no copy.
func removed[T any](list, base []*T, i int) []*T {
	switch {
	case i == 0:
		return list[1:]
	case shares(list, base):
		return slices.Concat(list[:i], list[i+1:])
	default:
		return slices.Delete(list, i, i+1)
	}
}

// shares reports whether list is base or a tail of it.
func shares[T any](list, base []T) bool {
	return len(list) > 0 && len(base) > 0 && &list[len(list)-1] == &base[len(base)-1]
}

// inserted returns a new list with v at index i.
func inserted[T any](list []T, i int, v T) []T {
	grown := make([]T, len(list)+1)
	copy(grown, list[:i])
	grown[i] = v
	copy(grown[i+1:], list[i:])
	return grown
}

// tidy forgets the message at p if neither end can still ask about it.
func (d *draft) tidy(p spot) {
	m, to := d.message(p), d.endpoints[p.at]
	switch {
	case m.is(outstanding) || m.holder != 0:
	case m.stage >= seen && !m.mustPersist(), m.is(lost) && !d.owesLateError(to, m):
		d.removeMessage(p)
	}
}

// tidyAll tidies every message, last first so that indices hold.
func (d *draft) tidyAll() {
	for at := range d.endpoints {
		for i := len(d.endpoints[at].inbox) - 1; i >= 0; i-- {
			d.tidy(spot{at, i})
		}
	}
}
