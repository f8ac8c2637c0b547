package checking

import (
	"context"
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ofispec/ofispec/internal/harness/workload"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// Duel is one legal history, judged in memory by both.
type Duel struct {
	Calls        int     `json:"calls"`
	Seconds      float64 `json:"seconds"`
	PlainSeconds float64 `json:"plain_seconds"`
	GaveUp       bool    `json:"plain_gave_up"`
	Ratio        float64 `json:"time_vs_porcupine"`
}

// duels doubles the history until plain porcupine gives up, or it has the most calls.
func duels(ctx context.Context, most int, patience time.Duration) ([]Duel, error) {
	var all []Duel
	for calls := 125; ctx.Err() == nil; calls *= 2 {
		h, start := workload.Concurrent(busy(calls)), time.Now()
		result, err := linearizability.Check(ctx, h, linearizability.Options{})
		duel := Duel{Calls: calls, Seconds: time.Since(start).Seconds()}
		if err != nil || result.Verdict != linearizability.OK {
			return nil, fmt.Errorf("%d legal calls: %v (%w)", calls, result.Verdict, err)
		}
		start = time.Now()
		operations, err := linearizability.Operations(h)
		if err != nil {
			return nil, err
		}
		plain := porcupine.CheckOperationsTimeout(linearizability.Model(refmodel.Strict()), operations, patience)
		if plain == porcupine.Illegal {
			return nil, fmt.Errorf("plain porcupine rejects %d legal calls", calls)
		}
		duel.PlainSeconds, duel.GaveUp = time.Since(start).Seconds(), plain == porcupine.Unknown
		duel.Ratio = duel.Seconds / duel.PlainSeconds
		if all = append(all, duel); duel.GaveUp || 2*calls > most {
			return all, nil
		}
	}
	return nil, ctx.Err()
}
