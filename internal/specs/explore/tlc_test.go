package explore

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/tlc/tlctest"
	"github.com/ofispec/ofispec/spec"
)

var mutants = flag.Bool("mutants", false, "check changed copies of the specs and of the Go model, which takes a minute or two")

func needsMutants(t *testing.T) {
	t.Helper()
	if !*mutants {
		t.Skip("slow; run with -mutants")
	}
}

// `ofispec tlc` does this for every model.
func TestTLCAgreesWithRefmodelAndTheLock(t *testing.T) {
	t.Parallel()
	tool := tlctest.Tool(t)
	path := filepath.Join(t.TempDir(), "lock.json")
	for _, name := range []string{"close-quiet", "summed-credits"} {
		run, err := one(t, name).RunTLC(t.Context(), tool, nil)
		require.NoError(t, err)
		require.True(t, run.Agrees, text(run.Report))
		require.NoError(t, run.CheckLock())
		require.NoError(t, WriteLock(path, []*Run{run}))

		run.record.Outcome = "deadlock"
		require.ErrorContains(t, run.CheckLock(), "not the one in the lock")
	}
	var written map[string]record
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &written))
	require.Len(t, written, 2)
}

func TestTheLockTakesOnlyGoodRunsAndOverwritesOnlyALock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock.json")
	for _, run := range []*Run{
		{Report: Report{Status: Unexpected}, model: one(t, "close")},
		{Report: Report{Status: Expected}, model: one(t, "close", "Sends=1")},
	} {
		require.ErrorContains(t, WriteLock(path, []*Run{run}), "was not written")
		require.NoFileExists(t, path)
	}
	for _, other := range []string{"notes", "null", `{"settings": {"colour": "red"}}`} {
		require.NoError(t, os.WriteFile(path, []byte(other), 0o644))
		require.ErrorContains(t, WriteLock(path, nil), "is not a lock")
	}
}

// This change breaks no property, so only the comparison can notice it.
func TestAChangedSpecDiffersFromRefmodel(t *testing.T) {
	t.Parallel()
	files := edited(t, "Close", `Arrive(m)  == Rise(m, Arrived) /\ (m \notin lost \/ m \in open)`, `Arrive(m)  == Rise(m, Arrived) /\ m \notin lost`)
	run, err := one(t, "close-quiet").runTLC(t.Context(), tlctest.Tool(t), files, nil)
	require.NoError(t, err)
	require.Equal(t, "passed", run.Outcome)
	require.Equal(t, Unexpected, run.Status)
	require.Equal(t, `the spec and the Go model differ. After the steps
   1. close B ok
   2. send 1 quiet
only the Go model allows: arrive 1`, run.Problem)
}

// The fabric has no property of its own, so the comparison is all that holds it.
func TestEachChangeToTheFabricDiffersFromRefmodel(t *testing.T) {
	needsMutants(t)
	for _, mu := range []struct{ model, old, replacement, want string }{
		{"fabric-levels", `LOCAL Drained(e) == Strict =>`, `LOCAL Drained(e) == FALSE =>`, "only the spec allows: close A"},
		{"fabric-levels-libfabric", `IF Ready(m) THEN "placed"`, `IF FALSE THEN "placed"`, "only the spec allows: sent 1 1 B ok"},
		{"fabric-libfabric", `LOCAL Stuck(m) == ~Strict`, `LOCAL Stuck(m) == FALSE`, "only the Go model allows: idle"},
		{"fabric-three", `(Strict => \A k \in Before(m) : k.stage = "seen")`, `TRUE`, "only the spec allows: got 2 2 A"},
		{"fabric-ordered", `Profile # "libfabric-unordered" =>`, `Strict =>`, "only the spec allows: claim 2 1"},
		{"fabric-unordered", `Profile # "libfabric-unordered" =>`, ``, "only the Go model allows: claim 2 1"},
	} {
		run, err := one(t, mu.model).runTLC(t.Context(), tlctest.Tool(t), edited(t, "Fabric", mu.old, mu.replacement), nil)
		require.NoError(t, err)
		require.Contains(t, run.Problem, mu.want)
	}
}

func TestAChangedLineOfRefmodelFailsTheTests(t *testing.T) {
	needsMutants(t)
	const old, replacement = "return Arrived", "return Copied" // the level transmit, in Profile.StageFor
	path, err := filepath.Abs("../../contract/profile.go")
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), old))

	changed, overlay := filepath.Join(t.TempDir(), "profile.go"), filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), old, replacement, 1)), 0o644))
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replace, 0o644))

	out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-run", "AgreesWithTheLock/^completion$").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "invariant broken: Level")
}

// mutant is a change to one step of a spec, which must break a property.
type mutant struct{ property, model, old, replacement string }

