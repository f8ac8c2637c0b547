package sim

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

func (e *endpoint) Peek(filter ofi.Filter) (found ofi.Envelope, err error) {
	err = e.do(func() error {
		defer e.countSpare()
		call := e.filtered(calls.Peek, filter)
		if !e.chance(e.habits.report) && e.misses(*call) {
			return ofi.ErrAgain
		}
		for sender := range e.senders(call) {
			if m := e.firstFit(call, sender); m != nil {
				call.Extra = &calls.Extra{Found: calls.Envelope{Source: sender, Len: m.call.Len, Tag: tagOf(m.call), Data: m.call.CQData()}}
				e.apply(call, contract.Subject{})
				found = ofi.Envelope{Source: m.owner.addr(), Len: m.call.Len, Tag: tagOf(m.call), Data: m.call.CQData()}
				if e.skimps() {
					found.Source = ""
				}
				return nil
			}
		}
		if !e.misses(*call) {
			panic("sim: the contract allows no answer to a peek")
		}
		return ofi.ErrAgain
	})
	return found, err
}

// misses has a peek find nothing, if the contract allows it. It asks sender by
// sender, which is how the contract indexes its waiting messages.
func (e *endpoint) misses(peek calls.Action) bool {
	peek.Result = ofi.ErrAgain
	if len(e.leaders) == 0 {
		return e.allows(&peek)
	}
	for peek.Peer = range e.senders(&peek) {
		if !e.allows(&peek) {
			return false
		}
	}
	return true
}
