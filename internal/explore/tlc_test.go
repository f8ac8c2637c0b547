package explore

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/tlc/tlctest"
)

var full = flag.Bool("full", false, "run TLC on every model and every changed spec, which takes minutes")

func needsFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("slow; run with -full")
	}
}

func TestTLCAgreesOnEveryModel(t *testing.T) {
	needsFull(t)
	tool := tlctest.Tool(t)
	models, err := Select(nil, nil)
	require.NoError(t, err)
	for _, m := range models {
		t.Run(m.Name, func(t *testing.T) {
			run, err := m.RunTLC(t.Context(), tool, nil)
			require.NoError(t, err)
			var text strings.Builder
			run.Write(&text, false)
			t.Log(text.String())
			require.True(t, run.Agrees)
		})
	}
}
