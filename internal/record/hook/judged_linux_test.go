package hook_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/internal/record/translate"
	"github.com/ofispec/ofispec/linearizability"
)

type judgment struct {
	*translate.Summary
	linearizability.Result
	text  string
	rules []string
}

func judge(t *testing.T, l *hook.Log) (j judgment) {
	t.Helper()
	var text bytes.Buffer
	recording := translate.Recording{Logs: []translate.Log{{Process: l.Process, Records: l.Records()}}}
	summary, err := recording.Write(&text, func() error { return nil })
	require.NoError(t, err)
	j.Summary, j.text = summary, text.String()
	h, warnings, err := history.Parse(&text)
	require.NoError(t, err, j.text)
	require.Empty(t, warnings)
	j.Result, err = linearizability.Check(t.Context(), h, linearizability.Options{})
	require.NoError(t, err)
	require.NotEqual(t, linearizability.Unknown, j.Verdict, j.text)
	for _, f := range j.Findings {
		if !slices.Contains(j.rules, f.Rule.String()) {
			j.rules = append(j.rules, f.Rule.String())
		}
	}
	return j
}

func TestSeededFaults(t *testing.T) {
	t.Parallel()
	// A fault that shows only in bytes needs the user's word.
	for fault, c := range map[string]struct {
		rule    string
		inBytes bool
	}{
		"early_success":  {"put-level", true},
		"early_notice":   {"remote-data", true},
		"spills":         {"remote-bytes", true},
		"garbles_get":    {"remote-bytes", true},
		"adds_twice":     {"atomicity", true},
		"wrong_data":     {"remote-data", false},
		"ends_twice":     {"once", false},
		"counts_twice":   {"count", false},
		"any_key":        {"access-error", false},
		"program_writes": {"owned-buffer", false},
		"program_closes": {"region-in-use", false},
	} {
		t.Run(fault, func(t *testing.T) {
			vouched, plain := judge(t, hook.RecordStandIn(t, fault, true)), judge(t, hook.RecordStandIn(t, fault, false))
			require.NotEmpty(t, vouched.rules, vouched.text)
			assert.Equal(t, c.rule, vouched.rules[0], vouched.Findings)
			assert.Equal(t, c.inBytes, plain.Verdict == linearizability.OK, plain.Findings)
		})
	}
}

func TestAProviderWithNoFault(t *testing.T) {
	t.Parallel()
	j := judge(t, hook.RecordStandIn(t, "none", true))
	assert.Empty(t, j.Findings, j.text)
	assert.Empty(t, j.NotJudged)
	assert.Equal(t, 7, j.OneSided)
}

func TestRegionsThatAreUnmappedSharedOrEndless(t *testing.T) {
	t.Parallel()
	j := judge(t, hook.RecordStandIn(t, "endure", true))
	assert.Empty(t, j.Findings, j.text)
	assert.Equal(t, []int{2, 0}, []int{j.Transfers, j.OneSided})
}

func TestRealProvidersAreJudgedInFull(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"tcp;ofi_rxm", "shm", "sockets"} {
		j := judge(t, hook.RecordScenario(t, provider, "regions"))
		assert.Empty(t, j.Findings, provider)
		assert.Empty(t, j.NotJudged, provider)
		assert.Equal(t, 21, j.OneSided, provider)
	}
}

// The program goes by its counter, and reuses its buffers with their entries unread.
func TestEveryOneSidedFunctionIsJudged(t *testing.T) {
	t.Parallel()
	j := judge(t, hook.RecordScenario(t, "sockets", "onesided"))
	assert.Empty(t, j.Findings, j.text)
	assert.Equal(t, 19, j.OneSided)
}

func TestThreadsThatShareADomain(t *testing.T) {
	t.Parallel()
	j := judge(t, hook.RecordScenario(t, "tcp;ofi_rxm", "lenders"))
	assert.Empty(t, j.Findings, j.text)
	assert.Equal(t, 40, j.OneSided)
}

func TestAGetWithABadKey(t *testing.T) {
	t.Parallel()
	assert.Empty(t, judge(t, hook.RecordScenario(t, "sockets", "bad_key")).Findings)
	j := judge(t, hook.RecordScenario(t, "shm", "bad_key"))
	if j.Version != "1.17" && j.Version != "2.6" {
		t.Skip("shm is known to let it through only in 1.17 and 2.6")
	}
	assert.Equal(t, []string{"access-error"}, j.rules, j.text)
}
