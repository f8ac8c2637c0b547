package conform

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// The files are named PROVIDER.RULE.jsonl or PROVIDER.HAZARD.jsonl, and were recorded from real providers.
func TestPublishedFindingsStillStand(t *testing.T) {
	paths, err := filepath.Glob("../../../docs/findings/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	page, err := os.ReadFile("../../../docs/libfabric.md")
	require.NoError(t, err)
	lines := strings.Split(string(page), "\n")
	for _, path := range paths {
		_, err := scenario.Load(path)
		require.NoError(t, err, "it can be replayed")

		data, err := os.ReadFile(path)
		require.NoError(t, err)
		h, _, err := history.Parse(strings.NewReader(string(data)))
		require.NoError(t, err)
		result, err := linearizability.Check(t.Context(), h, linearizability.Options{})
		require.NoError(t, err)

		link := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "(findings/"+filepath.Base(path)+")") })
		require.NotEqual(t, -1, link, "the page does not link %s", path)
		for _, f := range result.Findings {
			if f.Rule != refmodel.Returns {
				assert.Contains(t, lines[link], "`"+f.Rule.String()+"`", "%s breaks it too", path)
			}
		}

		rule := filepath.Ext(strings.TrimSuffix(path, ".jsonl"))[1:]
		if kind := linearizability.NoteKind(rule); kind.Hazard() {
			require.True(t, slices.ContainsFunc(result.Notes, func(n linearizability.Note) bool { return n.Kind == kind }), path)
			continue
		}
		brokeDown := slices.ContainsFunc(h.Calls, func(c history.Call) bool { return strings.HasPrefix(c.Note, rule+": ") })
		broken := slices.ContainsFunc(result.Findings, func(f linearizability.Finding) bool { return f.Rule.String() == rule })
		require.True(t, brokeDown || broken, path)
		require.Equal(t, linearizability.Violation, result.Verdict, path)
	}
}
