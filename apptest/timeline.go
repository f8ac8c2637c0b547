package apptest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/apptest/internal/search"
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
)

// writeTimeline plays a run again, with a recorder, if a timeline is wanted.
func (s *session) writeTimeline(run *play.Outcome) error {
	if s.timeline == "" {
		return nil
	}
	if err := s.drawTimeline(run); err != nil {
		return fmt.Errorf("apptest: cannot write the timeline: %w", err)
	}
	return nil
}

func (s *session) drawTimeline(run *play.Outcome) error {
	h, again, err := record(s.game, s.profile, search.Script(run.Choices))
	if err != nil {
		return err
	}
	if again.Kind != run.Kind && !s.toldTest() {
		return errors.New("the run went another way when it was recorded")
	}
	result, err := linearizability.Check(s.t.Context(), h, linearizability.Options{})
	if err != nil {
		return err
	}
	var page bytes.Buffer
	if err := linearizability.WriteHTML(&page, s.t.Name()+": "+cmp.Or(run.Headline, "passed"), h, result); err != nil {
		return err
	}
	return writeFile(s.timeline, page.Bytes())
}

// record plays a run with a recorder between the application and its provider.
func record(game play.Game, profile history.ProfileName, strategy play.Strategy) (h *history.History, run *play.Outcome, err error) {
	dir, err := os.MkdirTemp("", "apptest")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)

	app, late := game.App, &lateProvider{}
	recorder, err := history.NewRecorder(late, dir)
	if err != nil {
		return nil, nil, err
	}
	defer recorder.Close()
	recorder.SetProfile(profile)
	game.App = func(p ofi.Provider) error {
		late.crashable = p.(crashable)
		return app(recorded{recorder, late})
	}
	game.BeforeEnd = func() { h, err = recorder.History() }
	run = game.Play(strategy)
	return h, run, err
}

type crashable interface {
	ofi.Provider
	ofi.Recoverer
	Crash(ofi.Addr) error
}

// lateProvider stands for one that does not exist until the run begins.
type lateProvider struct{ crashable }

// Identity has the record judged by the release whose freedoms were taken.
func (lateProvider) Identity() (provider, version string) { return "sim", release }

// recorded is a recorder with the same methods as the provider under it.
type recorded struct {
	*history.Recorder
	inner crashable
}

func (r recorded) Crash(name ofi.Addr) error {
	return r.Recorder.Crash(func() error { return r.inner.Crash(name) }, name)
}
