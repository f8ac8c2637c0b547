package conform

import (
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// Report is the result of a run. It marshals to the command's JSON.
type Report struct {
	Provider string                  `json:"provider"`
	Library  *Library                `json:"libfabric,omitempty"`
	Profile  history.ProfileName     `json:"profile"`
	Verdict  linearizability.Verdict `json:"verdict"`
	// Reason says why the run proves less than was asked of it.
	Reason   string     `json:"reason,omitempty"`
	Findings []*Finding `json:"findings"`
	// Hazards are legal, and have no part in the verdict or in the rules' statuses.
	Hazards   []*Finding `json:"hazards"`
	Rules     []Row      `json:"rules"`
	Scenarios Tally      `json:"scenarios"`
	// UnusedWaivers covered no finding.
	UnusedWaivers []Waiver `json:"unused_waivers,omitempty"`

	began time.Time
	took  time.Duration
	// spent divides the time of each scenario among the rules that it tested.
	spent map[string]time.Duration
}

// Library is the libfabric that a worker loaded.
type Library struct {
	Provider string            `json:"provider"`
	Version  string            `json:"version"`
	Settings map[string]string `json:"settings,omitempty"`
}

func libraryOf(hello worker.Hello) *Library {
	if !isLibfabric(hello) {
		return nil
	}
	return &Library{hello.Provider, hello.Release, hello.Settings}
}

// Row is what a run showed of one rule.
type Row struct {
	Rule   string `json:"rule"`
	Status Status `json:"status"`
	// Held is how often the rule was put to the test in scenarios that broke none.
	Held int `json:"held"`
	// Implied says that the man pages imply the rule, and do not state it.
	Implied bool `json:"implied,omitempty"`
	// Standing is that of the gravest finding, if the rule is broken.
	Standing Standing `json:"standing,omitempty"`
}

// Status is the verdict on one rule.
type Status string

// The statuses.
const (
	Held      Status = "held"
	Broken    Status = "broken"
	Waived    Status = "waived" // broken, but every finding is waived
	NotTested Status = "not tested"
)

// rows has a row for each rule on the provider in the profile, and for whatever else has a finding.
func rows(profile history.ProfileName, held scenario.Coverage, findings []*Finding) []Row {
	var rows []Row
	for _, rule := range scenario.ProviderRules(profile) {
		row := Row{Rule: rule.String(), Status: NotTested, Held: held[rule], Implied: profile == history.Libfabric && rule.Implied()}
		if row.Held > 0 {
			row.Status = Held
		}
		rows = append(rows, row)
	}
	for _, finding := range findings {
		i := slices.IndexFunc(rows, func(row Row) bool { return row.Rule == finding.Rule })
		if i < 0 {
			i, rows = len(rows), append(rows, Row{Rule: finding.Rule})
		}
		if !finding.Waived {
			if rows[i].Status = Broken; rows[i].Standing != Stated {
				rows[i].Standing = finding.Standing
			}
		} else if rows[i].Status != Broken {
			rows[i].Status = Waived
		}
	}
	return rows
}

// waive marks the findings that the waivers cover.
func (r *Report) waive(waivers []Waiver) {
	for _, waiver := range waivers {
		used := false
		for _, finding := range r.Findings {
			if waiver.covers(finding) {
				finding.Waived, finding.WaiverReason, used = true, waiver.Reason, true
			}
		}
		if !used {
			r.UnusedWaivers = append(r.UnusedWaivers, waiver)
		}
	}
}

// verdict is ok only if every scenario was seen to its end.
func (r *Report) verdict() linearizability.Verdict {
	blamed := func(blame refmodel.Blame) bool {
		return slices.ContainsFunc(r.Findings, func(f *Finding) bool { return !f.Waived && f.Blame == blame })
	}
	switch {
	case r.Reason == interrupted:
		return linearizability.Unknown
	case blamed(refmodel.BlameProvider):
		return linearizability.Violation
	case blamed(refmodel.BlameApplication):
		return linearizability.Misuse
	case r.Reason != "":
		return linearizability.Unknown
	}
	return linearizability.OK
}
