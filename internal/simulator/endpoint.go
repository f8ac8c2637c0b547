package simulator

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// endpoint is guarded by its provider's lock.
type endpoint struct {
	*Provider
	name   calls.Name
	number int // in the order of opening, from 1
	config ofi.Config

	// ready holds what may have an entry for this endpoint.
	ready pool[reporter]
	// holders holds the posts that a cancel can hit, by the application's context.
	holders map[ofi.Context]pool[transfer]
	// leaders holds each sender's oldest message among those that wait here.
	leaders pool[*message]
	// queued counts the unfinished sends in each hidden queue.
	queued map[hiddenQueue]int
	// lastID numbers the messages to this endpoint. The contract remembers those
	// that were seen, which is cheap if they are consecutive.
	lastID calls.MsgID
	// lateErrors holds the gone peers that an error event has yet to name.
	lateErrors []calls.Name
	// denials holds the peers that have denied it something since an error event last named them.
	denials  []calls.Name
	counting [len(ofi.CountKinds{})]*counter
	keyring
	aheadOfEnd, aheadOfClose stragglers
	persistence

	peer      *endpoint
	listening bool
	disabled  bool
	// unowned says that its next entry is an error that belongs to no post, as may follow the first for a peer that is gone.
	unowned, heardOfDeath bool
	missesDeath           fate // it gets no event when its peer goes without a shutdown

	posted int    // posts so far, if it is steered
	whims  uint64 // the topics on which its last choice was hostile
}

func (e *endpoint) Config() ofi.Config { return e.config }

// do runs a call on a live endpoint, after the hidden steps that come before it.
func (e *endpoint) do(call func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.gone() {
		return ofi.ErrClosed
	}
	e.passTime()
	return call()
}

func (e *endpoint) call(op calls.Op) *calls.Action { return e.callTo(op, "") }

func (e *endpoint) callTo(op calls.Op, peer ofi.Addr) *calls.Action {
	return &calls.Action{Op: op, Endpoint: e.name, Peer: e.state.Names.Of(peer)}
}

// row returns what the contract holds about the endpoint.
func (e *endpoint) row() *contract.Endpoint { return e.state.Endpoint(e.name) }

func (e *endpoint) addr() ofi.Addr { return e.state.Names.Addr(e.name) }
func (e *endpoint) gone() bool     { return e.row().Gone() }
func (e *endpoint) broken() bool   { return e.state.Broken(e.row()) }

// target returns the endpoint that a send to this name would reach, or nil.
func (e *endpoint) target(name ofi.Addr) *endpoint {
	if e.config.Type == ofi.Connected {
		if e.peer != nil && (name == "" || name == e.peer.addr()) {
			return e.peer
		}
		return nil
	}
	if to := e.endpoints[name]; to != nil && to.config.Type == ofi.Connectionless {
		return to
	}
	return nil
}

// excuses returns the refusal, if any, that the provider would like to give
// because the connection is broken or the target gone.
func (e *endpoint) excuses(to *endpoint) []ofi.Errno {
	switch {
	case e.broken() && e.takes(RefuseGone, e.habits.refuse):
		return []ofi.Errno{[...]ofi.Errno{ofi.ErrClosed, ofi.ErrPeerGone}[e.pick(OtherExcuse, 2)]}
	case to != nil && to.gone() && e.takes(RefuseGone, e.habits.refuse):
		return []ofi.Errno{ofi.ErrPeerGone}
	}
	return nil
}
