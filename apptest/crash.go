package apptest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"

	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/apptest/internal/search"
)

// A panic on another goroutine than the function's own ends the process, and nothing can stop that.
// So each run is written ahead to a journal, to which the runtime adds its last words,
// and the next run of the test saves and tells the crash. A journal is scratch, and no stored format.

// journal has a line for each time that the application has been let run. Its errors are ignored: it is only a help.
type journal struct {
	file    *os.File
	choices int // that it holds
}

type journalLine struct {
	Gentle  bool          `json:",omitempty"`
	Choices []play.Choice `json:",omitempty"`
}

// openJournal returns the journal of the test that saves its failure there, or nil, and what an earlier process left in it.
func openJournal(saved string) (j *journal, left []byte) {
	cache, err := os.UserCacheDir()
	if saved == "" || err != nil {
		return nil, nil
	}
	saved, _ = filepath.Abs(saved)
	path := filepath.Join(cache, "ofispec", "apptest", fmt.Sprintf("%.12x", sha256.Sum256([]byte(saved))))
	left, _ = os.ReadFile(path)
	_ = writeFile(path, nil)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, nil
	}
	_ = debug.SetCrashOutput(file, debug.CrashOptions{})
	return &journal{file: file}, left
}

func (j *journal) close() {
	_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
	j.file.Close()
	os.Remove(j.file.Name())
}

// follow has the next run of the game written down.
func (j *journal) follow(game *play.Game) {
	_ = os.Truncate(j.file.Name(), 0)
	j.choices = 0
	game.Proceed = func(choices []play.Choice) bool {
		_ = json.NewEncoder(j.file).Encode(journalLine{game.Gentle, choices[j.choices:]})
		j.choices = len(choices)
		return true
	}
}

// culprit finds the first goroutine in the runtime's last words, which is the one that crashed.
var culprit = regexp.MustCompile(`(?m)^goroutine .*`)

// tellCrash plays the run in a journal up to just before its crash, if it had one.
func (s *session) tellCrash(left []byte) {
	game, lines := s.game, 0
	var choices []play.Choice
	for text := range bytes.Lines(left) {
		var line journalLine
		if json.Unmarshal(text, &line) != nil {
			break
		}
		game.Gentle, choices, lines, left = line.Gentle, append(choices, line.Choices...), lines+1, left[len(text):]
	}
	if lines == 0 || !bytes.Contains(culprit.Find(left), []byte("synctest bubble")) {
		return // the process was killed or timed out, or another test crashed it
	}
	game.Proceed = func([]play.Choice) bool {
		lines--
		return lines > 0
	}
	run := game.Play(search.Script(choices))
	words, _, _ := bytes.Cut(bytes.TrimSpace(left), []byte("\n"))
	run.Headline, run.Details = fmt.Sprintf("%s: its last run ended the process with %s", s.t.Name(), words), nil
	// The test's own log is lost in a crash.
	fmt.Fprintf(os.Stderr, "%s\n\n", report(search.Finding{Outcome: run}, s.save(run, game.Gentle), "A crash cannot be shrunk."))
}
