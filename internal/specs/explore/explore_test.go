package explore

import (
	"context"
	"io/fs"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/specs/explore/graph"
	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func one(t testing.TB, name string, settings ...string) *Model {
	t.Helper()
	models, err := Select([]string{name}, settings)
	require.NoError(t, err)
	return models[0]
}

func graphOf(t *testing.T, m *Model) graph.Canonical {
	t.Helper()
	result := modelcheck.Check(t.Context(), m.driver, modelcheck.Properties[*state, action]{}, modelcheck.Options{Graph: true})
	canonical, err := m.driver.canonical(result.Graph)
	require.NoError(t, err)
	return canonical
}

func text(r Report) string {
	var out strings.Builder
	r.Write(&out, true)
	return out.String()
}

// edited returns the spec's files, with one piece of a module replaced.
func edited(t *testing.T, module, old, replacement string) fs.FS {
	t.Helper()
	files := fstest.MapFS{}
	names, err := fs.Glob(spec.Files(), "*")
	require.NoError(t, err)
	for _, name := range names {
		data, err := fs.ReadFile(spec.Files(), name)
		require.NoError(t, err)
		if name == module+".tla" {
			require.Equal(t, 1, strings.Count(string(data), old), "occurrences of %q in %s", old, name)
			data = []byte(strings.Replace(string(data), old, replacement, 1))
		}
		files[name] = &fstest.MapFile{Data: data}
	}
	return files
}

// withFlipped returns a model whose profile has one switch the other way.
func withFlipped(t *testing.T, name, field string) *Model {
	t.Helper()
	m := one(t, name)
	m.adjust = func(p *contract.Profile) {
		value := reflect.ValueOf(p).Elem().FieldByName(field)
		value.SetBool(!value.Bool())
	}
	require.NoError(t, m.build())
	return m
}

func TestRefmodelAgreesWithTheLock(t *testing.T) {
	for _, listed := range spec.Models() {
		t.Run(listed.Name, func(t *testing.T) {
			report := one(t, listed.Name).Explore(t.Context(), modelcheck.Options{})
			require.True(t, report.Status == Expected && report.Agrees, text(report))
			require.Equal(t, listed.Breaks, report.Property)
		})
	}
}

func TestAChangedSpecOutdatesTheLock(t *testing.T) {
	files := edited(t, "Completion", `"transmit"   -> Arrived`, `"transmit"   -> Copied`)
	for name, outdated := range map[string]bool{"completion": true, "two-completions": true, "close": false} {
		_, err := one(t, name).lockedRecord(files)
		require.Equal(t, outdated, err != nil, "%s: %v", name, err)
	}
}

// Each switch guards a line or two of the Go model, so flipping it is a change to those lines.
func TestAChangedRefmodelDiffersFromTheLock(t *testing.T) {
	noticedBy := map[string]string{
		"DeliveryMatches": "completion", "Commit": "completion", "TruncationFailsSend": "completion-pair",
		"QuietIsSilent": "completion-modes", "LateErrors": "close-quiet", "NoHeadOfLine": "matching",
		"ExactErrors": "completion", "ExactRefusals": "close-quiet", "FullDetails": "multirecv-cancel",
		"OrderedEntries": "completion-pair", "PeekFinds": "matching-peek-libfabric", "PromptCancel": "multirecv-cancel",
		"ReleaseWhenFull": "multirecv-cancel", "CreditsReturn": "credits-targets", "DrainingClose": "close-quiet",
		"FlushOnBreak": "shutdown-gone", "ExactShutdownEvent": "shutdown-gone", "EndOfStream": "shutdown-pair",
		"UniqueContexts": "close", "PendingSends": "shutdown-gone", "AlwaysInOrder": "matching-cancel",
		"MoreIsHint": "queues", "RemoveIsHarmless": "addresses",
		"TruncationIsHarmless": "hazards-connected", "TruncationDisables": "hazards-2.0", "GoneIsSilent": "close-2.0",
		"ErrorsOutOfBand": "multirecv-libfabric",
		"WholeWords":      "atomics", "ExactAccess": "regions-pair", "DeregisterStops": "regions-keys", "PromptCounts": "counters-set",
	}
	for field := range reflect.TypeFor[contract.Profile]().Fields() {
		if field.Type.Kind() != reflect.Bool {
			continue
		}
		name, listed := noticedBy[field.Name]
		require.True(t, listed, "no model is known to depend on the switch %s", field.Name)
		t.Run(field.Name, func(t *testing.T) {
			report := withFlipped(t, name, field.Name).Explore(t.Context(), modelcheck.Options{})
			require.Equal(t, Unexpected, report.Status, text(report))
		})
	}
}

func TestAMismatchNamesTheFirstDifferingStep(t *testing.T) {
	err := describe(graph.Diff(graphOf(t, one(t, "completion")), graphOf(t, withFlipped(t, "completion", "DeliveryMatches"))))
	require.EqualError(t, err, `the spec and the Go model differ. After the steps
   1. send 1 delivery plain
   2. copy 1
   3. arrive 1
   4. process 1
only the Go model allows: sent 1 ok`)
}

// specifiedRules leaves out Returns, which is about a hang or a crash inside
// the provider. In a bounded spec a call is one step, so it cannot fail to return.
const specifiedRules = contract.AllRules &^ (1 << contract.Returns)

// propertyOf returns the name that the specs give to a rule: close-drains is CloseDrains.
func propertyOf(rule contract.Rule) string {
	return regexp.MustCompile(`(^|-).`).ReplaceAllStringFunc(rule.String(), func(start string) string {
		return strings.ToUpper(start[len(start)-1:])
	})
}

func TestEveryRuleIsCheckedInEachProfile(t *testing.T) {
	models, err := Select(nil, nil)
	require.NoError(t, err)
	for rule := range specifiedRules.All() {
		for _, strict := range []bool{true, false} {
			checked := slices.ContainsFunc(models, func(m *Model) bool {
				return m.Breaks == "" && m.driver.strict == strict && slices.Contains(m.config.properties(), propertyOf(rule))
			})
			require.True(t, checked, "no configuration checks %s (strict: %v)", propertyOf(rule), strict)
		}
	}
}

func TestEveryConfigurationIsListed(t *testing.T) {
	files, err := fs.Glob(spec.Files(), "*.cfg")
	require.NoError(t, err)
	listed := []string{Scale.Config}
	for _, m := range append(spec.Models(), spec.Refinements()...) {
		listed = append(listed, m.Config)
	}
	require.ElementsMatch(t, listed, files)
}

func TestLivenessNeedsItsFairness(t *testing.T) {
	for name, property := range map[string]string{
		"completion": "EverySendEnds", "close-quiet": "CloseReturns", "shutdown-gone": "EveryPostEnds",
		"credits-by-size": "WaiterWakes", "multirecv-cancel": "BufferReturns", "matching-libfabric": "CancelEnds",
		"reserve-libfabric": "ReservedEnds", "puts-refused": "EveryTransferEnds", "regions-keys": "EveryTransferEnds",
		"order-fence": "EveryTransferEnds", "atomics-limit": "EveryTransferEnds", "counters-remote": "CountCatchesUp",
	} {
		m := one(t, name)
		props := m.properties()
		props.Fair = props.Fair[1:] // the provider may now stall
		report := m.report(modelcheck.Check(t.Context(), m.driver, props, modelcheck.Options{}))
		require.Equal(t, Unexpected, report.Status, name)
		require.Equal(t, property, report.Property, name)
		require.NotEmpty(t, report.Moral, name)
	}
}

func TestALimitIsNeverAPass(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{"completion", "errors-overtake"} {
		reports := []Report{
			one(t, name).Explore(ended, modelcheck.Options{}),
			one(t, name).Explore(t.Context(), modelcheck.Options{MaxStates: 10}),
		}
		require.Equal(t, Incomplete, reports[0].Status)
		require.Equal(t, Incomplete, reports[1].Status)
		require.Equal(t, Incomplete, Worst(append(reports, Report{Status: Expected})))
	}
}

func TestAWrongDesignThatHoldsIsAFailure(t *testing.T) {
	report := one(t, "summed-credits", "Targets=B", "Sizes=small").Explore(t.Context(), modelcheck.Options{})
	require.Equal(t, Unexpected, report.Status)
	require.Equal(t, "this wrong design had to break CreditPromise", report.Problem)
}

func TestAnEntryThatFitsTwoPostsIsAFailure(t *testing.T) {
	m := one(t, "completion-pair-libfabric")
	for _, send := range m.driver.labelled("send") {
		send.action.Context = 1
	}
	props := m.properties()
	props.Always = props.Always[len(props.Always)-2:] // the explorer's own: the spec's would fail first
	require.Equal(t, "LabelsDetermineSteps", modelcheck.Check(t.Context(), m.driver, props, modelcheck.Options{}).Property)
}

func TestAResultIsTheSameForAnyWorkers(t *testing.T) {
	for _, name := range []string{"matching", "shared-error-source"} {
		alone := one(t, name).Explore(t.Context(), modelcheck.Options{Workers: 1})
		shared := one(t, name).Explore(t.Context(), modelcheck.Options{Workers: 5})
		shared.Bytes = alone.Bytes // depends on the hash seed
		require.Equal(t, alone, shared)
	}
}

func TestBadBoundsAreRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"Sends":             `cannot set "Sends": want NAME=VALUE, with one of the names Extras, Levels, Long,`,
		"Colour=red":        `cannot set "Colour=red"`,
		"Sends=7":           `Sends cannot be "7": it takes numbers from 1 to 6`,
		"Sends=":            "Sends takes exactly one value",
		"Sends=1,2":         "Sends takes exactly one value",
		"Levels=inject,far": `Levels cannot be "far": it takes inject, transmit,`,
		"Levels=a\nb":       "Levels cannot be",
		"Profile=loose":     `Profile cannot be "loose"`,
	} {
		_, err := Select([]string{"completion"}, []string{setting})
		require.ErrorContains(t, err, want)
	}
	_, err := Select([]string{"nonesuch"}, nil)
	require.ErrorContains(t, err, `unknown model "nonesuch"`)
}
