// Package job runs a program under the hook, watches it for hangs, and keeps its recording.
//
// A recording is a directory: the hook's log of each process, and job.json, which says what was run and how that ended.
package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/internal/record/hook"
)

const (
	manifestName    = "job.json"
	manifestVersion = 1
	defaultDir      = "ofispec-recording"
)

// A Job is the directory of one recording, and what its job.json holds.
type Job struct {
	Dir string `json:"-"`

	Version int `json:"ofispec_record"`
	// Command is empty if the user starts the job.
	Command []string `json:"command,omitempty"`
	// Provider is the one that was asked for, if any.
	Provider string   `json:"provider,omitempty"`
	Outcome  *Outcome `json:"outcome,omitempty"`
}

// An Outcome is how a command ended.
type Outcome struct {
	Status int    `json:"status"`
	Signal string `json:"signal,omitempty"`
	Hang   *Hang  `json:"hang,omitempty"`
	// Stalled is for how long nothing had moved, if the job was stopped though not all of it was polling.
	Stalled string `json:"stalled,omitempty"`
	// Logs lets a later reader tell that one is missing.
	Logs []string `json:"logs"`
}

// A Hang is why a job was stopped. Its maps go from the name of a log to a time on that process's clock.
type Hang struct {
	After string `json:"after"`
	// Waiting holds each live process, and when it was last seen.
	Waiting map[string]int64 `json:"waiting"`
	// Stuck holds those that were inside a call that should have returned, and when that began.
	Stuck map[string]int64 `json:"stuck,omitempty"`
}

// Failure says what went wrong with the command, or is empty.
func (o *Outcome) Failure() string {
	switch {
	case o.Hang != nil:
		return fmt.Sprintf("the job hung: nothing moved for %s, and it was stopped", o.Hang.After)
	case o.Stalled != "":
		return fmt.Sprintf("the job stalled: nothing moved for %s, while some of it waited for something other than an entry, and it was stopped", o.Stalled)
	case o.Signal != "":
		return "the command was ended by a signal: " + o.Signal
	case o.Status != 0:
		return fmt.Sprintf("the command exited with status %d", o.Status)
	}
	return ""
}

// faults are the signals that a process brings on itself, by Linux's numbers.
var faults = map[int]string{4: "illegal instruction", 6: "aborted", 7: "bus error", 8: "floating point exception", 11: "segmentation fault"}

// fault names the fault that ended the command, or a rank of it. Shells and Open MPI's launcher exit with 128 plus the signal.
// MPICH's exits with the bare number, which a program's own exit status cannot be told from, so that names no fault.
func (o *Outcome) fault() string {
	const signaled = 128
	for number, name := range faults {
		if o.Signal == name || o.Status == signaled+number {
			return name
		}
	}
	return ""
}

// Create starts a recording in dir, which must be new or empty. With no dir it takes a new name in the working directory.
func Create(dir string, command []string) (*Job, error) {
	dir, err := MakeDir(dir, defaultDir)
	if err != nil {
		return nil, err
	}
	j := &Job{Dir: dir, Version: manifestVersion, Command: command}
	return j, j.save(os.O_CREATE | os.O_EXCL)
}

// MakeDir returns an empty directory: dir, or without that a new one that is named for stem.
func MakeDir(dir, stem string) (string, error) {
	if dir == "" {
		return makeNumberedDir(stem)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	files, err := os.ReadDir(dir)
	if len(files) > 0 {
		return "", fmt.Errorf("%s is not empty: remove it, or give --out another directory", dir)
	}
	return dir, err
}

func makeNumberedDir(stem string) (string, error) {
	for dir, n := stem, 2; ; dir, n = stem+"-"+strconv.Itoa(n), n+1 {
		if err := os.Mkdir(dir, 0o777); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

// save writes job.json in place. The file only grows, and the block that it has still takes the outcome on a full disk.
func (j *Job) save(flags int) error {
	file, err := os.OpenFile(filepath.Join(j.Dir, manifestName), os.O_WRONLY|flags, 0o666)
	if err != nil {
		return err
	}
	out := json.NewEncoder(file)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return errors.Join(out.Encode(j), file.Close())
}

// Discard takes back a recording in which nothing has run. Its directory is left empty.
func (j *Job) Discard() error { return os.Remove(filepath.Join(j.Dir, manifestName)) }

// Open reads the recording in dir.
func Open(dir string) (*Job, error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("a directory with no " + manifestName + " is not a recording of `ofispec record`")
	} else if err != nil {
		return nil, err
	}
	j := &Job{Dir: dir}
	switch err := json.Unmarshal(text, j); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", manifestName, err)
	case j.Version < 1:
		return nil, errors.New(manifestName + " was not written by `ofispec record`")
	case j.Version > manifestVersion:
		return nil, fmt.Errorf("the recording is of version %d, and this ofispec reads up to version %d: use a later one", j.Version, manifestVersion)
	}
	return j, nil
}

// Holds reports whether a path names a part of the recording, or would be taken for one.
func (j *Job) Holds(path string) bool {
	dir, errDir := os.Stat(j.Dir)
	parent, errParent := os.Stat(filepath.Dir(path))
	name := filepath.Base(path)
	return errDir == nil && errParent == nil && os.SameFile(dir, parent) && (name == manifestName || strings.HasSuffix(name, hook.Extension))
}

// removeRanges deletes what the processes shared while they ran. One that stays does no harm.
func (j *Job) removeRanges() {
	files, _ := os.ReadDir(j.Dir)
	for _, f := range files {
		if strings.HasSuffix(f.Name(), hook.RangesExtension) {
			_ = os.Remove(filepath.Join(j.Dir, f.Name()))
		}
	}
}

// logNames lists the logs that are there now.
func (j *Job) logNames() ([]string, error) {
	files, err := os.ReadDir(j.Dir)
	names := []string{}
	for _, f := range files {
		if strings.HasSuffix(f.Name(), hook.Extension) {
			names = append(names, f.Name())
		}
	}
	return names, err
}
