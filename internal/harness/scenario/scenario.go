package scenario

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// Scenario is a plan of calls. Its run always ends with an idle.
type Scenario struct {
	Name string `json:"name"`
	// Seed is for a provider that makes seeded choices.
	Seed uint64 `json:"seed"`
	// Endpoints are all connectionless, or are two connected ones.
	Endpoints []Endpoint `json:"endpoints"`
	Steps     []Step     `json:"steps"`
}

// Endpoint is an endpoint to open. Zero limits ask for the provider's defaults.
type Endpoint struct {
	Name ofi.Addr `json:"ep"`
	// With names an earlier endpoint whose process this one shares. A kill takes both.
	With ofi.Addr `json:"with,omitempty"`
	worker.Limits
}

// Step is a request to the worker of its Endpoint, or one of the steps below.
// The runner numbers the messages. A read or wait with Block sleeps in the
// background, until the next idle at the latest.
type Step struct {
	worker.Request
	// Thread runs steps side by side. Of adjacent steps that have one, only
	// those with the same Thread keep their order.
	Thread int `json:"thread,omitempty"`
	// Pause comes before the step.
	Pause time.Duration `json:"pause,omitempty"`
	// Newest makes a commit take the latest uncommitted message, not the oldest.
	Newest bool `json:"newest,omitempty"`
	// Regardless lets a strict shutdown or close go ahead with sends
	// outstanding, to see that the provider points out the mistake.
	Regardless bool `json:"regardless,omitempty"`

	// Offset is a place in the step's Region, which for a transfer is one of its target's.
	// The runner turns the two into a key and an address, and gives each put and store its bytes.
	Offset int `json:"off,omitempty"`
	// BadKey spoils that key.
	BadKey bool `json:"bad_key,omitempty"`
}

// The steps that a history has no op for. Two that it has are no requests either: idle
// polls all and records that, and crash kills an endpoint and recovers its persistent buffers.
const (
	opPoll  worker.Op = "poll"  // read from the endpoint, or from all, until nothing moves
	opDrain worker.Op = "drain" // give every unseen message a receive, and commit all
	// opAwait polls all until the endpoint has read an entry with the Context, or its Counter
	// has the Value, and no further. So the next step sees what that alone has promised.
	opAwait worker.Op = "await"
)

// Limits on a scenario read from a file.
const (
	maxEndpoints = worker.MaxSlots
	maxSteps     = 10_000
	maxLen       = 1 << 30
	maxPause     = time.Second
)

func (s Scenario) connected() bool { return s.Endpoints[0].Config().Type == ofi.Connected }

