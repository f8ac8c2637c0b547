package onesided_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/check/onesided"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

var profiles = []string{"strict", "libfabric"}

func profileOf(t testing.TB, h *history.History) contract.Profile {
	profile, err := refmodel.ProfileOf(h.Profile, h.Version)
	require.NoError(t, err)
	return contract.Profile(profile)
}

func run(t testing.TB, h *history.History, opts check.Options) check.Report {
	tp, err := tape.Of(h)
	require.NoError(t, err)
	opts.Profile, opts.Budget.Context = profileOf(t, h), cmp.Or(opts.Budget.Context, t.Context())
	report, err := check.Run(tp, opts)
	require.NoError(t, err)
	return report
}

// watch gives a history to a monitor alone.
func watch(t testing.TB, h *history.History) (breaches []*contract.Breach, remarks []onesided.Note) {
	tp, err := tape.Of(h)
	require.NoError(t, err)
	m := onesided.New(profileOf(t, h), tp.Names(), func(b *contract.Breach) { breaches = append(breaches, b) })
	for batch, err := range tp.Actions() {
		require.NoError(t, err)
		for i := range batch {
			m.Add(&batch[i])
		}
	}
	m.Finish()
	return breaches, m.Notes()
}

var byteSeen = regexp.MustCompile(`saw (..) at`)

func TestScripts(t *testing.T) {
	for _, s := range scripts(t) {
		for _, profile := range profiles {
			t.Run(profile+"/"+s.name, func(t *testing.T) {
				h, want := s.in(t, profile)
				if h == nil {
					return
				}
				report := run(t, h, check.Options{})
				var got []string
				for _, f := range report.Findings {
					t.Log(f.Rule, f.Message)
					require.NotContains(t, f.Message, "%!")
					if saw := byteSeen.FindStringSubmatch(f.Message); saw != nil {
						require.NotContains(t, f.Message, "had to be "+saw[1]+" from")
					}
					got = append(got, fmt.Sprintf("%v at line %d", f.Rule, f.Line))
				}
				for _, n := range report.Notes {
					if t.Log(n.Kind, n.Message); n.Kind == onesided.Unwatched || n.Kind == onesided.Unjudged {
						got = append(got, fmt.Sprintf("%v at line %d", n.Kind, slices.Max(n.Lines)))
					}
				}
				require.ElementsMatch(t, want, got)
				require.Empty(t, report.Stopped)
			})
		}
	}
}

// The oracle refuses the first line that the checker blames, as often as it is given.
func TestTheOracleAndTheModelAgreeWithTheScripts(t *testing.T) {
	for _, s := range scripts(t) {
		for _, name := range profiles {
			h, _ := s.in(t, name)
			if h == nil {
				continue
			}
			profile, findings := refmodel.Profile(profileOf(t, h)), run(t, h, check.Options{}).Findings
			operations, err := linearizability.Operations(h)
			require.NoError(t, err)
			assert.Equal(t, len(findings) == 0, porcupine.CheckOperations(linearizability.Model(profile), operations), "%s in %s", s.name, name)
			oracle := refmodel.NewOracle(profile)
			for i := 0; i < len(h.Calls) && !h.Timed; i++ {
				err := oracle.Observe(h.Calls[i])
				if len(findings) == 0 || h.Calls[i].Line < findings[0].Line {
					require.NoError(t, err, "%s in %s", s.name, name)
					continue
				}
				var breach *refmodel.Breach
				require.ErrorAs(t, err, &breach, "%s in %s", s.name, name)
				assert.Equal(t, findings[0].Rule.String(), breach.Rule.String(), "%s in %s", s.name, name)
				if !contract.Misuses.Has(findings[0].Rule) {
					require.Error(t, oracle.Observe(h.Calls[i]), "%s in %s", s.name, name)
				}
				break
			}
		}
	}
}

func TestAnswers(t *testing.T) {
	h, _ := script{lines: []string{
		`open ep=A counters={"write":"c"}`, "register word=5",
		"put ctx=1 addr=8 len=2 bytes=aa", "atomic ctx=2 fn=fetch_sum operand=1", "get ctx=3 addr=16 len=2",
	}}.in(t, "libfabric")
	oracle := refmodel.NewOracle(refmodel.Libfabric())
	for _, c := range h.Calls {
		require.NoError(t, oracle.Observe(c))
	}
	ask := func(line string) (answers []string) {
		text, err := json.Marshal(call(strings.Fields(line)))
		require.NoError(t, err)
		var question history.Call
		require.NoError(t, json.Unmarshal(text, &question))
		for _, answer := range oracle.Answers(question) {
			text, err = json.Marshal(answer)
			require.NoError(t, err)
			answers = append(answers, string(text))
		}
		return answers
	}
	const count, wait = `{"op":"count","ep":"A","counter":"c",`, `{"op":"count_wait","ep":"A","counter":"c","value":2`
	assert.Subset(t, ask("count"), []string{count + `"value":0,"errors":0}`, count + `"value":1,"errors":0}`})
	assert.NotContains(t, ask("count"), count+`"value":2,"errors":0}`)
	assert.Contains(t, ask("count_wait value=2"), wait+`,"result":"timeout"}`)
	assert.NotContains(t, ask("count_wait value=2"), wait+`}`)
	assert.NotContains(t, ask("count_wait value=2"), wait+`,"result":"io"}`)
	assert.Equal(t, []string{`{"op":"look","ep":"B","mr":"m","addr":8,"len":4,"samples":[[2,"0000"]]}`}, ask("look addr=8 len=4"))
	assert.Subset(t, ask("read ep=A"), []string{
		`{"op":"read","ep":"A","entries":[{"kind":"atomic","ctx":2,"old":5}]}`,
		`{"op":"read","ep":"A","entries":[{"kind":"get","ctx":3,"bytes":"0500"}]}`,
	})
}