var specMutants = []mutant{
	{"Once", "completion", `/\ End({m}) /\ sent'`, `/\ UNCHANGED <<open, stage>> /\ sent'`},
	{"KnownContext", "completion", `got' = Append(got, [recv |-> r,`, `got' = Append(got, [recv |-> r + 1,`},
	{"Quiet", "completion-modes", `IF Strict THEN If(posts[m].mode # "quiet",`, `IF Strict THEN If(TRUE,`},
	{"Level", "completion", `Good(m)   == /\ stage[m] >= Rung(m)`, `Good(m)   == /\ stage[m] >= Copied`},
	{"LevelReady", "completion-libfabric", `/\ Ready(m) => stage[m] >= Placed`, ``},
	{"LevelReady", "completion-rejected", `claims[r] = m ELSE Waiting(m)`, `claims[r] = m ELSE FALSE`},
	{"LevelFilled", "completion-ready", `/\ \A m \in inside : stage[m] < Placed`, ``},
	{"Completes", "completion-rejected", `/\ open \cap lost = {}`, ``},
	{"Completes", "completion", `/\ unread = {} \/ \A m \in Msgs : ~Waiting(m)`, `/\ TRUE`},
	{"ErrorCause", "completion", `If(Hit(m), {"canceled"})` + "\n", `{"canceled"}` + "\n"},
	{"Payload", "completion-pair", `[recv |-> r, msg |-> m,`, `[recv |-> r, msg |-> 1,`},
	{"HandsOff", "completion-modes", `IF mode = "plain" THEN Posted ELSE Copied`, `Posted`},
	{"OwnedBuffer", "completion-modes", `/\ m \notin open \/ posts[m].mode # "plain"`, `/\ TRUE`},
	{"Persistence", "completion", `doomed \cup ((Durable \cap open) \ found)`, `doomed`},
	{"EverySendEnds", "completion", `\cup If(~Alive("B"), {"peer_gone"})`, ``},

	{"CloseDrains", "close-quiet", `Drained == ~Strict`, `Drained == TRUE`},
	{"LateError", "close-quiet", `Dropped(m) == stage[m] < Matched`, `Dropped(m) == stage[m] < Arrived`},
	{"PeerGone", "close", `THEN stage[m] < Seen ELSE Old`, `THEN stage[m] < Seen ELSE TRUE`},
	{"CallResult", "close-quiet", `If(Gone("B"), {"peer_gone"})`, `{"peer_gone"}`},
	{"ClosedIsEmpty", "close-libfabric", `If(~Strict, {"again"})`, `If(~Strict, {"again", "ok"})`},
	{"ContextInUse", "close", `/\ (Strict /\ mode # "quiet" => Owed = {})`, ``},
	{"CloseReturns", "close-quiet", `\A m \in Msgs : stage[m] # Copied`, `\A m \in DOMAIN posts : stage[m] >= Matched`},

	{"ShutdownFlush", "shutdown-gone", `Strict => open = {} /\ unread = {}`, `Strict => open = {}`},
	{"CanceledFirst", "shutdown-libfabric", `If(~Late(e, post), {"canceled"})`, `If(e = "B" \/ ~Late(e, post), {"canceled"})`},
	{"CanceledFirst", "shutdown-sender-libfabric", `If(~Late(e, post), {"canceled"})`, `{"canceled"}`},
	{"ShutdownEvent", "shutdown-gone", `~Gone(e) /\ ~Saw(e, kind)`, `~Gone(e)`},
	{"EndOfStream", "shutdown-pair", `\A m \in DOMAIN sent : stage[m] >= Placed`, `\A m \in DOMAIN sent : stage[m] >= Arrived`},
	{"PendingSends", "shutdown-gone", `If(Broken \/ \A m \in open : Good(m), {"ok"})`, `{"ok"}`},
	{"EveryPostEnds", "shutdown-gone", `Withdraw(r) == /\ Broken`, `Withdraw(r) == /\ FALSE`},

	{"CreditPromise", "credits-by-target", `\A k \in set : n <= k`, `\A k \in set : n >= k`},
	{"CreditReturn", "credits-by-target", `IF Queued THEN {Safe(a)}`, `IF Queued THEN {0}`},
	{"AgainEnds", "credits-again", `promised[a] = 0 /\ Patient(a)`, `promised[a] = 0`},
	{"Wake", "credits-by-size", `IF Queued THEN Safe(a) > 0`, `IF Queued THEN Safe(a) > 1`},
	{"NoOverrun", "credits-by-target", `m \in open \/ stage[m] < Matched}`, `stage[m] < Matched}`},
	{"WaiterWakes", "credits-by-size", `m \in open \/ stage[m] < Matched}`, `m \in open \/ stage[m] <= Seen}`},

	{"Slices", "multirecv-cancel", `\E off \in Used(r)..`, `\E off \in 0..`},
	{"Truncation", "multirecv", `off + posts[m].len > Size`, `off + posts[m].len >= Size`},
	{"ErrorDetails", "multirecv-cancel", `If(~Strict, {"nobody"})`, `{"nobody"}`},
	{"EntryOrder", "multirecv-cancel", `/\ (Strict => \A k \in Before(m) : stage[k] = Seen)`, ``},
	{"Release", "multirecv-cancel", `/\ slices[r] = <<>> \/ ~Full(Size - Used(r))`, ``},
	{"ReleaseCause", "multirecv-cancel", `(Cramped(r) \/ Spoilt(r)) /\ `, ``},
	{"ReleaseCause", "multirecv-causes", `Spoilt(r)      == ~Strict /\`, `Spoilt(r)      == ~Strict \/`},
	{"ReleaseLast", "multirecv-cancel", `(error /\ ~Strict)`, `error`},
	{"ReleaseLast", "multirecv-libfabric", `(error /\ ~Strict)`, `~Strict`},
	{"BufferReturns", "multirecv-cancel", `If(Stopped(r) /\`, `If(Stopped(r) /\ r \notin canceled /\`},

	{"MatchOrder", "matching", `Fits(m, filters[q]) => r <= q`, `Fits(m, filters[q]) => r >= q`},
	{"Peek", "matching-peek", `{m \in Msgs : First(m, f)}`, `{m \in Msgs : Waiting(m) /\ Fits(m, f)}`},
	{"PeekOwed", "matching-peek-libfabric", `If(\A m \in present :`, `If(Strict => \A m \in present :`},
	{"PeekOwed", "matching-unordered", `If(~Covered(f), {0})`, `{0}`},
	{"Cancel", "matching-cancel", `If(Strict /\ r \in Free, {r})`, `{}`},
	{"CancelEnds", "matching-libfabric", `Withdraw(r) == r \in Canceled`, `Withdraw(r) == FALSE`},

	{"Reserve", "reserve", `holder[m] = 0 /\ tied[m] = 0`, `holder[m] = 0`},
	{"ReservePair", "reserve", `/\ (kind = "reserved" => taken # {})`, ``},
	{"RemoteData", "reserve-data", `THEN {"none"}`, `THEN {"none", "zero"}`},
	{"ReservedEnds", "reserve-libfabric", `Rise(m, Placed) /\ holder[m] # 0`, `Rise(m, Placed) /\ holder[m] # 0 /\ kinds[holder[m]] = "ordinary"`},

	{"SharedQueue", "queues", `If(Strict => Users(q) = {e}, {"nobody"})`, `{"nobody"}`},
	{"More", "queues-libfabric", `If(flag = "more" /\ ~Strict, @ \cup {post})`, `If(flag # "last" /\ ~Strict, @ \cup {post})`},
	{"More", "queues-batch", `If(flag = "more" /\ ~Strict, @ \cup {post})`, `IF flag = "last" THEN @ ELSE If(flag = "more", @ \cup {post})`},
	{"MoreFollows", "queues-libfabric", `IsIdle /\ ~Unfinished`, `IsIdle`},

	{"Address", "addresses", `If(p = "B" \/ ~Strict, {m`, `If(TRUE, {m`},
	{"Address", "addresses-return", `If(~Strict /\ Removed("A"), {m})`, `If(adrift # {}, {m})`},
	{"AddressInUse", "addresses", `IF p = "B" THEN Owed # {}`, `IF p = "B" THEN FALSE`},

	{"HarmIsLocal", "hazards", `Fragile     == ~Strict /\ (`, `Fragile     == ~Strict \/ (`},
	{"HarmIsReported", "hazards-2.0", `Type = "rdm" => rejected`, `Type = "msg" => rejected`},
	{"NoSilentLoss", "hazards", `/\ m \in Long \cap Open`, `/\ m \in Long`},
	{"AckIsOwed", "hazards", `From(k) = To(m) /\ To(k) = From(m) /\ `, ``},

	{"PutLevel", "puts-libfabric", `/\ stage[t] >= Rung(t) /\ done'`, `/\ stage[t] >= Copied /\ done'`},
	{"RemoteBytes", "puts-race-libfabric", `/\ Flying(t) /\ touched'`, `/\ touched'`},
	{"RemoteBytes", "puts-refused", `ghost' = (ghost /\ t # 1)`, `ghost' = ghost`},
	{"Lands", "puts", `/\ \A t \in All : ~Flying(t)`, ``},
	{"RemoteData", "puts", `/\ stage[t] = Landed /\ notices'`, `/\ stage[t] >= Arrived /\ notices'`},
	{"RegionInUse", "puts", `/\ (posts[1].mode = "plain" => 1 \in done)`, ``},
	{"EveryTransferEnds", "puts-refused", `Rise(t, Landed) /\`, `Rise(t, Landed) /\ ~ghost /\`},

	{"RegionKey", "regions-keys", `/\ \A r \in Range(regions) : r.open => r.key # key`, ``},
	{"RegionGuard", "regions-keys", `Flying(t) /\ Granted(t) /\`, `Flying(t) /\ "yes" \in views[t] /\`},
	{"RegionGuard", "regions-neighbours", `views[t] \cap {"yes", "part"} # {} /\`, ``},
	{"RegionGuard", "regions-libfabric", `Cells(t) \cap Inside`, `Cells(t)`},
	{"AccessError", "regions-keys", `IF Sure(t) THEN fate[t] \in {"landed", "mute"}`, `IF Sure(t) THEN ~Flying(t)`},
	{"AccessError", "regions-pair", `\/ t <= told` + "\n", `\/ told > 0` + "\n"},
	{"EveryTransferEnds", "regions-pair", `Flying(u) /\ Granted(u) =>`, `~Granted(u) =>`},

	{"DataOrder", "order-libfabric", `/\ Ahead(t, u) => c \notin touched[u]`, ``},
	{"DataOrder", "atomics-libfabric", `/\ \A u \in All : ByBit(u, t) => u \in acted`, ``},
	{"SignalOrder", "order-libfabric", `THEN Has("saw") ELSE`, `THEN FALSE ELSE`},
	{"Fence", "order-after-fence", `\A f \in 1..t : Clear(f)`, `Clear(t)`},
	{"Fence", "order-fence-libfabric", `\/ Fenced \cap (u + 1)..t # {}`, ``},
	{"EveryTransferEnds", "order-fence", `1..(f - 1) \subseteq through`, `1..(f - 1) \subseteq done`},

	{"Atomicity", "atomics-three", `THEN word ELSE @]`, `THEN Start ELSE @]`},
	{"Atomicity", "atomics", `/\ t \notin acted /\`, `/\ t \notin landed /\ word < 16 /\`},
	{"EveryTransferEnds", "atomics", `ByBit(u, t) => u \in acted`, `ByBit(u, t) => u \in shown`},

	{"Count", "counters-libfabric", `/\ Behind = {} /\`, `/\`},
	{"Count", "counters", `(counted[t] = "none" /\ ~Strict)`, `counted[t] = "none"`},
	{"Count", "counters-add", `/\ ~lagging /\ Unread`, `/\ Unread`},
	{"CountLevel", "counters-remote", `ELSE If(Audible(t), {"ok"})`, `ELSE If(stage[t] >= Touched, {"ok"})`},
	{"CountWait", "counters-libfabric", `If(owed < Transfers /\`, `If(owed <= Transfers /\`},
	{"CountCatchesUp", "counters-libfabric", `done[t] \in {"none", how}`, `done[t] = how`},
}

func TestEveryPropertyHasAMutant(t *testing.T) {
	properties := []string{}
	for rule := range specifiedRules.All() {
		properties = append(properties, propertyOf(rule))
	}
	for _, listed := range spec.Models() {
		if listed.Breaks == "" {
			properties = append(properties, one(t, listed.Name).config.properties()...)
		}
	}
	for _, property := range properties {
		require.True(t, slices.ContainsFunc(specMutants, func(m mutant) bool { return m.property == property }), property)
	}
	for _, mu := range specMutants {
		edited(t, strings.TrimPrefix(one(t, mu.model).Module, "MC"), mu.old, mu.replacement)
	}
}

// A property that no change to the steps can break would say nothing.
func TestEveryPropertyCanFail(t *testing.T) {
	needsMutants(t)
	tool := tlctest.Tool(t)
	for _, mu := range specMutants {
		t.Run(mu.property, func(t *testing.T) {
			m := one(t, mu.model)
			clause, want := "INVARIANT", "invariant broken"
			if m.driver.invariants[mu.property] == nil {
				clause, want = "PROPERTY", "liveness broken"
			}
			job := m.Job()
			job.Graph, job.Files = false, edited(t, strings.TrimPrefix(m.Module, "MC"), mu.old, mu.replacement)
			job.Extra[m.Config] = propertyLine.ReplaceAllString(string(m.config), "") + clause + " " + mu.property + "\nCHECK_DEADLOCK FALSE\n"
			result, err := tool.Run(t.Context(), job)
			require.NoError(t, err)
			require.Equal(t, want, result.Outcome.String())
		})
	}
}
