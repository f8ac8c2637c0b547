package sim

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

func (e *endpoint) Close() error {
	return e.do(func() error {
		if e.profile.DrainingClose && e.config.Type == ofi.Connectionless {
			e.drain()
		}
		result := e.decide(e.call(history.Close), append(e.goodbyes(), ofi.ErrTimeout)...)
		e.depart()
		if result == ofi.ErrTimeout {
			e.force(refmodel.Lose)
		}
		return asError(result)
	})
}

func (e *endpoint) TryClose() error {
	return e.do(func() error {
		call := e.call(history.Close)
		call.Try = true
		results := append(e.goodbyes(), ofi.ErrAgain)
		if e.profile.DrainingClose && e.config.Type == ofi.Connectionless && e.chance(e.habits.refuse) {
			slices.Reverse(results)
		}
		result := e.decide(call, results...)
		if tookEffect(result) {
			e.depart()
		}
		return asError(result)
	})
}

// drain gets the endpoint's messages to arrive, unless one has gone without a
// receive for so long that the close may as well time out.
func (e *endpoint) drain() {
	if e.hasStaleMessage() {
		e.runToRest() // its receive may have been posted since
	}
	if !e.hasStaleMessage() {
		e.force(refmodel.Copy, refmodel.Arrive)
	}
}

func (e *endpoint) hasStaleMessage() bool {
	for _, m := range e.sends {
		if m.awaitsReceive() && m.postedAt < e.settles {
			return true
		}
	}
	return false
}

// force takes every step of these kinds on the endpoint's messages, due or not.
func (e *endpoint) force(kinds ...refmodel.StepKind) {
	for more := true; more; {
		more = e.takeOne(func(step *refmodel.Step) bool {
			return slices.Contains(kinds, step.Kind) && e.messages[step.Msg].from == e
		})
	}
}

// depart hands back the buffers of an endpoint that has closed or died.
func (e *endpoint) depart() {
	e.gone = true
	for _, m := range e.sends {
		m.copy()
		m.ended = true
		m.update()
	}
	for _, m := range slices.Clone(e.unmatched) {
		m.lost = true
		m.update()
	}
	e.sends, e.receives = nil, nil
}
