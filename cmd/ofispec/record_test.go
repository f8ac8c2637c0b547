package main

import (
	"archive/zip"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/internal/record/translate"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// recording unpacks a run of an MPI example, and returns its directory and its logs. Every later release must read them.
func recording(t *testing.T, name string) (dir string, logs []string) {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join("testdata", "recordings.zip"))
	require.NoError(t, err)
	defer archive.Close()
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	dir = filepath.Join(dir, name)
	logs, err = filepath.Glob(filepath.Join(dir, "*"+hook.Extension))
	require.NoError(t, err)
	require.Len(t, logs, 2)
	return dir, logs
}

func TestRecordingsAreJudgedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		code int
		says []string
	}{
		"probe":      {0, []string{": ok (tcp;ofi_rxm of libfabric 1.17; 26 messages of 2 processes"}},
		"window":     {0, []string{"not-judged: ", "fi_writemsg (2)"}},
		"matchorder": {1, []string{"shm of libfabric 2.6", "match-order: the provider's fault", "rank 0", "fi_trecv"}},
		"earlywrite": {3, []string{"owned-buffer: the application's fault", "fi_tsenddata"}},
		"deadlock":   {5, []string{"no rule was broken, but the job hung", "stuck: ", "rank 0", "rank 1", "fi_trecv"}},
	} {
		dir, _ := recording(t, name)
		exported, page := filepath.Join(dir, "run.jsonl"), filepath.Join(dir, "run.html")
		got := ofispec(t.Context(), nil, "check", "--export", exported, "--html", page, dir)
		assert.Equal(t, c.code, got.code, "%s: %+v", name, got)
		for _, text := range c.says {
			assert.Contains(t, got.stdout, text, name)
		}

		// The export has the same findings on the same lines.
		var reports [2]struct{ Findings json.RawMessage }
		for i, path := range []string{dir, exported} {
			require.NoError(t, json.Unmarshal([]byte(ofispec(t.Context(), nil, "check", "--json", path).stdout), &reports[i]))
		}
		assert.Equal(t, reports[0], reports[1], name)

		text, err := os.ReadFile(page)
		require.NoError(t, err)
		assert.Equal(t, c.code == 5, strings.Contains(string(text), "the job hung"), name)
	}
}

// The files are named PROVIDER.RULE.jsonl.
func TestFindingsUnderMPIStillStand(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("..", "..", "docs", "findings", "mpi", "*.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		rule := filepath.Ext(strings.TrimSuffix(path, ".jsonl"))[1:]
		assert.Contains(t, ofispec(t.Context(), nil, "check", path).stdout, rule+": the provider's fault")
	}
}

func TestAViolationThatRestsOnAGuessIsUnknown(t *testing.T) {
	for rule, want := range map[refmodel.Rule]linearizability.Verdict{refmodel.MatchOrder: linearizability.Unknown, refmodel.Once: linearizability.Violation} {
		result := linearizability.Result{Verdict: linearizability.Violation, Findings: []linearizability.Finding{{Rule: rule}}}
		(&recordingReport{Summary: &translate.Summary{Guesses: 1}}).qualify(&result)
		assert.Equal(t, want, result.Verdict, rule)
	}
}

func TestJSONNamesWhatWasNotJudged(t *testing.T) {
	dir, _ := recording(t, "window")
	got := ofispec(t.Context(), nil, "check", "--json", dir)
	assert.Contains(t, got.stdout, `{"what":"fi_writemsg","count":2,"why":"the log does not say which memory some transfer or region has"}`)
}

func TestAFailedJobIsTheLeastOfSeveralTroubles(t *testing.T) {
	hung, _ := recording(t, "deadlock")
	assert.Equal(t, 5, ofispec(t.Context(), nil, "check", hung, example("level.legal")).code)
	assert.Equal(t, 3, ofispec(t.Context(), nil, "check", hung, example("owned-buffer.illegal")).code)
}

func TestARecordingThatIsNotWholeNeverPasses(t *testing.T) {
	manifest := func(text string) func(string, []string) error {
		return func(dir string, _ []string) error {
			return os.WriteFile(filepath.Join(dir, "job.json"), []byte(text), 0o666)
		}
	}
	for says, c := range map[string]struct {
		code   int
		damage func(dir string, logs []string) error
	}{
		"is gone":     {4, func(_ string, logs []string) error { return os.Remove(logs[0]) }},
		"never begun": {4, func(_ string, logs []string) error { return os.Truncate(logs[1], 0) }},
		"no log of 1 of the job's 2 ranks": {4, func(dir string, logs []string) error {
			require.NoError(t, os.Remove(logs[1]))
			return manifest(`{"ofispec_record":1}`)(dir, logs)
		}},
		"how the command ended": {4, manifest(`{"ofispec_record":1,"command":["app"]}`)},
		"cut short":             {2, func(_ string, logs []string) error { return os.Truncate(logs[0], 1000) }},
		"of another run": {2, func(dir string, logs []string) error {
			return os.Link(logs[0], filepath.Join(dir, "other"+hook.Extension))
		}},
		"use a later one": {2, manifest(`{"ofispec_record":2}`)},
		"not a recording": {2, func(dir string, _ []string) error { return os.Remove(filepath.Join(dir, "job.json")) }},
	} {
		dir, logs := recording(t, "probe")
		require.NoError(t, c.damage(dir, logs))
		got := ofispec(t.Context(), nil, "check", dir)
		assert.Equal(t, c.code, got.code, "%s: %+v", says, got)
		assert.Contains(t, got.stdout+got.stderr, says)
	}
}

