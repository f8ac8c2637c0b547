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

// waiverVersion is the version of the file that ParseWaivers reads.
const waiverVersion = 1

// Waiver accepts the findings of one rule that have all of some traits. They
// are still reported, but do not fail the run.
type Waiver struct {
	// Rule is the name of a rule, or hang, crash or garbage. The rule returns stands for the first two.
	Rule   string  `json:"rule"`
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
	if header.Version != waiverVersion {
		return nil, fmt.Errorf(`"ofispec_waivers" must be %d, the only version that this release reads`, waiverVersion)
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
		if err := waiver.validate(); err != nil {
			return nil, fmt.Errorf("waiver %d: %w", i+1, err)
		}
	}
	return file.Waivers, nil
}

func (w Waiver) validate() error {
	isRule := slices.ContainsFunc(refmodel.Rules(), func(r refmodel.Rule) bool { return r.String() == w.Rule })
	if !isRule && !slices.ContainsFunc(failureKinds, func(k worker.FailureKind) bool { return k.String() == w.Rule }) {
		return fmt.Errorf("%q is neither a rule that `ofispec rules` lists nor one of %v", w.Rule, failureKinds)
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
	brokeDown := f.Rule == worker.Hang.String() || f.Rule == worker.Crash.String()
	return (w.Rule == f.Rule || brokeDown && w.Rule == refmodel.Returns.String()) && hasAll(f.When, w.When)
}
