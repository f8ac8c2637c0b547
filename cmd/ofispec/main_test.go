package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/harness/selftest"
)

func TestMain(m *testing.M) {
	selftest.ServeIfWorker()
	os.Exit(m.Run())
}

type outcome struct {
	code           int
	stdout, stderr string
}

func ofispec(ctx context.Context, stdin io.Reader, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := run(ctx, args, stdin, &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

func example(name string) string { return filepath.Join("..", "..", "docs", "rules", name+".jsonl") }

func TestExitCodes(t *testing.T) {
	legal, illegal, misuse := example("level.legal"), example("level.illegal"), example("owned-buffer.illegal")
	for _, c := range []struct {
		args           []string
		stdin          string
		code           int
		stdout, stderr string
	}{
		{args: []string{"check", legal}, stdout: ": ok ("},
		{args: []string{"check", illegal}, code: 1, stdout: "level: the provider's fault"},
		{args: []string{"check", misuse}, code: 3, stdout: "owned-buffer: the application's fault"},
		{args: []string{"check", misuse, illegal, legal}, code: 1, stdout: ": ok ("},
		{args: []string{"check", "--waive", "level", illegal}, stdout: "1 finding waived"},
		{args: []string{"check", "--profile", "libfabric", example("entry-order.illegal")}, stdout: "libfabric profile"},
		{args: []string{"check", "--timeout", "1ns", legal}, code: 4, stdout: "out of time"},
		{args: []string{"check", "-"}, stdin: openLine, stdout: "no idle"},
		{args: []string{"check", "-"}, stdin: openLine + "{\"op\":\"fly\"}\n", code: 2, stderr: "line 2"},
		{args: []string{"check", "-"}, stdin: `{"op":"open","ep":"A","tx_sise":1}`, stdout: ": ok (", stderr: "tx_size"},
		{args: []string{"check", "-"}, code: 2, stderr: "empty"},
		{args: []string{"check", "absent.jsonl", legal}, code: 2, stdout: ": ok (", stderr: "absent.jsonl"},
		{args: []string{"check", "--waive", "twice", legal}, code: 2, stderr: `unknown rule "twice"`},
		{args: []string{"check", "--profile", "lax", legal}, code: 2, stderr: `unknown profile "lax"`},
		{args: []string{"check", "--memory-limit", "plenty", legal}, code: 2, stderr: "--memory-limit"},
		{args: []string{"check", "--html", legal, legal}, code: 2, stderr: "overwrite"},
		{args: []string{"check", "--html", "out.html", legal, illegal}, code: 2, stderr: "one file"},
		{args: []string{"check"}, code: 2, stderr: "at least 1"},
		{args: []string{"chekc"}, code: 2, stderr: "Did you mean"},
		{args: []string{"rules"}, stdout: "pending-sends"},
		{args: []string{"rules", "once"}, stdout: "fi_msg(3)"},
		{args: []string{"rules", "--json", "once"}, stdout: `"libfabric":"implied"`},
		{args: []string{"rules", "twice"}, code: 2, stderr: "unknown rule"},
		{args: []string{"verify", "--time", "0s"}, code: 2, stderr: "--time"},
		{args: []string{"--version"}, stdout: "ofispec version"},
		{args: []string{"completion", "bash"}, stdout: "__ofispec"},
	} {
		got := ofispec(t.Context(), strings.NewReader(c.stdin), c.args...)
		assert.Equal(t, c.code, got.code, "%v: %+v", c.args, got)
		assert.Contains(t, got.stdout, c.stdout, c.args)
		assert.Contains(t, got.stderr, c.stderr, c.args)
		if c.stdout == "" {
			assert.Empty(t, got.stdout, "bad input must give no verdict: %v", c.args)
		}
	}
}

func TestCheckPrintsOneObjectForEachFile(t *testing.T) {
	got := ofispec(t.Context(), nil, "check", "--json", example("once.legal"), example("once.illegal"))
	type finding struct {
		Rule, Blame, Message string
		Lines                []int
	}
	var objects []struct {
		File, Verdict string
		Findings      []finding
	}
	require.NoError(t, json.Unmarshal([]byte("["+strings.Replace(got.stdout, "\n", ",", 1)+"]"), &objects))
	require.Len(t, objects, 2)
	assert.Equal(t, example("once.legal"), objects[0].File)
	assert.Equal(t, []finding{}, objects[0].Findings)
	assert.Equal(t, "violation", objects[1].Verdict)
	assert.Equal(t, []string{"once", "provider"}, []string{objects[1].Findings[0].Rule, objects[1].Findings[0].Blame})
}

func TestCheckWritesAPage(t *testing.T) {
	page := filepath.Join(t.TempDir(), "run.html")
	require.Equal(t, 1, ofispec(t.Context(), nil, "check", "--html", page, example("once.illegal")).code)
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(text), "second entry")
}

// interruptingReader stands for a pipe that stays silent until Ctrl-C.
type interruptingReader struct {
	interrupt func()
	released  <-chan struct{}
}

func (r interruptingReader) Read([]byte) (int, error) {
	r.interrupt()
	<-r.released
	return 0, io.EOF
}

func TestInterruptEndsABlockedRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	got := ofispec(ctx, interruptingReader{cancel, t.Context().Done()}, "check", "-")
	assert.Equal(t, 4, got.code)
	assert.Contains(t, got.stdout, "interrupted")
}

func TestTextFromAFileCannotDriveTheTerminal(t *testing.T) {
	const text = `{"op":"open","ep":"\u001b[2J\u009b"}` + "\n" + `{"op":"stray","ep":"\u001b[2J\u009b","note":"\u009b\u202e"}`
	got := ofispec(t.Context(), strings.NewReader(text), "check", "-")
	assert.NotEqual(t, 0, got.code)
	assert.False(t, strings.ContainsAny(got.stdout+got.stderr, "\x1b\u009b\u202e"), "%q", got)
}

func TestEveryCommandShowsAnExample(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		assert.Contains(t, cmd.Example, "ofispec "+cmd.Name())
	}
}
