package scenario

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

var oneSidedHello = worker.Hello{Profile: history.Strict, Features: append(worker.AllFeatures(), worker.OneSidedFeatures()...), InjectSize: 64}

func named(t *testing.T, name string) Scenario {
	all := Directed(oneSidedHello)
	i := slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	return all[i]
}

func TestAScenarioAsksOnlyForWhatItUses(t *testing.T) {
	for name, want := range map[string][2][]worker.Feature{
		"exchange/rdm-0B-expected": {},
		"denial/rdm-key-put":       {{"rma"}, {"rma"}},
		"count/rdm-remote-atomics": {{"rma", "atomics"}, {"rma", "atomics", "count_remote_write", "count_remote_read"}},
	} {
		s := named(t, name)
		assert.Equal(t, want, [2][]worker.Feature{s.Endpoints[0].Features(), s.Endpoints[1].Features()}, name)
		assert.Zero(t, s.Endpoints[0].Order, name)
	}
	assert.EqualValues(t, ofi.OrderSAS|ofi.OrderSAW, named(t, "order/rdm-saw-8B").Endpoints[0].Order)
}

func TestMoreFeaturesLeaveTheMessagesOfASeedAlone(t *testing.T) {
	plain, same, longest := oneSidedHello, 0, 0
	plain.Features = worker.AllFeatures()
	for seed := range uint64(200) {
		s := Random(oneSidedHello, seed)
		if len(s.Endpoints[0].Features()) == 0 {
			same++
			assert.Equal(t, Random(plain, seed), s)
		}
		for _, step := range s.Steps {
			if step.Accesses() {
				longest = max(longest, step.Len)
			}
		}
	}
	assert.InDelta(t, 100, same, 30)
	assert.Equal(t, 1<<20, longest)
}

// picky is a simulator that offers no atomics once it is asked for counters, and whose waits know no timeout.
type picky struct{ *sim.Provider }

func (p picky) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	if cfg.Caps&ofi.CapAtomics != 0 && cfg.Counters != (ofi.CountKinds{}) {
		return nil, ofi.ErrUnsupported
	}
	ep, err := p.Provider.Open(name, cfg)
	return timeless{ep}, err
}

type timeless struct{ ofi.Endpoint }

func (e timeless) Counter(kind ofi.CountKind) ofi.Counter {
	return timelessCounter{e.Endpoint.(ofi.Counting).Counter(kind)}
}

type timelessCounter struct{ ofi.Counter }

func (c timelessCounter) Wait(ctx context.Context, threshold uint64) error {
	return c.Counter.Wait(context.WithoutCancel(ctx), threshold)
}

func pickyRunner(watchdog time.Duration) Runner {
	return Runner{Watchdog: watchdog, Target: InProcess(oneSidedHello, func(seed uint64) Local { return LocalOf(picky{sim.New(refmodel.Strict(), seed)}) })}
}

func TestFeaturesThatDoNotGoTogetherSkipAScenario(t *testing.T) {
	outcome, err := pickyRunner(0).Run(t.Context(), named(t, "count/rdm-local-atomics"))
	require.NoError(t, err)
	assert.Contains(t, outcome.Skipped, "unsupported with [rma atomics count_write count_read]")
	assert.False(t, outcome.Clean())
}

func TestAWaitThatOutlastsItsTimeoutIsAHang(t *testing.T) {
	outcome, err := pickyRunner(200*time.Millisecond).Run(t.Context(), named(t, "count-wait/rdm-timeout"))
	require.NoError(t, err)
	assert.Equal(t, []Symptom{{Failure: worker.Hang}}, outcome.Symptoms())
	assert.Equal(t, worker.OpOf(history.CountWait), outcome.Failure.Op)
}

func TestOneSidedCoverageCountsOnlyRealOccasions(t *testing.T) {
	const (
		terms = `"tx_order":["raw","saw"],"rx_order":["raw","saw"],"max_raw":9`
		opens = `{"ofispec":2,"profile":"libfabric"} {"op":"open","ep":"A","counters":{"write":"write"},` + terms + `} {"op":"open","ep":"B",` + terms + `} ` +
			`{"op":"register","ep":"B","mr":"m","key":7,"len":16,"access":["remote_read","remote_write"]} `
		second   = `{"op":"register","ep":"B","mr":"n","key":8,"len":16,"access":["remote_read"]} `
		closed   = `{"op":"deregister","ep":"B","mr":"m"} `
		put      = `{"op":"put","ep":"A","to":"B","ctx":1,"key":7,"addr":0,"len":8,"level":"delivery"} `
		long     = `{"op":"put","ep":"A","to":"B","ctx":1,"key":7,"addr":0,"len":16} `
		putDone  = `{"op":"read","ep":"A","entries":[{"kind":"put","ctx":1}]} `
		get      = `{"op":"get","ep":"A","to":"B","ctx":2,"key":7,"addr":0,"len":8} {"op":"read","ep":"A","entries":[{"kind":"get","ctx":2}]} `
		fetch    = `{"op":"atomic","ep":"A","to":"B","ctx":3,"fn":"fetch_sum","key":7,"addr":0} {"op":"read","ep":"A","entries":[{"kind":"atomic","ctx":3}]} `
		fence    = `{"op":"put","ep":"A","to":"B","ctx":4,"key":7,"addr":8,"len":8,"level":"delivery","fence":true} {"op":"read","ep":"A","entries":[{"kind":"put","ctx":4}]} `
		notice   = `{"op":"put","ep":"A","to":"B","ctx":5,"key":7,"addr":8,"len":8,"data":1} `
		message  = `{"op":"recv","ep":"B","ctx":6,"len":8} {"op":"send","ep":"A","to":"B","ctx":6,"len":8,"msg":1} {"op":"read","ep":"B","entries":[{"kind":"recv","ctx":6,"len":8,"msg":1}]} `
		look     = `{"op":"look","ep":"B","mr":"m","addr":0,"len":8} `
		lookAway = `{"op":"look","ep":"B","mr":"m","addr":8,"len":8} `
		count    = `{"op":"count","ep":"A","counter":"write","value":0} `
		idle     = `{"op":"idle"} `
	)
	for _, c := range []struct {
		rule             refmodel.Rule
		tested, untested string
	}{
		{refmodel.RegionKey, second, closed + second},
		{refmodel.RegionGuard, closed + put + look, put + closed + look},
		{refmodel.AccessError, closed + put + idle, closed + long + idle},
		{refmodel.PutLevel, put + putDone + look, long + putDone + look},
		{refmodel.RemoteBytes, put + look, put + lookAway},
		{refmodel.Lands, put + idle + look, put + look + idle},
		{refmodel.Atomicity, fetch + fetch, put + fetch},
		{refmodel.DataOrder, put + get, long + get},
		{refmodel.SignalOrder, put + message + look, put + message + idle + look},
		{refmodel.Fence, put + fence + look, fence + put + look},
		{refmodel.RemoteData, notice + idle, closed + notice + idle},
		{refmodel.Count, put + idle + count, get + idle + count},
		{refmodel.CountLevel, put + count, put + idle + count},
		{refmodel.CountWait, `{"op":"count_wait","ep":"A","counter":"write","value":1,"result":"timeout"}`, count},
	} {
		for lines, want := range map[string]int{c.tested: 1, c.untested: 0} {
			h, _, err := history.Parse(strings.NewReader(strings.ReplaceAll(opens+lines, " ", "\n")))
			require.NoError(t, err)
			coverage := Coverage{}
			coverage.Add(h)
			assert.Equal(t, want, coverage[c.rule], "%v in %s", c.rule, lines)
		}
	}
}
