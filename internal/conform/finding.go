package conform

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/scenario"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// Finding is one way in which the provider failed. Its first fields are those
// that `ofispec check` prints.
type Finding struct {
	// Rule is the name of a rule, or hang, crash or garbage.
	Rule    string         `json:"rule"`
	Blame   refmodel.Blame `json:"blame"`
	Lines   []int          `json:"lines"`
	Message string         `json:"message"`
	Waived  bool           `json:"waived,omitempty"`

	WaiverReason string  `json:"waiver_reason,omitempty"`
	When         []Trait `json:"when"`
	// ManPage is the section that states the rule, or that implies it.
	ManPage string `json:"man_page,omitempty"`
	Implied bool   `json:"implied,omitempty"`
	// Stderr is the start of what a worker wrote there before it broke down.
	Stderr string `json:"stderr,omitempty"`
	// Scenario names the one from which the history was shrunk.
	Scenario string `json:"scenario"`
	// File is the history, and Calls its length. A worker that breaks down in its first call has none.
	File   string `json:"file,omitempty"`
	Calls  int    `json:"calls"`
	Replay string `json:"replay"`
}

// name is unique within a report, and safe in a file's name.
func (f *Finding) name() string {
	name := f.Rule
	for _, trait := range f.When {
		name += "_" + string(trait)
	}
	return name
}

// record saves the outcome's history and adds its finding, unless there is one by that name.
func (r *run) record(outcome *scenario.Outcome, symptom scenario.Symptom, filePrefix string) error {
	f := newFinding(outcome, symptom, r.Profile)
	if r.explained(symptom, f.When) {
		return nil
	}
	command := r.Command
	if f.Calls > 0 {
		f.File = filepath.Join(r.Out, filePrefix+f.name()+".jsonl")
		if err := outcome.Save(f.File); err != nil {
			return fmt.Errorf("saving the finding %q: %w", f.Message, err)
		}
		command = append(slices.Clip(command), "--replay", f.File)
	}
	f.Replay = shellquote.Join(command...)
	r.update(func() { r.report.Findings = append(r.report.Findings, f) })
	return nil
}

func newFinding(o *scenario.Outcome, symptom scenario.Symptom, profile history.ProfileName) *Finding {
	f := &Finding{
		Rule: symptom.String(), Blame: refmodel.BlameProvider, Lines: []int{},
		When: traitsOf(leadUp(o, symptom)), Scenario: o.Scenario.Name, Calls: len(o.History.Calls),
	}
	if symptom.Failure != 0 {
		f.Message, f.Stderr = o.Failure.Detail, o.Failure.Stderr
		for _, call := range o.History.Calls {
			if call.Unreturned {
				f.Lines = append(f.Lines, call.Line)
			}
		}
		return f
	}
	breach := firstBreach(o, symptom.Rule)
	f.Blame, f.Lines, f.Message = symptom.Rule.Blame(), breach.Lines, breach.Message
	if profile == history.Libfabric {
		f.ManPage, f.Implied = symptom.Rule.ManPage(), symptom.Rule.Implied()
	}
	return f
}

func firstBreach(o *scenario.Outcome, rule refmodel.Rule) linearizability.Finding {
	return o.Result.Findings[slices.IndexFunc(o.Result.Findings, func(f linearizability.Finding) bool {
		return f.Rule == rule && !f.Waived
	})]
}

// leadUp returns the calls that can have led to the symptom.
func leadUp(o *scenario.Outcome, symptom scenario.Symptom) []history.Call {
	return slices.DeleteFunc(slices.Clone(o.History.Calls), func(call history.Call) bool {
		// A crash with a note records a breakdown, and was not the scenario's doing.
		return call.Op == history.Crash && call.Note != "" ||
			symptom.Failure == 0 && !o.History.Timed && call.Line > firstBreach(o, symptom.Rule).Line
	})
}
