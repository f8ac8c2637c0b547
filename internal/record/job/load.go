package job

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/internal/record/translate"
)

// Logs are the open logs of a recording.
type Logs struct {
	translate.Recording
	files []*os.File
}

// Load opens the logs, which nobody may be writing any more.
func (j *Job) Load() (*Logs, error) {
	look := j.look()
	if alive := writers(look); len(alive) > 0 {
		return nil, fmt.Errorf("the job is still running: %s", strings.Join(alive, ", "))
	}
	names, err := j.logNames()
	if err != nil {
		return nil, err
	}
	l, hang := &Logs{}, &Hang{}
	if j.Outcome != nil {
		if j.Outcome.Hang != nil {
			hang = j.Outcome.Hang
		} else {
			l.Fault = j.Outcome.fault()
		}
		if err := l.compare(names, j.Outcome.Logs); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		log, err := l.open(filepath.Join(j.Dir, name))
		switch {
		case errors.Is(err, hook.ErrNotBegun):
			l.Missing = append(l.Missing, fmt.Sprintf("%s: %v", name, err))
		case err != nil:
			l.Close()
			return nil, fmt.Errorf("%s: %w", name, err)
		default:
			l.Logs = append(l.Logs, translate.Log{
				Name: name, Process: log.Process, Records: log.Records(),
				LastPoll: look[name].LastPoll, Waiting: hang.Waiting[name], Stuck: hang.Stuck[name],
			})
		}
	}
	return l, nil
}

// compare holds the logs that are there against those that the job left. Both lists are sorted.
func (l *Logs) compare(present, written []string) error {
	for _, name := range present {
		if _, ok := slices.BinarySearch(written, name); !ok {
			return fmt.Errorf("%s was added after the job had ended, so it is of another run: remove it", name)
		}
	}
	for _, name := range written {
		if _, ok := slices.BinarySearch(present, name); !ok {
			l.Missing = append(l.Missing, "the log "+name+" is gone")
		}
	}
	return nil
}

func (l *Logs) open(path string) (*hook.Log, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	l.files = append(l.files, file)
	return hook.NewLog(path, file)
}

// Close closes the files.
func (l *Logs) Close() {
	for _, file := range l.files {
		file.Close()
	}
}
