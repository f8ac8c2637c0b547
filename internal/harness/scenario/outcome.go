package scenario

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Outcome is one run of a scenario.
type Outcome struct {
	Scenario Scenario
	History  *history.History
	Result   linearizability.Result
	// Failure is the breakdown that cut the run short, if one did.
	Failure *worker.Failure
	// Skipped says why the provider cannot run the scenario, if it cannot.
	Skipped string
	Kills   int
	// Unconfirmed is what an earlier run with short idles showed, and this one did not.
	Unconfirmed []Symptom

	runner   Runner
	doubtful []Symptom // those that might go away with longer idles
}

// Symptom is what makes two failing runs the same failure.
type Symptom struct {
	Rule refmodel.Rule
	// Failure and Hazard are zero for a broken rule.
	Failure worker.FailureKind
	Hazard  linearizability.NoteKind
}

func (s Symptom) String() string {
	if s.Failure != 0 {
		return s.Failure.String()
	}
	return cmp.Or(string(s.Hazard), s.Rule.String())
}

// Symptoms lists what went wrong and is not waived, in order.
func (o *Outcome) Symptoms() (symptoms []Symptom) {
	for _, finding := range o.Result.Findings {
		if symptom := (Symptom{Rule: finding.Rule}); !finding.Waived && !slices.Contains(symptoms, symptom) {
			symptoms = append(symptoms, symptom)
		}
	}
	if o.Failure != nil {
		symptoms = append(symptoms, Symptom{Failure: o.Failure.Kind})
	}
	return symptoms
}

// Hazards lists what the provider did that is legal and that few applications could bear. They fail no run.
func (o *Outcome) Hazards() (hazards []Symptom) {
	for _, note := range o.Result.Notes {
		if hazard := (Symptom{Hazard: note.Kind}); note.Kind.Hazard() && !o.runner.IgnoreHazards && !slices.Contains(hazards, hazard) {
			hazards = append(hazards, hazard)
		}
	}
	return hazards
}

// Note returns the first note of a hazard, or the zero Note if the run has none.
func (o *Outcome) Note(hazard Symptom) linearizability.Note {
	for _, note := range o.Result.Notes {
		if note.Kind == hazard.Hazard {
			return note
		}
	}
	return linearizability.Note{}
}

// shown returns the symptoms and the hazards, which are confirmed and shrunk alike.
func (o *Outcome) shown() []Symptom { return append(o.Symptoms(), o.Hazards()...) }

func (o *Outcome) shows(symptom Symptom) bool { return slices.Contains(o.shown(), symptom) }

// sightings returns the lines at which a broken rule or a hazard shows.
func sightings(result linearizability.Result, symptom Symptom) (lines []int) {
	for _, f := range result.Findings {
		if !f.Waived && symptom == (Symptom{Rule: f.Rule}) {
			lines = append(lines, f.Line)
		}
	}
	for _, note := range result.Notes {
		if symptom.Hazard == note.Kind && len(note.Lines) > 0 {
			lines = append(lines, slices.Max(note.Lines))
		}
	}
	return lines
}

// Tentative reports whether a finding or a hazard might go away with longer idles.
func (o *Outcome) Tentative() bool { return len(o.doubtful) > 0 }

// revisedBy returns a second run with longer idles in place of this one, unless
// that would lose a symptom that was never in doubt, as that of a rare race is not.
func (o *Outcome) revisedBy(second *Outcome) *Outcome {
	lost := slices.DeleteFunc(o.shown(), second.shows)
	doubted := slices.DeleteFunc(slices.Clone(lost), func(s Symptom) bool { return !slices.Contains(o.doubtful, s) })
	// A hazard is not worth a run's findings.
	if !slices.ContainsFunc(lost, func(s Symptom) bool { return s.Hazard == "" && !slices.Contains(doubted, s) }) {
		second.Unconfirmed = slices.Concat(o.Unconfirmed, doubted)
		return second
	}
	first := *o
	first.Result.Findings = slices.DeleteFunc(slices.Clone(o.Result.Findings), func(f linearizability.Finding) bool {
		return slices.Contains(o.doubtful, Symptom{Rule: f.Rule})
	})
	first.Result.Notes = slices.DeleteFunc(slices.Clone(o.Result.Notes), func(note linearizability.Note) bool {
		return slices.Contains(o.doubtful, Symptom{Hazard: note.Kind})
	})
	first.Unconfirmed, first.doubtful = slices.Concat(o.Unconfirmed, o.doubtful), nil
	return &first
}

