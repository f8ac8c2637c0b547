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
		t.Log(summary)
	}
	return err
}

// play blames a run for what it reports to t itself.
func (s *session) play(strategy play.Strategy) *play.Outcome {
	o := s.game.Play(strategy)
	if s.toldTest() && o.Kind == play.Passed {
		o.Kind, o.Headline = play.Error, "error: the test was marked as failed during this run"
	}
	return o
}

// playWarily takes an undecided run for a hang, unless it was provoked, so that it can be shrunk and replayed.
func (s *session) playWarily(strategy play.Strategy) *play.Outcome { return wary(s.play(strategy)) }

func wary(o *play.Outcome) *play.Outcome {
	if o.Kind == play.Undecided && !o.Provoked {
		o.Kind = play.Hang
	}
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
		tally, covered = s.sample()
	}
	switch {
	case tally.Failure != nil:
		return "", s.fail(s.play, tally.Failure, fmt.Sprintf("Found in run %d, in the %s profile.", tally.Runs, s.profile), true)
	case tally.Undecided != nil:
		origin := fmt.Sprintf("No run failed, but %d of %d could not be played to their end.", tally.Undecideds, tally.Runs)
		if tally.Undecided.Provoked {
			return "", errors.New(report(search.Finding{Outcome: tally.Undecided}, origin))
		}
		return "", s.fail(s.playWarily, wary(tally.Undecided), origin, true)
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
	s.game.Gentle = saved.Gentle
	defer func() { s.game.Gentle = false }()
	if tally := search.Replay(s.playWarily, saved.Choices); tally.Failure != nil {
		origin := "This is the failure saved in " + s.saved + "."
		if tally.Failure.Headline != saved.Failure {
			origin = fmt.Sprintf("Found with the choices in %s, which were saved for %q. Delete that file to search afresh.", s.saved, saved.Failure)
		}
		return "", s.fail(s.playWarily, tally.Failure, origin, false)
	}
	return summary, nil
}

// sample plays random runs. If some are undecided, and all of those were provoked, it starts again gently.
func (s *session) sample() (tally search.Tally, summary string) {
	if tally = search.Random(s.play, s.seed, s.budget()); tally.Failure == nil && tally.Undecided != nil && tally.Undecided.Provoked {
		summary = ", but with no needless refusal or empty poll: after those, time had to pass while a goroutine waited for a mutex, and Go's test clock cannot"
		s.game.Gentle = true
		tally = search.Random(s.play, s.seed, s.budget())
	}
	return tally, fmt.Sprintf("%s passed in the %s profile%s", count(tally.Runs, "run"), s.profile, summary)
}

// fail returns the report on a failure, which it shrinks and saves if it is new.
func (s *session) fail(player search.Player, failure *play.Outcome, origin string, fresh bool) error {
	finding, notes := search.Finding{Outcome: failure}, []string{origin}
	switch {
	case s.toldTest():
		notes = append(notes, "It cannot be shrunk, since a test that has failed stays so. Return an error instead.")
	case fresh:
		finding = search.Shrink(player, failure)
	default:
		finding = search.Confirm(player, failure)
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
	if err := save(s.saved, failure, s.game.Gentle); err != nil {
		return fmt.Sprintf("It could not be saved: %v.", err)
	}
	return "Saved in " + s.saved + ", which this test now tries first."
}
