package conform

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/faults"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// simulator returns the libfabric simulator with the named faults.
func simulator(t *testing.T, names ...string) *scenario.Target {
	all := faults.All()
	target, err := selftest.WrappedSimulator(history.Libfabric, func(p ofi.Provider) ofi.Provider {
		for _, name := range names {
			p = all[slices.IndexFunc(all, func(f faults.Fault) bool { return f.Name == name })].Wrap(p)
		}
		return p
	})
	require.NoError(t, err)
	return target
}

func mustRun(t *testing.T, target *scenario.Target, opts Options) *Report {
	opts.Out, opts.Jobs = filepath.Join(t.TempDir(), "it's here"), 2
	report, err := Run(t.Context(), target, opts)
	require.NoError(t, err)
	require.NoError(t, report.WriteText(t.Output()))
	return report
}

func (r *Report) row(rule string) Row {
	return r.Rules[slices.IndexFunc(r.Rules, func(row Row) bool { return row.Rule == rule })]
}

func TestCorrectProviderHasNoFindings(t *testing.T) {
	report := mustRun(t, simulator(t), Options{Runs: 20})
	require.Empty(t, report.Findings)
	require.Equal(t, linearizability.OK, report.Verdict)
	require.Equal(t, report.Scenarios.Planned, report.Scenarios.Passed+report.Scenarios.Empty)
	require.Equal(t, Held, report.row("slices").Status)
	require.Positive(t, report.spent["slices"])
	for _, rule := range []string{"remote-data", "region-guard", "count"} {
		require.Equal(t, NotTested, report.row(rule).Status, "this worker declares only messages")
	}
}

func TestFindingIsShrunkSavedAndReplayed(t *testing.T) {
	faulty := simulator(t, "zeroes-truncated-lengths")
	command := []string{"ofispec", "conform", "--worker", "w --provider 'a;b'"}
	report := mustRun(t, faulty, Options{Command: command})
	require.Equal(t, linearizability.Violation, report.Verdict)
	require.Equal(t, Broken, report.row("error-details").Status)
	require.Len(t, report.Findings, 1, "many scenarios show the one fault")
	require.Greater(t, report.Scenarios.Failed, 20)
	finding := report.Findings[0]
	require.Equal(t, []Trait{TraitTruncation}, finding.When)
	require.LessOrEqual(t, finding.Calls, 6)

	file, err := os.Open(finding.File)
	require.NoError(t, err)
	defer file.Close()
	saved, _, err := history.Parse(file)
	require.NoError(t, err)
	result, err := linearizability.Check(t.Context(), saved, linearizability.Options{})
	require.NoError(t, err)
	require.Equal(t, finding.Lines, result.Findings[0].Lines)

	words, err := shellquote.Split(finding.Replay)
	require.NoError(t, err)
	require.Equal(t, append(command, "--replay", finding.File), words)

	replayed, err := Replay(t.Context(), faulty, finding.File, Options{Out: filepath.Dir(finding.File)})
	require.NoError(t, err)
	require.Equal(t, "error-details", replayed.Findings[0].Rule)
	require.NotEqual(t, finding.File, replayed.Findings[0].File)

	fixed, err := Replay(t.Context(), simulator(t), finding.File, Options{})
	require.NoError(t, err)
	require.Equal(t, linearizability.OK, fixed.Verdict)
}

func TestWaiversLetOnlyNewFindingsFail(t *testing.T) {
	data, err := os.ReadFile("testdata/waivers-v1.json")
	require.NoError(t, err)
	waivers, err := ParseWaivers(data)
	require.NoError(t, err)

	known := mustRun(t, simulator(t, "zeroes-truncated-lengths"), Options{Waivers: waivers})
	require.Equal(t, linearizability.OK, known.Verdict)
	require.Equal(t, Waived, known.row("error-details").Status)
	require.Equal(t, waivers[1:], known.UnusedWaivers)

	waivers[0].When = []Trait{TraitKill}
	narrow := mustRun(t, simulator(t, "zeroes-truncated-lengths"), Options{Waivers: waivers})
	require.Equal(t, linearizability.Violation, narrow.Verdict)
}

func TestWaiverByIDHidesNoOtherFinding(t *testing.T) {
	data, err := os.ReadFile("testdata/waivers-v2.json")
	require.NoError(t, err)
	waivers, err := ParseWaivers(data)
	require.NoError(t, err)

	// Other scenarios, with other lengths, come to the same id.
	for _, opts := range []Options{{Shard: Shard{1, 4}}, {Shard: Shard{2, 4}, Seed: 500, Runs: 8}} {
		opts.Waivers = waivers
		report := mustRun(t, simulator(t, "zeroes-truncated-lengths"), opts)
		require.Equal(t, linearizability.OK, report.Verdict)
		require.Equal(t, waivers[1:], report.UnusedWaivers)
	}

	ids := map[string]bool{}
	for _, s := range []signature{
		{wording: wordingOf("line 5: A got 1 byte from B (line 2)")},
		{wording: wordingOf("line 15: B got 4096 bytes from A")},
		{wording: wordingOf("line 5: A lost 1 byte from B")},
		{wording: wordingOf("line 5: A lost 1 byte from B"), traits: []Trait{TraitKill}},
	} {
		ids[s.id()] = true
	}
	require.Len(t, ids, 3, "only the first two are one fault")
	require.False(t, waivers[0].covers(&Finding{Rule: "error-details", ID: "error-details-0123abcd"}))
}

