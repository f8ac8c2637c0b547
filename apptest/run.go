package apptest

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/apptest/internal/search"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Run calls app many times, each with a new provider, and fails t at the first run that
// returns an error, panics, hangs or misuses the provider. It saves that run under
// testdata/apptest, and tries it first from then on.
//
// Each call of app must start afresh: make its contexts, channels and goroutines inside it.
func Run(t *testing.T, app func(ofi.Provider) error, options ...Option) {
	t.Helper()
	if err := test(t, app, savedPath(t.Name()), options); err != nil {
		t.Fatal(err)
	}
}

// Check is [Run], but returns the report as an error, and neither saves a failure nor
// reads one. It is for showing that a bug is found. A panic on another goroutine just ends the process.
func Check(t *testing.T, app func(ofi.Provider) error, options ...Option) error {
	t.Helper()
	return test(t, app, "", options)
}

// session is one call of Run or Check.
type session struct {
	config
	t    *testing.T
	game play.Game
	// saved is the file for a failure, if there is to be one.
	saved string
	// inquiry is for a crash, if there is such a file.
	inquiry inquiry
	// failedBefore says that t had failed when it began.
	failedBefore bool
	// friendlyPassed says that a run with no hostile choice has passed.
	friendlyPassed bool
}

func test(t *testing.T, app func(ofi.Provider) error, saved string, options []Option) error {
	t.Helper()
	c, err := configure(options)
	if err != nil {
		return fmt.Errorf("apptest: %w", err)
	}
	s := &session{config: c, t: t, saved: saved, failedBefore: t.Failed()}
	s.game = play.Game{Host: bubble.Open(t), App: app, Profile: contract.Profile(c.reading), Patience: c.patience, Steps: c.steps}
	defer s.game.Host.Close()

	if saved != "" {
		s.inquiry = newInquiry(t)
		if understudyDir != "" {
			return s.understudy(understudyDir)
		}
		if stop, err := s.inquiry.watch(); err != nil {
			t.Logf("apptest: a panic on another goroutine would go unexplained: %v", err)
		} else {
			defer stop()
		}
	}
	summary, err := s.search()
	if err == nil {
		t.Log(summary + tellLitter(s.game.Litter))
	}
	return err
}

// play blames a run for what it reports to t itself.
func (s *session) play(strategy play.Strategy) *play.Outcome {
	o := s.game.Play(strategy)
	if s.toldTest() && o.Kind == play.Passed {
		o.Kind, o.Headline = play.Error, "error: the test was marked as failed during this run"
	}
	s.friendlyPassed = s.friendlyPassed || !o.Failed() && len(o.Choices) == 0
	return o
}

func (s *session) toldTest() bool { return s.t.Failed() && !s.failedBefore }

func (s *session) search() (summary string, err error) {
	if summary, err = s.replay(); err != nil {
		return "", err
	}
	var tally search.Tally
	var covered string
	if s.bound.Present {
		coverage := search.Exhaustive{Bound: min(s.bound.Value, search.Unbounded), Budget: s.budget()}.Search(s.play)
		tally = coverage.Tally
		covered, err = s.judge(coverage)
	} else {
		tally = search.Random(s.play, s.seed, s.budget())
		covered = fmt.Sprintf("%s passed in the %s profile", count(tally.Runs, "run"), s.profile)
	}
	switch {
	case tally.Failure != nil:
		return "", s.fail(tally.Failure, fmt.Sprintf("Found in run %d, in the %s profile.", tally.Runs, s.profile), true)
	case err != nil:
		return "", err
	case tally.Calls == 0:
		return "", errors.New("apptest: the function never called the provider that it was given, so nothing was tested")
	}
	return summary + covered, s.writeTimeline(&play.Outcome{})
}

// replay tries the saved failure, if there is one.
func (s *session) replay() (summary string, err error) {
	saved, err := load(s.saved)
	if saved == nil {
		return "", err
	}
	summary = "the choices saved in " + s.saved + " no longer fail; "
	if saved.Fatal && s.game.Foresee == nil {
		q := s.inquiry
		q.Replay = true
		if err := q.hold(); !errors.Is(err, errNoUnderstudy) {
			return summary, err
		}
		// Then it is tried here, so that the test can pass once the bug is mended.
	}
	if tally := search.Replay(s.play, saved.Choices); tally.Failure != nil {
		origin := "This is the failure saved in " + s.saved + "."
		if tally.Failure.Headline != saved.Failure {
			origin = fmt.Sprintf("Found with the choices in %s, which were saved for %q. Delete that file to search afresh.", s.saved, saved.Failure)
		}
		return "", s.fail(tally.Failure, origin, false)
	}
	return summary, nil
}

// fail returns the report on a failure, which it shrinks and saves if it is new.
func (s *session) fail(failure *play.Outcome, origin string, fresh bool) error {
	finding, notes := search.Finding{Outcome: failure}, []string{origin}
	switch {
	case s.toldTest():
		notes = append(notes, "It cannot be shrunk, since a test that has failed stays so. Return an error instead.")
	case fresh:
		finding = search.Shrink(s.play, failure)
	default:
		finding = search.Confirm(s.play, failure)
	}
	if s.friendlyPassed && len(finding.Choices) == 0 && finding.Replays > 0 && !finding.Racy() {
		// The later runs only show what an earlier one left behind.
		finding, notes = search.Finding{Outcome: failure}, append(notes, outlived)
	}
	if fresh && s.saved != "" {
		notes = append(notes, s.save(finding.Outcome))
	}
	if err := s.writeTimeline(finding.Outcome); err != nil {
		notes = append(notes, err.Error())
	} else if s.timeline != "" {
		notes = append(notes, "The timeline is in "+s.timeline+".")
	}
	return errors.New(report(finding, notes...))
}

// save returns a note on how that went.
func (s *session) save(failure *play.Outcome) string {
	if err := save(s.saved, failure); err != nil {
		return fmt.Sprintf("It could not be saved: %v.", err)
	}
	return "Saved in " + s.saved + ", which this test now tries first."
}
