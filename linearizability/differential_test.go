package linearizability

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/refmodel"
)

var (
	histories  = flag.Int("histories", 400, "how many small histories to judge both ways")
	firstSeed  = flag.Uint64("seed", 0, "seed of the first of them")
	naiveLimit = flag.Int("states", 300, "pass over a history whose naive closure is larger than this")
)

func smallHistory(seed uint64) (h *history.History, profile refmodel.Profile, corrupted bool) {
	r := rand.New(rand.NewPCG(seed, 0))
	for h == nil || h.Validate() != nil {
		h, profile = randomHistory(r)
		blurHistory(r, h)
		if corrupted = seed%3 != 0 && len(h.Calls) > 6; corrupted {
			corrupt(r, h)
		}
	}
	return numbered(h), profile, corrupted
}

func text(t *testing.T, h *history.History) string {
	var b strings.Builder
	require.NoError(t, history.Write(&b, h))
	return b.String()
}

// TestAgreesWithNaiveClosure holds every reduction against the search that has none.
func TestAgreesWithNaiveClosure(t *testing.T) {
	maxStates := *naiveLimit
	if testing.Short() {
		*histories = 150
	}
	verdicts, failures := map[Verdict]int{}, 0
	for seed := *firstSeed; verdicts[OK]+verdicts[Violation]+verdicts[Misuse] < *histories && failures < 3; seed++ {
		h, profile, corrupted := smallHistory(seed)
		want := naiveVerdict(h, profile, maxStates)
		if verdicts[want]++; want == Unknown {
			continue // too much for the naive search, and not counted
		}
		complain := func(format string, args ...any) {
			failures++
			t.Errorf("seed %d, gap %d: "+format+"\n%s", append(append([]any{seed, profile.MaxGap}, args...), text(t, h))...)
		}
		got := newChecker(t.Context(), h, profile, Options{}).run()
		switch {
		case !corrupted && want == Violation:
			complain("a run of the model is not linearizable")
		case got.Verdict != want:
			complain("naive says %v, Check says %+v", want, got)
		case modelAccepts(t, h, profile) != (want == OK):
			complain("naive says %v, and Model disagrees", want)
		case want == Violation && !h.Timed && !isFirstImpossible(h, profile, firstViolation(got).Line, maxStates):
			complain("not the first impossible line: %+v", got)
		case want != Violation && excerptIsRefuted(t, h, profile, seed):
			complain("an excerpt of a legal history is illegal")
		}
	}
	t.Log(verdicts)
	for _, v := range []Verdict{OK, Violation, Misuse} {
		require.GreaterOrEqual(t, verdicts[v], *histories/50, "too few histories are %v", v)
	}
}

func modelAccepts(t *testing.T, h *history.History, profile refmodel.Profile) bool {
	operations, err := Operations(h)
	require.NoError(t, err)
	result := porcupine.CheckOperationsTimeout(Model(profile), operations, time.Minute)
	require.NotEqual(t, porcupine.Unknown, result)
	return result == porcupine.Ok
}

func firstViolation(r Result) Finding {
	for _, f := range r.Findings {
		if f.Rule.Blame() == refmodel.BlameProvider {
			return f
		}
	}
	return Finding{}
}

func isFirstImpossible(h *history.History, profile refmodel.Profile, line, maxStates int) bool {
	prefix := func(calls int) Verdict {
		return naiveVerdict(&history.History{Calls: h.Calls[:calls]}, profile, maxStates)
	}
	return prefix(line-1) == Violation && prefix(line-2) != Violation
}

// excerptIsRefuted cuts a legal history down around one op, as only long
// histories otherwise are, and reports whether that makes it illegal.
func excerptIsRefuted(t *testing.T, h *history.History, profile refmodel.Profile, seed uint64) bool {
	c := newChecker(t.Context(), h, profile, Options{})
	if c.run().Verdict != OK {
		return false
	}
	for i, rule := range []refmodel.Rule{refmodel.Completes, refmodel.Release, refmodel.CreditPromise} {
		target := c.all[len(c.all)-1-int(seed>>i)%(1+len(c.all)/2)]
		if rule == refmodel.CreditPromise && !spendsOrAsksCredit(target) || target.call.Unreturned {
			continue
		}
		ex := newEraser(c).excerpt(target, map[*op]bool{target: true}, rule, 0)
		sw := c.thoroughSweep(ex, target, 2)
		if witness, end := sw.exhaust(refmodel.Initial(ex.profile)); witness == nil && sw.thorough() && end.op == target {
			t.Logf("refuted at line %d, under suspicion of %v", target.call.Line, rule)
			return true
		}
	}
	return false
}

func spendsOrAsksCredit(o *op) bool {
	return o.call.Op == history.Credits || o.call.Op == history.Wait ||
		(o.call.Op == history.Send || o.call.Op == history.Recv) && o.call.Result.String() == "again"
}
