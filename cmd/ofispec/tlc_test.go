package main

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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

const openLine = `{"op":"open","ep":"A"}` + "\n"

func TestTLCRefusesBadInputWithoutJava(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv(tlc.JarVariable, "")
	for _, c := range []tlcCase{
		{"close", "", 2, "install Java"},
		{"nonesuch", "", 2, "unknown model"},
		{"close --jar " + filepath.Join("no", "such.jar"), "", 2, "such.jar"},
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
		{"close --timeout 1ms", "", 4, "INCOMPLETE"},
	} {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			c.check(t)
		})
	}
}
