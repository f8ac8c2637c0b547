package refmodel

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check/follow"
	"github.com/ofispec/ofispec/internal/check/onesided"
	"github.com/ofispec/ofispec/internal/contract"
)

// ErrAmbiguous says that the calls so far have too many explanations for an
// [Oracle] to follow. Package linearizability, which can look ahead, may still judge them.
var ErrAmbiguous = errors.New("refmodel: too many possible states")

// Oracle judges calls one after another, by every state that the provider could
// be in. Bytes, words and counters it judges as the checker does, by bounds that can
// miss a fault and never invent one. It is not safe for concurrent use.
type Oracle struct {
	_        [0]func()
	names    *calls.Names
	follower *follow.Follower
	memory   *onesided.Sequence
}

// NewOracle returns an oracle that has seen no call.
func NewOracle(p Profile) *Oracle {
	names := &calls.Names{}
	return &Oracle{names: names, follower: follow.New(contract.Profile(p), names), memory: onesided.NewSequence(contract.Profile(p), names)}
}

// Observe takes the next call with its result, and returns nil if it is legal.
//
// If no provider could have given that result, it returns a [*Breach] and
// forgets the call, so that you can try another. If the call is the
// application's mistake, it returns a Breach too, but the call takes effect.
// An unreturned call takes effect now or never.
func (o *Oracle) Observe(call history.Call) error {
	call.Recovered = slices.Clone(call.Recovered)
	actions := tape.Split(nil, &call, o.names)
	for i := range actions {
		actions[i].Detach()
	}
	if breach := o.memory.Try(actions); breach != nil {
		return public(breach, nil)
	}
	breach, decided := o.follower.Observe(actions)
	switch {
	case !decided:
		return ErrAmbiguous
	case breach == nil || contract.Misuses.Has(breach.Rule):
		breach = cmp.Or(o.memory.Take(actions), breach)
	}
	if breach != nil {
		return public(breach, nil)
	}
	return nil
}

// Answers returns the call once for each result that [Oracle.Observe] would accept
// now, in the forms that [State.Answers] describes. Slices have their lowest offset.
// For a read, the result timeout stands for a blocking read that gives up, and errors that belong to no post are left out.
// A look, a get and an atomic have the bytes that can only be one way, among the first 4,096, and a count has no number that may be hundreds of things.
func (o *Oracle) Answers(call history.Call) []history.Call {
	a := tape.Split(nil, question(call), o.names)[0]
	a.Detach()
	return answered(call, o.memory.Answers(a, o.follower.Answers(a)), o.names)
}
