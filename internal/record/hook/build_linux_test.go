package hook

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuildSaysWhatToInstall(t *testing.T) {
	refused := func(t *testing.T, message string) {
		t.Helper()
		cache := t.TempDir()
		_, err := Build(t.Context(), cache)
		assert.ErrorContains(t, err, message)
		left, _ := filepath.Glob(filepath.Join(cache, "*", "*"))
		assert.Empty(t, left)
	}
	t.Run("compiler", func(t *testing.T) {
		t.Setenv("CC", "no-such-cc -m64")
		refused(t, `"no-such-cc" was not found: install gcc or clang`)
	})
	needTools(t)
	t.Run("C library", func(t *testing.T) {
		t.Setenv("CFLAGS", "-nostdinc")
		refused(t, "libc6-dev")
	})
	t.Run("libfabric", func(t *testing.T) {
		// Where libfabric's headers lie among the C library's, they can only be hidden behind others.
		dir := filepath.Join(t.TempDir(), "with space")
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "rdma"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "rdma/fabric.h"), []byte("#include <absent.h>\n"), 0o644))
		t.Setenv("CFLAGS", "'-I"+dir+"'")
		refused(t, "install libfabric-dev")
	})
}

func TestBuildsAtOnceShareOneLibrary(t *testing.T) {
	needTools(t)
	t.Setenv("CFLAGS", "-O0 -g0")
	cache := t.TempDir()
	var builds sync.WaitGroup
	for range 2 {
		builds.Go(func() {
			path, err := Build(t.Context(), cache)
			if assert.NoError(t, err) {
				library, err := elf.Open(path)
				if assert.NoError(t, err) {
					library.Close()
				}
			}
		})
	}
	builds.Wait()
	files, _ := filepath.Glob(filepath.Join(cache, "*", "*"))
	require.Len(t, files, 1)

	pkgConfig, _ := exec.LookPath("pkg-config")
	t.Setenv("PATH", "")
	t.Setenv("PKG_CONFIG", pkgConfig)
	again, err := Build(t.Context(), cache)
	require.NoError(t, err, "with no compiler to be found")
	assert.Equal(t, files[0], again)

	t.Setenv("CFLAGS", "-O1")
	_, err = Build(t.Context(), cache)
	assert.ErrorContains(t, err, "was not found", "other flags need another build")
}
