package conform

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/repro"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/refmodel"
)

// Finding is one way in which the provider failed, or else one legal hazard.
// Its first fields are those that `ofispec check` prints.
type Finding struct {
	// Rule is the name of a rule or of a hazard, or hang, crash or garbage.
	Rule string `json:"rule"`
	// Blame is empty for a hazard.
	Blame   refmodel.Blame `json:"blame,omitempty"`
	Lines   []int          `json:"lines"`
	Message string         `json:"message"`
	Waived  bool           `json:"waived,omitempty"`

	// ID is the same in each run that finds this fault.
	ID           string  `json:"id"`
	WaiverReason string  `json:"waiver_reason,omitempty"`
	When         []Trait `json:"when"`
	// After lists what went wrong earlier in the history. The finding may be a consequence of that.
	After    []string `json:"after,omitempty"`
	Standing Standing `json:"standing"`
	// ManPage is the section that states the rule, implies it, or allows the hazard.
	ManPage string `json:"man_page,omitempty"`
	Implied bool   `json:"implied,omitempty"`
	// Caveat is what the provider's own man page says in its defense.
	Caveat string `json:"caveat,omitempty"`
	// Function is the call of libfabric that hung or crashed.
	Function string `json:"function,omitempty"`
	// Stderr is the start of what a worker wrote there before it broke down.
	Stderr string `json:"stderr,omitempty"`
	// Scenario names the one from which the history was shrunk.
	Scenario string `json:"scenario"`
	// File is the history, and Calls its length. A worker that breaks down in its first call has none.
	File   string `json:"file,omitempty"`
	Calls  int    `json:"calls"`
	Replay string `json:"replay"`

	// Only a finding in libfabric has these: the paths of its C program and of its Markdown, and how the program did.
	Reproducer   string        `json:"reproducer,omitempty"`
	Reproduction *Reproduction `json:"reproduction,omitempty"`
	BugReport    string        `json:"bug_report,omitempty"`
	// Unconfirmed says that it is not shown to be a fault of its own, and of the provider. It then has no bug report.
	Unconfirmed bool `json:"unconfirmed,omitempty"`

	outcome *scenario.Outcome
	symptom scenario.Symptom
	program repro.Program
	// whole is the scenario before it was shrunk.
	whole scenario.Scenario
	// stem is the path of its files, less the extension.
	stem string
}

// record saves the outcome's history and adds its finding.
func (r *run) record(outcome *scenario.Outcome, whole scenario.Scenario, symptom scenario.Symptom, filePrefix string) error {
	f := r.newFinding(outcome, symptom)
	f.whole, f.stem = whole, r.claimStem(filePrefix+f.name())
	command := r.Command
	if f.Calls > 0 {
		f.File = f.stem + ".jsonl"
		if err := f.annotated().Save(f.File); err != nil {
			return fmt.Errorf("saving the finding %q: %w", f.Message, err)
		}
		command = append(slices.Clip(command), "--replay", f.File)
	}
	f.Replay = shellquote.Join(command...)
	r.update(func() {
		if f.Standing == Hazard {
			r.report.Hazards = append(r.report.Hazards, f)
		} else {
			r.report.Findings = append(r.report.Findings, f)
		}
	})
	return nil
}

func (r *run) newFinding(o *scenario.Outcome, symptom scenario.Symptom) *Finding {
	breach, signature := breachOf(o, symptom), signatureOf(o, symptom)
	f := &Finding{
		Rule: symptom.String(), Lines: breach.Lines, Message: breach.Message,
		ID: signature.id(), When: signature.traits, After: earlierSymptoms(o, symptom), Standing: Stated,
		Scenario: o.Scenario.Name, Calls: len(o.History.Calls),
		outcome: o, symptom: symptom,
	}
	switch {
	case symptom.Failure != 0:
		f.Blame, f.Stderr = refmodel.BlameProvider, o.Failure.Stderr
		if isLibfabric(r.hello) {
			f.Function = functionOf(o)
		}
		if !strings.Contains(f.Message, f.Function) {
			f.Message += " (in " + f.Function + ")"
		}
	case symptom.Hazard == "":
		f.Blame = symptom.Rule.Blame()
	}
	if r.Profile == history.Libfabric {
		f.weigh(r.hello)
	}
	return f
}

// annotated returns the outcome with the call named on the line of its breakdown.
func (f *Finding) annotated() *scenario.Outcome {
	o, h := *f.outcome, *f.outcome.History
	o.History, h.Calls = &h, slices.Clone(h.Calls)
	for i, call := range h.Calls {
		if f.Function != "" && call.Note == o.Failure.Error() {
			h.Calls[i].Note, h.Calls[i].Function = f.Rule+": "+f.Message, f.Function
		}
	}
	return &o
}

// mayBeEcho reports whether it seems to show only to a checker that had to guess its way past another fault.
// A hazard is read from the whole of that guess, so any fault in its history will do.
func (f *Finding) mayBeEcho() bool {
	r := f.Reproduction
	follows := len(f.After) > 0 || f.symptom.Hazard != "" && len(f.outcome.Result.Findings) > 0
	return follows && f.symptom.Failure == 0 && r != nil && r.Runs > 0 && r.Showed == 0
}

// doubt warns of a finding that no program showed, or is "".
func (f *Finding) doubt() string {
	switch r := f.Reproduction; {
	case f.mayBeEcho():
		return "the program never showed this. It may be an echo of another fault in its history: report that one."
	case f.Unconfirmed:
		return "this did not show again, in its program or in its scenario alone. It may be a rare race, " +
			"or be left over from another scenario. Do not report it as the provider's until a replay shows it."
	case r == nil || r.Runs == 0 || r.Showed > 0:
		return ""
	}
	return "the program never showed this, though its scenario does. It may need a race, " +
		"or be another fault under a wrong name. Read its calls before you report it."
}

// name is safe in a file's name.
func (f *Finding) name() string {
	name := f.Rule
	for _, trait := range f.When {
		name += "_" + string(trait)
	}
	return name
}

// claimStem returns a path in the output directory that this run has not used.
func (r *run) claimStem(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stems[name]++; r.stems[name] > 1 {
		name = fmt.Sprintf("%s_%d", name, r.stems[name])
	}
	return filepath.Join(r.Out, name)
}
