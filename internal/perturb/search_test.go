package perturb

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

func named(t *testing.T, names ...string) hook.Freedoms {
	t.Helper()
	set, err := parse(names)
	require.NoError(t, err)
	return set
}

// searchOf searches a program that takes every freedom it is given. It is told how many runs came before.
func searchOf(program func(n int, run *Run) error) (*Report, error) {
	n := -1
	return Search{
		Seeds: slices.Values([]uint64{1, 2, 3, 4, 5, 6}), Freedoms: Every, Repeats: 4, Tell: func(string) {},
		Run: func(trial Trial) (*Run, error) {
			run := &Run{Seed: trial.Seed, Freedoms: Names{trial.Freedoms}, Taken: trial.Freedoms, Verdict: linearizability.OK}
			n++
			err := program(n, run)
			run.Broken = slices.DeleteFunc(run.Broken, func(r refmodel.Rule) bool { return slices.Contains(trial.Waive, r) })
			return run, err
		},
	}.Do()
}

func found(t *testing.T, program func(n int, run *Run)) *Report {
	t.Helper()
	r, err := searchOf(func(n int, run *Run) error { program(n, run); return nil })
	require.NoError(t, err)
	return r
}

func TestEachFailureIsShrunkAndHidesNoOther(t *testing.T) {
	pair := named(t, "reorder", "late-put")
	r := found(t, func(_ int, run *Run) {
		if run.Seed >= 2 && run.Taken.Has(hook.DropAtClose) || run.Seed >= 4 && run.Taken&pair == pair {
			run.Failure = "hung"
		}
	})
	require.Len(t, r.Failures, 2)
	text, err := json.Marshal(r.Failures[0])
	require.NoError(t, err)
	assert.JSONEq(t, `{"seed":2,"freedoms":["defer","drop-at-close"],"failure":"hung","verdict":"ok","recording":"","failed":4,"repeats":4,"repeat":""}`, string(text))
	assert.Equal(t, pair, r.Failures[1].Freedoms.Freedoms)
	assert.Equal(t, []int{6, 6, 2, 4}, []int{r.Runs, r.Perturbed, r.Taken["drop-at-close"], r.UnperturbedRuns})
}

func TestAFailureThatComesOnlySometimes(t *testing.T) {
	seen := map[hook.Freedoms]int{}
	r := found(t, func(_ int, run *Run) {
		if seen[run.Taken]++; run.Taken.Has(hook.ShortRead) && seen[run.Taken]%2 == 0 {
			run.Failure = "crashed"
		}
	})
	require.Len(t, r.Failures, 1)
	assert.Equal(t, hook.ShortRead.Set(), r.Failures[0].Freedoms.Freedoms)
	assert.Equal(t, 2, r.Failures[0].Failed)
	assert.False(t, r.Failures[0].Doubtful)
	assert.Equal(t, 12, r.UnperturbedRuns, "the fewest that put 2 of 4 beyond chance")
}

func TestAFailureThatNeverComesAgainIsDoubtful(t *testing.T) {
	r := found(t, func(n int, run *Run) {
		if n == 2 {
			run.Failure = "crashed"
		}
	})
	require.Len(t, r.Failures, 1)
	assert.True(t, r.Failures[0].Doubtful)
}

func TestAProgramThatFailsUnperturbed(t *testing.T) {
	for name, fails := range map[string]func(n int) bool{
		"always": func(int) bool { return true }, "now and then": func(n int) bool { return n%3 == 1 },
		"seldom": func(n int) bool { return n%7 == 1 },
	} {
		r := found(t, func(n int, run *Run) {
			if fails(n) {
				run.Failure = "crashed"
			}
		})
		assert.Empty(t, r.Failures, name)
		assert.True(t, r.Unperturbed.Bad(), name)
		assert.Zero(t, r.Unperturbed.Taken, name)
	}
}

func TestAViolationIsOursOnlyIfNoUnperturbedRunShowsIt(t *testing.T) {
	r := found(t, func(n int, run *Run) {
		if n > 0 {
			run.Broken = []refmodel.Rule{refmodel.RemoteData}
		}
		if run.Seed == 2 || run.Seed == 3 {
			run.Broken, run.Failure = append(run.Broken, refmodel.Once), "crashed"
		}
	})
	require.Len(t, r.ProviderFaults, 1)
	assert.Equal(t, []refmodel.Rule{refmodel.RemoteData}, r.ProviderFaults[0].Broken)
	require.Len(t, r.Illegal, 1)
	assert.Equal(t, []refmodel.Rule{refmodel.Once}, r.Illegal[0].Broken)
	assert.Empty(t, r.Failures, "an illegal run proves nothing of the program")
}

func TestRunsThatProveNothing(t *testing.T) {
	assert.Zero(t, found(t, func(_ int, run *Run) { run.Taken = 0 }).Perturbed)
	assert.NotNil(t, found(t, func(n int, run *Run) {
		if n == 3 {
			run.Verdict = linearizability.Unknown
		}
	}).Unjudged)
}

func TestAnInterruptKeepsWhatWasFound(t *testing.T) {
	stop := ErrInterrupted
	program := func(n int, run *Run) error {
		if run.Taken.Has(hook.Defer) {
			run.Failure = "hung"
		}
		if n == 6 {
			return stop
		}
		return nil
	}
	r, err := searchOf(program)
	require.NoError(t, err)
	assert.True(t, r.Interrupted)
	require.Len(t, r.Failures, 1)
	assert.True(t, r.Failures[0].Doubtful)

	stop = errors.New("the disk is full")
	_, err = searchOf(program)
	assert.ErrorIs(t, err, stop)
}

func TestChoose(t *testing.T) {
	for _, c := range []struct{ only, without, want []string }{
		{want: []string{"refuse", "reorder", "short-read", "defer", "drop-at-close", "late-put"}},
		{without: []string{"defer", "refuse"}, want: []string{"reorder", "short-read", "late-put"}},
		{only: []string{"scribble", "drop-at-close"}, want: []string{"defer", "drop-at-close", "scribble"}},
	} {
		got, err := Choose(c.only, c.without)
		require.NoError(t, err)
		assert.Equal(t, c.want, got.Names())
	}
	_, err := Choose([]string{"drop-at-close"}, []string{"defer"})
	require.ErrorContains(t, err, "no freedom is left")
	_, err = Choose(nil, []string{"rfuse"})
	require.ErrorContains(t, err, `"rfuse": want refuse, reorder`)
}

func TestTheDefaultSeedsHaveRareAndHeavyHabits(t *testing.T) {
	for f := range (Every &^ named(t, "drop-at-close", "no-progress")).All() {
		var percents []int
		for seed := uint64(1); seed <= 20; seed++ {
			habit := Habits(seed, Every)[f]
			require.Equal(t, habit, Habits(seed, f.Set())[f])
			require.Zero(t, Habits(seed, Every&^f.Set())[f])
			percents = append(percents, habit.Percent)
		}
		assert.Equal(t, []int{1, 90}, []int{slices.Min(percents), slices.Max(percents)}, f)
	}
}
