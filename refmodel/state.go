package refmodel

import (
	"cmp"
	"iter"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// State is one state of the whole system. It is immutable: successors share
// with it whatever they do not change, so it is cheap to keep and safe for
// concurrent use. Start from [Initial].
type State struct {
	profile   *Profile
	endpoints []*endpoint // sorted by name
	misuse    ruleSet
}

// Initial returns the state with no endpoints.
func Initial(p Profile) State {
	return State{profile: &p}
}

// Misuse returns the rules that the application broke on the way to s.
func (s State) Misuse() []Rule {
	return s.misuse.rules()
}

type life uint8

const (
	unopened life = iota // only named so far, as the target of a call
	live
	closed
	killed
)

type endpoint struct {
	name   ofi.Addr
	config *ofi.Config
	peer   ofi.Addr // of a connection

	// inbox holds the unfinished messages to this endpoint, by sender and then
	// in the order posted. One record serves both ends of a message.
	inbox []*message
	// receives holds the outstanding receives, oldest first.
	receives []*receive
	links    []link // sorted by peer
	seen     idSet
	cut      idSet // those among them that were truncated
	tx, rx   promise

	lastSerial uint32
	endedAt    int32 // line of the shutdown, close or crash
	life       life
	endpointFlags
}

type endpointFlags struct {
	shut, finished      bool // it called shutdown; it called finish
	sawShutdown, sawEnd bool // it read that event
	streamCut           bool // a message to it was lost, so the stream cannot end
	unsettled           bool // no idle has yet shown its sends to be over
	leaky               bool // a read that never returned may have taken entries
	// limbo marks a gone endpoint whose last hidden steps are still undecided.
	// Nothing can be posted to it or by it any more, so they can be taken late.
	limbo bool
	// brokeFirst says that its connection was broken before it went.
	brokeFirst bool
}

// link is what an endpoint remembers about its sends to one peer.
type link struct {
	peer       ofi.Addr
	promised   int   // transmit credits promised for this peer alone
	promisedAt int32 // line of that promise
	quiet      int   // quiet sends that were seen, outstanding until the next idle
	quietCut   int   // those among them that were truncated, and may yet say so
	truncated  bool  // one of its messages was truncated
	canceled   bool  // cancel hit one
	dropped    bool  // and it was lost
	named      bool  // an error event has named the peer
}

func (e *endpoint) gone() bool { return e.life >= closed }

// takesSteps reports whether messages can still advance inside e.
func (e *endpoint) takesSteps() bool { return e.life == live || e.limbo }

func (e *endpoint) connectionless() bool { return e.config.Type == ofi.Connectionless }

func (e *endpoint) link(peer ofi.Addr) link {
	for _, l := range e.links {
		if l.peer == peer {
			return l
		}
	}
	return link{peer: peer}
}

// from returns the bounds of one sender's messages in the inbox.
func (e *endpoint) from(sender ofi.Addr) (lo, hi int) {
	n := len(e.inbox)
	if n == 0 || e.inbox[0].from == sender && e.inbox[n-1].from == sender {
		return 0, n
	}
	lo, _ = slices.BinarySearchFunc(e.inbox, sender, func(m *message, name ofi.Addr) int {
		return cmp.Compare(m.from, name)
	})
	hi = lo
	for hi < n && e.inbox[hi].from == sender {
		hi++
	}
	return lo, hi
}

// holderOf returns the index of the receive that m has claimed, or -1.
func (e *endpoint) holderOf(m *message) int {
	if m.holder == 0 {
		return -1
	}
	return slices.IndexFunc(e.receives, func(r *receive) bool { return r.serial == m.holder })
}

// indexOf returns the position of the named endpoint, or -1.
func (s State) indexOf(name ofi.Addr) int {
	for i, e := range s.endpoints {
		if e.name == name {
			return i
		}
	}
	return -1
}

var nobody = &endpoint{config: &ofi.Config{}}

// named returns the named endpoint, or an unopened one.
func (s State) named(name ofi.Addr) *endpoint {
	if i := s.indexOf(name); i >= 0 {
		return s.endpoints[i]
	}
	return nobody
}

// spot locates a message: its receiver's index, and its index in that inbox.
// Hidden steps never move a message.
type spot struct{ at, index int }

func (s State) message(p spot) *message { return s.endpoints[p.at].inbox[p.index] }

// sentBy yields the unfinished messages of one sender.
func (s State) sentBy(sender ofi.Addr) iter.Seq2[spot, *message] {
	return func(yield func(spot, *message) bool) {
		for at, e := range s.endpoints {
			lo, hi := e.from(sender)
			for i := lo; i < hi; i++ {
				if !yield(spot{at, i}, e.inbox[i]) {
					return
				}
			}
		}
	}
}

// broken reports whether either side of e's connection has shut down or gone.
func (s State) broken(e *endpoint) bool {
	if e.peer == "" {
		return false
	}
	peer := s.named(e.peer)
	return e.shut || e.gone() || peer.shut || peer.gone()
}

// mayBeBroken adds the break that a truncation may cause, which grants the
// freedoms of a broken connection but owes nothing.
func (s State) mayBeBroken(e *endpoint) bool {
	return e.peer != "" && (s.broken(e) || s.brokenByTruncation(e))
}

// flushes reports whether a break lets e lose messages and withdraw receives.
// Its own going is no such break: that ends all its steps.
func (s State) flushes(e *endpoint) bool {
	if e.limbo {
		return e.brokeFirst || e.peer != "" && s.brokenByTruncation(e)
	}
	return e.life == live && s.mayBeBroken(e)
}

func (s State) brokenByTruncation(e *endpoint) bool {
	return !s.profile.TruncationIsHarmless && (e.link(e.peer).truncated || s.named(e.peer).link(e.name).truncated)
}
