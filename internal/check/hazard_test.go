package check_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability"
)

// Each hazard is a note under the pages that allow it, and a finding under the next stricter ones.
func TestHazards(t *testing.T) {
	const (
		strict     = `{"ofispec":2}`
		unreleased = `{"ofispec":2,"profile":"libfabric"}`
		newer      = `{"ofispec":2,"profile":"libfabric","version":"2.1"}`
		older      = `{"ofispec":2,"profile":"libfabric","version":"2.0.1"}`
		opens      = `{"op":"open","ep":"A"} {"op":"open","ep":"B"}`
	)
	for kind, c := range map[linearizability.NoteKind]struct{ allows, forbids, rule, calls string }{
		linearizability.ErrorFirst: {newer, unreleased, "release-last", `
			{"op":"recv","ep":"B","ctx":7,"len":12,"multi":true}
			{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1}
			{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"msg":2}
			{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"len":4,"olen":4,"off":8,"msg":2,"err":"truncated","release":true}]}
			{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"len":8,"off":0,"msg":1}]}`},
		linearizability.UnownedError: {unreleased, strict, "known-context", `
			{"op":"read","ep":"A","entries":[{"kind":"send","err":"io"}]}`},
		linearizability.AckBehind: {unreleased, strict, "completes", `
			{"op":"send","ep":"B","to":"A","ctx":2,"len":8,"msg":2}
			{"op":"recv","ep":"B","ctx":7,"len":8}
			{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1,"level":"delivery"}
			{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"len":8,"msg":1,"src":"A"}]}
			{"op":"idle"}`},
		linearizability.LostAfterTruncation: {older, newer, "completes", `
			{"op":"recv","ep":"B","ctx":7,"len":4}
			{"op":"recv","ep":"B","ctx":8,"len":8}
			{"op":"send","ep":"A","to":"B","len":8,"msg":1,"inject":true,"quiet":true}
			{"op":"send","ep":"A","to":"B","len":8,"msg":2,"inject":true,"quiet":true}
			{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"len":4,"olen":4,"msg":1,"err":"truncated"}]}
			{"op":"idle"}`},
		linearizability.SilentPeer: {older, newer, "peer-gone", `
			{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1,"level":"delivery"}
			{"op":"crash","ep":"B"}
			{"op":"idle"}`},
	} {
		t.Run(string(kind), func(t *testing.T) {
			judge := func(header string) linearizability.Result {
				h, _, err := history.Parse(strings.NewReader(header + opens + c.calls))
				require.NoError(t, err)
				result, err := linearizability.Check(t.Context(), h, linearizability.Options{})
				require.NoError(t, err)
				return result
			}
			allowed, forbidden := judge(c.allows), judge(c.forbids)
			require.Equal(t, linearizability.OK, allowed.Verdict, "%+v", allowed)
			var hazards []linearizability.NoteKind
			for _, note := range allowed.Notes {
				if note.Kind.Hazard() {
					hazards = append(hazards, note.Kind)
				}
			}
			require.Equal(t, []linearizability.NoteKind{kind}, hazards)
			require.Equal(t, linearizability.Violation, forbidden.Verdict)
			require.Equal(t, c.rule, forbidden.Findings[0].Rule.String())
		})
	}
}
