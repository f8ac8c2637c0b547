package onesided_test

import (
	"cmp"
	"fmt"
	"slices"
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
