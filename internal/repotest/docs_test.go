//go:build linux

package repotest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fence   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	link    = regexp.MustCompile(`\]\(([^)\s#:]*)(?:#([^)\s]+))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	nonSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

// pages returns the text of each Markdown file, by its path.
func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".md" {
			return nil //nolint:nilerr // other tests make and remove files meanwhile
		}
		text, err := os.ReadFile(path)
		texts[path] = string(text)
		return err
	}))
	require.NotEmpty(t, texts[filepath.Join(root, "README.md")])
	return texts
}

// TestDocsCommands runs every block marked sh, which must succeed, and every
// `ofispec check` and `ofispec rules` in a block marked console, which must print what is shown.
func TestDocsCommands(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds and runs programs")
	}
	bin := t.TempDir()
	shell := func(t *testing.T, script string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", strings.ReplaceAll(script, "go run ./cmd/ofispec ", "ofispec "))
		cmd.Dir, cmd.Env = root, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "GOBIN="+bin)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := shell(t, "go install ./cmd/ofispec")
	require.NoError(t, err, out)

	for path, text := range pages(t) {
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			switch kind, body := block[1], block[2]; kind {
			case "sh":
				// This test is itself part of that command.
				out, err := shell(t, strings.ReplaceAll(body, "go test ./...", "true"))
				assert.NoError(t, err, "%s:\n%s%s", path, body, out)
			case "console":
				for _, shown := range strings.Split("\n"+body, "\n$ ")[1:] {
					command, want, _ := strings.Cut(shown, "\n")
					if want != "" && (strings.Contains(command, "ofispec check ") || strings.Contains(command, "ofispec rules")) {
						got, _ := shell(t, command)
						assert.Equal(t, strings.TrimSpace(want), strings.TrimSpace(got), "%s: %s", path, command)
					}
				}
			}
		}
	}
}

func TestDocsLinks(t *testing.T) {
	texts := pages(t)
	for path, text := range texts {
		for _, l := range link.FindAllStringSubmatch(fence.ReplaceAllString(text, ""), -1) {
			target := path
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(path), l[1])
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, "a link in %s", path)
			if l[2] != "" {
				assert.Contains(t, anchors(texts[target]), l[2], "a link in %s to %s", path, target)
			}
		}
	}
}

func anchors(page string) []string {
	var all []string
	for _, h := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(nonSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return all
}
