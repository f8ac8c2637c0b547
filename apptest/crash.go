package apptest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/apptest/internal/rerun"
)

// A panic on another goroutine than the function's own ends the process, and nothing can stop that.
// So the test is run again by an understudy: a process that may crash. Each time that one does, the next
// is told where, and ends that run just before it, as a failure like any other. The last one has the report.
//
// A watcher sets that going when the test's own process crashes. The test does so itself for a saved crash.

// inquiry is what understudies are asked to do.
type inquiry struct {
	Test rerun.Test
	// Call counts the test's calls of Run, up to the one in question.
	Call int
	// Replay asks only for the saved failure to be tried.
	Replay  bool
	Crashes []crash
}

// crash is a point at which an understudy ended.
type crash struct {
	point
	play.Crash
}

const (
	watcherVariable    = "OFISPEC_APPTEST_WATCHER"    // holds an inquiry
	understudyVariable = "OFISPEC_APPTEST_UNDERSTUDY" // names a directory with these files:

	inquiryFile, journalFile, reportFile = "inquiry", "journal", "report"

	mostCrashes = 100
)

// understudyDir is set in an understudy. It is read before a test can clear
// the environment, or else each understudy would start another.
var understudyDir = os.Getenv(understudyVariable)

var errNoUnderstudy = errors.New("apptest: a crash needs the test to be run again, alone in a new process, and that failed")

// A watcher gets no further than this, so it runs neither TestMain nor a test.
func init() {
	if understudyDir != "" {
		_ = os.Unsetenv(understudyVariable) // what the test starts is no understudy
		go rerun.EndWithParent()
	}
	var q inquiry
	if json.Unmarshal([]byte(os.Getenv(watcherVariable)), &q) != nil {
		return
	}
	rerun.Await(func(goroutine string) string {
		if !bubble.Inside(goroutine) {
			return "" // the test timed out, or another one crashed
		}
		err := q.hold()
		if err == nil {
			err = fmt.Errorf("apptest: the crash did not come again in a new process. It is another test's, or the application has a race of its own.\n%s", raceCauses)
		}
		return fmt.Sprintf("\n%s: %v\n", q.Test.Name, err)
	})
}

// calls counts those of Run by each test. It belongs to whoever has the host.
var calls = map[*testing.T]int{}

func newInquiry(t *testing.T) inquiry {
	calls[t]++
	return inquiry{Test: rerun.Of(t), Call: calls[t]}
}

// watch has the inquiry held if this process crashes.
func (q inquiry) watch() (stop func(), err error) {
	text, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	return rerun.Watch(watcherVariable + "=" + string(text))
}

// hold starts understudies until one lives to report. It returns nil if that found no failure.
func (q inquiry) hold() error {
	for len(q.Crashes) < mostCrashes {
		c, err := q.attempt()
		if errors.Is(err, context.DeadlineExceeded) && len(q.Crashes) > 1 {
			break // an understudy has saved one
		}
		if c == nil {
			return err
		}
		q.Crashes = append(q.Crashes, *c)
	}
	return fmt.Errorf("%s\napptest: gave up shrinking after %d crashes; run the test again for the story", q.Crashes[0].Headline, len(q.Crashes))
}

// attempt returns the crash of one understudy, or else its report.
func (q inquiry) attempt() (*crash, error) {
	dir, err := os.MkdirTemp("", "apptest")
	if err != nil {
		return nil, fmt.Errorf("apptest: %w", err)
	}
	defer os.RemoveAll(dir)
	text, err := json.Marshal(q)
	if err = errors.Join(err, writeFile(filepath.Join(dir, inquiryFile), text)); err != nil {
		return nil, fmt.Errorf("apptest: %w", err)
	}
	output, err := q.Test.Run(dir, understudyVariable+"="+dir, watcherVariable+"=")

	if report, err := os.ReadFile(filepath.Join(dir, reportFile)); err == nil {
		if len(report) == 0 {
			return nil, nil
		}
		return nil, errors.New(string(report))
	}
	if c := readJournal(filepath.Join(dir, journalFile)); c != nil {
		return c, nil
	}
	if err == nil {
		err = errors.New("it did not come to this call of Run")
	}
	return nil, fmt.Errorf("%w: %w\n%s", errNoUnderstudy, err, output)
}
