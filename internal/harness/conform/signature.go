package conform

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
)

// A signature is what the cases of one fault have in common.
type signature struct {
	symptom scenario.Symptom
	// wording is the message with its numbers and names taken out.
	wording string
	traits  []Trait
}

var particulars = regexp.MustCompile(`\(.*?\)|".*"|-?\b\d\w*|\b([A-D]|receive|buffer)\b`)

func signatureOf(o *scenario.Outcome, symptom scenario.Symptom) signature {
	return signature{symptom, particulars.ReplaceAllString(breachOf(o, symptom).Message, ""), traitsOf(leadUp(o, symptom))}
}

// explains reports whether other could be one more case of the same fault.
func (s signature) explains(other signature) bool {
	return s.symptom == other.symptom && s.wording == other.wording && hasAll(other.traits, s.traits)
}

// breachOf returns the first place where the outcome shows the symptom.
func breachOf(o *scenario.Outcome, symptom scenario.Symptom) linearizability.Finding {
	if symptom.Failure == 0 {
		return o.Result.Findings[slices.IndexFunc(o.Result.Findings, func(f linearizability.Finding) bool {
			return f.Rule == symptom.Rule && !f.Waived
		})]
	}
	breach := linearizability.Finding{Message: o.Failure.Detail, Lines: []int{}}
	for _, call := range o.History.Calls {
		if call.Unreturned {
			breach.Lines = append(breach.Lines, call.Line)
			// Crashes all read alike, and only the call tells them apart.
			if symptom.Failure == worker.Crash {
				breach.Message += fmt.Sprintf(", during %s on line %d", call.Op, call.Line)
			}
		}
	}
	return breach
}

// leadUp returns the calls that can have led to the symptom.
func leadUp(o *scenario.Outcome, symptom scenario.Symptom) []history.Call {
	last := breachOf(o, symptom).Line
	return slices.DeleteFunc(slices.Clone(o.History.Calls), func(call history.Call) bool {
		// A crash with a note records a breakdown, and was not the scenario's doing.
		return call.Op == history.Crash && call.Note != "" || last > 0 && !o.History.Timed && call.Line > last
	})
}

// earlierSymptoms returns what went wrong before the symptom did.
func earlierSymptoms(o *scenario.Outcome, symptom scenario.Symptom) (names []string) {
	symptoms := o.Symptoms()
	for _, earlier := range symptoms[:slices.Index(symptoms, symptom)] {
		names = append(names, earlier.String())
	}
	return names
}
