package repotest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/ofispec/ofispec/"

var root = filepath.Join("..", "..")

// goList returns the lines that `go list` prints at the root of the repository.
func goList(t *testing.T, env []string, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), env...), t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// The model and the transport agree for a reason only if neither knows the
// other, and an oracle is easy to adopt only if it brings nothing along.
func TestImports(t *testing.T) {
	light := []string{module + "ofi", module + "history", module + "internal", "golang.org/x"}
	allowed := map[string][]string{
		"ofi":          {module + "ofi"},
		"history":      light,
		"refmodel":     append([]string{module + "refmodel"}, light...),
		"refmodel/sim": append([]string{module + "refmodel"}, light...),
		"impl":         {module + "ofi", module + "impl", "golang.org/x/sys"},
	}
	for pkg, trees := range allowed {
		for _, dep := range goList(t, []string{"GOOS=linux"}, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./"+pkg) {
			ok := false
			for _, tree := range trees {
				ok = ok || dep == tree || strings.HasPrefix(dep, tree+"/")
			}
			assert.True(t, ok, "%s imports %s", pkg, dep)
		}
	}
}

// layers are the rows of the table in docs/architecture.md.
var layers = [][]string{
	{"ofi", "spec", "internal/budget", "internal/hint", "internal/printable"},
	{"impl"}, {"internal/calls"}, {"internal/record"}, {"history"}, {"internal/binding", "libfabric"}, {"internal/calls/tape"}, {"internal/contract"}, {"internal/simulator"}, {"internal/check"},
	{"refmodel", "linearizability"}, {"internal/specs"}, {"internal/harness", "internal/perturb"},
	{"proptest", "apptest", "cmd", "bench", "examples", "docs", "internal/repotest"},
}

// layerOf returns the layer with the longest tree that holds a package, or -1.
func layerOf(path string) (layer int) {
	layer, longest := -1, 0
	for i, trees := range layers {
		for _, tree := range trees {
			if strings.HasPrefix(path+"/", module+tree+"/") && len(tree) > longest {
				layer, longest = i, len(tree)
			}
		}
	}
	return layer
}

func TestImportsGoOneWay(t *testing.T) {
	for _, line := range goList(t, []string{"GOOS=linux"}, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		require.NotEqual(t, -1, layerOf(paths[0]), "%s is in no layer", paths[0])
		for _, imported := range paths[1:] {
			assert.LessOrEqual(t, layerOf(imported), layerOf(paths[0]), "%s imports %s", paths[0], imported)
		}
	}
}

func TestTheCommandIsPureGo(t *testing.T) {
	withC := goList(t, nil, "-deps", "-f", "{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}", "./cmd/ofispec")
	assert.Equal(t, []string{""}, withC)
}
