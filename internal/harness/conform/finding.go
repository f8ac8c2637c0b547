package conform

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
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
	// After lists what went wrong earlier in the history. The finding may be a consequence of that.
	After []string `json:"after,omitempty"`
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

// record saves the outcome's history and adds its finding.
func (r *run) record(outcome *scenario.Outcome, symptom scenario.Symptom, filePrefix string) error {
	f := newFinding(outcome, symptom, r.Profile)
	command := r.Command
	if f.Calls > 0 {
		f.File = r.claimFile(filePrefix + f.name())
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
	breach := breachOf(o, symptom)
	f := &Finding{
		Rule: symptom.String(), Blame: refmodel.BlameProvider, Lines: breach.Lines, Message: breach.Message,
		When: traitsOf(leadUp(o, symptom)), After: earlierSymptoms(o, symptom),
		Scenario: o.Scenario.Name, Calls: len(o.History.Calls),
	}
	if symptom.Failure != 0 {
		f.Stderr = o.Failure.Stderr
		return f
	}
	if f.Blame = symptom.Rule.Blame(); profile == history.Libfabric {
		f.ManPage, f.Implied = symptom.Rule.ManPage(), symptom.Rule.Implied()
	}
	return f
}

// name is safe in a file's name.
func (f *Finding) name() string {
	name := f.Rule
	for _, trait := range f.When {
		name += "_" + string(trait)
	}
	return name
}

// claimFile returns a path in the output directory that this run has not used.
func (r *run) claimFile(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.files[name]++; r.files[name] > 1 {
		name = fmt.Sprintf("%s_%d", name, r.files[name])
	}
	return filepath.Join(r.Out, name+".jsonl")
}
