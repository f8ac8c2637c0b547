package apptest

import (
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/ofi"
)

var (
	bug        = flag.String("bug", "", "the bug that TestCrashing is to have")
	mostStarts = flag.Int("starts", 30, "how often the binary may have started for TestCrashing to work")
)

const oddName = "a (b|c)/[d"

const startsVariable = "APPTEST_TEST_STARTS"

// startsDir gains an entry whenever this binary starts: before apptest's init function, as with a package of the user's.
var startsDir = func() string {
	dir := os.Getenv(startsVariable)
	if dir != "" {
		must(os.MkdirTemp(dir, ""))
	}
	return dir
}()

// TestCrashing is what the tests below run, in a process of its own.
func TestCrashing(t *testing.T) {
	if *bug == "" {
		t.Skip("needs -bug")
	}
	if starts := len(must(os.ReadDir(startsDir))); starts > *mostStarts {
		t.Fatalf("started %d times", starts)
	}
	os.Clearenv() // which must not make an understudy forget what it is
	interrupt, never := make(chan struct{}), make(chan struct{})
	go func() { // as the timeout of go test does
		<-interrupt
		debug.SetTraceback("all")
		panic("timed out")
	}()
	serve := func(a ofi.Endpoint) {
		refusals := 0
		for range 8 {
			if a.Send(nil, toB) != nil {
				refusals++
			}
		}
		switch {
		case *bug == "refusals" && refusals >= 2:
			panic("refused")
		case *bug == "timer":
			time.Sleep(time.Second)
			panic("late")
		case *bug == "dismissal":
			go func() {
				defer panic("dismissed")
				for {
					next(a)
				}
			}()
			time.Sleep(time.Second)
		case *bug == "timeout":
			close(interrupt)
			<-never
		case *bug == "once" && os.Mkdir("once", 0o777) == nil:
			panic("once")
		}
	}
	t.Run(oddName, func(t *testing.T) {
		t.Parallel()
		Run(t, closeAfter(ofi.LevelTransmit), onlyFriendly...)
		Run(t, func(p ofi.Provider) error {
			done := make(chan error)
			go func() {
				if *bug == "start" {
					panic("at once")
				}
				a := must(p.Open("a", ofi.Config{}))
				must(p.Open("b", ofi.Config{}))
				serve(a)
				close(done)
			}()
			return <-done
		}, Runs(100), Timeline("timeline.html"))
	})
}

// crashing returns the output of TestCrashing, and what was saved by the time that its process ended.
func crashing(t *testing.T, dir string, args ...string) (output string, saved *savedFailure, err error) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	scratch := t.TempDir()
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), append(args, "-test.run=^TestCrashing$", "-test.timeout=1m")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, w, w
	starts := filepath.Join(dir, "starts")
	require.NoError(t, errors.Join(os.RemoveAll(starts), os.Mkdir(starts, 0o777)))
	cmd.Env = append(os.Environ(), startsVariable+"="+starts, "TMPDIR="+scratch, "GORACE=atexit_sleep_ms=0", runsVariable+"=", seedVariable+"=")
	err = cmd.Run()
	saved = must(load(filepath.Join(dir, savedPath("TestCrashing/a_(b|c)/[d"))))
	w.Close()
	output = string(must(io.ReadAll(r))) // which ends only when no watcher is left
	assert.Empty(t, must(os.ReadDir(scratch)))
	return output, saved, err
}

func TestAPanicOnAnotherGoroutineIsAFailureLikeAnyOther(t *testing.T) {
	const story = `panic: refused\s+at crash_test.go:\d+.*2 hostile choices.*g1 +crash_test.go:\d+ +a.Send\(.*\) fails: again.*`
	dir := t.TempDir()
	out, saved, err := crashing(t, dir, "-bug=refusals")
	require.Error(t, err)
	assert.Regexp(t, `(?s)\ncreated by .*`+story+"Saved in", out)
	assert.Contains(t, out, "no fewer will do")
	assert.FileExists(t, filepath.Join(dir, "timeline.html"))
	if runtime.GOOS == "linux" { // elsewhere the watcher may finish later
		require.NotNil(t, saved, out)
		assert.Len(t, saved.Choices, 2)
	}

	out, _, err = crashing(t, dir, "-bug=refusals", "-test.count=2")
	require.EqualError(t, err, "exit status 1", out)
	assert.Regexp(t, "(?s)(--- FAIL.*"+story+"This is the failure saved in.*){2}", out)

	out, _, err = crashing(t, dir, "-bug=none", "-test.v")
	require.NoError(t, err, out)
	assert.Contains(t, out, "no longer fail; 100 runs passed")

	out, _, err = crashing(t, dir, "-bug=none", "-test.v", "-starts=1")
	require.NoError(t, err, "a test that works in no second process: %s", out)
	assert.Contains(t, out, "no longer fail; 100 runs passed")

	out, _, err = crashing(t, dir, "-bug=refusals", "-starts=1")
	require.Error(t, err)
	assert.Contains(t, out, "panic: refused")
}

func TestATestThatDoesNotCrashStartsOnce(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the watcher is the test binary from the start")
	}
	dir := t.TempDir()
	out, _, err := crashing(t, dir, "-bug=none", "-test.count=3")
	require.NoError(t, err, out)
	assert.Len(t, must(os.ReadDir(filepath.Join(dir, "starts"))), 1)
}

func TestACrashIsToldWhereverItComes(t *testing.T) {
	for bug, says := range map[string]string{
		"start":     `: panic: at once\n.*no hostile choice.*Saved in`,
		"timer":     `: panic: late\n.*no hostile choice.*a.Send.*Saved in`,
		"dismissal": `: panic: dismissed\n.*no hostile choice.*a.Send.*clock goes on by 1s.*Saved in`,
		"once":      `did not come again`,
	} {
		out, _, err := crashing(t, t.TempDir(), "-bug="+bug)
		require.Error(t, err)
		assert.Regexp(t, "(?s)"+says, out)
	}
}

func TestATimeoutIsNotTheApplicationsCrash(t *testing.T) {
	out, saved, err := crashing(t, t.TempDir(), "-bug=timeout")
	require.Error(t, err)
	require.Regexp(t, "(?s)panic: timed out.*synctest bubble", out)
	assert.NotContains(t, out, "apptest:")
	assert.Nil(t, saved)
}
