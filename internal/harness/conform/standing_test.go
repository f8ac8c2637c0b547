package conform

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

func TestStandingGoesByTheCase(t *testing.T) {
	broken := func(implied bool, when ...Trait) Finding {
		result := linearizability.Result{Findings: []linearizability.Finding{{Rule: refmodel.Peek, Implied: implied}}}
		return Finding{When: when, symptom: scenario.Symptom{Rule: refmodel.Peek}, outcome: &scenario.Outcome{Result: result}}
	}
	down := func(kind worker.FailureKind, op history.Op, function string) Finding {
		return Finding{Function: function, symptom: scenario.Symptom{Failure: kind}, outcome: &scenario.Outcome{Failure: &worker.Failure{Op: worker.OpOf(op)}}}
	}
	for i, c := range []struct {
		finding           Finding
		provider, release string
		standing          Standing
		page, caveat      string
	}{
		{broken(false), "tcp", "2.6", Stated, "fi_tagged(3)", ""},
		{broken(true), "tcp", "2.6", Implied, "fi_tagged(3)", ""},
		{broken(false, TraitPeek), "shm", "1.17", Implied, "fi_tagged(3)", "fi_shm(7)"},
		{broken(false, TraitPeek), "shm", "2.10", Stated, "fi_tagged(3)", ""},
		{broken(false, TraitMulti), "udp;ofi_rxd", "2.6", Implied, "fi_tagged(3)", "fi_rxd(7)"},
		{broken(false, TraitGet), "udp;ofi_rxd", "2.6", Implied, "fi_tagged(3)", "fi_rxd(7)"},
		{broken(false, TraitCounter), "shm", "1.17", Implied, "fi_tagged(3)", "fi_shm(7)"},
		{broken(false, TraitCounter), "shm", "2.6", Stated, "fi_tagged(3)", ""},
		{broken(false, TraitPeek), "udp;ofi_rxd", "2.6", Stated, "fi_tagged(3)", ""},
		{down(worker.Hang, history.Read, "fi_cq_readfrom"), "shm", "2.6", Stated, "fi_cq(3),", ""},
		{down(worker.Hang, history.Peek, "fi_cq_readfrom"), "shm", "2.6", Implied, "fi_cq(3),", ""},
		{down(worker.Hang, history.Close, "fi_close"), "shm", "2.6", Implied, "fi_endpoint(3),", ""},
		{down(worker.Crash, history.Recv, "fi_trecvmsg"), "shm", "2.6", Implied, "fi_tagged(3),", ""},
	} {
		f := c.finding
		f.Standing = Stated
		f.weigh(worker.Hello{Provider: c.provider, Release: c.release})
		require.Equal(t, c.standing, f.Standing, i)
		require.Contains(t, f.ManPage, c.page, i)
		caveat, _, _ := strings.Cut(f.Caveat, " ")
		require.Equal(t, c.caveat, caveat, i)
	}
}

func TestCrashNamesItsCall(t *testing.T) {
	r := &run{Options: Options{Profile: history.Libfabric}, hello: worker.Hello{Profile: history.Libfabric, Provider: "shm", Release: "2.6"}}
	for _, c := range []struct {
		op                history.Op
		named, want, page string
	}{
		{history.Send, "", "fi_tsendmsg", "fi_tagged(3), fi_tsendmsg"},
		{history.Peek, "", "fi_trecvmsg", "fi_tagged(3), fi_trecvmsg"},
		{history.Peek, "fi_cq_readfrom", "fi_cq_readfrom", "fi_cq(3), fi_cq_readfrom"},
		{history.Open, "fi_setopt", "fi_setopt", "fi_endpoint(3), fi_setopt"},
	} {
		f := r.newFinding(&scenario.Outcome{
			History: &history.History{Calls: []history.Call{
				{Op: c.op, Tag: ofi.Some[uint64](1), Unreturned: true}, {Op: history.Crash, Note: "crash: it ended"},
			}},
			Failure: &worker.Failure{Kind: worker.Crash, Detail: "it ended", Op: worker.OpOf(c.op), Function: c.named},
		}, scenario.Symptom{Failure: worker.Crash})
		require.Equal(t, []string{c.want, c.page}, []string{f.Function, f.ManPage})
		require.Contains(t, f.Message, c.want)
		require.Equal(t, "crash: it ended (in "+c.want+")", f.annotated().History.Calls[1].Note)
		require.Equal(t, c.want, f.annotated().History.Calls[1].Function)
	}
}

// A grumbler follows each of its sends with an error entry that belongs to no post.
type grumbler struct {
	ofi.Endpoint
	sent bool
}

func (g *grumbler) Send(buf []byte, opts ofi.Send) error {
	g.sent = true
	return g.Endpoint.Send(buf, opts)
}

func (g *grumbler) Poll(entries []ofi.Entry) (int, error) {
	if !g.sent || len(entries) == 0 {
		return g.Endpoint.Poll(entries)
	}
	g.sent, entries[0] = false, ofi.Entry{Kind: ofi.EntrySend, Err: ofi.ErrIO}
	return 1, nil
}

func TestHazardIsANote(t *testing.T) {
	target, err := selftest.WrappedSimulator(history.Libfabric, func(p ofi.Provider) ofi.Provider {
		return wrapped{p, func(ep ofi.Endpoint) ofi.Endpoint { return &grumbler{Endpoint: ep} }}
	})
	require.NoError(t, err)
	report := mustRun(t, target, Options{Shard: Shard{1, 20}})
	require.Equal(t, linearizability.OK, report.Verdict)
	require.Equal(t, Held, report.row("known-context").Status)
	require.Zero(t, report.Scenarios.Failed)

	hazard := report.Hazards[len(report.Hazards)-1]
	require.Equal(t, "unowned-error", hazard.Rule)
	require.Contains(t, hazard.ManPage, "fi_cq(3)")
	require.LessOrEqual(t, hazard.Calls, 5, "it is shrunk")

	replayed, err := Replay(t.Context(), target, hazard.File, Options{Out: t.TempDir()})
	require.NoError(t, err)
	require.Len(t, replayed.Hazards, 1)
	object, err := json.Marshal(replayed)
	require.NoError(t, err)
	require.Contains(t, string(object), `"findings":[],"hazards":[{"rule":"unowned-error","lines"`)
	require.Contains(t, string(object), `"standing":"hazard"`)
}
