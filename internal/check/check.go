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
//
// What a history shows of memory and counters is judged beside all that, by package onesided.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check/notes"
	"github.com/ofispec/ofispec/internal/check/onesided"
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
	Notes    []notes.Note
	Checked  int
	// Stopped is empty only if a witness of the whole history was replayed.
	Stopped string

	counted  contract.RuleSet
	line     int // that it has come to
	finished bool
}

// Finding is one broken rule.
type Finding struct {
	Rule    contract.Rule
	Line    int
	Lines   []int
	Message string
	Waived  bool
	Implied bool

	end int64 // of its call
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
	case !r.finished:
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
	maxFindings     = 100
	tooManyFindings = "stopped for too many findings"
)

// Run judges a tape. It returns an error only if the tape cannot be read.
func Run(t *tape.Tape, opts Options) (Report, error) {
	opts.Window = cmp.Or(opts.Window, defaultWindow)
	var limit limit
	var best atomic.Pointer[Report]
	best.Store(&Report{line: 1})
	note := func(r Report) {
		if b := best.Load(); r.violated() || r.finished || r.Checked >= b.Checked {
			best.Store(&r)
		}
	}
	var swept atomic.Pointer[Report]
	var work errgroup.Group
	var err error
	returned := limit.within(opts.Budget, func() {
		actions := t.Actions()
		if t.Has(onesided.Ops) {
			var same tape.Actions
			actions, same = t.Tee()
			swept.Store(&Report{line: 1, Stopped: "interrupted"})
			work.Go(func() error { return sweep(t, same, &opts, limit.reached, func(r Report) { swept.Store(&r) }) })
		}
		err = errors.Join(passes(t, actions, opts, limit.reached, note), work.Wait())
	})
	report := *best.Load()
	if beside := swept.Load(); beside != nil {
		report = report.with(beside)
	}
	if returned && err != nil {
		return Report{}, err
	}
	if report.finished {
		return report, nil
	}
	if limit.reached() {
		report.Stopped = *limit.reason.Load()
	}
	report.Stopped = fmt.Sprintf("%s at line %d, after %d of %d calls", report.Stopped, report.line, report.Checked, t.Calls())
	return report, nil
}

// passes walks the tape, at first by the actions given, and tells note what it has so far. What one pass cannot decide may be settled by
// judging unrelated endpoints apart, by counting up to a later line, or by another pass with a longer window.
func passes(t *tape.Tape, actions tape.Actions, opts Options, stop func() bool, note func(Report)) error {
	var halves Report
	var halvesErr error
	decidedInHalves := sync.OnceValue(func() bool {
		halves, halvesErr = inHalves(t, opts, stop)
		return halves.violated() || halves.finished || halvesErr != nil
	})
	for again := false; ; again, actions, opts.Window = true, t.Actions(), 16*opts.Window {
		w := newWalk(t, &opts, stop)
		w.again, w.note, w.decidedInHalves = again, note, decidedInHalves
		open := func() bool { return w.undecided && !w.violated() && !w.lastPass() && !stop() }
		err := w.run(actions)
		if err == nil && w.undecided && !w.violated() && decidedInHalves() {
			note(halves)
			return halvesErr
		}
		if err == nil && open() && !again {
			err = w.countAhead()
		}
		if note(w.Report); err != nil || !open() {
			return err
		}
	}
}
