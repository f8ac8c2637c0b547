package refmodel

import (
	"errors"
	"reflect"
	"slices"

	"github.com/ofispec/ofispec/history"
)

// ErrAmbiguous says that the calls so far have too many explanations for an
// [Oracle] to follow. Package linearizability, which can look ahead, may still judge them.
var ErrAmbiguous = errors.New("refmodel: too many possible states")

const (
	maxOracleStates = 1 << 14
	oracleMemory    = 1 << 12 // calls kept to explain a breach
)

// Oracle judges calls one after another, following every state that the
// provider could be in. It is not safe for concurrent use.
type Oracle struct {
	states []State
	past   []*history.Call
}

// NewOracle returns an oracle that has seen no call.
func NewOracle(p Profile) *Oracle {
	return &Oracle{states: []State{Initial(p)}}
}

// Observe takes the next call with its result, and returns nil if it is legal.
//
// If no provider could have given that result, it returns a [*Breach] and
// forgets the call, so that you can try another. If the call is the
// application's mistake, it returns a Breach too, but the call takes effect.
// An unreturned call takes effect now or never.
func (o *Oracle) Observe(call history.Call) error {
	call.Entries = slices.Clone(call.Entries)
	next, misuse, err := o.advance(&call)
	if breach, ok := errors.AsType[*Breach](err); ok {
		return breach.Recall(func(yield func(*history.Call) bool) {
			for _, c := range slices.Backward(append(slices.Clip(o.past), &call)) {
				if !yield(c) {
					return
				}
			}
		})
	} else if err != nil {
		return err
	}
	if call.Unreturned {
		next = append(next, o.states...)
	}
	o.states, o.past = next, append(o.past[max(0, len(o.past)-oracleMemory):], &call)
	if slices.ContainsFunc(next, func(s State) bool { return s.misuse == 0 }) {
		return nil
	}
	for i := range next {
		next[i].misuse = 0 // reported now, so that the next one shows too
	}
	if misuse == nil {
		return tell(OwnedBuffer, "this result shows that the application wrote a buffer which the provider had yet to read.")
	}
	return misuse
}

func (o *Oracle) advance(call *history.Call) (states []State, misuse *Breach, err error) {
	states = o.states
	for part := range Parts(call) {
		x := newSearch(Action{Call: call, Part: part}, maxOracleStates, nil)
		for _, s := range states {
			own := newSearch(x.Action, maxOracleStates, nil)
			own.lenient = true
			own.explain(s)
			for _, next := range own.next {
				x.accept(next)
			}
			if own.cut || x.done() {
				return nil, nil, ErrAmbiguous
			}
			if own.misused != nil {
				misuse = own.misused
			}
		}
		if len(x.next) == 0 && !call.Unreturned {
			return nil, nil, Diagnose(states, x.Action, nil)
		} else if len(x.next) == 0 {
			return nil, nil, nil
		}
		states = x.next
	}
	return states, misuse, nil
}

// Answers returns the call once for each result that would be legal now, in
// the forms that [State.Answers] describes. Slices have their lowest offset.
// For a read, the result timeout stands for a blocking read that gives up.
func (o *Oracle) Answers(call history.Call) []history.Call {
	var all []history.Call
	for _, s := range o.states {
		fresh := s.answers(call, true, func(c *history.Call) bool {
			if slices.ContainsFunc(all, func(known history.Call) bool { return reflect.DeepEqual(&known, c) }) {
				return false
			}
			x := newSearch(Action{Call: c}, 1, nil)
			x.lenient = true
			x.explain(s)
			return len(x.next) > 0
		})
		all = append(all, fresh...)
	}
	return all
}
