package tlc_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/internal/specs/tlc/tlctest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func dial(config string) tlc.Job {
	return tlc.Job{
		Files: os.DirFS("testdata"), Extra: map[string]string{"Dial.cfg": config},
		Module: "Dial", Config: "Dial.cfg", Workers: 1, Graph: true,
	}
}

func positions(states []tlc.State) string {
	var all []string
	for _, state := range states {
		x, _ := state.Var("x")
		all = append(all, x)
	}
	return strings.Join(all, " ")
}

func TestCounterexamples(t *testing.T) {
	tool := tlctest.Tool(t)
	const mayStop = " CHECK_DEADLOCK FALSE"
	for config, want := range map[string]struct {
		outcome         tlc.Outcome
		property, trace string
		loop            int
	}{
		"SPECIFICATION Spec":                          {tlc.Deadlock, "", "0 1 2 3", -1},
		"SPECIFICATION Spec INVARIANT Low":            {tlc.InvariantBroken, "Low", "0 1 2", -1},
		"SPECIFICATION Spec INVARIANT High":           {tlc.InvariantBroken, "High", "0", -1},
		"SPECIFICATION Spec PROPERTY Rises":           {tlc.ActionPropertyBroken, "Rises", "0 1 2 1", -1},
		"SPECIFICATION Spec PROPERTY Ends" + mayStop:  {tlc.LivenessBroken, "", "0 1 2", 1},
		"SPECIFICATION Lazy PROPERTY Moves" + mayStop: {tlc.LivenessBroken, "", "0", 0},
	} {
		t.Run(config, func(t *testing.T) {
			t.Parallel()
			result, err := tool.Run(t.Context(), dial(config))
			require.NoError(t, err)
			require.Equal(t, want.outcome, result.Outcome)
			require.Equal(t, want.property, result.Property)
			require.Equal(t, want.trace, positions(result.Trace))
			require.Equal(t, want.loop, result.Loop)
		})
	}
}

func TestCountsAndGraph(t *testing.T) {
	t.Parallel()
	result, err := tlctest.Tool(t).Run(t.Context(), dial("SPECIFICATION Spec PROPERTY Moves CHECK_DEADLOCK FALSE"))
	require.NoError(t, err)
	require.Equal(t, tlc.Passed, result.Outcome)
	require.Regexp(t, `^\d+\.\d+`, result.Version)
	require.Equal(t, tlc.Stats{Generated: 6, States: 4, Depth: 4}, result.Stats)
	require.Equal(t, "0 1 2 3", positions(result.Graph.States))
	require.Equal(t, []int{0}, result.Graph.Initial)
	require.Equal(t, [][]tlc.Edge{{{"Up", 1}}, {{"Up", 2}, {"Stay", 1}}, {{"Up", 3}, {"Back", 1}}, nil}, result.Graph.Edges)
	note, _ := result.Graph.States[3].Var("note")
	require.Equal(t, `<<"a \"b\"", <<`+strings.Repeat("1000, ", 29)+`1000>>>>`, note)
}

func TestFailuresAreErrorsInTheirOwnWords(t *testing.T) {
	t.Parallel()
	tool := tlctest.Tool(t)
	_, err := tool.Run(t.Context(), dial("SPECIFICATION Spec INVARIANT Nonsense"))
	require.ErrorContains(t, err, "Cannot cast")

	unparsed := dial("SPECIFICATION Spec")
	unparsed.Extra["Dial.tla"] = "---- MODULE Dial ----\nSpec == Misspelt\n===="
	_, err = tool.Run(t.Context(), unparsed)
	require.ErrorContains(t, err, "Misspelt")

	notAJar := tlc.Tool{Java: tool.Java, Jar: filepath.Join(t.TempDir(), "empty.jar")}
	_, err = notAJar.Run(t.Context(), dial(""))
	require.ErrorContains(t, err, "tlc2.TLC")
}

func TestCancelEndsTheRunAndCleansUp(t *testing.T) {
	tool, scratch := tlctest.Tool(t), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	endless := dial("INIT Init NEXT Next")
	endless.Extra["Dial.tla"] = "---- MODULE Dial ----\nEXTENDS Naturals\nVARIABLE x\nInit == x = 0\nNext == x' = (x + 1) % 2000000000\n===="
	endless.Graph, endless.Progress = false, func(tlc.Stats) { cancel() }
	_, err := tool.Run(ctx, endless)
	require.ErrorIs(t, err, context.Canceled)
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestVarUndoesWrapping(t *testing.T) {
	state := tlc.State{Text: "/\\ xs = 1\n/\\ x = << [ a |-> \"<< ]\",\n     b |-> {1} ],\n   2 >>\n/\\ y = 3"}
	x, _ := state.Var("x")
	require.Equal(t, `<<[a |-> "<< ]", b |-> {1}], 2>>`, x)
	_, found := state.Var("z")
	require.False(t, found)
}
