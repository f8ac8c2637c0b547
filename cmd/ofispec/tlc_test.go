package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/internal/specs/tlc/tlctest"
)

type tlcCase struct {
	args, stdin string
	code        int
	want        string
}

func (c tlcCase) check(t *testing.T) {
	var out bytes.Buffer
	code := run(t.Context(), strings.Fields("tlc "+c.args), strings.NewReader(c.stdin), &out, &out)
	assert.Equal(t, c.code, code, c.args)
	assert.Contains(t, out.String(), c.want)
}

const (
	openLine = `{"op":"open","ep":"A"}` + "\n"
	request  = "../../examples/tla/Request.tla"
)

func TestTLCRefusesBadInputWithoutJava(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv(tlc.JarVariable, "")
	for _, c := range []tlcCase{
		{"close", "", 2, "install Java"},
		{"nonesuch", "", 2, "unknown model"},
		{"close --jar " + filepath.Join("no", "such.jar"), "", 2, "such.jar"},
		{request, "", 2, "install Java"},
		{request + " --jar " + filepath.Join("no", "such.jar"), "", 2, "such.jar"},
		{request + " close", "", 2, "one .tla file"},
		{request + " --set Colour=red", "", 2, `no value to "Colour"`},
		{request + " --config no.cfg", "", 2, "cannot read no.cfg"},
		{request + " --write-lock lock.json", "", 2, "only to the built-in models"},
		{request + " --workers 0", "", 2, "at least 1"},
		{"close --config my.cfg", "", 2, "only to a .tla file"},
		{"Request", "", 2, "ends in .tla"},
		{"--trace - close", "", 2, "take no model"},
		{"--profile strict", "", 2, "only to --trace"},
		{"--trace - --profile lax", openLine, 2, "lax"},
		{"--trace - --max-states 0", openLine, 2, "--max-states"},
		{"--trace -", openLine + `{"op":"fly"}` + "\n", 2, "line 2"},
		{"--trace -", openLine + strings.Repeat(`{"op":"idle"}`+"\n", 500), 2, "at most 500"},
	} {
		c.check(t)
	}
}

func TestTLCVerdicts(t *testing.T) {
	tlctest.Tool(t)
	const early = "--trace ../../docs/rules/level.illegal.jsonl"
	for _, c := range []tlcCase{
		{early, "", 1, "cannot match line 5)\n  > 5  {"},
		{early + " --profile libfabric --json", "", 0, `"verdict":"ok"`},
		{early + " --max-states 2", "", 4, "gave up at line"},
		{early + " --timeout 1ms", "", 4, "out of time"},
		{"--trace ../../docs/rules/owned-buffer.illegal.jsonl", "", 3, "breaking owned-buffer"},
		{"two-completions", "", 0, "breaks Once"},
		{request, "", 0, "Request.tla: ok (passed; 64 states)"},
		{request + " --timeout 1ms --json", "", 4, `"problem":"out of time"`},
		{"close --timeout 1ms", "", 4, "INCOMPLETE"},
	} {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			c.check(t)
		})
	}
}

func TestTheExampleLosesItsReplyInLibfabric(t *testing.T) {
	tlctest.Tool(t)
	dir := filepath.Join(t.TempDir(), "my specs")
	require.NoError(t, os.Mkdir(dir, 0o700))
	for _, name := range []string{"Request.tla", "Request.cfg"} {
		text, err := os.ReadFile(filepath.Join(filepath.Dir(request), name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), append([]byte("\ufeff"), text...), 0o600))
	}
	t.Chdir(dir)

	var out bytes.Buffer
	assert.Equal(t, 1, run(t.Context(), []string{"tlc", filepath.Join(dir, "Request.tla"), "--profile", "libfabric"}, nil, &out, &out))
	assert.Contains(t, out.String(), `
   8. server reads that the send of message 2 succeeded.         server = "sent"
   9. server closes.                                             server = "closed"
  10.   (The send of message 1 will succeed, though server has closed.)
  11.   (Message 2 is lost: it had not left server, which has closed.)
  No step is possible.
  At the end, client = "waiting", server = "closed"
`)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 2)
}
