package conform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/refmodel"
)

// The versions of the waiver file.
const (
	waiversByRule = 1
	waiversByID   = 2
)

// Waiver accepts one finding, or else the findings of one rule that have all
// of some traits. They are still reported, but do not fail the run.
type Waiver struct {
	ID string `json:"id,omitempty"`
	// Rule is the name of a rule, or hang, crash or garbage. The rule returns stands for the first two.
	Rule   string  `json:"rule,omitempty"`
	When   []Trait `json:"when,omitempty"`
	Reason string  `json:"reason"`
}

var failureKinds = []worker.FailureKind{worker.Hang, worker.Crash, worker.Garbage}

// ParseWaivers reads a waiver file. It refuses what it does not understand,
// since a mistyped condition would waive too much.
func ParseWaivers(data []byte) ([]Waiver, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var header struct {
		Version int `json:"ofispec_waivers"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("not a waiver file: %w", err)
	}
	if header.Version != waiversByRule && header.Version != waiversByID {
		return nil, fmt.Errorf(`"ofispec_waivers" must be %d or %d, the versions that this release reads`, waiversByRule, waiversByID)
	}
	var file struct {
		Version int      `json:"ofispec_waivers"`
		Waivers []Waiver `json:"waivers"`
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil {
		return nil, err
	}
	for i, waiver := range file.Waivers {
		if err := waiver.validate(file.Version); err != nil {
			return nil, fmt.Errorf("waiver %d: %w", i+1, err)
		}
	}
	return file.Waivers, nil
}

func (w Waiver) validate(version int) error {
	rule := w.Rule
	if w.ID != "" {
		parts := idSyntax.FindStringSubmatch(w.ID)
		switch {
		case version < waiversByID:
			return fmt.Errorf(`"id" needs "ofispec_waivers": %d`, waiversByID)
		case w.Rule != "" || w.When != nil:
			return errors.New(`"id" names one finding, and goes with neither "rule" nor "when"`)
		case parts == nil:
			return fmt.Errorf("%q is no finding's id, which looks like payload-1a2b3c4d", w.ID)
		}
		rule = parts[1]
	}
	isRule := slices.ContainsFunc(refmodel.Rules(), func(r refmodel.Rule) bool { return r.String() == rule })
	if !isRule && !slices.ContainsFunc(failureKinds, func(k worker.FailureKind) bool { return k.String() == rule }) {
		return fmt.Errorf("%q is neither a rule that `ofispec rules` lists nor one of %v", rule, failureKinds)
	}
	for _, trait := range w.When {
		if !slices.Contains(allTraits, trait) {
			return fmt.Errorf("%q is none of the traits %v", trait, allTraits)
		}
	}
	if strings.TrimSpace(w.Reason) == "" {
		return errors.New("it gives no reason")
	}
	return nil
}

func (w Waiver) covers(f *Finding) bool {
	if w.ID != "" {
		return w.ID == f.ID
	}
	brokeDown := f.Rule == worker.Hang.String() || f.Rule == worker.Crash.String()
	return (w.Rule == f.Rule || brokeDown && w.Rule == refmodel.Returns.String()) && hasAll(f.When, w.When)
}
