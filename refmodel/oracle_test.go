package refmodel_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

var (
	openA    = history.Call{Op: history.Open, Endpoint: "A"}
	openB    = history.Call{Op: history.Open, Endpoint: "B"}
	send     = history.Call{Op: history.Send, Endpoint: "A", Peer: "B", Context: 1, Len: 8, Msg: 1, Level: ofi.LevelDelivery}
	recv     = history.Call{Op: history.Recv, Endpoint: "B", Context: 7, Len: 8}
	sendDone = history.Call{Op: history.Read, Endpoint: "A", Entries: []history.Entry{{Entry: ofi.Entry{Context: 1}}}}
	idle     = history.Call{Op: history.Idle}
)

func ExampleOracle() {
	oracle := refmodel.NewOracle(refmodel.Strict())
	for _, call := range []history.Call{
		{Op: history.Open, Endpoint: "A"},
		{Op: history.Open, Endpoint: "B"},
		{Op: history.Send, Endpoint: "A", Peer: "B", Context: 1, Msg: 1, Level: ofi.LevelDelivery},
		{Op: history.Read, Endpoint: "A", Entries: []history.Entry{{Entry: ofi.Entry{Kind: ofi.EntrySend, Context: 1}}}},
	} {
		if err := oracle.Observe(call); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// level: A read success for message 1 at level delivery, but B cannot have matched it with a receive yet. The entry had to wait for that.
}

func observeAll(t *testing.T, profile refmodel.Profile, calls ...history.Call) *refmodel.Oracle {
	t.Helper()
	oracle := refmodel.NewOracle(profile)
	for _, c := range calls {
		require.NoError(t, oracle.Observe(c))
	}
	return oracle
}

func requireBreach(t *testing.T, rule refmodel.Rule, err error) {
	t.Helper()
	breach, ok := errors.AsType[*refmodel.Breach](err)
	require.True(t, ok, "no breach: %v", err)
	require.Equal(t, rule, breach.Rule, breach.Story())
}

func TestOracleForgetsAnImpossibleCall(t *testing.T) {
	oracle := observeAll(t, refmodel.Strict(), openA, openB, send)
	requireBreach(t, refmodel.Level, oracle.Observe(sendDone))
	require.NoError(t, oracle.Observe(recv))
	require.NoError(t, oracle.Observe(sendDone))
	requireBreach(t, refmodel.Once, oracle.Observe(sendDone))
	requireBreach(t, refmodel.Completes, oracle.Observe(idle))
}

func TestOracleReportsEachMisuseAndGoesOn(t *testing.T) {
	oracle := observeAll(t, refmodel.Strict(), openA, openB, recv)
	requireBreach(t, refmodel.ContextInUse, oracle.Observe(recv))
	require.NoError(t, oracle.Observe(idle))
	requireBreach(t, refmodel.OwnedBuffer, oracle.Observe(history.Call{Op: history.Touch, Endpoint: "B", Context: 7}))
}

func TestOracleAnswers(t *testing.T) {
	entries := func(oracle *refmodel.Oracle, name ofi.Addr) (all []ofi.Entry) {
		for _, answer := range oracle.Answers(history.Call{Op: history.Read, Endpoint: name}) {
			for _, e := range answer.Entries {
				all = append(all, e.Entry)
			}
		}
		return all
	}
	oracle := observeAll(t, refmodel.Strict(), openA, openB, send)
	require.Empty(t, entries(oracle, "A"))

	short := recv
	short.Len = 5
	require.NoError(t, oracle.Observe(short))
	require.Equal(t, []ofi.Entry{{Context: 1, Err: ofi.ErrTruncated}}, entries(oracle, "A"))
	require.Equal(t, []ofi.Entry{{Kind: ofi.EntryRecv, Context: 7, Err: ofi.ErrTruncated, Len: 5, Overflow: 3, Source: "A"}},
		entries(oracle, "B"))
}

func TestOracleOffersNoMisuse(t *testing.T) {
	oracle, touch := observeAll(t, refmodel.Strict(), openA, openB, send), history.Call{Op: history.Touch, Endpoint: "A", Context: 1}
	require.Empty(t, oracle.Answers(touch))
	require.NoError(t, oracle.Observe(recv))
	require.NoError(t, oracle.Observe(sendDone))
	require.Equal(t, []history.Call{touch}, oracle.Answers(touch))
}

func TestSwitchesAreIndependent(t *testing.T) {
	profile := refmodel.Strict()
	profile.DeliveryMatches = false
	oracle := observeAll(t, profile, openA, openB, send, sendDone, history.Call{Op: history.Crash, Endpoint: "B"})
	requireBreach(t, refmodel.LateError, oracle.Observe(idle))
}

func TestStoriesQuoteOddNames(t *testing.T) {
	err := refmodel.NewOracle(refmodel.Strict()).Observe(history.Call{Op: history.Read, Endpoint: "\x1b[2J"})
	require.EqualError(t, err, `call-result: "\x1b[2J" is not open yet.`)
}
