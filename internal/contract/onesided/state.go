package onesided

import (
	"cmp"
	"hash/maphash"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/store"
)

// Handle names a row of the state, such as a transfer or a region. Zero is none.
type Handle = store.Handle

// State is the state of the whole system. It changes in place. Methods that only ask are safe for concurrent use.
type State struct {
	// Core is there to be asked. Every step and action must come through the State.
	Core *contract.State

	transfers store.Table[Transfer]
	regions   store.Table[Region]
	memories  store.Table[image]
	counters  store.Table[counter]
	lists     store.Lists
	totals
}

type totals struct {
	misuse contract.RuleSet
	serial uint64 // of the latest transfer or deregister
}

// New returns the state with no endpoints. Only an undoable one has [State.Undo].
func New(p contract.Profile, names *calls.Names, undoable bool) *State {
	return around(contract.New(p, names, undoable), undoable)
}

// Wrap returns a state that knows no more than its core: no bytes, no order and no counts.
func Wrap(core *contract.State) *State { return around(core, false) }

func around(core *contract.State, undoable bool) *State {
	return &State{
		Core: core, transfers: store.NewTable[Transfer](undoable), regions: store.NewTable[Region](undoable),
		memories: store.NewTable[image](undoable), counters: store.NewTable[counter](undoable), lists: store.NewLists(undoable),
	}
}

// Clone returns a copy, which shares the names.
func (s *State) Clone(undoable bool) *State {
	return &State{
		Core: s.Core.Clone(undoable), transfers: s.transfers.Clone(undoable), regions: s.regions.Clone(undoable),
		memories: s.memories.Clone(undoable), counters: s.counters.Clone(undoable), lists: s.lists.Clone(undoable), totals: s.totals,
	}
}

// Mark is a moment in the life of a state.
type Mark struct {
	core                                   contract.Mark
	transfers, regions, memories, counters store.Mark
	lists                                  store.ListsMark
	totals                                 totals
}

// Mark returns the present moment.
func (s *State) Mark() Mark {
	return Mark{s.Core.Mark(), s.transfers.Mark(), s.regions.Mark(), s.memories.Mark(), s.counters.Mark(), s.lists.Mark(), s.totals}
}

// Undo returns to an earlier moment.
func (s *State) Undo(to *Mark) {
	s.Core.Undo(&to.core)
	s.transfers.Undo(to.transfers)
	s.regions.Undo(to.regions)
	s.memories.Undo(to.memories)
	s.counters.Undo(to.counters)
	s.lists.Undo(to.lists)
	s.totals = to.totals
}

// Misuse returns the rules that the application has broken.
func (s *State) Misuse() contract.RuleSet { return s.misuse | s.Core.Misuse() }

func (s *State) empty() bool { return s.transfers.Len()+s.regions.Len()+s.counters.Len() == 0 }

// A kind of list, or of row in the index. Each is one bit of a key's class.
const (
	transferList = 1 << iota // every transfer, oldest first
	pairList                 // the active puts, gets and atomics from one endpoint to another
	targetList               // those to any endpoint
	sendList                 // one pair's unprocessed sends that have a fence at delivery behind them
	sinkList                 // the posts whose own buffer lies in one memory
	keyList                  // a domain's regions with one key, for as long as a transfer can reach them
	regionList               // a domain's regions whose names have one hash
	counterList              // likewise its counters
	postRow                  // the transfer of a post in the core
	memoryRow                // the memory that a domain's placed regions share

	anyList = 1<<iota - 1
)

// key packs exactly, for up to 2^22 names.
func key(kind uint64, at, peer calls.Name, value uint64) store.Key {
	return store.Key{Class: kind | uint64(at)<<20 | uint64(peer)<<42, Value: value}
}

// nameKey names the list of a domain's objects that holds the one with this name.
func nameKey(kind uint64, domain calls.Name, name string) store.Key {
	return key(kind, domain, 0, maphash.String(nameSeed, name))
}

var nameSeed = maphash.MakeSeed()

func (s *State) terms(endpoint calls.Name) *calls.Bound { return s.Core.Endpoint(endpoint).Bound() }

// domainOf returns the domain in which a call names regions and counters.
func (s *State) domainOf(a *calls.Action) calls.Name {
	return cmp.Or(a.Object, s.Core.Domain(a.Endpoint))
}
