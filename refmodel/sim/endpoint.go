package sim

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// endpoint is guarded by its provider's lock.
type endpoint struct {
	*Provider
	name   ofi.Addr
	config ofi.Config

	// sends and receives hold, by key, the posts that can still give an entry.
	sends    map[ofi.Context]*message
	receives map[ofi.Context]*receive
	// queued counts the unfinished sends in each hidden queue.
	queued map[hiddenQueue]int
	// unmatched holds the messages to this endpoint that are neither matched nor lost, oldest first.
	unmatched []*message
	// lastID numbers the messages to this endpoint. The model remembers those
	// that were seen, which is cheap if they are consecutive.
	lastID history.MsgID
	// lateErrors holds the gone peers that an error event has yet to name.
	lateErrors []ofi.Addr
	persisted  []persisted

	peer                  *endpoint
	listening, shut, gone bool
	missesDeath           bool // it gets no event when its peer goes without a shutdown
}

func (e *endpoint) Config() ofi.Config { return e.config }

// do runs a call on a live endpoint, after the hidden steps that come before it.
func (e *endpoint) do(call func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.gone {
		return ofi.ErrClosed
	}
	e.passTime()
	return call()
}

func (e *endpoint) call(op history.Op) history.Call { return history.Call{Op: op, Endpoint: e.name} }

func (e *endpoint) broken() bool {
	return e.peer != nil && (e.shut || e.gone || e.peer.shut || e.peer.gone)
}

// target returns the endpoint that a send to this name would reach, or nil.
func (e *endpoint) target(name ofi.Addr) *endpoint {
	if e.config.Type == ofi.Connected {
		if e.peer != nil && (name == "" || name == e.peer.name) {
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
	case e.broken() && e.chance(e.habits.refuse):
		return []ofi.Errno{oneOf(e.random, ofi.ErrClosed, ofi.ErrPeerGone)}
	case to != nil && to.gone && e.chance(e.habits.refuse):
		return []ofi.Errno{ofi.ErrPeerGone}
	}
	return nil
}
