package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
)

// What a running provider looks up, in constant time, to learn what may happen next.

// HasShutDown reports whether e itself has called shutdown.
func (e *Endpoint) HasShutDown() bool { return e.shut }

// ReceiveCount returns how many receives e has outstanding.
func (e *Endpoint) ReceiveCount() int { return e.receives }

// ExpectsEnd reports whether e can read an end event once no message holds it up.
func (s *State) ExpectsEnd(e *Endpoint) bool {
	return s.Endpoint(e.Peer).finished && !e.sawEnd && !e.streamCut
}

// FirstWaiting returns the oldest message of one sender that waits at an endpoint, or zero.
func (s *State) FirstWaiting(at, from calls.Name) Handle {
	plain := s.lists.First(matchKey(waitingList, at, from, untagged, 0))
	tagged := s.lists.First(matchKey(waitingList, at, from, anyTag, 0))
	if plain == 0 || tagged != 0 && s.Post(tagged).Before(s.Post(plain)) {
		return tagged
	}
	return plain
}

// NextInTurn returns the message of one sender whose entry an endpoint must read first, or zero.
func (s *State) NextInTurn(at, from calls.Name) Handle {
	return s.lists.First(key(turnList, at, from, 0))
}

// AwaitingCommit yields the messages at level commit that have this id at an endpoint.
func (s *State) AwaitingCommit(at calls.Name, id calls.MsgID) iter.Seq[Handle] {
	return s.lists.All(key(idList, at, 0, uint64(id)))
}
