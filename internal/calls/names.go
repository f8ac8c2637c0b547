package calls

import (
	"maps"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// Name stands for an endpoint's name. Names count up from 1.
type Name int32

// Nobody is the empty name.
const Nobody Name = 0

// Names gives each address a [Name]. The zero value is empty and ready for use.
type Names struct {
	addrs []ofi.Addr
	index map[ofi.Addr]Name
}

// few names are quicker to compare than to hash, and need no index.
const few = 4

// Find returns the name of addr, if it has one.
func (n *Names) Find(addr ofi.Addr) (Name, bool) {
	if addr == "" {
		return Nobody, true
	}
	if len(n.addrs) <= few {
		i := slices.Index(n.addrs, addr)
		return Name(i + 1), i >= 0
	}
	name, ok := n.index[addr]
	return name, ok
}

// Of returns the name of addr, and gives it one if it has none.
func (n *Names) Of(addr ofi.Addr) Name {
	name, ok := n.Find(addr)
	if !ok {
		n.addrs = append(n.addrs, addr)
		if name = Name(len(n.addrs)); name > few && n.index == nil {
			n.index = map[ofi.Addr]Name{}
		}
		for i := len(n.index); n.index != nil && i < len(n.addrs); i++ {
			n.index[n.addrs[i]] = Name(i + 1)
		}
	}
	return name
}

// Addr returns the address that a name stands for.
func (n *Names) Addr(name Name) ofi.Addr {
	if name == Nobody {
		return ""
	}
	return n.addrs[name-1]
}

// Len returns the highest name given.
func (n *Names) Len() int { return len(n.addrs) }

// Clone returns a copy that can grow by itself.
func (n *Names) Clone() *Names {
	return &Names{addrs: slices.Clone(n.addrs), index: maps.Clone(n.index)}
}
