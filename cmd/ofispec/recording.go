package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/record/job"
	"github.com/ofispec/ofispec/internal/record/translate"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// The kinds of note that only a recording has.
const (
	noteFailed     linearizability.NoteKind = "failed"
	noteUnfinished linearizability.NoteKind = "unfinished"
	noteRefused    linearizability.NoteKind = "refused"
	noteIncomplete linearizability.NoteKind = "incomplete"
	noteNotJudged  linearizability.NoteKind = "not-judged"
)

// recordingReport is what a report on a directory of `ofispec record` has beyond one on a history.
type recordingReport struct {
	*translate.Summary
	// Failure says how the program failed or hung, if it did.
	Failure string `json:"failure,omitempty"`
	hung    bool
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

// loadRecording translates a recording into a tape, and exports it if asked.
func (flags *checkFlags) loadRecording(limits budget.Budget, dir string, progress func(done, total int64)) (*tape.Tape, *recordingReport, error) {
	j, err := job.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	if err := flags.spare(j); err != nil {
		return nil, nil, err
	}
	logs, err := j.Load()
	if err != nil {
		return nil, nil, err
	}
	defer logs.Close()
	stop := func() error {
		if reason := limits.Spent(); reason != "" {
			return stoppedReading{reason: reason}
		}
		return nil
	}
	if flags.export != "" {
		if err := exportHistory(&logs.Recording, flags.export, stop); err != nil {
			return nil, nil, err
		}
	}

	t, summary, err := translateToTape(&logs.Recording, limits, stop, progress)
	if err != nil {
		return nil, nil, err
	}
	report := &recordingReport{Summary: summary}
	if err := report.describe(j); err != nil && flags.lenient {
		// Calls with no transfer among them can show that a provider was legal, but not that a program passed.
		if report.Failure == "" {
			report.Gaps = append(report.Gaps, err.Error())
		}
	} else if err != nil {
		t.Close()
		return nil, nil, err
	}
	return t, report, nil
}

// spare keeps the outputs from overwriting a recording.
func (flags *checkFlags) spare(j *job.Job) error {
	if j.Holds(flags.export) || j.Holds(flags.html) {
		return errors.New("--export or --html names a file of the recording itself")
	}
	return nil
}

// translateToTape reads the very lines that an export has, while they are written on another core.
func translateToTape(r *translate.Recording, limits budget.Budget, stop func() error, progress func(done, total int64)) (*tape.Tape, *translate.Summary, error) {
	var summary *translate.Summary
	var writer errgroup.Group
	in, out := io.Pipe()
	writer.Go(func() (err error) {
		summary, err = r.Write(out, stop)
		out.CloseWithError(err)
		return err
	})
	t, _, err := loadTape(limits, in, "-", progress)
	in.Close()
	switch writeErr := writer.Wait(); {
	case writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe):
		return nil, nil, writeErr
	case writeErr == nil && summary.Provider == "": // with no endpoint there are no lines
		t, err = tape.Of(&history.History{Profile: history.Libfabric})
	}
	if _, refused := errors.AsType[*history.Error](err); refused {
		err = fmt.Errorf("its history, which --export shows, is not valid: %w", err)
	}
	return t, summary, err
}

func exportHistory(r *translate.Recording, path string, stop func() error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = r.Write(file, stop)
	if err = errors.Join(err, file.Close()); err != nil {
		// Part of a history would pass for a whole one.
		return errors.Join(err, os.Truncate(path, 0))
	}
	return nil
}

