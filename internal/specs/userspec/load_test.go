package userspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// folder writes the files to a directory whose name has a space.
func folder(t *testing.T, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "my specs")
	require.NoError(t, os.Mkdir(dir, 0o700))
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func module(name, body string) string { return "---- MODULE " + name + " ----\n" + body + "\n====\n" }

func TestLoadTakesTheModulesThatAreNeededHoweverTheyWereSaved(t *testing.T) {
	want := map[string]string{
		"Top.tla":    module("Top", "EXTENDS Fabric, \\* and\n  Middle (* not INSTANCE Broken *)"),
		"Middle.tla": module("Middle", "B == INSTANCE Bottom\nNext == Provider"),
		"Bottom.tla": module("Bottom", "EXTENDS Top"),
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(want["Middle.tla"])
	require.NoError(t, err)
	dir := folder(t, map[string]string{
		"Top.tla": "\ufeff" + strings.ReplaceAll(want["Top.tla"], "\n", "\r\n"), "Middle.tla": wide, "Bottom.tla": want["Bottom.tla"],
		"Broken.tla": "", "Top.cfg": "\ufeffINIT Init\r\n",
	})
	s, err := Load(filepath.Join(dir, "Top.tla"), "")
	require.NoError(t, err)
	assert.Equal(t, want, s.modules)
	assert.Equal(t, "INIT Init\n", s.config)
}

func TestLoadSaysWhatIsWrong(t *testing.T) {
	t.Chdir(folder(t, map[string]string{
		"A.tla": module("A", ""), "A (1).tla": module("A", ""), "Empty.tla": "",
		"Still.tla": module("Still", "EXTENDS Fabric \\* Provider"),
	}))
	for files, want := range map[[2]string]string{
		{"B.tla"}:            "cannot read B.tla",
		{"A.tla"}:            "A.tla has no configuration. Name one with --config, or write A.cfg",
		{"A.tla", "big.cfg"}: "cannot read big.cfg",
		{"A (1).tla"}:        "needs it to be named A.tla",
		{"Still.tla"}:        "uses Fabric but not Provider",
		{"Empty.tla"}:        "is not a TLA+ module",
	} {
		_, err := Load(files[0], files[1])
		assert.ErrorContains(t, err, want)
	}
}

func TestSetFollowsTheConfiguration(t *testing.T) {
	const config = "CONSTANTS Profile=\"strict\" N = 2 Names = {\"a\"}\n Nodes = { n1 } \\* Old = 1"
	for setting, want := range map[string]string{
		"Profile=libfabric": `Profile = "libfabric"`, "N=-3": "N = -3", "Names=x, y": `Names = {"x", "y"}`, "Names=": "Names = {}",
		"Nodes={n1,n2}": "Nodes = {n1, n2}",
	} {
		s := &Spec{config: config}
		require.NoError(t, s.Set(setting))
		assert.Equal(t, config+"\nCONSTANT "+want+"\n", s.config)
	}
	for setting, want := range map[string]string{"N": "want NAME=VALUE", "Old=2": `no value to "Old"`, "N=1,2": "exactly one", "N=": "exactly one"} {
		assert.ErrorContains(t, (&Spec{config: config}).Set(setting), want)
	}
}
