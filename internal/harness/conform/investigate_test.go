package conform

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/ofi"
)

func TestFaultsThatNeedOtherOptionsAreToldApart(t *testing.T) {
	with := func(call history.Call) signature {
		call.Op = history.Send
		return signature{options: optionsOf([]history.Call{call})}
	}
	plain, tagged, delivery := with(history.Call{}), with(history.Call{Tag: ofi.Some[uint64](1)}), with(history.Call{Level: ofi.LevelDelivery})
	require.False(t, tagged.explains(delivery) || delivery.explains(tagged))
	require.NotEqual(t, tagged.id(), delivery.id())
	require.True(t, plain.explains(tagged) && plain.explains(delivery))
}

func TestExclusiveWorkerGetsOneScenarioAtATime(t *testing.T) {
	hello := simulator(t).Hello()
	for exclusive, jobs := range map[bool]int{false: 4, true: 1} {
		hello.Exclusive = exclusive
		require.Equal(t, jobs, newRun(scenario.InProcess(hello, nil), Options{Jobs: 4}, 0).Jobs)
	}
}

// lossy drops the send with context 3, and says that it was accepted.
type lossy struct{ ofi.Provider }

type lossyEndpoint struct{ ofi.Endpoint }

func (l lossy) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	ep, err := l.Provider.Open(name, cfg)
	return lossyEndpoint{ep}, err
}

func (l lossyEndpoint) Send(buf []byte, opts ofi.Send) error {
	if opts.Context == 3 {
		return nil
	}
	return l.Endpoint.Send(buf, opts)
}

func (l lossy) Settle() { l.Provider.(interface{ Settle() }).Settle() }

func TestALossThatNeedsNoTruncationIsNotPutDownToOne(t *testing.T) {
	var s scenario.Scenario
	require.NoError(t, json.Unmarshal([]byte(`{"name":"two","seed":1,"endpoints":[{"ep":"A"},{"ep":"B"}],"steps":[
		{"op":"recv","ep":"B","ctx":1,"len":4},{"op":"send","ep":"A","to":"B","ctx":2,"len":8},
		{"op":"send","ep":"A","to":"B","ctx":3,"len":8},{"op":"drain"}]}`), &s))
	require.Equal(t, 8, s.WithRoom().Steps[0].Len)
	faulty, err := selftest.WrappedSimulator(history.Libfabric, func(p ofi.Provider) ofi.Provider { return lossy{p} })
	require.NoError(t, err)
	require.True(t, newRun(faulty, Options{}, 0).losesAnyway(t.Context(), s))
	require.False(t, newRun(simulator(t), Options{}, 0).losesAnyway(t.Context(), s))
}
