package repro

import (
	"errors"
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
	pace  = 20 * time.Millisecond
	brief = 50 * time.Millisecond
	never = time.Second
	hang  = 5 * time.Second
)

// New writes the programs for a case, the plainest first: such as one with all
// endpoints in one process, and one with the processes of the run. Only to run the
// first can tell whether the finding needs the second. The error says why there is none.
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
	script, err := scriptOf(c, setup, check)
	if err != nil {
		return nil, err
	}
	for _, v := range script.variants() {
		programs = append(programs, Program{
			Source: source(script, check, c.Implied, v), Calls: callsOf(c.History, setup), Expected: check.expected,
			Limit: 3*hang + 4*never*time.Duration(script.waits),
		})
	}
	return programs, nil
}
