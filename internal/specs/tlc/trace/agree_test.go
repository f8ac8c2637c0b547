package trace_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/internal/specs/tlc/tlctest"
	"github.com/ofispec/ofispec/internal/specs/tlc/trace"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

var (
	rounds = flag.Int("rounds", 0, "compare TLC with the checker on this many more rounds of random histories")
	seed   = flag.Uint64("seed", 1, "the seed of the first such round")
	specs  = os.DirFS("../../../../spec/tla")
)

const (
	shortExample = 20 // calls; TLC must not give up on one
	checkTimeout = time.Minute
)

func TestMain(m *testing.M) {
	selftest.ServeIfWorker()
	goleak.VerifyTestMain(m)
}

// sample is a history whose calls have the line numbers of its text.
type sample struct {
	source, name, text string
	*history.History
}

func newSample(t *testing.T, source, name string, h *history.History) sample {
	var text bytes.Buffer
	require.NoError(t, history.Write(&text, h))
	s := sample{source: source, name: name, text: text.String()}
	var err error
	s.History, _, err = history.Parse(&text)
	require.NoError(t, err, s.text)
	return s
}

func TestAgreesWithTheChecker(t *testing.T) {
	t.Parallel()
	tlctest.Tool(t)
	random := rand.New(rand.NewPCG(0, 0))
	compare(t, 500, slices.Concat(examples(t), withCorruptions(t, random, slices.Concat(recordings(t, random, 3), walks(t, random, 8), cornerWalks(t, random, 1)), 1)))
}

func TestAgreesAtLength(t *testing.T) {
	if *rounds == 0 {
		t.Skip("give -rounds to run it")
	}
	tlctest.Tool(t)
	for round := range uint64(*rounds) {
		t.Run(fmt.Sprint("seed ", *seed+round), func(t *testing.T) {
			random := rand.New(rand.NewPCG(*seed+round, 0))
			compare(t, 3000, withCorruptions(t, random, slices.Concat(examples(t), recordings(t, random, 15), walks(t, random, 150), cornerWalks(t, random, 10)), 3))
		})
	}
}

// compare fails the test for each sample that the two judges see differently,
// and for each source of which TLC could judge nothing.
func compare(t *testing.T, maxStates int, samples []sample) {
	outcomes := map[string]map[trace.Outcome]int{}
	count := func(s sample, outcome trace.Outcome) {
		if outcomes[s.source] == nil {
			outcomes[s.source] = map[trace.Outcome]int{}
		}
		outcomes[s.source][outcome]++
	}
	var admitted []sample
	var histories []*history.History
	for _, s := range samples {
		if err := trace.Admit(s.History); errors.Is(err, trace.ErrTooLong) {
			count(s, trace.Exhausted)
		} else if !errors.Is(err, trace.ErrOneSided) {
			admitted, histories = append(admitted, s), append(histories, s.History)
		}
	}
	verdicts, err := trace.Judge(t.Context(), tlctest.Tool(t), specs, histories, trace.Options{MaxStates: maxStates})
	require.NoError(t, err)

	for i, s := range admitted {
		count(s, verdicts[i].Outcome)
		if verdicts[i].Outcome == trace.Exhausted {
			assert.False(t, s.source == "example" && len(s.Calls) <= shortExample, "TLC gave up on %s", s.name)
			continue
		}
		ctx, cancel := context.WithTimeout(t.Context(), checkTimeout)
		checked, err := linearizability.Check(ctx, s.History, linearizability.Options{})
		cancel()
		require.NoError(t, err)
		if !agree(s, verdicts[i], checked) {
			t.Errorf("%s %s\nTLC:     %+v\nchecker: %+v\n%s", s.source, s.name, verdicts[i], checked, s.text)
		}
	}
	for _, source := range slices.Sorted(maps.Keys(outcomes)) {
		n := outcomes[source]
		t.Logf("%-9s %4d ok, %3d misuse, %3d violation, %2d too hard for TLC", source,
			n[trace.Explained], n[trace.Misused], n[trace.Unmatched], n[trace.Exhausted])
		assert.Positive(t, n[trace.Explained]+n[trace.Misused]+n[trace.Unmatched], source)
	}
}

func agree(s sample, tlc trace.Verdict, checked linearizability.Result) bool {
	switch tlc.Outcome {
	case trace.Explained:
		return checked.Verdict == linearizability.OK
	case trace.Misused:
		return checked.Verdict == linearizability.Misuse
	default:
		// Among calls that overlap, either may fairly be called the first impossible one.
		return checked.Verdict == linearizability.Violation && (s.Timed || tlc.Line == firstViolation(checked))
	}
}

func firstViolation(checked linearizability.Result) int {
	for _, finding := range checked.Findings {
		if finding.Rule.Blame() == refmodel.BlameProvider {
			return finding.Line
		}
	}
	return 0
}

// examples returns the sample histories of the checker and the manual, and some corners that walks rarely reach.
func examples(t *testing.T) (samples []sample) {
	for _, pattern := range []string{
		"linearizability/testdata/*/*.jsonl", "docs/rules/*.jsonl", "history/testdata/v2.jsonl", "internal/specs/tlc/trace/testdata/*.jsonl",
	} {
		paths, err := filepath.Glob("../../../../" + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			h, _, err := history.Parse(bytes.NewReader(text))
			require.NoError(t, err)
			samples = append(samples, sample{"example", path, string(text), h})
		}
	}
	return samples
}

// recordings runs n random scenarios on the transport, and n on each simulator.
func recordings(t *testing.T, random *rand.Rand, n int) (samples []sample) {
	record := func(target *scenario.Target, err error) {
		require.NoError(t, err)
		defer func() { require.NoError(t, target.Close()) }()
		for range n {
			outcome, err := scenario.Runner{Target: target}.Try(t.Context(), scenario.Random(target.Hello(), random.Uint64()))
			require.NoError(t, err)
			samples = append(samples, newSample(t, target.Hello().Name, outcome.Scenario.Name, outcome.History))
		}
	}
	if runtime.GOOS == "linux" {
		record(selftest.Transport(t.Context()))
	}
	record(selftest.Simulator(history.Strict))
	record(selftest.Simulator(history.Libfabric))
	return samples
}

func walks(t *testing.T, random *rand.Rand, n int) (samples []sample) {
	for range n {
		samples = append(samples, newSample(t, "walk", "of the model", walk(random, features{})),
			newSample(t, "walk v2", "of the model", walk(random, someFeatures(random))))
	}
	return samples
}

func withCorruptions(t *testing.T, random *rand.Rand, samples []sample, each int) []sample {
	for _, s := range samples {
		for range each {
			samples = append(samples, newSample(t, s.source, s.name+", corrupted", corrupt(random, s.History)))
		}
	}
	return samples
}
