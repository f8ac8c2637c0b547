package proof

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var seeded = flag.Bool("seeded", false, "set by TestSeededBugsAreCaught, for the build that has the bugs")

// bug is a change to the engine's source, made only in a go test -overlay. One
// build holds them all, each behind the condition BUG.
type bug struct {
	name string
	// The scenario must fail with this kind of failure.
	scenario, kind string
	// edits are pairs of old and new text. If you have changed the old text, restate the bug here.
	file  string
	edits []string
}

var bugs = []bug{
	{
		"publish before copy", "persistent", "payload", "shm/sender.go",
		[]string{"s.bulk.write(s.eager[h.Offset:][:len(payload)], payload)", "if BUG { defer OLD } else { OLD }"},
	},
	{
		"produce before copy", "stream", "payload", "shm/stream.go",
		[]string{"s.bulk.write(room, data[:len(room)])", "if BUG { s.produced.Store(s.streamAt + uint64(len(room))) }; OLD"},
	},
	{
		"short message published before copy", "wake-twice", "payload", "shm/short.go",
		[]string{"CopyShort(slot.Body[:], payload)", "if BUG { defer Write(slot.Body[:], payload) } else { OLD }"},
	},
	{
		"staged piece given to another body", "stream-canceled", "payload", "engine/feed.go",
		[]string{"out.stagedFor == s.position", "OLD || BUG"},
	},
	{
		"piece staged over unread bytes", "stream-reuse", "payload", "shm/stream.go",
		[]string{"s.streamLimit = consumed + uint64(len(s.stream))", "if BUG { consumed = s.streamAt }; OLD"},
	},
	{
		"no look at a stream that falls short of its lead", "trail", hang, "engine/express.go",
		[]string{"case p.streak >= e.settings.Streak", "case BUG && p.streak >= e.settings.Streak && !p.trail(&in.Receiver, &e.settings.Tuning): p.streak = e.settings.Streak; continue; OLD"},
	},
	{
		"message passed over once a stream has its lead", "trail", hang, "engine/express.go",
		[]string{"room = room[:min(len(room), e.settings.Lead/2)]", "OLD; if BUG { in.TakeShort(in.Look()) }"},
	},
	{
		"short cut into a receive that is too short", "short-no-room", "payload", "engine/express.go",
		[]string{"len(r.buf) < len(body)", "OLD && !BUG"},
	},
	{
		"short cut past a receive's tag", "short-other-tag", "match-order", "engine/express.go",
		[]string{"!fits(&r.filter, tag, in.peer)", "OLD && !BUG"},
	},
	{
		"no acks for messages that had to wait", "stream-bulk", hang, "engine/express.go",
		[]string{"if in.HasAcks()", "OLD && !BUG"},
	},
	{
		"long piece produced twice in part", "stream-long-pieces", "payload", "engine/feed.go",
		[]string{"s.body = s.body[n:]", "if BUG { n = min(n, e.settings.ChunkSize) }; OLD"},
	},
	{
		"cancel that rings no bell", "cancel-wakes", hang, "engine/cancel.go",
		[]string{"out.wake()", "if !BUG { OLD }"},
	},
	{
		"no search after the cancel log is overrun", "cancel-overrun", hang, "engine/cancel.go",
		[]string{"e.eachWaiting(in, e.dropIfCanceled)", "if !BUG { OLD }"},
	},
	{
		"late cancel that hits the next message", "cancel-too-late", "error-cause", "shm/receiver.go",
		[]string{"== cancelMark(position)", "OLD || BUG"},
	},
	{
		"second message of a poll that overtakes a request", "put-between-sends", "signal-order", "engine/express.go",
		[]string{"stamp = in.Look(); in.HasRequest()", "OLD && !BUG"},
	},
	{
		"alert that no call answers", "single-wake-twice", hang, "engine/lock.go",
		[]string{"if e.alerted.Load()", "OLD && !BUG"},
	},
	{
		"get in one piece that overtakes a relayed put", "straight-after-relayed", "data-order", "engine/direct.go",
		[]string{"out.acting > 0 ||", "out.acting > 0 && !BUG ||"},
	},
	{
		"no look after parking", "wake", hang, "engine/progress.go",
		[]string{"return !e.poll(p)", "return BUG || !e.poll(p)"},
	},
	{
		"one ring for two parks", "wake-twice", hang, "shm/signals.go",
		[]string{"peer == s.rung", "OLD || BUG && s.rung != 0"},
	},
	{
		"ack before the record", "persistent", "persistence", "engine/body.go",
		[]string{
			"result, ack := ofi.OK, shm.AckDone", "OLD; if BUG && !in.ended { in.finish(descriptor, ack); in.publishAcks() }",
			"in.finish(descriptor, ack)\n", "if !BUG || in.ended { OLD }\n",
		},
	},
	{
		"ack before the commit", "commit", "level", "engine/body.go",
		[]string{"m.Descriptor, m.Commit", "OLD && !BUG"},
	},
	{
		"direct copy trusted after a close", "direct-abandoned", "payload", "engine/body.go",
		[]string{"if in.Peer()&shm.Closed != 0", "OLD && !BUG"},
	},
	{
		"close that does not drain", "close-waits", "close-drains", "engine/close.go",
		[]string{"case e.unarrived == 0", "OLD || BUG"},
	},
	{
		"counter that cannot overflow", "stream", "completes", "shm/stream.go",
		[]string{"available := r.produced.Load() - r.streamAt", "OLD; if BUG && r.streamAt+available < r.streamAt { available = 0 }"},
	},
	{
		"death that goes unheard", "wake", hang, "engine/progress.go",
		[]string{"case n.Kind == host.Died", "OLD && !BUG"},
	},
	{
		"key read before the gate is marked", "deregister", "region-guard", "engine/direct.go",
		[]string{"gate.Store(t.Key | shm.Inside)\n\tkey := slot.Key.Load()", "var early uint64; if BUG { early = slot.Key.Load() }; OLD; if BUG { key = early }"},
	},
	{
		"pages left with an initiator that was cut off", "deregister", "region-guard", "engine/revoke.go",
		[]string{"cut[r] || !whole", "(OLD) && !BUG"},
	},
	{
		"close that leaves the regions open", "target-closes", "region-guard", "engine/lend.go",
		[]string{"e.shut(r)", "if !BUG { OLD }"},
	},
	{
		"landing at a dead target", "put", "put-level", "engine/direct.go",
		[]string{"if !out.table.Alive() || ", "if !BUG && !out.table.Alive() || ", "|| !out.table.Alive() {", "|| !BUG && !out.table.Alive() {"},
	},
	{
		"slot reused under an initiator", "slot-reuse", "count", "engine/lend.go",
		[]string{"if named {", "if named && !BUG {"},
	},
	{
		"count lost with its slot", "counted-notice", "count", "engine/relay.go",
		[]string{"return in.retired[key]", "if BUG { return nil }; OLD"},
	},
	{
		"no last look for notices", "target-shuts-down", "remote-data", "engine/connect.go",
		[]string{"!in.ended && in.HasRequest()", "OLD && !BUG"},
	},
	{
		"page withdrawn under an open region", "shared-page", "put-level", "engine/revoke.go",
		[]string{"!e.occupied(neighbours, shm.Inside)", "BUG || OLD"},
	},
	{
		"close that waits for a stopped neighbour", "shared-page", hang, "engine/revoke.go",
		[]string{"left := e.pauseUntil(", "if BUG { grace = -1 }; OLD"},
	},
	{
		"second close that forgets who was cut off", "shared-page", "region-guard", "engine/revoke.go",
		[]string{"mark == shm.Cut", "OLD && !BUG"},
	},
	{
		"store left with an initiator that was cut off", "persistent-region", "persistence", "engine/persist.go",
		[]string{"s == nil || s.moved()", "OLD || BUG"},
	},
	{
		"message that misses a moved store", "persistent-region", "persistence", "engine/persist.go",
		[]string{"e.lastRecord++; s.moved()", "OLD && !BUG"},
	},
	{
		"record erased before it has moved", "persistent-region", "persistence", "engine/persist.go",
		[]string{"s.journal.Copy(k.record, journal)", "if BUG { old := slices.Clone(journal); journal.Erase(k.record); shm.Write(journal, old) }; OLD"},
	},
	{
		"message recovered from both files", "persistent-region", "persistence", "engine/persist.go",
		[]string{"a.born == b.born", "OLD && !BUG"},
	},
	{
		"count that rings no bell", "count-wakes", hang, "engine/direct.go",
		[]string{"counts != 0 || t.Notice != 0", "counts != 0 && !BUG || t.Notice != 0"},
	},
	{
		"compare-swap in two steps", "atomics", "remote-bytes", "engine/transfer.go",
		[]string{"for old = word.Load(); old == r.Compare &&", "if BUG { if old = word.Load(); old == r.Compare { word.Store(r.Operand) }; break }; OLD"},
	},
	{
		"answer that rings no bell", "relayed-get", hang, "engine/relay.go",
		[]string{"if in.wake(); !in.HasRequest()", "if !BUG { in.wake() }; if !in.HasRequest()"},
	},
	{
		"message that overtakes a request", "send-after-put", "error-cause", "engine/express.go",
		[]string{"stamp := in.Look()\n\t\tif in.HasRequest()", "OLD && !BUG"},
	},
	{
		"direct put that overtakes a relayed one", "direct-after-relayed", "data-order", "engine/transfer.go",
		[]string{"case out.acting == 0", "OLD || BUG"},
	},
	{
		"fence that leaves a message behind", "fence", "fence", "engine/search.go",
		[]string{"n.value.Mode <= shm.Eager", "OLD || BUG"},
	},
}

