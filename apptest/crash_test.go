package apptest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/ofi"
)

const crashVariable = "OFISPEC_TEST_CRASH"

func TestAPanicOnAnotherGoroutineIsToldNextTime(t *testing.T) {
	if mode := os.Getenv(crashVariable); mode != "" {
		interrupt, never := make(chan struct{}), make(chan struct{})
		go func() { // as the timeout of go test does
			<-interrupt
			debug.SetTraceback("all")
			panic("timed out")
		}()
		Run(t, pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
			done := make(chan error)
			go func() {
				if a.Send(nil, toB) != nil && mode == "broken" {
					panic("refused")
				}
				if mode == "interrupted" {
					close(interrupt)
					<-never
				}
				close(done)
			}()
			return <-done
		}), Runs(100))
		return
	}
	dir := t.TempDir()
	run := func(mode string) (string, error) {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), crashVariable+"="+mode, "HOME="+dir, "XDG_CACHE_HOME="+dir, "LocalAppData="+dir)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := run("interrupted")
	require.Error(t, err)
	require.Regexp(t, "(?s)panic: timed out.*synctest bubble", out)

	out, err = run("broken")
	require.Error(t, err)
	require.NotContains(t, out, "ended the process")
	require.Contains(t, out, "panic: refused")

	out, err = run("broken")
	require.Error(t, err)
	assert.Regexp(t, `(?s)ended the process with panic: refused.*g1 +crash_test.go:\d+ +a.Send\(.*\) fails: again.*\npanic: refused`, out)
	assert.FileExists(t, filepath.Join(dir, savedPath(t.Name())))

	out, err = run("mended")
	require.NoError(t, err, out)
	out, err = run("mended")
	require.NoError(t, err)
	assert.NotContains(t, out, "panic")
}
