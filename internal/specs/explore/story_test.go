package explore

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/spec"
)

var rewrite = flag.Bool("rewrite", false, "rewrite testdata/stories.txt")

func TestStories(t *testing.T) {
	const golden = "testdata/stories.txt"
	var stories strings.Builder
	for _, listed := range spec.Models() {
		if listed.Breaks != "" {
			report := one(t, listed.Name).Explore(t.Context(), modelcheck.Options{})
			report.States = 0 // depends on the Go model's bookkeeping
			report.Write(&stories, true)
		}
	}
	if *rewrite {
		require.NoError(t, os.WriteFile(golden, []byte(stories.String()), 0o644))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	require.Equal(t, unixLines(want), stories.String())
}