func (s Scenario) validate() error {
	if len(s.Endpoints) == 0 || len(s.Endpoints) > maxEndpoints || len(s.Steps) > maxSteps {
		return fmt.Errorf("a scenario has 1 to %d endpoints and at most %d steps", maxEndpoints, maxSteps)
	}
	if s.connected() && len(s.Endpoints) != 2 {
		return errors.New("a connected scenario has two endpoints")
	}
	known := map[ofi.Addr]bool{"": true}
	for _, ep := range s.Endpoints {
		if known[ep.Name] || ep.Type != s.Endpoints[0].Type {
			return fmt.Errorf("endpoint %q needs a name of its own and the type of the others", ep.Name)
		}
		if !known[ep.With] || ep.With != "" && s.connected() {
			return fmt.Errorf("endpoint %q can share a process only with an earlier, connectionless one", ep.Name)
		}
		known[ep.Name] = true
	}
	for i, step := range s.Steps {
		if err := step.validate(known); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (s Step) validate(known map[ofi.Addr]bool) error {
	op, recorded := calls.OpNamed(string(s.Op))
	request := recorded && !op.Observed() && !s.Is(history.Open, history.Connect)
	global := s.Is(history.Idle) || s.Op == opDrain
	switch {
	case !request && !global && s.Op != opPoll && s.Op != opAwait && !s.Is(history.Crash, history.Look, history.Store):
		return fmt.Errorf("%q is not a step", s.Op)
	case !known[s.Endpoint] || !known[s.To] || !known[s.From]:
		return errors.New("it names an unknown endpoint")
	case s.Endpoint == "" && !global && s.Op != opPoll, (s.Transfers() || s.Is(history.Insert, history.Remove)) && s.To == "":
		return errors.New("it lacks an endpoint")
	case global && s.Thread != 0:
		return fmt.Errorf("%s cannot run in a thread", s.Op)
	case s.Context == 0 && (s.Multi || s.Persistent || s.Is(history.Cancel)):
		return errors.New("a cancel, or a multi or persistent receive, needs a context")
	case s.Context == 0 && (s.Accesses() || s.Reserve || s.Reserved || s.Is(history.Discard)):
		return errors.New("a one-sided transfer, or a use of a reservation, needs a context")
	case s.Slot != 0:
		return errors.New("a step has no slot")
	case s.Len < 0 || s.Len > maxLen || s.Pause > maxPause || s.Timeout > int(maxPause.Milliseconds()):
		return fmt.Errorf("len is limited to %d, and a pause or a timeout to %v", maxLen, maxPause)
	}
	return nil
}

// fitsInto reports whether the worker can hold as many endpoints as share a process.
func (s Scenario) fitsInto(hello worker.Hello) bool {
	return hello.Has(worker.FeatureSlots) || !slices.ContainsFunc(s.Endpoints, func(ep Endpoint) bool { return ep.With != "" })
}

// speaksToItself reports whether the endpoint needs its own address.
func (s Scenario) speaksToItself(name ofi.Addr) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Endpoint == name && (step.To == name || step.From == name) })
}

// changesTable reports whether the endpoint's address table is put to the test.
func (s Scenario) changesTable(name ofi.Addr) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Endpoint == name && step.Is(history.Insert, history.Remove) })
}

// asking has the endpoints ask for the features that the steps use, and no
// more: a provider that is asked for more may offer less, or take another path.
func (s Scenario) asking() Scenario {
	var caps worker.Caps
	counters := map[ofi.Addr]worker.Counters{}
	for _, step := range s.Steps {
		needs := step.Needs()
		caps, counters[step.Endpoint] = caps|needs.Caps, counters[step.Endpoint]|needs.Counters
	}
	s.Endpoints = slices.Clone(s.Endpoints)
	for i, ep := range s.Endpoints {
		s.Endpoints[i].Caps, s.Endpoints[i].Counters = caps, counters[ep.Name]
	}
	return s
}

// plainTag stands for no tag where every message needs one. No other tag or mask of a scenario has its bit.
const plainTag = 1 << 21

// taggedFor gives a tag to each post and peek that lacks one, if the worker needs that.
func (s Scenario) taggedFor(hello worker.Hello) Scenario {
	for i, step := range s.Steps {
		if hello.TaggedOnly && step.Tag == nil && step.Is(history.Send, history.Recv, history.Peek) {
			s.Steps[i] = step.tag(plainTag)
		}
	}
	return s
}

// runsOn reports whether the worker declares all that the scenario uses.
func (s Scenario) runsOn(hello worker.Hello) bool {
	lacks := func(ep Endpoint) bool {
		return !hello.Supports(worker.Request{Op: worker.OpOf(history.Open), Limits: ep.Limits})
	}
	return !slices.ContainsFunc(s.Endpoints, lacks) && s.fitsInto(hello) &&
		!slices.ContainsFunc(s.Steps, func(step Step) bool { return !hello.Supports(step.Request) })
}

// WithRoom returns the scenario with receives that no message is too long for.
func (s Scenario) WithRoom() Scenario {
	longest, total := 0, 0
	for _, step := range s.Steps {
		if step.Is(history.Send) {
			longest, total = max(longest, step.Len), total+step.Len
		}
	}
	s.Steps = slices.Clone(s.Steps)
	for i, step := range s.Steps {
		if step.Is(history.Recv) && step.Multi {
			s.Steps[i].Len += total
		} else if step.Is(history.Recv) {
			s.Steps[i].Len = max(step.Len, longest)
		}
	}
	return s
}
