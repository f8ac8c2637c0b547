// Package check judges a history. Its actions pass in one direction:
//
//	tape → infer → plan → replay
//
// Package infer pairs them and puts them in a likely order. Package plan finds
// the hidden steps that each needs, and package replay runs the result through
// the contract. A legal history nearly always goes straight through. Where it
// does not, package search looks for a way round, or proves that there is none.
//
// So ok rests on the replay alone, and a finding on a count or on a search
// that left nothing untried. Whatever is guessed can cost only time.
package check

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/contract"
)

// Options adjusts a check.
type Options struct {
	Profile contract.Profile
	// Waive holds the rules whose findings do not count. They are found and reported like any other.
	Waive  contract.RuleSet
	Budget budget.Budget
	// Progress, if set, hears now and then how many calls have been judged.
	Progress func(calls int)
	// Window is how many actions a first pass can go back, and the least that it looks ahead. Zero is the default.
	Window int
}

// Report is what a check has found. It and its parts are those of package linearizability, which explains them.
type Report struct {
	Findings []Finding
	Checked  int
	// Stopped is empty only if a witness of the whole history was replayed.
	Stopped string

	counted contract.RuleSet
}

// Finding is one broken rule.
type Finding struct {
	Rule    contract.Rule
	Line    int
	Lines   []int
	Message string
	Waived  bool
}

// Verdict is the judgement on a history.
type Verdict uint8

// The verdicts.
const (
	OK Verdict = iota
	Violation
	Misuse
	Unknown
)

// Verdict sums up the report.
func (r *Report) Verdict() Verdict {
	switch {
	case r.violated():
		return Violation
	case r.Stopped != "":
		return Unknown
	case r.counted != 0:
		return Misuse
	}
	return OK
}

func (r *Report) violated() bool { return r.counted&^contract.Misuses != 0 }

const (
	defaultWindow = 1024
	// maxFindings ends a check that has said enough. Waived findings do not count.
	maxFindings = 100
)

// Run judges a tape. It returns an error only if the tape cannot be read.
func Run(t *tape.Tape, opts Options) (Report, error) {
	var limit limit
	defer limit.watch(opts.Budget)()
	if opts.Window == 0 {
		opts.Window = defaultWindow
	}
	for again := false; ; again, opts.Window = true, 16*opts.Window {
		w := newWalk(t, &opts, limit.reached)
		w.again = again
		if err := w.run(); err != nil || w.stopped == "" {
			return w.Report, err
		}
		// What it could not decide may be settled by a later line, or by a longer memory.
		open := func() bool { return w.undecided && !w.violated() && !w.lastPass() && !limit.reached() }
		if open() && !again {
			if err := w.countAhead(); err != nil {
				return Report{}, err
			}
		}
		if open() {
			continue
		}
		if limit.reached() {
			w.stopped = *limit.reason.Load()
		}
		w.Stopped = fmt.Sprintf("%s at line %d, after %d of %d calls", w.stopped, w.line, w.Checked, t.Calls())
		return w.Report, nil
	}
}

// limit says when a budget is spent, cheaply enough to be asked at every step.
type limit struct {
	reason atomic.Pointer[string]
}

func (l *limit) reached() bool { return l.reason.Load() != nil }

func (l *limit) watch(b budget.Budget) (stop func()) {
	look := func() {
		if reason := b.Spent(); reason != "" {
			l.reason.Store(&reason)
		}
	}
	look()
	done, ticker := make(chan struct{}), time.NewTicker(10*time.Millisecond)
	go func() {
		for !l.reached() {
			select {
			case <-done:
				return
			case <-ticker.C:
				look()
			}
		}
	}()
	return func() {
		ticker.Stop()
		close(done)
	}
}