// describe adds how the job ended. It fails if there is nothing to judge.
func (r *recordingReport) describe(j *job.Job) error {
	switch {
	case j.Outcome != nil:
		r.Failure, r.hung = j.Outcome.Failure(), j.Outcome.Hang != nil
	case len(r.Killed) > 0:
		r.Failure = "the job may not have run to its end: " + r.abruptEnds()
	case len(j.Command) > 0:
		r.Gaps = append(r.Gaps, "how the command ended is not on record")
	}
	if r.Transfers > 0 || r.Received || len(r.Gaps) > 0 && r.Processes > 0 || r.hung && r.Provider != "" {
		if r.Messages+r.OneSided == 0 && len(r.Gaps) == 0 && !r.hung {
			r.Gaps = append(r.Gaps, "none of its transfers could be judged")
		}
		return nil
	}
	why := "no process opened a fabric of libfabric. On one host MPI passes libfabric by, unless you give --provider; " +
		"and a process on another host needs the settings of --print-env"
	if r.Processes > 0 {
		why = english.Plural(r.Processes, "process", "") + " opened a fabric, and sent nothing through it. " +
			"On one host MPI uses shared memory of its own, unless you give --provider"
	} else if j.Provider != "" {
		why = "no process opened a fabric of libfabric, and one on another host needs the settings of --print-env"
	}
	if len(r.Gaps) > 0 {
		why = strings.Join(r.Gaps, "; ")
	} else if r.Failure != "" {
		why = r.Failure + ", before it had made any"
	}
	if j.Provider != "" && r.Provider == "" && len(r.Gaps) == 0 {
		why += fmt.Sprintf(". No endpoint of the provider %q was opened: `fi_info -l` lists the providers that there are", j.Provider)
	}
	return errors.New("no transfer was recorded: " + why)
}

func (r *recordingReport) abruptEnds() string {
	return strings.Join(r.Killed, ", ") + " ended with an endpoint open, by a signal, _exit or exec"
}

// qualify adds the recording's notes to a result, and keeps an incomplete one from passing.
func (r *recordingReport) qualify(result *linearizability.Result) {
	note := func(kind linearizability.NoteKind, message string) {
		result.Notes = append(result.Notes, linearizability.Note{Kind: kind, Message: message, Lines: []int{}})
	}
	for _, text := range r.Refused {
		note(noteRefused, text)
	}
	switch {
	case r.Failure != "":
		note(noteFailed, r.Failure+".")
	case len(r.Killed) > 0:
		note(noteUnfinished, "the command succeeded, but "+r.abruptEnds()+", as after MPI_Abort with code 0.")
	case len(r.Unclosed) > 0:
		note(noteUnfinished, "the command succeeded, but "+strings.Join(r.Unclosed, ", ")+" exited with an endpoint open, as after MPI_Abort with code 0 or without MPI_Finalize.")
	}
	if len(r.InFlight) > 0 {
		note(noteUnfinished, "these ended inside a call, which does not show that the call was the cause: "+strings.Join(r.InFlight, ", ")+".")
	}
	for _, gap := range r.Gaps {
		note(noteIncomplete, gap+".")
	}
	for rest := r.NotJudged; len(rest) > 0; {
		var items []string
		why := rest[0].Why
		for ; len(rest) > 0 && rest[0].Why == why; rest = rest[1:] {
			items = append(items, fmt.Sprintf("%s (%s)", rest[0].What, humanize.Comma(int64(rest[0].Count))))
		}
		note(noteNotJudged, fmt.Sprintf("%s: %s.", strings.Join(items, ", "), why))
	}
	if r.Guesses > 0 && result.Verdict == linearizability.Violation && !slices.ContainsFunc(result.Findings, standsInAnyOrder) {
		result.Verdict, result.Reason = linearizability.Unknown, "the findings may rest on a guessed order between clocks: record on one host to be sure"
	}
	if len(r.Gaps) > 0 && result.Verdict == linearizability.OK {
		result.Verdict, result.Reason = linearizability.Unknown, "the recording is incomplete, and no rule is broken in what it has"
	}
}

// standsInAnyOrder reports whether a finding blames the provider for something that no order between clocks could explain.
func standsInAnyOrder(f linearizability.Finding) bool {
	return !f.Waived && slices.Contains([]refmodel.Rule{refmodel.Once, refmodel.KnownContext, refmodel.Quiet, refmodel.Returns}, f.Rule)
}

// summary says what ran.
func (r *recordingReport) summary() string {
	text := humanize.Comma(int64(r.Messages)) + " " + english.PluralWord(r.Messages, "message", "")
	if r.OneSided > 0 {
		text += " and " + humanize.Comma(int64(r.OneSided)) + " " + english.PluralWord(r.OneSided, "one-sided transfer", "")
	}
	text += " of " + english.Plural(r.Processes, "process", "")
	if r.Jobs > 1 {
		text += fmt.Sprintf(" in %d jobs", r.Jobs)
	}
	if r.Clocks > 1 {
		text += fmt.Sprintf(" with %d clocks", r.Clocks)
	}
	return text
}
