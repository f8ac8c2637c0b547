package explore

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/modelcheck"
)

// A saboteur makes the log disagree with the Go model, as a faulty one would.
type saboteur func(d *driver)

// lie logs results that the Go model refuses, and lets the application misuse it.
func lie(d *driver) {
	for _, m := range d.moves {
		m.decided, m.careful = true, false
		if strings.HasPrefix(m.label, "got") {
			m.and(func(s *state) bool {
				return int(m.entry().Msg) <= int(s.sent) && int(m.entry().Context) <= int(s.posted)
			})
		}
		if strings.HasPrefix(m.label, "failed") || strings.HasPrefix(m.label, "release") {
			m.and(func(s *state) bool { return int(m.entry().Context) <= int(s.posted) })
		}
		if strings.HasPrefix(m.label, "peek") && m.call.Found != nil {
			m.and(func(s *state) bool { return m.call.Found.Len <= int(s.sent) })
		}
	}
}

// omitting keeps the moves with these labels out of the log.
func omitting(words ...string) saboteur {
	return func(d *driver) {
		for _, word := range words {
			for _, m := range d.labelled(word) {
				m.note = nil
			}
		}
	}
}

// overfill has the hidden queues accept every send.
func overfill(d *driver) {
	for _, m := range d.labelled("send") {
		m.when = func(s *state) bool { return int(s.sent) == int(m.call.Msg)-1 }
	}
}

func TestEveryInvariantOfTheExplorerCanFail(t *testing.T) {
	omit := omitting("sent", "got", "failed", "release", "event")
	saboteurs := map[string]saboteur{
		"Completes": omit, "LateError": omit, "PeerGone": omit, "ShutdownFlush": omit, "NoOverrun": overfill,
		"HarmIsReported": omit, "NoSilentLoss": omit, "AckIsOwed": omitting("sent"), "Lands": omitting("done"),
	}
	// The model and settings, where those of the spec's mutant do not serve.
	models := map[string][]string{
		"CreditPromise": {"credits"}, "CreditReturn": {"credits"}, "Wake": {"credits"},
		"EntryOrder": {"multirecv-cancel", "Senders=A", "Lengths=0", "Size=1", "Cancels="},
	}
	for _, mu := range slices.CompactFunc(slices.Clone(specMutants), func(x, y mutant) bool { return x.property == y.property }) {
		m := one(t, mu.model)
		if other, found := models[mu.property]; found {
			m = one(t, other[0], other[1:]...)
		}
		holds := m.driver.invariants[mu.property]
		if holds == nil {
			continue
		}
		t.Run(mu.property, func(t *testing.T) {
			sabotage := saboteurs[mu.property]
			if sabotage == nil {
				sabotage = lie
			}
			sabotage(m.driver)
			props := m.properties()
			props.Always = slices.DeleteFunc(props.Always, func(p modelcheck.Predicate[*state]) bool { return p.Name != mu.property })
			props.LeadsTo, props.MayStop = nil, nil
			result := modelcheck.Check(t.Context(), m.driver, props, modelcheck.Options{MaxStates: 100_000})
			require.Equal(t, modelcheck.InvariantBroken, result.Outcome)
		})
	}
}
