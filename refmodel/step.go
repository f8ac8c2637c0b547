package refmodel

import (
	"fmt"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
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

	Deny        // a put, get or atomic is refused by its target; it also takes Copy, Arrive and Lose
	Land        // all its bytes are where they belong
	Write       // a byte of a put goes in, or with [Profile.WholeWords] a word
	Fetch       // a get takes one
	Act         // an atomic takes its one step
	CountLocal  // a post counts at its own endpoint
	CountRemote // a transfer counts at its target
	CountRegion // it counts on the counter of its region
	CountSpare  // a peek, a discard or a release counts, which it need not
	CountAdded  // an add begins to show in the readings of its counter
)

func (k StepKind) String() string {
	names := [...]string{
		"Copy", "Arrive", "Process", "Claim", "Match", "Place", "Lose", "Retire", "Withdraw", "Reject",
		"Deny", "Land", "Write", "Fetch", "Act", "CountLocal", "CountRemote", "CountRegion", "CountSpare", "CountAdded",
	}
	if int(k) >= len(names) {
		return fmt.Sprintf("StepKind(%d)", uint8(k))
	}
	return names[k]
}

// Step is progress that a provider makes between calls.
type Step struct {
	Kind StepKind
	// Endpoint is the receiving endpoint, or the target.
	Endpoint ofi.Addr
	// Msg names the message, except in Retire and Withdraw.
	Msg history.MsgID
	// Context names the receive in Claim, Place, Retire and Withdraw, and else the put, get or atomic, or the post that counts.
	Context ofi.Context
	// Offset is where the slice starts, in Claim and Place on a multi-receive buffer.
	// In Write, Fetch and Act it is where the Len bytes start in the transfer's own buffer.
	Offset int

	Len int
	// From is the endpoint that made a put, get or atomic, or a post that counts.
	From ofi.Addr
	// Counter names the counter that a count moves, and Failed says that it goes to the errors.
	Counter string
	Failed  bool

	step onesided.Step
}

// Steps returns the hidden steps that the provider may take. A claim on a
// multi-receive buffer appears once for each offset that [Profile.MaxGap] allows,
// and a Write or a Fetch once for each byte or word.
func (s State) Steps() (steps []Step) {
	for _, step := range s.model.Steps(nil) {
		public := s.describe(step)
		public.step = step
		steps = append(steps, public)
	}
	return steps
}

func (s State) describe(step onesided.Step) Step {
	if step.Kind == onesided.Inner {
		return s.describeInner(step.Inner)
	}
	public, names := Step{Kind: Write + StepKind(step.Kind-onesided.Write), Offset: step.Lo, Len: step.Len(), Failed: step.Failed}, s.model.Core.Names
	if t := s.model.Transfer(step.Transfer); t.Call != nil {
		public.Endpoint, public.From, public.Context, public.Msg = names.Addr(t.To), names.Addr(t.Call.Endpoint), t.Call.Context, history.MsgID(t.Call.Msg)
	}
	if public.Kind >= CountLocal {
		public.Counter = s.model.CounterName(s.model.CounterIn(step))
	}
	return public
}

func (s State) describeInner(step contract.Step) Step {
	core := s.model.Core
	m, r := core.Post(step.Message), core.Post(step.Receive)
	public := Step{Kind: StepKind(step.Kind), Endpoint: core.Names.Addr(max(m.At, r.At)), Offset: step.Offsets.Lo}
	if step.Kind == contract.Place {
		r, public.Offset = core.Post(m.Holder), core.Offset(m)
	}
	if m.Call != nil {
		public.Msg = history.MsgID(m.Call.Msg)
	}
	switch {
	case r.Call != nil:
		public.Context = r.Call.Context
	case m.OneSided():
		if public.From, public.Context = core.Names.Addr(m.From()), m.Call.Context; step.Kind == contract.Land {
			public.Kind = Land
		}
	}
	return public
}

// Take returns the state after a step, which must be one of s.Steps().
func (s State) Take(step Step) State {
	next := s.model.Clone(false)
	next.Take(step.step)
	return State{model: next}
}
