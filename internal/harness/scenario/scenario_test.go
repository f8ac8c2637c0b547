package scenario

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var fullHello = worker.Hello{Profile: history.Strict, Features: worker.AllFeatures(), InjectSize: 64, MaxLen: 8 << 10}

var extraFeatures = []worker.Feature{worker.FeatureReserve, worker.FeatureTable}

func TestScenariosKeepToWhatAWorkerDeclares(t *testing.T) {
	for _, hello := range []worker.Hello{
		fullHello,
		{Profile: history.Strict, Features: slices.Concat(worker.AllFeatures(), worker.OneSidedFeatures(), extraFeatures), MaxLen: 8 << 10},
		{Profile: history.Libfabric, Features: []worker.Feature{worker.FeatureMsg, worker.FeatureRMA}},
		{Profile: history.Libfabric, Features: []worker.Feature{worker.FeatureRDM, worker.CountFeature(ofi.CountSend), worker.FeatureData}},
		{Profile: history.Libfabric, Features: []worker.Feature{worker.FeatureRDM}, MaxLen: 100},
		{Profile: history.Libfabric, Features: []worker.Feature{worker.FeatureMsg, worker.FeatureTagged}},
		{Profile: history.Libfabric, Features: []worker.Feature{worker.FeatureRDM, worker.FeatureTagged, worker.FeaturePeek}, TaggedOnly: true},
	} {
		all := Directed(hello)
		require.NotEmpty(t, all)
		for seed := range uint64(300) {
			require.Equal(t, Random(hello, seed), Random(hello, seed))
			all = append(all, Random(hello, seed))
		}
		names := map[string]bool{}
		for _, s := range all {
			require.NoError(t, s.validate(), s.Name)
			require.True(t, s.runsOn(hello), s.Name)
			require.False(t, names[s.Name], "%s occurs twice", s.Name)
			names[s.Name] = true

			text, err := json.Marshal(s)
			require.NoError(t, err)
			var back Scenario
			require.NoError(t, json.Unmarshal(text, &back))
			require.Equal(t, s, back)
		}
	}
}

func TestLadderStraddlesDeclaredSwitches(t *testing.T) {
	assert.Subset(t, ladder(worker.Hello{InjectSize: 255, Sizes: []int{9000}}), []int{0, 255, 256, 9000, 9001})
}

func TestLoadRefusesWhatCannotBeReplayed(t *testing.T) {
	const twoEndpoints = `"endpoints":[{"ep":"A"},{"ep":"B"}]`
	for plan, cause := range map[string]string{
		``:                 "holds no scenario",
		`{"steps":`:        "bad scenario",
		`{"endpoints":[]}`: "1 to 16 endpoints",
		`{` + twoEndpoints + `,"steps":[{"op":"reset","ep":"A"}]}`:                         `step 1: "reset" is not a step`,
		`{` + twoEndpoints + `,"steps":[{"op":"send","ep":"A","to":"Z","ctx":1}]}`:         "unknown endpoint",
		`{` + twoEndpoints + `,"steps":[{"op":"crash"}]}`:                                  "lacks an endpoint",
		`{` + twoEndpoints + `,"steps":[{"op":"recv","ep":"A","ctx":1,"len":9000000000}]}`: "len is limited",
	} {
		line, err := json.Marshal(map[string]string{"op": "open", "ep": "A", "note": scenarioMark + plan})
		require.NoError(t, err)
		path := filepath.Join(t.TempDir(), "h.jsonl")
		require.NoError(t, os.WriteFile(path, line, 0o600))
		_, err = Load(path)
		assert.ErrorContains(t, err, cause)
	}
}

