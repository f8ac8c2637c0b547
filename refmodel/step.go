package refmodel

import (
	"fmt"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// StepKind is a kind of hidden step.
type StepKind uint8

// The hidden steps. The specs use the same names.
const (
	Copy     StepKind = iota // the source buffer is read for the last time
	Arrive                   // the message needs its sender no more
	Process                  // the live peer takes it in
	Claim                    // it takes a receive, or a slice of one, at any stage before its match
	Match                    // a processed message is tied to the receive that it claimed
	Place                    // its bytes land, and its entry is ready
	Lose                     // it will never be received
	Retire                   // a multi-receive buffer stops taking messages
	Withdraw                 // a receive is canceled or flushed
	Reject                   // a message that is too long fails at its sender, and leaves the receive posted
)

func (k StepKind) String() string {
	names := [...]string{"Copy", "Arrive", "Process", "Claim", "Match", "Place", "Lose", "Retire", "Withdraw", "Reject"}
	if int(k) >= len(names) {
		return fmt.Sprintf("StepKind(%d)", uint8(k))
	}
	return names[k]
}

// Step is progress that a provider makes between calls.
type Step struct {
	Kind StepKind
	// Endpoint is the receiving endpoint.
	Endpoint ofi.Addr
	// Msg names the message, except in Retire and Withdraw.
	Msg history.MsgID
	// Context names the receive in Claim, Place, Retire and Withdraw.
	Context ofi.Context
	// Offset is where the slice starts, in Claim and Place on a multi-receive buffer.
	Offset int

	step contract.Step
}

// Steps returns the hidden steps that the provider may take. A claim on a
// multi-receive buffer appears once for each offset that [Profile.MaxGap] allows.
func (s State) Steps() (steps []Step) {
	for _, step := range s.core.Steps(nil) {
		m, r := s.core.Post(step.Message), s.core.Post(step.Receive)
		public := Step{Kind: StepKind(step.Kind), Endpoint: s.core.Names.Addr(max(m.At, r.At)), Offset: step.Offsets.Lo, step: step}
		if step.Kind == contract.Place {
			r, public.Offset = s.core.Post(m.Holder), s.core.Offset(m)
		}
		if m.Call != nil {
			public.Msg = history.MsgID(m.Call.Msg)
		}
		if r.Call != nil {
			public.Context = r.Call.Context
		}
		steps = append(steps, public)
	}
	return steps
}

// Take returns the state after a step, which must be one of s.Steps().
func (s State) Take(step Step) State {
	next := s.core.Clone(false)
	next.Take(step.step)
	return State{core: next}
}
