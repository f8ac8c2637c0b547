package tlc_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/tlc"
)

func TestInstall(t *testing.T) {
	const jar = "the jar"
	mux := http.NewServeMux()
	mux.HandleFunc("/good", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, jar) })
	mux.Handle("/moved", http.RedirectHandler("/good", http.StatusFound))
	mux.HandleFunc("/other", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "another jar") })
	mux.HandleFunc("/huge", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 33<<20)) })
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "7") })
	server := httptest.NewServer(mux)
	defer server.Close()

	path := filepath.Join(t.TempDir(), "new", "tla2tools.jar")
	install := func(page string) error {
		release := tlc.Release{URL: server.URL + page, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(jar)))}
		return release.Install(t.Context(), path)
	}
	require.NoError(t, install("/moved"))
	for page, cause := range map[string]string{"/other": "has SHA-256", "/absent": "404", "/cut": "unexpected EOF", "/huge": "larger than"} {
		require.ErrorContains(t, install(page), cause)
	}
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, jar, string(kept))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1)
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	for _, variable := range []string{"PATH", "HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(variable, dir)
	}
	t.Setenv(tlc.JarVariable, "")
	create := func(path string) string {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, nil, 0o700))
		return path
	}
	found := func(jar string) string {
		tool, err := tlc.Find(jar)
		require.NoError(t, err)
		return tool.Jar
	}

	_, err := tlc.Find("")
	require.ErrorIs(t, err, tlc.ErrMissing)
	require.ErrorContains(t, err, "ofispec tlc --install")
	require.ErrorContains(t, err, "install Java")

	create(filepath.Join(dir, "java"))
	create(filepath.Join(dir, "java.exe"))
	cached, err := tlc.CachedJar()
	require.NoError(t, err)
	require.Equal(t, create(cached), found(""))
	fromEnvironment, fromFlag := create(filepath.Join(dir, "a.jar")), create(filepath.Join(dir, "b.jar"))
	t.Setenv(tlc.JarVariable, fromEnvironment)
	require.Equal(t, fromEnvironment, found(""))
	require.Equal(t, fromFlag, found(fromFlag))

	_, err = tlc.Find(filepath.Join(dir, "misspelt.jar"))
	require.ErrorContains(t, err, "misspelt.jar")
	require.NotErrorIs(t, err, tlc.ErrMissing)
}
