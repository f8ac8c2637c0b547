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

func TestTheCommandIsPureGo(t *testing.T) {
	withC := goList(t, nil, "-deps", "-f", "{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}", "./cmd/ofispec")
	assert.Equal(t, []string{""}, withC)
}
