package proof

import (
	"cmp"
	"context"
	"flag"
	"maps"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

var (
	deep  = flag.Bool("deep", false, "also check the large scenarios, which takes minutes")
	limit = flag.Duration("limit", 0, "fail a scenario that takes longer than this as incomplete")
)

var raceDetector bool

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // every run is garbage, and the live heap is tiny
	goleak.VerifyTestMain(m)
}

func (sc *scenario) searches() []string {
	if sc.victims == nil {
		return []string{"", "A", "B"}
	}
	return sc.victims
}

func TestEveryInterleaving(t *testing.T) {
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			if sc.deep && !*deep {
				t.Skip("large; run with -deep")
			}
			if raceDetector && sc != scenarios[0] {
				t.Skip("ten times as slow with -race, which has nothing to find in coroutines")
			}
			ctx := t.Context()
			if *limit > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, *limit)
				defer cancel()
			}
			c := newChecker()
			for _, victims := range sc.searches() {
				if f := c.check(ctx, sc, victims); f != nil {
					t.Fatalf("killing %s: %s: %s", cmp.Or(victims, "no one"), f.kind, f.detail)
				}
			}
			t.Logf("%d runs, %d with a kill; %d histories", c.runs, c.kills, len(c.judged))
			require.Subset(t, slices.Sorted(maps.Keys(c.outcomes)), sc.shows)
		})
	}
}
