package trace_test

import (
	"io/fs"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/specs/tlc/tlctest"
	"github.com/ofispec/ofispec/internal/specs/tlc/trace"
)

func TestNeedsNoRefmodel(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(deps), "ofispec/history")
	require.NotContains(t, string(deps), "ofispec/refmodel")
	require.NotContains(t, string(deps), "ofispec/internal/contract")
}

func TestEveryRuleIsMarkedInTheSpec(t *testing.T) {
	names, err := fs.Glob(specs, "Contract*.tla")
	require.NoError(t, err)
	var text []byte
	for _, name := range names {
		module, err := fs.ReadFile(specs, name)
		require.NoError(t, err)
		text = append(text, module...)
	}
	for rule := range (contract.AllRules &^ contract.OneSidedRules).All() {
		mark := regexp.MustCompile(`[(\\]\* ([a-z-]+, )*` + rule.String() + `[,:]`)
		assert.True(t, mark.Match(text), "no comment in Contract*.tla starts with %v", rule)
	}
}

func TestAOneSidedHistoryIsRefused(t *testing.T) {
	for line, want := range map[string]error{
		`{"op":"send","ep":"A","to":"A","len":8}`:                                      nil,
		`{"op":"send","ep":"A","to":"A","len":8,"fence":true}`:                         trace.ErrOneSided,
		`{"op":"put","ep":"A","to":"A","key":1,"addr":0,"len":8}`:                      trace.ErrOneSided,
		`{"op":"register","ep":"A","mr":"m","key":1,"len":8,"access":["remote_read"]}`: trace.ErrOneSided,
		`{"op":"count","ep":"A","counter":"c","value":0}`:                              trace.ErrOneSided,
		`{"op":"read","ep":"A","entries":[{"kind":"notice","data":1}]}`:                trace.ErrOneSided,
		`{"op":"read","ep":"A","entries":[{"kind":"send","err":"denied"}]}`:            trace.ErrOneSided,
	} {
		h, _, err := history.Parse(strings.NewReader(`{"ofispec":2}` + "\n" + `{"op":"open","ep":"A"}` + "\n" + line))
		require.NoError(t, err, line)
		assert.Equal(t, want, trace.Admit(h), line)
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	const opens = `{"op":"open","ep":"A"}
		{"op":"open","ep":"B"}
		`
	const canceledThenFinished = `{"op":"open","ep":"A","type":"msg"}
		{"op":"open","ep":"B","type":"msg"}
		{"op":"connect","ep":"A","to":"B"}
		{"op":"send","ep":"A","ctx":1,"len":8}
		{"op":"cancel","ep":"A","ctx":1}
		{"op":"finish","ep":"A"}
		`
	const (
		end      = `{"op":"events","ep":"B","events":[{"kind":"end"}]}` + "\n"
		recv     = `{"op":"recv","ep":"B","len":8}` + "\n"
		received = `{"op":"read","ep":"B","entries":[{"kind":"recv","src":"A","len":8}]}` + "\n"
		succeeds = `{"op":"read","ep":"A","entries":[{"kind":"send","ctx":1}]}` + "\n"
		fails    = `{"op":"read","ep":"A","entries":[{"kind":"send","ctx":1,"err":"canceled"}]}` + "\n"
	)
	explained := trace.Verdict{Outcome: trace.Explained}
	unmatched := func(line int) trace.Verdict { return trace.Verdict{Outcome: trace.Unmatched, Line: line} }
	cases := []struct {
		name, text string
		want       trace.Verdict
	}{
		{"contexts that differ in the top bit", opens + `{"op":"send","ep":"A","to":"B","ctx":"0x8000000000000001","len":8}
			{"op":"read","ep":"A","entries":[{"kind":"send","ctx":1}]}`, unmatched(4)},
		{"tags that differ in the top bit", opens + `{"op":"send","ep":"A","to":"B","tag":"0x8000000000000001","len":8}
			{"op":"peek","ep":"B","tag":1,"ignore":"0x8000000000000000","found":{"src":"A","len":8}}
			{"op":"peek","ep":"B","tag":1,"found":{"src":"A","len":8}}`, unmatched(5)},
		{"lengths that differ beyond 32 bits", opens + `{"op":"recv","ep":"B","len":4294967304}
			{"op":"send","ep":"A","to":"B","len":1099511627776}
			{"op":"read","ep":"B","entries":[{"kind":"recv","src":"A","err":"truncated","len":4294967304,"olen":1095216660472}]}
			{"op":"recv","ep":"B","len":8}
			{"op":"send","ep":"A","to":"B","len":4294967304}
			{"op":"read","ep":"B","entries":[{"kind":"recv","src":"A","len":8}]}`, unmatched(8)},
		{"a send that never returned took effect", opens + `{"op":"recv","ep":"B","len":8}
			{"op":"send","ep":"A","to":"B","len":8,"result":"unknown"}
			{"op":"crash","ep":"A"}
			{"op":"read","ep":"B","entries":[{"kind":"recv","src":"A","len":8}]}`, explained},
		{"or did not", opens + `{"op":"recv","ep":"B","len":8}
			{"op":"send","ep":"A","to":"B","len":8,"result":"unknown"}
			{"op":"idle"}`, explained},
		{"a read that never returned took an entry", opens + `{"op":"send","ep":"A","to":"B","len":8,"ctx":1}
			{"op":"read","ep":"A","result":"unknown"}
			{"op":"send","ep":"A","to":"B","len":8,"ctx":1}`, explained},
		{"lines out of order are matched by their times", `{"op":"read","ep":"A","entries":[{"kind":"send"}],"start":30,"end":40}
			{"op":"read","ep":"A","entries":[{"kind":"send"}],"start":10,"end":20}
			{"op":"send","ep":"A","to":"A","len":8,"start":20,"end":90000000000}
			{"op":"open","ep":"A","start":0,"end":1}`, unmatched(1)},
		{"the end passes a send that fails, whose message still comes", canceledThenFinished + end + fails + recv + received, explained},
		{"the end passes a send that then succeeds", canceledThenFinished + end + recv + received + succeeds, unmatched(10)},
		{"the end passes a send that has succeeded", canceledThenFinished + succeeds + end, unmatched(8)},
		{"the end follows a message whose cancel missed", canceledThenFinished + recv + end + succeeds + received, explained},
		{"a canceled message is lost, and its send succeeds", canceledThenFinished + recv + end + `{"op":"shutdown","ep":"B"}
			{"op":"read","ep":"B","entries":[{"kind":"recv","err":"canceled"}]}
			` + succeeds, unmatched(11)},
		{"the provider hung", opens + `{"op":"crash","ep":"A","note":"hang: A: close did not return"}`, unmatched(3)},
		{"the provider crashed", opens + `{"op":"crash","ep":"A","note":"crash: A: signal: segmentation fault"}`, unmatched(3)},
		{"the worker wrote garbage", opens + `{"op":"crash","ep":"A","note":"garbage: A: not JSON"}`, explained},
		{"names are only names", `{"op":"open","ep":"\"\n==== (*"}`, explained},
		{"nothing ever returned", `{"op":"open","ep":"A","result":"unknown"}`, explained},
		{"two misuses", opens + `{"op":"recv","ep":"B","ctx":7,"len":8}
			{"op":"recv","ep":"B","ctx":7,"len":8}
			{"op":"touch","ep":"B","ctx":7}`, trace.Verdict{Outcome: trace.Misused, Misuse: []string{"context-in-use", "owned-buffer"}}},
		{"over the budget", opens + strings.Repeat(`{"op":"idle"}`+"\n", 60), trace.Verdict{Outcome: trace.Exhausted, Line: 51}},
	}
	var histories []*history.History
	for _, c := range cases {
		h, _, err := history.Parse(strings.NewReader(c.text))
		require.NoError(t, err, c.name)
		histories = append(histories, h)
	}
	verdicts, err := trace.Judge(t.Context(), tlctest.Tool(t), specs, histories, trace.Options{MaxStates: 50})
	require.NoError(t, err)
	for i, c := range cases {
		assert.Equal(t, c.want, verdicts[i], c.name)
	}
}
