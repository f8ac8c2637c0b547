package simulator

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

func (e *endpoint) drains() bool {
	return e.profile.DrainingClose && e.config.Type == ofi.Connectionless
}

func (e *endpoint) Close() error {
	return e.do(func() error {
		if e.drains() {
			e.drain()
		}
		call := e.call(calls.Close)
		err := e.end(call, append(e.goodbyes(), ofi.ErrTimeout)...)
		if call.Result == ofi.ErrTimeout {
			e.force(contract.Lose)
		}
		return err
	})
}

func (e *endpoint) TryClose() error {
	return e.do(func() error {
		call := e.call(calls.Close)
		call.Flags = calls.Try
		results := append(e.goodbyes(), ofi.ErrAgain)
		if e.drains() && (e.whim(RefuseClose, e.habits.refuse) || e.aheadOfClose.remain(e.Provider, e.state.Outbox(e.name), e.needsSender)) {
			slices.Reverse(results)
		}
		return e.end(call, results...)
	})
}

func (p *Provider) needsSender(m *contract.Post) bool {
	return m.Stage < contract.Arrived && !m.Is(contract.Lost) && !p.state.Endpoint(m.At).Gone()
}

// end decides a shutdown, close or crash, which bears on every post at both ends.
func (e *endpoint) end(call *calls.Action, results ...ofi.Errno) error {
	var affected []transfer
	if e.choose(call, results...) {
		s := e.state
		affected = e.transfers(s.Inbox(e.name), s.Outbox(e.name), s.Receives(e.name), s.Receives(e.row().Peer))
	}
	e.act(call, contract.Subject{})
	reviewAll(affected)
	return asError(call.Result)
}

// drain gets the endpoint's messages to arrive, unless one has gone without a
// receive for so long that the close may as well time out.
func (e *endpoint) drain() {
	if e.hasStaleMessage() {
		e.runToRest() // its receive may have been posted since
	}
	if !e.hasStaleMessage() {
		e.force(contract.Copy, contract.Arrive)
	}
}

func (e *endpoint) hasStaleMessage() bool {
	for h := range e.state.Outbox(e.name) {
		if m, ok := e.transfer(h).(*message); ok && m.awaitsReceive() && m.postedAt < e.settles {
			return true
		}
	}
	return false
}

// force takes steps of these kinds on all the endpoint's messages, due or not.
func (e *endpoint) force(kinds ...contract.StepKind) {
	for h := range e.state.Outbox(e.name) {
		for _, kind := range kinds {
			if step := (onesided.Step{Inner: contract.Step{Kind: kind, Message: h}}); e.model.Can(step) {
				e.take(step)
			}
		}
	}
}