func TestCoverageCountsOnlyRealOccasions(t *testing.T) {
	const (
		opens    = `{"op":"open","ep":"A"} {"op":"open","ep":"B"} `
		first    = `{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1} `
		second   = `{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"msg":2} `
		sent     = `{"op":"read","ep":"A","entries":[{"kind":"send","ctx":1}]} `
		receive  = `{"op":"recv","ep":"B","ctx":7,"len":8} `
		received = `{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"len":8,"src":"A","msg":1}]} `
		cancel   = `{"op":"cancel","ep":"B","ctx":7} `
		closeA   = `{"op":"close","ep":"A"} `
		crashB   = `{"op":"crash","ep":"B"} `
		idle     = `{"op":"idle"} `
	)
	for _, c := range []struct {
		rule             refmodel.Rule
		tested, untested string
	}{
		{refmodel.MatchOrder, first + second + receive + received, first + receive + received + second},
		{refmodel.Cancel, receive + cancel + idle, first + receive + received + cancel + idle},
		{refmodel.CloseDrains, first + closeA + idle, first + receive + received + closeA + idle},
		{refmodel.PeerGone, first + crashB + idle, first + sent + crashB + idle},
		{refmodel.LateError, first + sent + crashB + idle, first + sent + receive + received + crashB + idle},
		{refmodel.HandsOff, first + sent + idle, first + sent},
		{refmodel.Payload, first + receive + received, first + receive + idle},
	} {
		for lines, want := range map[string]int{c.tested: 1, c.untested: 0} {
			h, _, err := history.Parse(strings.NewReader(strings.ReplaceAll(opens+lines, " ", "\n")))
			require.NoError(t, err)
			coverage := Coverage{}
			coverage.Add(h)
			assert.Equal(t, want, coverage[c.rule], "%v in %s", c.rule, lines)
		}
	}
	assert.Equal(t, ProviderRules(history.Strict), Coverage{}.Untested(history.Strict))
}

func TestClausesCountOnlyRealOccasions(t *testing.T) {
	const (
		opens = `{"ofispec":2,"profile":"libfabric"} {"op":"open","ep":"A"} {"op":"open","ep":"B","cq_format":"tagged","source":true} `
		idle  = `{"op":"idle"} `

		message  = `{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1,"tag":1,"level":"delivery"} `
		sent     = `{"op":"read","ep":"A","entries":[{"kind":"send","ctx":1}]} `
		receive  = `{"op":"recv","ep":"B","ctx":7,"len":8,"tag":1} `
		received = `{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"len":8,"off":0}]} `
		plain    = `{"op":"recv","ep":"B","ctx":7,"len":8} `
		roomy    = `{"op":"recv","ep":"B","ctx":7,"len":9000,"multi":true} `
		tight    = `{"op":"recv","ep":"B","ctx":7,"len":4000,"multi":true} `
		peek     = `{"op":"peek","ep":"B","tag":1,"result":"again"} `
		shutdown = `{"op":"shutdown","ep":"B"} `
	)
	cases := map[Clause]struct{ tested, untested string }{
		readyBuffer:     {receive + message + sent, message + receive + sent},
		promisedTag:     {receive + received, plain + received},
		promisedSource:  {plain + received, plain + idle},
		peekAfterIdle:   {message + idle + peek, idle + message + peek},
		roomLeft:        {roomy + received, tight + received},
		sendAfterIdle:   {receive + idle + message, idle + message},
		recvAfterIdle:   {idle + receive, receive + idle + plain},
		flushedAtReturn: {receive + shutdown, shutdown},
	}
	for _, clause := range Clauses(history.Libfabric) {
		for lines, want := range map[string]int{cases[clause].tested: 1, cases[clause].untested: 0} {
			h, _, err := history.Parse(strings.NewReader(strings.ReplaceAll(opens+lines, " ", "\n")))
			require.NoError(t, err)
			counts := ClauseCoverage{}
			countOccasions(h, Coverage{}, counts)
			assert.Equal(t, want, counts[clause], "%v in %s", clause, lines)
		}
	}
}

func TestRandomScenariosUseWhatIsRare(t *testing.T) {
	var unnamed, self, shared bool
	for seed := range uint64(100) {
		s := Random(fullHello, seed)
		unnamed = unnamed || slices.ContainsFunc(s.Steps, Step.lacksContext)
		self, shared = self || s.speaksToItself(epB), shared || !s.fitsInto(worker.Hello{})
	}
	assert.Equal(t, [3]bool{true, true, true}, [3]bool{unnamed, self, shared})
}
