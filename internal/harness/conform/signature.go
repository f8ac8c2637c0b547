package conform

import (
	"fmt"
	"hash/crc32"
	"math/bits"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
)

// A signature is what the cases of one fault have in common.
type signature struct {
	symptom scenario.Symptom
	// wording is the message with its numbers and names taken out.
	wording string
	traits  []Trait
	options options
}

// options is a set of the arguments that shrinking takes off posts wherever it can. They are
// too common to name a finding by, but a fault that needs one is not behind a case that lacks it.
type options uint8

func (o options) count() int { return bits.OnesCount8(uint8(o)) }

func optionsOf(calls []history.Call) (set options) {
	for _, c := range calls {
		for bit, used := range [...]bool{c.Tag.Present, c.Op == history.Recv && c.Peer != "", c.Level > ofi.LevelInject, c.Quiet, c.Inject} {
			if used && (c.Op == history.Send || c.Op == history.Recv || c.Op == history.Put || c.Op == history.Atomic) {
				set |= 1 << bit
			}
		}
	}
	return set
}

var particulars = regexp.MustCompile(`\(.*?\)|".*"|\b[0-9a-f]{2} (at address|from (register|store|the \d+-byte))|-?\b\d\w*|\b([A-D]|receive|buffer)\b`)

func signatureOf(o *scenario.Outcome, symptom scenario.Symptom) signature {
	calls := leadUp(o, symptom)
	s := signature{symptom, wordingOf(breachOf(o, symptom).Message), traitsOf(o.Scenario, calls), optionsOf(calls)}
	if symptom.Failure != 0 {
		s.wording += o.Failure.Function
	}
	s.wording += counterAt(calls, breachOf(o, symptom).Line)
	return s
}

// counterAt returns the kind of the counter that a line is about, if it is about one. Each kind is a path of its own in a provider.
func counterAt(calls []history.Call, line int) string {
	i := slices.IndexFunc(calls, func(c history.Call) bool { return c.Line == line && c.OneSided != nil && c.OneSided.Counter != "" })
	if i < 0 {
		return ""
	}
	for kind := range ofi.CountKind(len(ofi.CountKinds{})) {
		if kind.String() == calls[i].OneSided.Counter {
			return kind.String()
		}
	}
	return "region"
}

// wordingOf keeps the words that do not depend on the case, and not their plurals.
func wordingOf(message string) string {
	words := strings.FieldsFunc(particulars.ReplaceAllString(message, ""), func(r rune) bool { return !unicode.IsLetter(r) })
	for i, word := range words {
		words[i] = strings.TrimSuffix(word, "s")
	}
	return strings.Join(words, " ")
}

// id owes nothing to the seed, the lengths or the order in which findings were made.
func (s signature) id() string {
	return fmt.Sprintf("%s-%08x", s.symptom, crc32.ChecksumIEEE(fmt.Append(nil, s.wording, s.traits))^uint32(s.options))
}

var idSyntax = regexp.MustCompile(`^(.+)-[0-9a-f]{8}$`)

// signsOf lists all that is worth a look in an outcome: its symptoms, and then its hazards.
func signsOf(o *scenario.Outcome) []scenario.Symptom { return append(o.Symptoms(), o.Hazards()...) }

// explains reports whether other could be one more case of the same fault.
func (s signature) explains(other signature) bool {
	return s.symptom == other.symptom && s.wording == other.wording && hasAll(other.traits, s.traits) && s.options&^other.options == 0
}

// breachOf returns the first place where the outcome shows the symptom.
func breachOf(o *scenario.Outcome, symptom scenario.Symptom) linearizability.Finding {
	if symptom.Hazard != "" {
		note := o.Note(symptom)
		return linearizability.Finding{Line: note.Lines[len(note.Lines)-1], Lines: note.Lines, Message: note.Message}
	}
	if symptom.Failure == 0 {
		return o.Result.Findings[slices.IndexFunc(o.Result.Findings, func(f linearizability.Finding) bool {
			return f.Rule == symptom.Rule && !f.Waived
		})]
	}
	breach := linearizability.Finding{Message: o.Failure.Detail, Lines: []int{}}
	for _, call := range o.History.Calls {
		if call.Unreturned {
			breach.Lines = append(breach.Lines, call.Line)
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
	for _, earlier := range o.Symptoms() {
		if earlier == symptom || symptom.Hazard != "" && (earlier.Failure != 0 || breachOf(o, earlier).Line > breachOf(o, symptom).Line) {
			break
		}
		names = append(names, earlier.String())
	}
	return names
}
