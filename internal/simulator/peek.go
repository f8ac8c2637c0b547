package simulator

import (
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

func (e *endpoint) Peek(filter ofi.Filter) (found ofi.Envelope, err error) {
	err = e.do(func() error {
		defer e.countSpare()
		call := e.filtered(calls.Peek, filter)
		var fits []*message // for a driver to choose from
		if e.steered() {
			fits = slices.Collect(e.fits(call))
		}
		if e.holdsBack(MissPeek, func() bool { return len(fits) > 0 }) && e.misses(*call) {
			return ofi.ErrAgain
		}
		for m := range e.fits(call) {
			if e.steered() {
				m = fits[e.pick(OtherSender, len(fits))]
			}
			call.Extra = &calls.Extra{Found: calls.Envelope{Source: m.owner.name, Len: m.call.Len, Tag: tagOf(m.call), Data: m.call.CQData()}}
			e.apply(call, contract.Subject{})
			found = ofi.Envelope{Source: m.owner.addr(), Len: m.call.Len, Tag: tagOf(m.call), Data: m.call.CQData()}
			if e.skimps(NoSource) {
				found.Source = ""
			}
			return nil
		}
		if !e.misses(*call) {
			panic("sim: the contract allows no answer to a peek")
		}
		return ofi.ErrAgain
	})
	return found, err
}

// fits yields the message that a filter would get from each sender.
func (e *endpoint) fits(filter *calls.Action) iter.Seq[*message] {
	return func(yield func(*message) bool) {
		for sender := range e.senders(filter) {
			if m := e.firstFit(filter, sender); m != nil && !yield(m) {
				return
			}
		}
	}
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
