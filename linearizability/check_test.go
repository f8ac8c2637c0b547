package linearizability_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// samples returns the model-labelled histories. The folder is the verdict, and
// a name's part before "--" is the rule broken.
func samples(tb testing.TB) []string {
	var paths []string
	for _, verdict := range []string{"ok", "violation", "misuse"} {
		found, err := filepath.Glob(filepath.Join("testdata", verdict, "*.jsonl"))
		require.NoError(tb, err)
		require.NotEmpty(tb, found)
		paths = append(paths, found...)
	}
	return paths
}

func parseText(t *testing.T, text string) *history.History {
	t.Helper()
	h, _, err := history.Parse(strings.NewReader(text))
	require.NoError(t, err)
	return h
}

func TestSamples(t *testing.T) {
	for _, path := range samples(t) {
		t.Run(path, func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			h := parseText(t, string(text))
			result := check(t, h, linearizability.Options{})
			require.Equal(t, filepath.Base(filepath.Dir(path)), result.Verdict.String(), "%+v", result)
			require.Empty(t, result.Reason, "the check must go on to the end")

			name, _, broken := strings.Cut(filepath.Base(path), "--")
			if !broken {
				require.Empty(t, result.Findings)
				return
			}
			require.Len(t, result.Findings, 1, "one departure is one finding")
			finding := result.Findings[0]
			require.Equal(t, name, finding.Rule.String())
			require.Contains(t, finding.Lines, finding.Line)
			require.NotContains(t, finding.Message, "%!")

			waived := check(t, h, linearizability.Options{Waive: []refmodel.Rule{finding.Rule}})
			finding.Waived = true
			require.Equal(t, linearizability.OK, waived.Verdict)
			require.Equal(t, []linearizability.Finding{finding}, waived.Findings)
		})
	}
}

func load(t *testing.T, path string) *history.History {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return parseText(t, string(text))
}

func rulesOf(result linearizability.Result) (rules []string) {
	for _, f := range result.Findings {
		rules = append(rules, f.Rule.String())
	}
	return rules
}

// A file A--B breaks both rules with one entry.
func TestAWaiverHidesNoOtherRule(t *testing.T) {
	paths, err := filepath.Glob("testdata/waived/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		names := strings.Split(strings.TrimSuffix(filepath.Base(path), ".jsonl"), "--")
		for _, name := range names {
			rule, err := refmodel.ParseRule(name)
			require.NoError(t, err)
			result := check(t, load(t, path), linearizability.Options{Waive: []refmodel.Rule{rule}})
			require.Equal(t, linearizability.Violation, result.Verdict, path)
			require.ElementsMatch(t, names, rulesOf(result), path)
		}
	}
}

func TestRecordingsOfRealPrograms(t *testing.T) {
	for name, rule := range map[string]refmodel.Rule{
		"hang--shm-1.17.jsonl": refmodel.Returns, "match-order--mpich-on-shm-2.6.jsonl.gz": refmodel.MatchOrder,
	} {
		result := check(t, load(t, "testdata/recorded/"+name), linearizability.Options{})
		require.Equal(t, linearizability.Violation, result.Verdict)
		require.Equal(t, rule, result.Findings[0].Rule)
		require.Empty(t, result.Reason)
	}
}

func TestCloseDrainsSpeaksOfNoIdleThatIsNotThere(t *testing.T) {
	result := check(t, parseText(t, `{"op":"open","ep":"A"}
{"op":"close","ep":"A","result":"timeout"}`), linearizability.Options{})
	require.Equal(t, []string{"close-drains"}, rulesOf(result))
	require.NotContains(t, result.Findings[0].Message, "idle")
}

const threeDepartures = `{"ofispec":1,"profile":"libfabric"}
{"op":"open","ep":"A"}
{"op":"open","ep":"B"}
{"op":"recv","ep":"B","ctx":7,"len":4}
{"op":"recv","ep":"B","ctx":8,"len":4}
{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1}
{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"msg":2}
{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"err":"truncated"}]}
{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":8,"err":"truncated"}]}
{"op":"read","ep":"A","entries":[{"kind":"send","ctx":1}]}
{"op":"idle"}
`

