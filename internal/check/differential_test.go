package check_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

var (
	histories    = flag.Int("histories", 600, "how many small histories to judge both ways")
	firstSeed    = flag.Uint64("seed", 0, "seed of the first of them")
	onlyOneSided = flag.Bool("one-sided", false, "give every history one-sided transfers")
	naiveLimit   = flag.Int("states", 300, "pass over a history whose naive closure is larger than this")
)

// trial is a small random history with its verdict by the naive search.
type trial struct {
	*testing.T
	*rand.Rand
	history   *history.History
	tape      *tape.Tape
	profile   refmodel.Profile
	corrupted bool
	want      check.Verdict
}

func newTrial(t *testing.T, seed uint64) *trial {
	tr := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 0))}
	for tr.tape == nil {
		tr.history, tr.profile = randomHistory(tr.Rand, small)
		blurHistory(tr.Rand, tr.history, small)
		if tr.corrupted = seed%3 != 0 && len(tr.history.Calls) > 6; tr.corrupted {
			for range 1 + seed%3/2*(seed%2) {
				corrupt(tr.Rand, tr.history)
			}
		}
		tr.tape, _ = tape.Of(tr.history)
	}
	tr.want = naiveVerdict(tr.history, tr.profile, *naiveLimit)
	return tr
}

// TestAgreesWithNaiveClosure holds every short cut against the search that has none.
func TestAgreesWithNaiveClosure(t *testing.T) {
	verdicts, failures := map[check.Verdict]int{}, 0
	kinds, errors := map[ofi.EntryKind]int{}, map[ofi.Errno]int{}
	for seed := *firstSeed; verdicts[check.OK]+verdicts[check.Violation]+verdicts[check.Misuse] < *histories && failures < 3; seed++ {
		tr := newTrial(t, seed)
		if verdicts[tr.want]++; tr.want == check.Unknown {
			continue // too much for the naive search, and not counted
		}
		for _, c := range tr.history.Calls {
			for _, e := range c.Entries {
				kinds[e.Kind]++
				errors[e.Err]++
			}
		}
		for _, property := range []func() error{tr.verdict, tr.tinyWindow, tr.waivers, tr.proofs, tr.stopped, tr.beside, tr.model, tr.oracle} {
			if err := property(); err != nil {
				var text strings.Builder
				require.NoError(t, history.Write(&text, tr.history))
				t.Errorf("seed %d, gap %d, naive says %v: %v\n%s", seed, tr.profile.MaxGap, linearizability.Verdict(tr.want), err, &text)
				failures++
				break
			}
		}
	}
	t.Logf("ok %d, violation %d, misuse %d, passed over %d",
		verdicts[check.OK], verdicts[check.Violation], verdicts[check.Misuse], verdicts[check.Unknown])
	t.Logf("entries: %v, %v", kinds, errors)
	for kind := range ofi.EntryNotice + 1 {
		require.Positive(t, kinds[kind], "no history has a %v entry", kind)
	}
	require.Positive(t, errors[ofi.ErrDenied], "no history has a denial")
	for _, v := range []check.Verdict{check.OK, check.Violation, check.Misuse} {
		require.GreaterOrEqual(t, verdicts[v], *histories/50, "too few histories are %v", linearizability.Verdict(v))
	}
}

func (tr *trial) run(window int, waive contract.RuleSet) check.Report {
	ctx, cancel := context.WithTimeout(tr.Context(), time.Minute)
	defer cancel()
	report, err := check.Run(tr.tape, check.Options{
		Profile: contract.Profile(tr.profile), Window: window, Waive: waive, Budget: budget.Budget{Context: ctx},
	})
	require.NoError(tr, err)
	return report
}

func (tr *trial) verdict() error {
	switch got := tr.run(0, 0); {
	case !tr.corrupted && tr.want == check.Violation:
		return fmt.Errorf("a run of the model is not linearizable")
	case got.Verdict() != tr.want:
		return fmt.Errorf("the checker says %+v", got)
	case tr.want == check.Violation && !tr.history.Timed:
		line := got.Findings[slices.IndexFunc(got.Findings, func(f check.Finding) bool { return !contract.Misuses.Has(f.Rule) })].Line
		if tr.prefixVerdict(line-1) != check.Violation || tr.prefixVerdict(line-2) == check.Violation {
			return fmt.Errorf("not the first impossible line: %+v", got)
		}
	}
	return nil
}

func (tr *trial) prefixVerdict(calls int) check.Verdict {
	return naiveVerdict(&history.History{Calls: tr.history.Calls[:calls]}, tr.profile, *naiveLimit)
}

// tinyWindow has the checker forget nearly all at once, and look only an op or two ahead.
func (tr *trial) tinyWindow() error {
	window := 1 + tr.IntN(3)
	if got := tr.run(window, 0); got.Verdict() != tr.want {
		return fmt.Errorf("with a window of %d the checker says %+v", window, got)
	}
	return nil
}

