package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
)

// tally is a number that the state keeps about something too small for a table of its own. Zero has no row.
type tally struct {
	counter
	n uint64
}

// counter names a tally.
type counter struct {
	kind     tallyKind
	of, peer calls.Name
	value    uint64
}

type tallyKind uint8

const (
	presence   tallyKind = iota // of a peer in an address vector; see address.go
	indexInUse                  // 1 if a table has given out that index
	lowestFree                  // of a table's indices
	unindexed                   // inserts that a table gave no index, or that came twice

	// What a closed endpoint may still give entries for, by context; see queue.go.
	leftSends
	leftReceives
	leftBuffers
	leftQuiet
	leftNotices

	cachedKey // 1 if a region with that key was closed under a registration cache; see access.go
)

func (c counter) key() store.Key {
	k := key(tallyRow, c.of, c.peer, c.value)
	k.Class |= uint64(c.kind) << subkindShift
	return k
}

func (s *State) tally(c counter) uint64 { return s.tallies.At(s.lists.Get(c.key())).n }

func (s *State) setTally(c counter, n uint64) {
	switch h := s.lists.Get(c.key()); {
	case h == 0 && n != 0:
		s.lists.Set(c.key(), s.tallies.Add(tally{c, n}))
	case n != 0:
		s.tallies.Edit(h).n = n
	case h != 0:
		s.tallies.Remove(h)
		s.lists.Set(c.key(), 0)
	}
}

func (s *State) addTally(c counter, n int) { s.setTally(c, s.tally(c)+uint64(n)) }