func TestOneDepartureDoesNotHideTheNext(t *testing.T) {
	type brief struct {
		rule   refmodel.Rule
		line   int
		waived bool
	}
	result := check(t, parseText(t, threeDepartures), linearizability.Options{Waive: []refmodel.Rule{refmodel.ErrorDetails}})
	var got []brief
	for _, f := range result.Findings {
		got = append(got, brief{f.Rule, f.Line, f.Waived})
	}
	require.Equal(t, []brief{{refmodel.ErrorDetails, 8, true}, {refmodel.ErrorDetails, 9, true}, {refmodel.Completes, 11, false}}, got)
	require.Equal(t, linearizability.Violation, result.Verdict)
}

// A quiet send's buffer may have been copied when it was touched. Only the
// corrupt bytes show that it was not, and so make the touch a misuse.
func TestMisuseOnlyIfEveryExplanationHasIt(t *testing.T) {
	const text = `{"ofispec":1,"profile":"libfabric"}
{"op":"open","ep":"A"}
{"op":"open","ep":"B"}
{"op":"recv","ep":"B","ctx":7,"len":8}
{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1,"quiet":true}
{"op":"touch","ep":"A","ctx":1}
{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"len":8,"corrupt":false}]}
`
	require.Equal(t, linearizability.OK, check(t, parseText(t, text), linearizability.Options{}).Verdict)
	result := check(t, parseText(t, strings.Replace(text, "false", "true", 1)), linearizability.Options{})
	require.Equal(t, linearizability.Misuse, result.Verdict)
	require.Equal(t, 6, result.Findings[0].Line)
}

func TestBadInputIsAnErrorAndNoVerdict(t *testing.T) {
	_, err := linearizability.Check(t.Context(), &history.History{Calls: []history.Call{{Op: history.Read, Endpoint: "A"}}},
		linearizability.Options{})
	require.ErrorContains(t, err, "open")
	_, err = linearizability.Check(t.Context(), parseText(t, threeDepartures), linearizability.Options{Profile: "lax"})
	require.ErrorContains(t, err, `unknown profile "lax"`)
}

func TestResultSurvivesJSON(t *testing.T) {
	result := check(t, parseText(t, threeDepartures), linearizability.Options{})
	text, err := json.Marshal(result)
	require.NoError(t, err)
	require.Contains(t, string(text), `{"rule":"error-details","blame":"provider","line":8,"lines":[4,6,8],"message":"line 8: B read`)
	var back linearizability.Result
	require.NoError(t, json.Unmarshal(text, &back))
	require.Equal(t, result, back)
}

func FuzzCheck(f *testing.F) {
	for _, path := range samples(f) {
		text, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		h, _, err := history.Parse(bytes.NewReader(text))
		if err != nil {
			return
		}
		for _, profile := range []history.ProfileName{history.Strict, history.Libfabric} {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			result, err := linearizability.Check(ctx, h, linearizability.Options{Profile: profile})
			cancel()
			require.NoError(t, err)
			require.Equal(t, result.Verdict == linearizability.OK, len(result.Findings) == 0 && result.Reason == "")
			for _, finding := range result.Findings {
				require.NotContains(t, finding.Message, "%!d(")
				require.NotContains(t, finding.Message, "\x1b")
			}
		}
	})
}

// Two contexts are swapped in this generated history. Up to the first of their
// entries it is legal, but only by an order that the quick search cannot find.
func TestRefutesBeyondAFarFetchedPrefix(t *testing.T) {
	result := check(t, load(t, "testdata/far-fetched.jsonl.gz"), linearizability.Options{})
	require.Equal(t, linearizability.Violation, result.Verdict)
	require.Equal(t, refmodel.MatchOrder, result.Findings[0].Rule)
}
