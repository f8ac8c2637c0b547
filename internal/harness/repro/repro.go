package repro

import (
	"errors"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
)

// Case is a finding, with the run that made it.
type Case struct {
	History  *history.History
	Scenario scenario.Scenario
	Hello    worker.Hello
	// Rule is the name of a rule or of a hazard, or hang or crash.
	Rule string
	// Message is the finding's. It tells which clause of the rule was broken.
	Message string
	// Implied says that the man pages only imply what this case breaks.
	Implied bool
	// ManPage is the section that speaks of this case, if it is not the rule's.
	ManPage string
}

// Program is a finding's reproducer.
type Program struct {
	Source []byte
	// Calls is the history in libfabric's terms.
	Calls []Call
	// Expected is the promise that the program tests.
	Expected string
	// Limit is how long a run may take on a busy machine.
	Limit time.Duration
}

// The times that a program starts with.
const (
	pace    = 20 * time.Millisecond
	brief   = 50 * time.Millisecond
	forever = time.Second
	hang    = 5 * time.Second
)

// New writes the programs for a case, the plainest first. Only to run one can tell
// whether the finding needs the next. The error says why there is none.
func New(c Case) (programs []Program, _ error) {
	if c.History == nil || len(c.Scenario.Endpoints) == 0 {
		return nil, errors.New("the finding has no scenario")
	}
	if c.History.Profile != history.Libfabric {
		return nil, errors.New("the finding is not under the libfabric profile")
	}
	check, err := checkFor(c.Rule, c.Message)
	if err != nil {
		return nil, err
	}
	setup, err := setupOf(c.Hello, c.Scenario.Endpoints[0].Config().Type)
	if err != nil {
		return nil, err
	}
	for _, v := range variantsOf(c.Scenario) {
		s, err := scriptOf(c, setup, check, v)
		if err != nil {
			return nil, err
		}
		if check.write != nil && s.tests == 0 {
			return nil, errors.New("some run of these calls excuses all that a program could test")
		}
		programs = append(programs, Program{
			Source: s.source(check.authority(c.ManPage, c.Implied)), Calls: callsOf(c.History, setup), Expected: check.expected,
			Limit: 3*hang + 8*s.scaled(forever)*time.Duration(len(s.idles)+len(s.posts(doubtful))+1),
		})
	}
	return programs, nil
}

// A variant decides what a scenario leaves open.
type variant struct {
	// Exact has the worker's settings and its forms of the calls, in place of the fewest and the plainest.
	Exact bool
	// Forks gives the endpoints the processes that they had in the run.
	Forks bool
	// lulls lets the peers notice a close before the next step. A run polls them only while a close is slow.
	lulls bool
	// paced gives a provider's own threads time after each transfer, as the requests to a worker do.
	paced bool
}

// variantsOf returns those that are worth a try, the plainest first.
func variantsOf(plan scenario.Scenario) []variant {
	has := func(op history.Op) bool {
		return slices.ContainsFunc(plan.Steps, func(step scenario.Step) bool { return step.Is(op) })
	}
	apart := slices.ContainsFunc(plan.Endpoints[1:], func(e scenario.Endpoint) bool { return e.With == "" })
	// To close a neighbor in the same process has faults of its own.
	must := has(history.Crash) || apart && has(history.Close)
	list := []variant{{Forks: must}, {Exact: true, Forks: must}}
	if apart && !must {
		list = append(list, variant{Exact: true, Forks: true})
	}
	if has(history.Close) {
		list = append(list, variant{Exact: true, Forks: must, lulls: true})
	}
	if slices.ContainsFunc(plan.Steps, scenario.Step.Transfers) {
		list = append(list, variant{Exact: true, Forks: must || apart, paced: true})
	}
	return list
}