const bugVariable = "SEEDED_BUG"

func TestSeededBugsAreCaught(t *testing.T) {
	if !*seeded {
		out, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-v", "-overlay", writeOverlay(t), "-run", "^"+t.Name()+"$", "-seeded").CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Equal(t, 1+len(bugs), strings.Count(string(out), "--- PASS"), "%s", out)
		t.Logf("%s", out)
		return
	}
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Setenv(bugVariable, b.name)
			f := firstFailure(t, b.scenario, true)
			require.Equal(t, b.kind, f.kind, f.detail)
			summary, _, _ := strings.Cut(f.detail, "\n")
			t.Logf("%s: %s", f.kind, summary)
			if strings.HasSuffix(b.name, "before copy") {
				require.Equal(t, dataRace, firstFailure(t, b.scenario, false).kind)
			}
		})
	}
}

func firstFailure(t *testing.T, name string, racesPass bool) *failure {
	sc := scenarios[slices.IndexFunc(scenarios, func(sc *scenario) bool { return sc.name == name })]
	c := newChecker()
	c.racesPass = racesPass
	for _, victims := range sc.searches() {
		if f := c.check(t.Context(), sc, victims); f != nil {
			return f
		}
	}
	t.Fatalf("all %d runs of %s passed", c.runs, name)
	return nil
}

