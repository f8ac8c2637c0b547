package conform

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
)

// wrapped passes each endpoint of a provider through a function.
type wrapped struct {
	ofi.Provider
	wrap func(ofi.Endpoint) ofi.Endpoint
}

func (w wrapped) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	ep, err := w.Provider.Open(name, cfg)
	return w.wrap(ep), err
}

type refuser struct{ ofi.Endpoint }

func (refuser) Send([]byte, ofi.Send) error { return ofi.ErrAgain }
func (refuser) Recv([]byte, ofi.Recv) error { return ofi.ErrAgain }

func refusing(t *testing.T) *scenario.Target {
	target, err := selftest.WrappedSimulator(history.Libfabric, func(p ofi.Provider) ofi.Provider {
		return wrapped{p, func(ep ofi.Endpoint) ofi.Endpoint { return refuser{ep} }}
	})
	require.NoError(t, err)
	return target
}

func TestRunThatMovesNoMessageIsNoPass(t *testing.T) {
	var everything []Waiver
	for _, rule := range scenario.ProviderRules(history.Libfabric) {
		everything = append(everything, Waiver{Rule: rule.String()})
	}
	report := mustRun(t, refusing(t), Options{Shard: Shard{1, 8}, Confirm: 10 * time.Millisecond, Waivers: everything})
	require.Equal(t, linearizability.Unknown, report.Verdict)
	require.Equal(t, "no scenario passed: a send gave again, and no message moved", report.Reason)
	require.Zero(t, report.Scenarios.Passed)
	for _, row := range report.Rules {
		require.NotEqual(t, Held, row.Status, row.Rule)
	}
}

func TestReplayThatIsRefusedIsNoPass(t *testing.T) {
	file := mustRun(t, simulator(t, "zeroes-truncated-lengths"), Options{Shard: Shard{1, 4}}).Findings[0].File
	report, err := Replay(t.Context(), refusing(t), file, Options{Out: t.TempDir(), Confirm: 10 * time.Millisecond})
	require.NoError(t, err)
	require.NotEqual(t, linearizability.OK, report.Verdict)
}

// rmaRefuser passes messages, and refuses either every register or every put.
type rmaRefuser struct {
	ofi.Endpoint
	ofi.RMA
	op history.Op
}

func (r rmaRefuser) Unwrap() ofi.Endpoint { return r.Endpoint }

func (r rmaRefuser) Register(buf []byte, opts ofi.Register) (ofi.Region, error) {
	if r.op == history.Register {
		return nil, ofi.ErrIO
	}
	return r.RMA.Register(buf, opts)
}

func (rmaRefuser) Put([]byte, ofi.Put) error { return ofi.ErrAgain }

func TestRunThatMovesOnlyMessagesIsNoPassForRMA(t *testing.T) {
	for _, op := range []history.Op{history.Register, history.Put} {
		target, err := selftest.Simulation{Profile: history.Libfabric, OneSided: true, Wrap: func(p ofi.Provider) ofi.Provider {
			return wrapped{p, func(ep ofi.Endpoint) ofi.Endpoint {
				rma, _ := ofi.As[ofi.RMA](ep)
				return rmaRefuser{ep, rma, op}
			}}
		}}.Target()
		require.NoError(t, err)
		report := mustRun(t, target, Options{Shard: Shard{1, 8}, Confirm: 10 * time.Millisecond, Waivers: []Waiver{{Rule: "credit-return"}}})
		require.Positive(t, report.Scenarios.Passed)
		require.Equal(t, linearizability.Unknown, report.Verdict)
		require.Contains(t, report.Reason, "no "+op.String()+" was accepted")
	}
}
