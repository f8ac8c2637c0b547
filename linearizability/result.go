package linearizability

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/refmodel"
)

// Verdict is the judgement on a history.
type Verdict uint8

// The verdicts.
const (
	OK        Verdict = iota // some run of the model produces the history
	Violation                // none does: the provider broke a rule
	Misuse                   // some do, but in each the application breaks a rule
	Unknown                  // time or memory ran out first
)

var verdictNames = []string{"ok", "violation", "misuse", "unknown"}

func (v Verdict) String() string {
	if int(v) >= len(verdictNames) {
		return fmt.Sprintf("Verdict(%d)", uint8(v))
	}
	return verdictNames[v]
}

// MarshalText returns the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(verdictNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown verdict %q", text)
	}
	*v = Verdict(i)
	return nil
}

// ExitCode returns the status with which the ofispec command reports the verdict.
// Status 2 is for bad input.
func (v Verdict) ExitCode() int {
	switch v {
	case OK:
		return 0
	case Violation:
		return 1
	case Misuse:
		return 3
	default:
		return 4
	}
}

// Result is the outcome of a check.
type Result struct {
	Verdict Verdict `json:"verdict"`
	// Findings are in the order of the history. Each after the first assumes
	// that the provider did what the earlier ones report.
	Findings []Finding `json:"findings"`
	// Checked is how many calls were judged.
	Checked int `json:"checked"`
	// Reason says why the check stopped before the end, if it did.
	Reason string `json:"reason,omitempty"`
	// Notes tell of trouble that is legal.
	Notes []Note `json:"notes,omitempty"`
}

// Finding is one broken rule.
type Finding struct {
	Rule refmodel.Rule `json:"rule"`
	// Line is the first line that no run of the model can produce.
	Line int `json:"line"`
	// Lines are the lines that matter, in order, with Line among them.
	Lines   []int  `json:"lines"`
	Message string `json:"message"`
	// Waived says that the finding does not count towards the verdict.
	Waived bool `json:"waived,omitempty"`
	// Implied says, in the libfabric profile, that the man pages imply the broken promise and do not state it.
	Implied bool `json:"implied,omitempty"`
}

// MarshalJSON adds to the fields whose fault it is.
func (f Finding) MarshalJSON() ([]byte, error) {
	type fields Finding
	return json.Marshal(struct {
		Rule  refmodel.Rule  `json:"rule"`
		Blame refmodel.Blame `json:"blame"`
		fields
	}{f.Rule, f.Rule.Blame(), fields(f)})
}