func writeOverlay(t *testing.T) (path string) {
	sources := map[string]string{}
	for _, b := range bugs {
		if sources[b.file] == "" {
			source, err := os.ReadFile(filepath.Join("..", b.file))
			require.NoError(t, err)
			sources[b.file] = strings.ReplaceAll(string(source), "\r\n", "\n")
		}
		for edit := range slices.Chunk(b.edits, 2) {
			require.Equal(t, 1, strings.Count(sources[b.file], edit[0]), "%s: places in %s with %q", b.name, b.file, edit[0])
			text := strings.NewReplacer("OLD", edit[0], "BUG", fmt.Sprintf("seeded(%q)", b.name)).Replace(edit[1])
			sources[b.file] = strings.Replace(sources[b.file], edit[0], text, 1)
		}
		pkg := filepath.Dir(b.file)
		sources[pkg+"/seeded.go"] = fmt.Sprintf("package %s\nimport \"os\"\nfunc seeded(bug string) bool { return os.Getenv(%q) == bug }", pkg, bugVariable)
	}
	dir, replace := t.TempDir(), map[string]string{}
	for file, source := range sources {
		original, err := filepath.Abs(filepath.Join("..", file))
		require.NoError(t, err)
		replace[original] = filepath.Join(dir, strings.ReplaceAll(file, "/", "-"))
		require.NoError(t, os.WriteFile(replace[original], []byte(source), 0o644))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	require.NoError(t, err)
	path = filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(path, overlay, 0o644))
	return path
}
