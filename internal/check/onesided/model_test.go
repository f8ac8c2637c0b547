package onesided_test

import (
	"context"
	"flag"
	"fmt"
	"github.com/ofispec/ofispec/internal/budget"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

var (
	histories  = flag.Uint64("histories", 120, "how many random histories each test against the model makes")
	firstSeed  = flag.Uint64("seed", 0, "the seed of the first")
	maxStates  = flag.Int("states", 400, "the largest closure of the model that is followed")
	patience   = flag.Duration("patience", time.Minute, "how long the whole checker may take on a legal history; 0 tries the monitor alone")
	showMissed = flag.Bool("missed", false, "log each fault that is missed")
)

func text(t testing.TB, h *history.History) string {
	var b strings.Builder
	require.NoError(t, history.Write(&b, h))
	return b.String()
}

func alarm(t testing.TB, seed uint64, h *history.History, b *contract.Breach) string {
	upTo := *h
	upTo.Calls = slices.DeleteFunc(slices.Clone(h.Calls), func(c history.Call) bool { return c.Start > b.Action.End })
	if !h.Timed {
		upTo.Calls = h.Calls[:b.Action.Line-1]
	}
	return fmt.Sprintf("seed %d: %v at line %d: %s\n%s", seed, b.Rule, b.Action.Line, b.Story, text(t, &upTo))
}

// stretched returns a history in which each call lasts for a while around its instant.
func stretched(h *history.History, r *rand.Rand) *history.History {
	timed, reach := *h, int64(2)<<r.IntN(6)
	timed.Timed, timed.Calls = true, slices.Clone(h.Calls)
	for i := range timed.Calls {
		c, instant := &timed.Calls[i], int64(100+4*i)
		if c.Start, c.End = instant, instant; c.Op != history.Open && c.Op != history.Connect && c.Op != history.Crash && r.IntN(3) > 0 {
			c.Start, c.End = max(instant-r.Int64N(reach), min(instant, 112)), instant+r.Int64N(reach)
		}
		if (c.Op == history.Put || c.Op == history.Atomic || c.Op == history.Store) && c.Result == ofi.OK && r.IntN(30) == 0 {
			c.Unreturned, c.End = true, 0
		}
	}
	return &timed
}

func TestNothingThatTheModelProducesIsAFault(t *testing.T) {
	var alarms []string
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		h, r := walk(seed, seed%4 == 0), rand.New(rand.NewPCG(seed, 2))
		for _, variant := range []*history.History{h, stretched(h, r), stretched(h, r)} {
			if variant.Validate() != nil {
				continue
			}
			if breaches, _ := watch(t, variant); len(breaches) > 0 {
				alarms = append(alarms, alarm(t, seed, variant, breaches[0]))
				break
			}
			if *patience == 0 {
				continue
			}
			ctx, cancel := context.WithTimeout(t.Context(), *patience)
			report := run(t, variant, check.Options{Budget: budget.Budget{Context: ctx}})
			if cancel(); report.Verdict() != check.OK {
				alarms = append(alarms, fmt.Sprintf("seed %d: %+v %s\n%s", seed, report.Findings, report.Stopped, text(t, variant)))
				break
			}
		}
	}
	slices.SortFunc(alarms, func(a, b string) int { return len(a) - len(b) })
	for _, shortest := range alarms[:min(len(alarms), 3)] {
		t.Errorf("one of %d legal histories that are not ok, %s", len(alarms), shortest)
	}
}

// firstImpossible returns the index of the first call that no run of the model gives, or else their number, and whether it could tell.
func firstImpossible(h *history.History) (index int, decided bool) {
	profile, _ := refmodel.ProfileOf(h.Profile, h.Version)
	states := []refmodel.State{refmodel.Initial(profile)}
	for i := range h.Calls {
		var reached, next []refmodel.State
		seen := map[string]bool{}
		add := func(s refmodel.State) {
			if key := string(s.AppendKey(nil)); !seen[key] {
				seen[key], reached = true, append(reached, s)
			}
		}
		for _, s := range states {
			add(s)
		}
		for j := 0; j < len(reached); j++ { //nolint:intrange // it grows
			if len(reached) > *maxStates {
				return 0, false
			}
			for _, step := range reached[j].Steps() {
				add(reached[j].Take(step))
			}
			after, _ := reached[j].Apply(&h.Calls[i])
			next = append(next, after...)
		}
		if states = next; len(states) == 0 {
			return i, true
		}
	}
	return len(h.Calls), true
}

// corrupt changes one thing that a call has seen, mostly to something that is near at hand, and returns that call's index or -1.
func corrupt(h *history.History, r *rand.Rand) int {
	bytes := func(c *history.Content) bool {
		if c == nil || len(c.Bytes) == 0 {
			return false
		}
		old, value := slices.Clone(c.Bytes), byte(r.IntN(7))
		if c.Bytes = slices.Clone(old); len(old) <= 2 && r.IntN(2) == 0 {
			c.Bytes[len(old)-1] = value
		}
		c.Bytes[0] = value
		return !slices.Equal(old, c.Bytes)
	}
	number := func(n *ofi.Optional[uint64]) bool {
		n.Value += []uint64{1, 1<<64 - 1}[min(n.Value, r.Uint64N(2))]
		return n.Present
	}
	for range 50 {
		i := r.IntN(len(h.Calls))
		c, changed := h.Calls[i], false
		if c.OneSided != nil {
			c.OneSided = new(*c.OneSided)
		}
		switch c.Entries = slices.Clone(c.Entries); {
		case c.Op == history.Look:
			changed = bytes(&c.OneSided.Content)
		case c.Op == history.Count && r.IntN(4) == 0:
			changed = number(&c.OneSided.Errors)
		case c.Op == history.Count:
			changed = number(&c.OneSided.Value)
		case c.Op == history.CountWait:
			c.Result = []ofi.Errno{ofi.OK, ofi.ErrTimeout, ofi.ErrIO}[r.IntN(3)]
			changed = c.Result != h.Calls[i].Result
		case len(c.Entries) > 0 && c.Entries[0].Content != nil:
			c.Entries[0].Content = new(*c.Entries[0].Content)
			changed = bytes(c.Entries[0].Content)
		case len(c.Entries) > 0:
			changed = number(&c.Entries[0].Old)
		}
		if changed {
			h.Calls[i] = c
			return i
		}
	}
	return -1
}

func TestMostThatTheModelCannotProduceIsFound(t *testing.T) {
	var faults, found, onTime, legal, undecided int
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		h := walk(seed, true)
		if corrupt(h, rand.New(rand.NewPCG(seed, 3))) < 0 {
			continue
		}
		impossible, decided := firstImpossible(h)
		if !decided {
			undecided++
			continue
		}
		breaches, _ := watch(t, h)
		if len(breaches) > 0 && breaches[0].Action.Line < impossible+2 {
			t.Error(alarm(t, seed, h, breaches[0]))
		}
		switch {
		case impossible == len(h.Calls):
			legal++
			continue
		case len(breaches) > 0:
			if found++; breaches[0].Action.Line == impossible+2 {
				onTime++
			}
		case *showMissed:
			h.Calls = h.Calls[:impossible+1]
			t.Logf("seed %d is missed:\n%s", seed, text(t, h))
		}
		faults++
	}
	t.Logf("%d of %d faults found, %d at the first impossible line; %d histories still legal, %d too wide for the model", found, faults, onTime, legal, undecided)
	require.Greater(t, float64(found), 0.9*float64(faults))
}