func TestBadWaiversAreRefused(t *testing.T) {
	file := func(waiver string) string { return `{"ofispec_waivers":1,"waivers":[` + waiver + `]}` }
	byID := func(waiver string) string { return `{"ofispec_waivers":2,"waivers":[` + waiver + `]}` }
	for input, cause := range map[string]string{
		file(`{"id":"once-0123abcd","reason":"r"}`):               `needs "ofispec_waivers": 2`,
		byID(`{"id":"once","reason":"r"}`):                        "no finding's id",
		byID(`{"id":"onse-0123abcd","reason":"r"}`):               `"onse"`,
		byID(`{"id":"once-0123abcd"}`):                            "no reason",
		byID(`{"id":"once-0123abcd","rule":"once","reason":"r"}`): "goes with neither",
		``:                                   "not a waiver file",
		`{"waivers":[]}`:                     "must be 1",
		`{"ofispec_waivers":3,"new":true}`:   "must be 1",
		file(`{"rule":"onse","reason":"r"}`): `waiver 1: "onse"`,
		file(`{"rule":"once"}`):              "no reason",
		file(`{"rule":"once","reason":"r","when":["rain"]}`): `"rain" is none of the traits`,
		file(`{"rule":"once","reason":"r","wen":["kill"]}`):  `unknown field "wen"`,
	} {
		_, err := ParseWaivers([]byte(input))
		require.ErrorContains(t, err, cause, input)
	}
}

func TestShardsPartitionTheRun(t *testing.T) {
	hello := worker.Hello{Profile: history.Strict, Features: []worker.Feature{worker.FeatureRDM}}
	names := func(shard Shard) (names []string) {
		p := newPlan(hello, Options{Seed: 7, Runs: 10, Shard: shard})
		for i := range p.len() {
			names = append(names, p.at(i).Name)
		}
		return names
	}
	require.ElementsMatch(t, names(Shard{}), slices.Concat(names(Shard{1, 3}), names(Shard{2, 3}), names(Shard{3, 3})))
	require.Subset(t, names(Shard{}), []string{"random/7", "random/16"})

	var shard Shard
	require.NoError(t, shard.UnmarshalText([]byte("2/8")))
	require.Equal(t, Shard{2, 8}, shard)
	for _, bad := range []string{"", "2", "0/8", "9/8", "2/8x", "-1/-1"} {
		require.Error(t, shard.UnmarshalText([]byte(bad)), bad)
	}
}

func TestInterruptedRunIsNoPass(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := Run(ctx, simulator(t), Options{Progress: func(p Progress) {
		if p.Tried == 3 {
			cancel()
		}
	}})
	require.NoError(t, err)
	require.Equal(t, linearizability.Unknown, report.Verdict)
	require.Less(t, report.Scenarios.Passed, report.Scenarios.Planned)
}

func TestInterruptOutranksFindings(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := Options{Shard: Shard{1, 4}, Out: t.TempDir(), Progress: func(p Progress) {
		if p.Findings > 0 {
			cancel()
		}
	}}
	report, err := Run(ctx, simulator(t, "zeroes-truncated-lengths"), opts)
	require.NoError(t, err)
	require.Equal(t, linearizability.Unknown, report.Verdict)
	require.FileExists(t, report.Findings[0].File)
}

func TestReportFormats(t *testing.T) {
	const hostile = "<b>\x1b[2J\x7f\u009b\u202e"
	report := &Report{
		Provider: hostile, Profile: history.Libfabric, Verdict: linearizability.Violation,
		Reason: hostile, took: 3 * time.Second, spent: map[string]time.Duration{"once": 1500 * time.Millisecond},
		Rules: []Row{
			{"once", Held, 3, true, ""}, {"peek", NotTested, 0, true, ""}, {"release", Broken, 0, true, Implied}, {"hang", Waived, 0, false, ""},
		},
		Findings: []*Finding{
			{Rule: "release", Blame: refmodel.BlameProvider, When: []Trait{TraitMulti, TraitCancel}, ID: "release-0123abcd", Standing: Implied},
			{Rule: "hang", Waived: true, WaiverReason: hostile, Stderr: hostile},
		},
		Hazards: []*Finding{{Rule: "error-first", Standing: Hazard, Message: hostile}},
	}
	var text, junit bytes.Buffer
	require.NoError(t, report.WriteText(&text))
	require.NoError(t, report.WriteJUnit(&junit))
	for _, output := range []string{text.String(), junit.String()} {
		require.NotRegexp(t, "[\x1b\x7f\u009b\u202e\ufffd]", output)
		for _, part := range []string{"release, with multi and cancel", "release-0123abcd", "an implied promise", "note: error-first", "a legal hazard"} {
			require.Contains(t, output, part)
		}
	}

	var parsed struct {
		Suite junitSuite `xml:"testsuite"`
	}
	require.NoError(t, xml.Unmarshal(junit.Bytes(), &parsed))
	require.Equal(t, []int{5, 1, 2}, []int{parsed.Suite.Tests, parsed.Suite.Failures, parsed.Suite.Skipped})
	require.NotNil(t, parsed.Suite.Cases[1].Skipped, "not tested is not passed")
	require.Equal(t, []string{"3.000", "1.500"}, []string{parsed.Suite.Time, parsed.Suite.Cases[0].Time})
	require.Equal(t, Implied, parsed.Suite.Cases[2].Failure.Type)

	object, err := json.Marshal(report)
	require.NoError(t, err)
	require.Contains(t, string(object), `"verdict":"violation","reason"`)
	require.Contains(t, string(object), `"findings":[{"rule":"release","blame":"provider"`)
}
