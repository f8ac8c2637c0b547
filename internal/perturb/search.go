package perturb

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// A Search runs a program unperturbed, and then once with each seed.
type Search struct {
	Seeds    iter.Seq[uint64]
	Freedoms hook.Freedoms
	// Repeats is how often a run is made to learn how often it fails, or that it does not.
	Repeats int
	Run     func(Trial) (*Run, error)
	// Tell hears of progress.
	Tell func(string)
}

// ErrInterrupted is what Run returns to end the search with the report so far.
var ErrInterrupted = errors.New("interrupted")

// errHopeless ends a search whose program is bad with no help.
var errHopeless = errors.New("the program fails unperturbed")

type search struct {
	Search
	Report
	waived []refmodel.Rule
}

// Do carries out the search. Each failure takes one of its freedoms out of the later runs, so that it does not hide others.
func (s Search) Do() (*Report, error) {
	state := &search{Search: s, Report: Report{Taken: map[string]int{}, Failures: []*Failure{}, ProviderFaults: []*Run{}, Illegal: []*Run{}}}
	for _, name := range s.Freedoms.Names() {
		state.Taken[name] = 0
	}
	err := state.all()
	if state.Interrupted = errors.Is(err, ErrInterrupted); state.Interrupted || errors.Is(err, errHopeless) {
		err = nil
	}
	return &state.Report, err
}

func (s *search) all() error {
	if err := s.control(1); err != nil {
		return err
	}
	for seed := range s.Seeds {
		run, err := s.try(seed, s.Freedoms)
		if err != nil {
			return err
		}
		s.count(run)
		if !fails(run) {
			continue
		}
		if err := s.investigate(run); err != nil || s.Freedoms == 0 {
			return err
		}
	}
	return nil
}

func (s *search) count(run *Run) {
	s.Runs++
	if run.Taken != 0 {
		s.Perturbed++
	}
	for f := range run.Taken.All() {
		s.Taken[f.String()]++
	}
	s.Tell(fmt.Sprintf("run %d, seed %d: %s", s.Runs, run.Seed, outcome(run)))
}

func outcome(run *Run) string {
	switch {
	case len(run.Broken) > 0:
		return fmt.Sprintf("%v was broken", run.Broken[0])
	case run.Failure != "":
		return run.Failure
	case run.Taken == 0 && run.Verdict == linearizability.OK:
		return "nothing was perturbed"
	}
	return run.Verdict.String()
}

// fails reports whether the program was bad with a provider that kept the rules, as far as is known.
func fails(run *Run) bool { return run.Bad() && len(run.Broken) == 0 }

// control makes unperturbed runs, until there have been so many.
func (s *search) control(runs int) error {
	for s.UnperturbedRuns < runs {
		run, err := s.Run(Trial{Waive: s.waived})
		if err != nil {
			return err
		}
		if err := s.learn(run); err != nil {
			return err
		}
	}
	return nil
}

// learn takes in a run in which nothing was perturbed.
func (s *search) learn(run *Run) error {
	s.UnperturbedRuns++
	if len(run.Broken) > 0 {
		s.ProviderFaults = append(s.ProviderFaults, run)
		s.waived = append(s.waived, run.Broken...)
	}
	if s.Unperturbed == nil || run.Bad() {
		s.Unperturbed = run
	}
	if run.Bad() {
		return errHopeless
	}
	return nil
}

// try makes a perturbed run, and settles whose fault any violation in it is.
func (s *search) try(seed uint64, freedoms hook.Freedoms) (*Run, error) {
	run, err := s.Run(Trial{Seed: seed, Freedoms: freedoms, Waive: s.waived})
	switch {
	case err != nil:
		return nil, err
	case run.Taken == 0 && (run.Bad() || len(run.Broken) > 0):
		return run, s.learn(run)
	case len(run.Broken) == 0:
		if s.Unjudged == nil && !run.Bad() && run.Verdict == linearizability.Unknown {
			s.Unjudged = run
		}
		return run, nil
	}
	if err := s.control(s.Repeats); err != nil {
		return nil, err
	}
	if slices.Contains(s.waived, run.Broken[0]) {
		return s.try(seed, freedoms)
	}
	if !slices.ContainsFunc(s.Illegal, func(other *Run) bool { return other.Broken[0] == run.Broken[0] }) {
		s.Illegal = append(s.Illegal, run)
	}
	return run, nil
}

func (s *search) investigate(run *Run) error {
	s.Tell("looking for the fewest freedoms that do it")
	if err := s.control(s.Repeats); err != nil {
		return err
	}
	// It is in the report from now on, in case of an interrupt.
	f := &Failure{Run: run, Doubtful: true}
	s.Failures = append(s.Failures, f)
	err := s.shrink(f)
	if err == nil {
		err = s.measure(f)
	}
	if err == nil {
		err = s.confirm(f)
	}
	if errors.Is(err, errHopeless) {
		s.Failures = s.Failures[:len(s.Failures)-1]
	}
	if err != nil {
		return err
	}
	s.Freedoms = less(s.Freedoms, f.Blamed().Set())
	s.Tell(fmt.Sprintf("it takes %s; going on without %v", strings.Join(f.Freedoms.Names(), " and "), f.Blamed()))
	return nil
}

// measure counts how often a failure comes again. It keeps a run that has a verdict, if there is one.
func (s *search) measure(f *Failure) error {
	for f.Repeats < s.Repeats {
		run, err := s.try(f.Seed, f.Freedoms.Freedoms)
		if err != nil {
			return err
		}
		if f.Repeats++; fails(run) {
			f.Failed++
			if f.Verdict == linearizability.Unknown {
				f.Run = run
			}
		}
	}
	return nil
}

// confirm makes more unperturbed runs for a failure that does not always come, since the program may fail as often with no help.
func (s *search) confirm(f *Failure) error {
	const mostControlsPerRepeat = 4
	for f.Doubtful = f.mayBeChance(s.UnperturbedRuns); f.Doubtful && s.UnperturbedRuns < mostControlsPerRepeat*s.Repeats; {
		if err := s.control(s.UnperturbedRuns + 1); err != nil {
			return err
		}
		f.Doubtful = f.mayBeChance(s.UnperturbedRuns)
	}
	return nil
}

// mayBeChance is Fisher's exact test: if the freedoms did not matter, how likely is it that no failure fell among the controls?
func (f *Failure) mayBeChance(controls int) bool {
	const significance = 0.05
	chance := 1.0
	for i := range f.Failed {
		chance *= float64(f.Repeats-i) / float64(f.Repeats+controls-i)
	}
	return f.Failed < f.Repeats && chance > significance
}