// waivers checks that waiving some rules leaves every finding in place, and takes only theirs out of the verdict.
func (tr *trial) waivers() error {
	window := pick(tr.Rand, 0, 1, 2)
	plain := tr.run(window, 0)
	waive := contract.RuleSet(tr.Uint64()&tr.Uint64()) & contract.AllRules
	if len(plain.Findings) > 0 {
		waive |= 1 << pick(tr.Rand, plain.Findings...).Rule
	}
	got, want := tr.run(window, waive), check.OK
	for _, f := range got.Findings {
		switch {
		case f.Waived != waive.Has(f.Rule):
			return fmt.Errorf("waiving %b marks the wrong findings: %+v", waive, got)
		case f.Waived:
		case !contract.Misuses.Has(f.Rule):
			want = check.Violation
		case want == check.OK:
			want = check.Misuse
		}
	}
	for _, f := range plain.Findings {
		kept := slices.ContainsFunc(got.Findings, func(g check.Finding) bool { return g.Rule == f.Rule && g.Line == f.Line })
		if !kept && !waive.Has(f.Rule) && (plain.Stopped == "" || got.Verdict() != check.Violation) {
			return fmt.Errorf("with a window of %d, waiving %b hides %+v: %+v", window, waive, f, got)
		}
	}
	if got.Verdict() != want {
		return fmt.Errorf("with a window of %d, waiving %b gives %+v", window, waive, got)
	}
	return nil
}

// proofs tries the counts and excerpts, which otherwise only a violation meets, on a history that has none.
func (tr *trial) proofs() error {
	if tr.want == check.Violation {
		return nil
	}
	if line := check.RefutedLine(tr.tape, contract.Profile(tr.profile), tr.want, tr.Rand); line != 0 {
		return fmt.Errorf("line %d is refuted", line)
	}
	return nil
}

// stopped has the limit reached at any point of the check, which may cost its verdict but not change it.
func (tr *trial) stopped() error {
	opts := check.Options{Profile: contract.Profile(tr.profile), Window: pick(tr.Rand, 0, 2)}
	_, asked := check.RunUntil(tr.tape, opts, math.MaxInt)
	for range 3 {
		asks := tr.IntN(asked + 1)
		if got, _ := check.RunUntil(tr.tape, opts, asks); got.Verdict() != tr.want && got.Verdict() != check.Unknown {
			return fmt.Errorf("with a window of %d, stopped after %d asks, the checker says %+v", opts.Window, asks, got)
		}
	}
	return nil
}

// beside adds two endpoints that have nothing to do with the rest, and judges the halves apart.
func (tr *trial) beside() error {
	h := *tr.history
	h.Calls = slices.Concat([]history.Call{
		{Op: history.Open, Endpoint: "X"}, {Op: history.Open, Endpoint: "Y"}, {Op: history.Recv, Endpoint: "Y", Peer: "X"},
	}, h.Calls)
	both, err := tape.Of(&h)
	require.NoError(tr, err)
	if got := check.InHalves(both, contract.Profile(tr.profile)); got != tr.want && got != check.Unknown {
		return fmt.Errorf("in halves the checker says %v", linearizability.Verdict(got))
	}
	return nil
}

func (tr *trial) model() error {
	operations, err := linearizability.Operations(tr.history)
	require.NoError(tr, err)
	result := porcupine.CheckOperationsTimeout(linearizability.Model(tr.profile), operations, time.Minute)
	if result == porcupine.Unknown || (result == porcupine.Ok) != (tr.want == check.OK) {
		return fmt.Errorf("porcupine with Model says %v", result)
	}
	return nil
}

// oracle shows an untimed history to an oracle, and at one call compares its answers with the naive search's.
func (tr *trial) oracle() error {
	for i, call := range tr.history.Calls {
		// To an oracle, a call that never returns takes effect at once or never. That is the same only if a crash is next.
		if tr.history.Timed || call.Unreturned && i+1 < len(tr.history.Calls) && tr.history.Calls[i+1].Op != history.Crash {
			return nil
		}
	}
	oracle, got, asked := refmodel.NewOracle(tr.profile), check.OK, tr.IntN(len(tr.history.Calls))
	for i, call := range tr.history.Calls {
		if i == asked && got == check.OK {
			if err := tr.compareAnswers(oracle, i); err != nil {
				return err
			}
		}
		err := oracle.Observe(call)
		if breach, ok := err.(*refmodel.Breach); ok && breach.Rule.Blame() == refmodel.BlameApplication { //nolint:errorlint // it is not wrapped
			got = check.Misuse
		} else if ok {
			got = check.Violation
			break
		} else if err != nil {
			return err
		}
	}
	if got != tr.want {
		return fmt.Errorf("the oracle says %v", linearizability.Verdict(got))
	}
	return nil
}

// compareAnswers checks that the oracle offers only what is legal, and all that is, apart from offsets.
func (tr *trial) compareAnswers(oracle *refmodel.Oracle, i int) error {
	before, call := slices.Clip(tr.history.Calls[:i]), tr.history.Calls[i]
	brief := func(c history.Call) string {
		if c.Entries = slices.Clone(c.Entries); len(c.Entries) > 0 && c.Entries[0].Offset.Present {
			c.Entries[0].Offset.Value, c.Entries[0].Len, c.Entries[0].Overflow, c.Entries[0].Release = 0, 0, 0, false
			c.Entries[0].Err = 0
		}
		return fmt.Sprint(c.Result, c.Entries, c.Events, c.Found, c.Credits)
	}
	offered := map[string]bool{}
	for _, answer := range oracle.Answers(call) {
		if v := naiveVerdict(&history.History{Calls: append(before, answer)}, tr.profile, *naiveLimit); v != check.OK && v != check.Unknown {
			return fmt.Errorf("for line %d the oracle offers the illegal %+v", i+2, answer)
		}
		offered[brief(answer)] = true
	}
	for _, answer := range naiveAnswers(before, call, tr.profile) {
		if !offered[brief(answer)] {
			return fmt.Errorf("for line %d the oracle lacks %s", i+2, brief(answer))
		}
	}
	return nil
}
