package apptest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/apptest/internal/search"
)

// point is a place in a run at which the application is let go on.
type point struct {
	Turn    int           `json:",omitempty"`
	Choices []play.Choice `json:",omitempty"`
}

func (p point) equal(q point) bool { return p.Turn == q.Turn && slices.Equal(p.Choices, q.Choices) }

// understudy answers the inquiry in dir and ends the test, if this is the call in question.
func (s *session) understudy(dir string) error {
	var q inquiry
	text, err := os.ReadFile(filepath.Join(dir, inquiryFile))
	if err = errors.Join(err, json.Unmarshal(text, &q)); err != nil {
		return err
	}
	if q.Test.Name != s.inquiry.Test.Name || q.Call != s.inquiry.Call {
		s.saved = ""
		_, err := s.search()
		return err
	}
	if err := s.keepJournal(filepath.Join(dir, journalFile), q.Crashes); err != nil {
		return err
	}
	var report []byte
	if err := s.answer(q); err != nil {
		report = []byte(err.Error())
	}
	if err := writeFile(filepath.Join(dir, reportFile), report); err != nil {
		return err
	}
	s.t.SkipNow()
	return nil
}

func (s *session) answer(q inquiry) (err error) {
	if q.Replay {
		_, err = s.replay()
		return err
	}
	if len(q.Crashes) > 0 {
		// The shrinker would have gone on from the last crash.
		last := q.Crashes[len(q.Crashes)-1]
		if failure := search.Replay(s.play, last.Choices).Failure; failure != nil {
			s.save(failure) // in case there is no time to finish
			return s.fail(failure, fmt.Sprintf("Found in the %s profile.", s.profile), true)
		}
	}
	_, err = s.search()
	return err
}

// keepJournal has runs end before the known crashes, and be written ahead in case of a new one.
// A journal has a line for each point of the current run, with the choices since the last, and then the runtime's trace.
func (s *session) keepJournal(path string, known []crash) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	s.t.Cleanup(func() { file.Close() })
	written := 0
	s.game.Foresee = func(turn int, choices []play.Choice) *play.Crash {
		if i := slices.IndexFunc(known, func(c crash) bool { return c.equal(point{turn, choices}) }); i >= 0 {
			return &known[i].Crash
		}
		if turn == 0 {
			_, written = os.Truncate(path, 0), 0
		}
		_ = json.NewEncoder(file).Encode(point{turn, choices[written:]})
		written = len(choices)
		return nil
	}
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

// readJournal returns nil unless it ends in a crash of the application.
func readJournal(path string) *crash {
	rest, _ := os.ReadFile(path)
	var last point
	for line := range bytes.Lines(rest) {
		var p point
		if json.Unmarshal(line, &p) != nil {
			break
		}
		last, rest = point{p.Turn, append(last.Choices, p.Choices...)}, rest[len(line):]
	}
	if c, ok := play.ParseCrash(string(rest)); ok {
		return &crash{last, c}
	}
	return nil
}