func TestADamagedLogGetsAnAnswer(t *testing.T) {
	dir, logs := recording(t, "probe")
	whole, err := os.ReadFile(logs[0])
	require.NoError(t, err)
	var used []int
	for at, b := range whole {
		if b != 0 {
			used = append(used, at)
		}
	}
	codes := map[int]int{}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		damaged := append([]byte{}, whole...)
		for range 3 {
			damaged[used[random.IntN(len(used))]+random.IntN(4)] = byte(random.Uint())
		}
		require.NoError(t, os.WriteFile(logs[0], damaged, 0o666))
		codes[ofispec(t.Context(), nil, "check", "--timeout", "2s", dir).code]++
	}
	assert.Positive(t, codes[exitBadInput])
}

func TestRecordRefusesBadUsageBeforeItRunsAnything(t *testing.T) {
	dir, logs := recording(t, "probe")
	legal, err := filepath.Abs(example("level.legal"))
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	for says, args := range map[string][]string{
		"give the command":     {"record"},
		"not found":            {"record", "--", "no-such-program"},
		"--payloads":           {"record", "--payloads", "some", "go"},
		"500ms or more":        {"record", "--hang-after", "1ms", "go"},
		"unknown rule":         {"record", "--waive", "twice", "go"},
		"give it no command":   {"record", "--print-env", "go"},
		"give one directory":   {"check", "--export", "out.jsonl", legal},
		"the recording itself": {"check", "--export", logs[0], dir},
	} {
		got := ofispec(t.Context(), nil, args...)
		assert.Equal(t, exitBadInput, got.code, args)
		assert.Contains(t, got.stderr, says)
	}
	left, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestRecordAProgramWithNoLibfabric(t *testing.T) {
	if _, err := hook.Build(t.Context(), ""); err != nil {
		t.Skip(err)
	}
	dir := filepath.Join(t.TempDir(), "it's here")
	got := ofispec(t.Context(), strings.NewReader("in"), "record", "--provider", "tcp;ofi_rxm", "--out", dir, "sh", "-c", `cat; echo "$FI_PROVIDER"`)
	assert.Equal(t, outcome{exitBadInput, "intcp;ofi_rxm\n", got.stderr}, got)
	assert.Contains(t, got.stderr, `setting FI_PROVIDER=tcp\;ofi_rxm`)
	assert.Contains(t, got.stderr, "no transfer was recorded: no process opened a fabric")

	got = ofispec(t.Context(), nil, "record", "--out", dir, "echo", "ran")
	assert.Equal(t, outcome{exitBadInput, "", got.stderr}, got)
	assert.Contains(t, got.stderr, "not empty")

	dir += " too"
	settings := ofispec(t.Context(), nil, "record", "--print-env", "--out", dir)
	require.Zero(t, settings.code, settings.stderr)
	got = ofispec(t.Context(), nil, "record", "--out", t.TempDir(), "sh", "-c", settings.stdout+`ls "$OFISPEC_RECORD_DIR"`)
	assert.Equal(t, "job.json\nlibofispec-fi.so\n", got.stdout)
}

func TestRecordTriesItsOutputsFirstAndNamesAMissingProvider(t *testing.T) {
	if _, err := hook.Build(t.Context(), ""); err != nil {
		t.Skip(err)
	}
	dir := filepath.Join(t.TempDir(), "run")
	for _, flag := range []string{"--export", "--html"} {
		for _, path := range []string{filepath.Join(dir, "no", "file"), dir, filepath.Join(dir, "job.json")} {
			got := ofispec(t.Context(), nil, "record", "--out", dir, flag, path, "echo", "ran")
			assert.Equal(t, outcome{exitBadInput, "", got.stderr}, got)
			assert.Contains(t, got.stderr, flag)
		}
	}
	got := ofispec(t.Context(), nil, "record", "--out", dir, "--html", filepath.Join(dir, "page"), "--provider", "tpc", "ls", dir)
	assert.Equal(t, "job.json\n", got.stdout)
	assert.Contains(t, got.stderr, `"tpc" was opened: `+"`fi_info -l`")
}

func TestProcessesThatWereCutShortAreNoted(t *testing.T) {
	var result linearizability.Result
	(&recordingReport{Summary: &translate.Summary{Killed: []string{"rank 0"}, InFlight: []string{"rank 0 in fi_cq_read"}}}).qualify(&result)
	require.Len(t, result.Notes, 2)
	assert.Contains(t, result.Notes[0].Message, "rank 0 ended with an endpoint open, by a signal, _exit or exec")
	assert.Contains(t, result.Notes[1].Message, "rank 0 in fi_cq_read")

	result = linearizability.Result{}
	(&recordingReport{Summary: &translate.Summary{Unclosed: []string{"rank 1"}}}).qualify(&result)
	require.Len(t, result.Notes, 1)
	assert.Contains(t, result.Notes[0].Message, "rank 1 exited with an endpoint open")
}