// Clean reports whether the scenario ran to its end and was judged ok.
func (o *Outcome) Clean() bool {
	return o.Skipped == "" && o.Failure == nil && o.Result.Verdict == linearizability.OK
}

// Passed reports whether the scenario was clean and a message was received or a one-sided transfer succeeded. A provider that refuses every post can be clean.
func (o *Outcome) Passed() bool {
	received := func(e history.Entry) bool {
		return e.Kind == ofi.EntryRecv && (e.Err == ofi.OK || e.Err == ofi.ErrTruncated) || e.Kind >= ofi.EntryPut && e.Err == ofi.OK
	}
	return o.Clean() && slices.ContainsFunc(o.History.Calls, func(c history.Call) bool { return slices.ContainsFunc(c.Entries, received) })
}

// Describe tells what went wrong, followed by the history with its line numbers.
func (o *Outcome) Describe() string {
	var text strings.Builder
	fmt.Fprintf(&text, "scenario %s: %s %s\n", o.Scenario.Name, o.Result.Verdict, o.Result.Reason)
	for _, finding := range o.Result.Findings {
		fmt.Fprintf(&text, "%s: %s\n", finding.Rule, finding.Message)
	}
	for _, hazard := range o.Hazards() {
		fmt.Fprintf(&text, "hazard %v: %s\n", hazard, o.Note(hazard).Message)
	}
	if o.Failure != nil {
		fmt.Fprintf(&text, "%v\n", o.Failure)
		for line := range strings.Lines(o.Failure.Stderr) {
			fmt.Fprintf(&text, "  | %q\n", strings.TrimSpace(line))
		}
	}
	var file bytes.Buffer
	if err := history.Write(&file, o.History); err != nil {
		fmt.Fprintln(&text, err)
	}
	for i, line := range slices.Collect(strings.Lines(file.String())) {
		fmt.Fprintf(&text, "%4d %s", i+1, line)
	}
	return text.String()
}

// scenarioMark starts the scenario in the note of a saved history's last line.
const scenarioMark = "scenario: "

// Save writes the history, with the scenario in a note for [Load].
func (o *Outcome) Save(path string) error {
	plan, err := json.Marshal(o.Scenario)
	if err != nil {
		return err
	}
	saved := *o.History
	if saved.Calls = slices.Clone(saved.Calls); len(saved.Calls) == 0 {
		return errors.New("no call was made, so there is no history to save")
	}
	last := &saved.Calls[len(saved.Calls)-1]
	last.Note = strings.TrimSpace(last.Note + " " + scenarioMark + string(plan))
	var file bytes.Buffer
	if err := history.Write(&file, &saved); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}

// Load returns the scenario of a history that [Outcome.Save] wrote.
func Load(path string) (s Scenario, err error) {
	file, err := os.Open(path)
	if err != nil {
		return s, err
	}
	defer file.Close()
	h, _, err := history.Parse(file)
	if err != nil {
		return s, fmt.Errorf("%s: %w", path, err)
	}
	for _, call := range h.Calls {
		if _, plan, found := strings.Cut(call.Note, scenarioMark+"{"); found {
			if err = json.Unmarshal([]byte("{"+plan), &s); err == nil {
				err = s.validate()
			}
			if err != nil {
				return s, fmt.Errorf("%s: line %d: bad scenario: %w", path, call.Line, err)
			}
			return s, nil
		}
	}
	return s, fmt.Errorf("%s holds no scenario: only a history that a test run saved can be replayed", path)
}
