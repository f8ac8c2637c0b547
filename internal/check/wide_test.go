package check_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

var wideHistories = flag.Int("wide", 150, "how many wide legal histories to try to refute")

// TestNothingRefutesAWideLegalHistory needs no naive search, so its calls can overlap far more, and be many more.
func TestNothingRefutesAWideLegalHistory(t *testing.T) {
	decided := 0
	for seed := *firstSeed; seed < *firstSeed+uint64(*wideHistories); seed++ {
		r := rand.New(rand.NewPCG(seed, 1))
		h, profile := randomHistory(r, wide)
		blurHistory(r, h, wide)
		tp, err := tape.Of(h)
		if err != nil {
			continue // a call that was made slow may now begin before its endpoint is connected
		}
		got, _ := check.RunUntil(tp, check.Options{Profile: contract.Profile(profile), Window: pick(r, 0, 2)}, r.IntN(100_000))
		line := 0
		if v := got.Verdict(); v == check.OK || v == check.Misuse {
			decided, line = decided+1, check.RefutedLine(tp, contract.Profile(profile), v, r)
		}
		if got.Verdict() == check.Violation || line != 0 {
			var text strings.Builder
			require.NoError(t, history.Write(&text, h))
			t.Fatalf("seed %d, gap %d: refuted at line %d, or %+v\n%s", seed, profile.MaxGap, line, got.Findings, &text)
		}
	}
	require.Greater(t, decided, *wideHistories/3)
}

func load(t *testing.T, file string) (*history.History, contract.Profile) {
	f, err := os.Open(file)
	require.NoError(t, err)
	defer f.Close()
	h, _, err := history.Parse(f)
	require.NoError(t, err)
	profile, err := refmodel.ProfileOf(h.Profile, h.Version)
	require.NoError(t, err)
	return h, contract.Profile(profile)
}

func TestNothingRefutesTheHistoriesThatOnlyLookLikeViolations(t *testing.T) {
	for folder, want := range map[string]check.Verdict{"legal": check.OK, "misuse": check.Misuse} {
		eachTape(t, "testdata/"+folder+"/*.jsonl", func(file string, tp *tape.Tape, profile contract.Profile) {
			got, _ := check.RunUntil(tp, check.Options{Profile: profile}, math.MaxInt)
			assert.Equal(t, want, got.Verdict(), file)
			for seed := range uint64(100) {
				if !assert.Zero(t, check.RefutedLine(tp, profile, want, rand.New(rand.NewPCG(seed, 0))), file) {
					break
				}
			}
		})
	}
}

// Any quiet transfer can take any error, and to try each in turn takes for ever.
func TestErrorsAmongQuietTransfersNeedLittleSearch(t *testing.T) {
	eachTape(t, "testdata/errors/*.jsonl", func(file string, tp *tape.Tape, profile contract.Profile) {
		got, _ := check.RunUntil(tp, check.Options{Profile: profile}, 100_000)
		assert.Equal(t, check.OK, got.Verdict(), file)
	})
}

// The search decides some things late, and so can blame another rule than the replay would. The replay has to go along.
func TestAWaivedFindingReplays(t *testing.T) {
	for name, rule := range map[string]contract.Rule{"early-release": contract.Release, "barred-success": contract.AccessError} {
		eachTape(t, "testdata/"+name+".jsonl", func(_ string, tp *tape.Tape, profile contract.Profile) {
			got, _ := check.RunUntil(tp, check.Options{Profile: profile, Waive: 1 << rule}, math.MaxInt)
			require.Equal(t, check.OK, got.Verdict(), "%+v", got)
			require.Len(t, got.Findings, 1)
		})
	}
}

// A search that the limit has cut short finds no run, just as one that proves there is none.
func TestNothingIsFoundOnceTheLimitIsReached(t *testing.T) {
	eachTape(t, "../../docs/rules/*.illegal.jsonl", func(file string, tp *tape.Tape, profile contract.Profile) {
		for asks := range 200 {
			require.Zero(t, check.FoundAfter(tp, profile, asks), "%s, stopped after %d asks", file, asks)
		}
	})
}

func TestASlowCallIsNotHeldUpByUnrelatedTraffic(t *testing.T) {
	const rounds = 5000
	for level, want := range map[ofi.Level]check.Verdict{ofi.LevelTransmit: check.OK, ofi.LevelCommit: check.Violation} {
		h := &history.History{Timed: true}
		add := func(start, end int64, c history.Call) {
			c.Start, c.End = start, end
			h.Calls = append(h.Calls, c)
		}
		for _, name := range []ofi.Addr{"A", "B", "X", "Y"} {
			add(0, 0, history.Call{Op: history.Open, Endpoint: name})
		}
		const end = 10 + 4*rounds
		add(1, 1, history.Call{Op: history.Send, Endpoint: "A", Peer: "B", Context: 1, Len: 1, Level: level})
		add(2, end/2, history.Call{Op: history.Close, Endpoint: "B"})
		add(end/4, end, history.Call{Op: history.Recv, Endpoint: "B", Context: 1, Len: 1})
		add(3, end, history.Call{Op: history.Read, Endpoint: "A", Entries: []history.Entry{{Entry: ofi.Entry{Context: 1}}}})
		for now := int64(4); now < 4*rounds; now += 4 {
			add(now, now, history.Call{Op: history.Recv, Endpoint: "Y", Context: 1})
			add(now+1, now+1, history.Call{Op: history.Send, Endpoint: "X", Peer: "Y", Inject: true, Quiet: true})
			add(now+2, now+2, history.Call{Op: history.Read, Endpoint: "Y", Entries: []history.Entry{{Entry: ofi.Entry{Kind: ofi.EntryRecv, Context: 1, Source: "X"}}}})
		}
		tp, err := tape.Of(h)
		require.NoError(t, err)
		got, _ := check.RunUntil(tp, check.Options{Profile: contract.Profile(refmodel.Strict())}, 5_000_000)
		require.Equal(t, want, got.Verdict(), "%+v", got)
	}
}

func eachTape(t *testing.T, pattern string, use func(string, *tape.Tape, contract.Profile)) {
	t.Helper()
	files, _ := filepath.Glob(pattern)
	require.NotEmpty(t, files)
	for _, file := range files {
		h, profile := load(t, file)
		tp, err := tape.Of(h)
		require.NoError(t, err)
		use(file, tp, profile)
	}
}
