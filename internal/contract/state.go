package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/store"
)

// Handle names a row of the state, such as a post. Zero is none.
type Handle = store.Handle

// State is the state of the whole system: a table for each kind of object, and
// lists that index them. It changes in place. Methods that only ask are safe for concurrent use.
type State struct {
	Profile
	Names *calls.Names
	// Lingering lets the last hidden steps inside an endpoint be taken after it has
	// gone. Nothing can be posted there any more, so they might as well have come
	// just before. It spares a search from guessing them, and a replay has it off.
	Lingering bool
	// Partial says that messages have been struck out of the history, so that a buffer may be released for no cause in it.
	// With Overrun, one of them may have disabled any endpoint.
	Partial, Overrun bool
	// Denials says that one of them may have been denied, between any two endpoints and at any time.
	Denials bool
	// NoPeeks says that no peek will come, so that states need not differ in what an idle has shown to be waiting.
	NoPeeks bool

	endpoints store.Table[Endpoint] // by name
	posts     store.Table[Post]
	links     store.Table[link]
	slices    store.Table[slice]
	receipts  store.Table[receipt]
	tallies   store.Table[tally]
	lists     store.Lists
	totals

	settled []Settled
}

type totals struct {
	misuse RuleSet
	serial uint64 // of the latest post
	idled  uint64 // of the latest before an idle
	known  int    // endpoints that were opened or sent to
	shut   int    // those that have shut down and are still open
}

// New returns the state with no endpoints. Only an undoable one has [State.Undo].
func New(p Profile, names *calls.Names, undoable bool) *State {
	return &State{
		Profile: p, Names: names,
		endpoints: store.NewTable[Endpoint](undoable), posts: store.NewTable[Post](undoable), links: store.NewTable[link](undoable),
		slices: store.NewTable[slice](undoable), receipts: store.NewTable[receipt](undoable), tallies: store.NewTable[tally](undoable),
		lists: store.NewLists(undoable),
	}
}

// Clone returns a copy, which shares the names.
func (s *State) Clone(undoable bool) *State {
	return &State{
		Profile: s.Profile, Names: s.Names, Lingering: s.Lingering, Partial: s.Partial, Overrun: s.Overrun, Denials: s.Denials,
		NoPeeks: s.NoPeeks, totals: s.totals,
		endpoints: s.endpoints.Clone(undoable), posts: s.posts.Clone(undoable), links: s.links.Clone(undoable),
		slices: s.slices.Clone(undoable), receipts: s.receipts.Clone(undoable), tallies: s.tallies.Clone(undoable),
		lists: s.lists.Clone(undoable),
	}
}

// Mark is a moment in the life of a state.
type Mark struct {
	endpoints, posts, links, slices, receipts, tallies store.Mark
	lists                                              store.ListsMark
	totals                                             totals
}

// Mark returns the present moment.
func (s *State) Mark() Mark {
	return Mark{s.endpoints.Mark(), s.posts.Mark(), s.links.Mark(), s.slices.Mark(), s.receipts.Mark(), s.tallies.Mark(), s.lists.Mark(), s.totals}
}

// Undo returns to an earlier moment.
func (s *State) Undo(to *Mark) {
	s.endpoints.Undo(to.endpoints)
	s.posts.Undo(to.posts)
	s.links.Undo(to.links)
	s.slices.Undo(to.slices)
	s.receipts.Undo(to.receipts)
	s.tallies.Undo(to.tallies)
	s.lists.Undo(to.lists)
	s.totals = to.totals
}

// Forget frees what it would take to go back further than the mark.
func (s *State) Forget(before *Mark) {
	s.endpoints.Forget(before.endpoints)
	s.posts.Forget(before.posts)
	s.links.Forget(before.links)
	s.slices.Forget(before.slices)
	s.receipts.Forget(before.receipts)
	s.tallies.Forget(before.tallies)
	s.lists.Forget(before.lists)
}

// Misuse returns the rules that the application has broken.
func (s *State) Misuse() RuleSet { return s.misuse }

// Size returns how many rows the state holds, roughly.
func (s *State) Size() int {
	return s.posts.Len() + s.endpoints.Len() + s.receipts.Len() + s.tallies.Len()
}

// A kind of list. Each is one bit of a key's class.
const (
	inboxList       = 1 << iota // the unfinished messages to an endpoint
	outboxList                  // those from it
	receiveList                 // its outstanding receives
	sendContextList             // its outstanding sends with one context
	recvContextList             // its outstanding receives with one context
	waitingList                 // see match.go
	acceptingList               // see match.go
	turnList                    // one sender's claims at an endpoint whose entries are unread
	heldList                    // the claims on one receive whose entries are unread
	idList                      // the message to an endpoint with one id
	durableList                 // the messages that lie in an endpoint's persistent buffers with one context
	reservedList                // see reserve.go
	regionList                  // see access.go
	flightList                  // see access.go
	deniableList                // see access.go
	noticeList                  // see notice.go

	kindBits = iota
	anyList  = 1<<kindBits - 1
)

// A kind of row in the index. No list has such a class.
const (
	linkRow = anyList - iota
	receiptRow
	tallyRow
)

// subkindShift is where a key's class has room for four bits more of its kind.
const subkindShift = 16

// key names a list of an endpoint. It packs exactly, for up to 2^22 names.
func key(kind uint64, at, peer calls.Name, value uint64) store.Key {
	return store.Key{Class: kind | uint64(at)<<20 | uint64(peer)<<42, Value: value}
}

func (s *State) join(h Handle, k store.Key) {
	p := s.posts.Edit(h)
	p.lists = s.lists.Join(k, h, p.lists)
}

func (s *State) leave(h Handle, kinds uint64) {
	p := s.posts.Edit(h)
	p.lists = s.lists.Leave(p.lists, kinds)
}

func (s *State) remove(h Handle) {
	s.lists.Leave(s.Post(h).lists, anyList)
	s.posts.Remove(h)
}
