package sim_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

var seeds = flag.Uint64("seeds", 1000, "how many random histories to check in each profile")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func inBothProfiles(t *testing.T, test func(*testing.T, history.ProfileName)) {
	for _, name := range []history.ProfileName{history.Strict, history.Libfabric} {
		t.Run(string(name), func(t *testing.T) { test(t, name) })
	}
}

func text(h *history.History) string {
	var b strings.Builder
	if err := history.Write(&b, h); err != nil {
		return err.Error()
	}
	return b.String()
}

// requireLegal allows for one misuse: chaos ends connections whenever it likes.
func requireLegal(t *testing.T, h *history.History, label string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := linearizability.Check(ctx, h, linearizability.Options{Waive: []refmodel.Rule{refmodel.PendingSends}})
	if err != nil || result.Verdict != linearizability.OK {
		t.Fatalf("%s: %v %+v\n%s", label, err, result, text(h))
	}
}

func olderPages() refmodel.Profile {
	profile, _ := refmodel.ProfileOf(history.Libfabric, "1.17")
	return profile
}

func TestHistoriesOfAnOlderReleasePassTheChecker(t *testing.T) {
	for seed := range *seeds {
		requireLegal(t, &history.History{Profile: history.Libfabric, Version: "1.17", Calls: chaosCalls(olderPages(), seed)}, fmt.Sprint("seed ", seed))
	}
}

func TestHistoriesPassTheChecker(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
		for seed := range *seeds {
			requireLegal(t, runChaos(name, seed), fmt.Sprint("seed ", seed))
		}
	})
}

// A recorder that sees less cannot turn a legal run into an illegal one.
func TestVagueHistoriesPassTheChecker(t *testing.T) {
	for blurName, blur := range map[string]func(*history.History, *rand.Rand){"no ids": dropIDs, "overlapping": overlapCalls} {
		t.Run(blurName, func(t *testing.T) {
			inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
				for seed := range *seeds / 4 {
					h := runChaos(name, seed)
					blur(h, rand.New(rand.NewPCG(seed, 2)))
					requireLegal(t, h, fmt.Sprint("seed ", seed))
				}
			})
		})
	}
}

func dropIDs(h *history.History, _ *rand.Rand) {
	for _, call := range h.Calls {
		for i := range call.Entries {
			call.Entries[i].Msg = 0
		}
	}
}

// overlapCalls stretches each call over its neighbours, except those that others must follow.
func overlapCalls(h *history.History, random *rand.Rand) {
	const afterSetUp = 25 // the first three calls open and connect
	h.Timed = true
	for i := range h.Calls {
		call := &h.Calls[i]
		call.Start, call.End = int64(10*i), int64(10*i)
		if !slices.Contains([]history.Op{history.Open, history.Connect, history.Idle}, call.Op) {
			call.Start = min(call.Start, max(call.Start-random.Int64N(20), afterSetUp))
			call.End += random.Int64N(20)
		}
	}
}

func mixedProfile(seed uint64) refmodel.Profile {
	profile, random := refmodel.Strict(), rand.New(rand.NewPCG(seed, 3))
	for _, field := range reflect.ValueOf(&profile).Elem().Fields() {
		if field.Kind() == reflect.Bool {
			field.SetBool(random.IntN(2) == 0)
		}
	}
	return profile
}

// The checker knows only the two named profiles, so the oracle judges the mixtures.
func TestAnyMixOfSwitchesIsKept(t *testing.T) {
	for seed := range *seeds / 2 {
		profile := mixedProfile(seed)
		calls, oracle := chaosCalls(profile, seed), refmodel.NewOracle(profile)
		for _, call := range calls {
			err := oracle.Observe(call)
			if errors.Is(err, refmodel.ErrAmbiguous) {
				break
			}
			if breach, ok := errors.AsType[*refmodel.Breach](err); ok && breach.Rule != refmodel.PendingSends {
				t.Fatalf("seed %d, line %d: %v\n%+v\n%s", seed, call.Line, err, profile, text(&history.History{Calls: calls}))
			}
		}
	}
}

// A choice that drops out of the pools may break no rule, and be a freedom lost.
func TestNoChoiceIsOverlooked(t *testing.T) {
	for seed := range *seeds {
		for _, profile := range []refmodel.Profile{refmodel.Strict(), refmodel.Libfabric(), olderPages(), mixedProfile(seed)} {
			provider := sim.New(profile, seed)
			chaosOn(provider, seed, func() { require.NoError(t, provider.Overlooked(), "seed %d in %+v", seed, profile) })
		}
	}
}

func TestASeedRepeatsExactly(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
		for seed := range uint64(200) {
			require.Equal(t, text(runChaos(name, seed)), text(runChaos(name, seed)), "seed %d", seed)
		}
		assert.NotEqual(t, text(runChaos(name, 1)), text(runChaos(name, 2)))
	})
}

func BenchmarkChaos(b *testing.B) {
	for seed := uint64(0); b.Loop(); seed++ {
		runChaos(history.Strict, seed)
	}
}
