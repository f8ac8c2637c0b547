package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

type life uint8

const (
	unnamed  life = iota
	unopened      // only the target of a send so far
	live
	closed
	killed
)

// Endpoint is what the state holds about one endpoint, apart from its posts.
type Endpoint struct {
	Name calls.Name
	Peer calls.Name // of a connection

	config   *ofi.Config
	bound    *calls.Bound
	masks    []uint64 // see match.go
	tx, rx   promise
	sends    int // accepted so far
	awaited  int // sends whose entries are still to be read
	receives int // outstanding
	endedAt  cite
	batches  [2]batch // of sends and of receives

	links, receipts Handle // the first of each chain
	life            life
	endpointFlags
}

type endpointFlags struct {
	shut, finished      bool // it called shutdown; it called finish
	sawShutdown, sawEnd bool // it read that event
	streamCut           bool // a message to it was lost, so the stream cannot end
	unsettled           bool // no idle has yet shown its sends to be over
	leaky               bool // a read that never returned may have taken entries
	disabled            bool // see overrun.go
	lingers             bool // see State.Lingering
	brokeFirst          bool // it lingers, and its connection may have broken before it went

	sendsDrained, receivesDrained bool // see flush.go
}

var nobody = &Endpoint{config: &ofi.Config{}, bound: &calls.Bound{}}

// Endpoint returns the named endpoint, or an unopened one, to read.
func (s *State) Endpoint(name calls.Name) *Endpoint {
	if h := Handle(name); h < s.endpoints.Limit() && s.endpoints.At(h).life != unnamed {
		return s.endpoints.At(h)
	}
	return nobody
}

func (s *State) editEndpoint(name calls.Name) *Endpoint { return s.endpoints.Edit(Handle(name)) }

// include gives the name a row.
func (s *State) include(name calls.Name) {
	for Handle(name) >= s.endpoints.Limit() {
		s.endpoints.Add(Endpoint{})
	}
	if s.Endpoint(name) == nobody {
		*s.editEndpoint(name) = Endpoint{Name: name, config: nobody.config, bound: nobody.bound, life: unopened}
		s.known++
	}
}

// Endpoints yields the endpoints that were opened or sent to.
func (s *State) Endpoints() iter.Seq[*Endpoint] {
	return func(yield func(*Endpoint) bool) {
		for h := Handle(1); h < s.endpoints.Limit(); h++ {
			if e := s.endpoints.At(h); e.life != unnamed && !yield(e) {
				return
			}
		}
	}
}

// Live reports whether e is open.
func (e *Endpoint) Live() bool { return e.life == live }

// Gone reports whether e has closed or died.
func (e *Endpoint) Gone() bool { return e.life == closed || e.life == killed }

// TakesSteps reports whether messages can still advance inside e.
func (e *Endpoint) TakesSteps() bool { return e.life == live || e.lingers }

// Connectionless reports whether e is of type rdm.
func (e *Endpoint) Connectionless() bool { return e.config.Type == ofi.Connectionless }

// minRoom returns the room below which a multi-receive buffer of e is of no more use.
func (e *Endpoint) minRoom() int { return max(e.config.MinMultiRecv, 1) }

// Leaky reports whether a read that never returned may have taken entries from e.
func (e *Endpoint) Leaky() bool { return e.leaky }

// Broken reports whether either side of e's connection has shut down or gone.
func (s *State) Broken(e *Endpoint) bool {
	if e.Peer == calls.Nobody {
		return false
	}
	peer := s.Endpoint(e.Peer)
	return e.shut || e.Gone() || peer.shut || peer.Gone()
}

func (s *State) mayBeBroken(e *Endpoint) bool { return s.Broken(e) || s.BrokenUnseen(e) }

// BrokenUnseen reports whether a truncation or a denial may have broken e's connection, or disabled e.
func (s *State) BrokenUnseen(e *Endpoint) bool { return s.BrokenByTruncation(e) || s.brokenByDenial(e) }

// Flushes reports whether a break lets e lose messages and withdraw receives.
// Its own going is no such break, nor is anything outside it after that.
func (s *State) Flushes(e *Endpoint) bool {
	if e.lingers {
		return e.brokeFirst || e.disabled || !s.TruncationIsHarmless && s.link(e.Peer, e.Name).truncated
	}
	return e.Live() && s.mayBeBroken(e)
}

// OwesEntries reports whether e's posts must still end in entries.
func (s *State) OwesEntries(e *Endpoint) bool { return s.FlushOnBreak || !s.mayBeBroken(e) }

// link is what an endpoint remembers about its sends to one peer. Most pairs need none.
type link struct {
	peer calls.Name
	next Handle
	linkFacts
	promisedUntil int // the count of the endpoint's sends up to which this peer alone has a promise
	promisedAt    cite
}

type linkFacts struct {
	quiet     int  // quiet sends that were seen, outstanding until the next idle
	quietCut  int  // those among them that were truncated or harmed, and may yet say so
	denials   int  // that may still do harm
	truncated bool // one of its messages was truncated
	denied    bool // one of its transfers was denied
	canceled  bool // cancel hit one
	dropped   bool // and it was lost
	named     bool // an error event has named the peer
	refusals  refusals
}

func (s *State) link(from, to calls.Name) *link {
	if s.Endpoint(from).links == 0 {
		return s.links.At(0)
	}
	return s.links.At(s.lists.Get(key(linkRow, from, to, 0)))
}

func (s *State) editLink(from, to calls.Name) *link {
	k := key(linkRow, from, to, 0)
	h := s.lists.Get(k)
	if h == 0 {
		e := s.editEndpoint(from)
		h = s.links.Add(link{peer: to, next: e.links})
		e.links = h
		s.lists.Set(k, h)
	}
	return s.links.Edit(h)
}

func (s *State) linksOf(e *Endpoint) iter.Seq[*link] {
	return func(yield func(*link) bool) {
		for h := e.links; h != 0 && yield(s.links.At(h)); {
			h = s.links.At(h).next
		}
	}
}

// receipt says which of 64 consecutive message ids an endpoint has seen, for commit and recover.
type receipt struct {
	block     calls.MsgID
	seen, cut uint64
	next      Handle
}

// hasSeen reports whether an endpoint has read the entry of a message, and whether that was truncated.
func (s *State) hasSeen(at calls.Name, id calls.MsgID) (seen, cut bool) {
	r := s.receipts.At(s.lists.Get(key(receiptRow, at, 0, uint64(id/64))))
	return r.seen>>(id%64)&1 != 0, r.cut>>(id%64)&1 != 0
}

func (s *State) noteSeen(at calls.Name, id calls.MsgID, cut bool) {
	k := key(receiptRow, at, 0, uint64(id/64))
	h := s.lists.Get(k)
	if h == 0 {
		e := s.editEndpoint(at)
		h = s.receipts.Add(receipt{block: id / 64, next: e.receipts})
		e.receipts = h
		s.lists.Set(k, h)
	}
	r := s.receipts.Edit(h)
	if r.seen |= 1 << (id % 64); cut {
		r.cut |= 1 << (id % 64)
	}
}
