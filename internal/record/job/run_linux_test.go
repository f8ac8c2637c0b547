package job

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shell(t *testing.T, script string, opts Options) *Job {
	t.Helper()
	j, err := Create(t.TempDir(), []string{"sh", "-c", script})
	require.NoError(t, err)
	require.NoError(t, j.Run(opts))
	saved, err := Open(j.Dir)
	require.NoError(t, err)
	require.Equal(t, j, saved)
	return saved
}

func TestTheCommandKeepsItsInputAndOutput(t *testing.T) {
	var stdout, stderr bytes.Buffer
	j := shell(t, `cat; echo "$ADDED" >&2; exit 7`, Options{Environ: []string{"ADDED=a b"}, Stdin: strings.NewReader("in"), Stdout: &stdout, Stderr: &stderr})
	assert.Equal(t, []string{"in", "a b\n"}, []string{stdout.String(), stderr.String()})
	assert.Equal(t, "the command exited with status 7", j.Outcome.Failure())
}

func TestAJobThatStallsIsStopped(t *testing.T) {
	j := shell(t, "exec sleep 600", Options{HangAfter: 100 * time.Millisecond, StallAfter: 200 * time.Millisecond})
	assert.Contains(t, j.Outcome.Failure(), "the job stalled: nothing moved for 200ms")
}

func TestAFaultIsToldFromOtherFailures(t *testing.T) {
	for script, want := range map[string]string{"ulimit -c 0; kill -SEGV $$": "segmentation fault", "exit 134": "aborted", "kill $$": "", "exit 6": ""} {
		o := shell(t, script, Options{}).Outcome
		assert.NotEmpty(t, o.Failure(), script)
		assert.Equal(t, want, o.fault(), script)
	}
}

func TestSignalsAreForwarded(t *testing.T) {
	in, out := io.Pipe()
	go func() {
		if _, err := bufio.NewReader(in).ReadString('\n'); assert.NoError(t, err) {
			assert.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
		}
	}()
	j := shell(t, `trap 'exit 9' USR1; echo ready; for i in $(seq 600); do sleep 0.1; done`, Options{Stdout: out})
	assert.Equal(t, 9, j.Outcome.Status)
}

func TestStopEndsTheJobAndNothingElse(t *testing.T) {
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, bystander.Start())
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `(trap '' TERM; sh -c 'echo $$; exec sleep 600') & wait`)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var stubborn int
	_, err = fmt.Fscan(stdout, &stubborn)
	require.NoError(t, err)

	(&run{Job: &Job{Dir: t.TempDir()}, command: cmd.Process}).stop()
	_, err = io.ReadAll(stdout) // it ends when the last of them has
	require.NoError(t, err)
	require.Error(t, cmd.Wait())

	require.NoError(t, bystander.Process.Signal(syscall.SIGUSR2))
	assert.ErrorContains(t, bystander.Wait(), "user defined signal 2")
}

func TestARecordingIsNeverOverwritten(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, want := range []string{"ofispec-recording", "ofispec-recording-2"} {
		j, err := Create("", nil)
		require.NoError(t, err)
		assert.Equal(t, want, j.Dir)
	}
	_, err := Create("ofispec-recording", nil)
	assert.ErrorContains(t, err, "not empty")
	_, err = Create(filepath.Join("ofispec-recording", manifestName), nil)
	assert.ErrorContains(t, err, "not a directory")
}

func TestASignalThatTheTerminalMayHaveSentIsForwardedInTheEnd(t *testing.T) {
	for _, times := range []int{1, 2} {
		cmd := exec.CommandContext(t.Context(), "sleep", "10")
		require.NoError(t, cmd.Start())
		signals := make(chan os.Signal, times)
		for range times {
			signals <- syscall.SIGUSR1
		}
		r := run{Job: &Job{Dir: t.TempDir()}, command: cmd.Process, reached: func(os.Signal) bool { return true }}
		r.wait(cmd, signals)
		assert.Equal(t, "signal: user defined signal 1", cmd.ProcessState.String())
	}
}
