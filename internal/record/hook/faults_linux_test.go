package hook

import (
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var faults = sync.OnceValues(func() (string, error) { return link("faults", "faults.c", append(libfabric, "-lm")...) })

// habits are what a program may do with SIGSEGV and SIGBUS.
var habits = []string{"plain", "early-handler", "late-handler", "blocks"}

func faulty(t *testing.T, args ...string) *job {
	t.Helper()
	return newJob(t, Sampled, built(t, faults), args...)
}

func (j *job) requireGoesOn(why string) {
	j.t.Helper()
	err := j.Run()
	require.NoError(j.t, err, j.stderr.String())
	assert.Equal(j.t, 1, strings.Count(j.stderr.String(), "has stopped, and the program goes on"), j.stderr.String())
	assert.Contains(j.t, j.stderr.String(), why)
}

func TestATruncatedLogStopsOnlyTheRecording(t *testing.T) {
	t.Parallel()
	for _, habit := range habits {
		j := faulty(t, "truncates", habit, "0")
		j.requireGoesOn("the file was truncated")
		_, err := Watch(j.paths()[0])
		assert.ErrorIs(t, err, ErrNotBegun, habit)
	}
	faulty(t, "truncates", "plain", "4096").requireGoesOn("the file was truncated")
}

func TestAPageWithNoBlockStopsOnlyTheRecording(t *testing.T) {
	t.Parallel()
	t.Run("buffer", func(t *testing.T) {
		j := onTmpfs(t, "400k", built(t, faults), "overcommits", "late-handler", "102400")
		j.requireGoesOn("The disk is full")
		r := j.log()
		assert.Equal(t, syscall.EIO, r.Failure)
		assert.Greater(t, len(r.sends()), 200)
		assert.Less(t, r.records[len(r.records)-1].Base().End, r.Stopped)
	})
	for _, habit := range []string{"blocks", "small-stack"} {
		t.Run("header "+habit, func(t *testing.T) {
			j := onTmpfs(t, "400k", built(t, faults), "overcommits", habit, "0")
			j.requireGoesOn("The disk is full")
			assert.Contains(t, j.paths()[0], cutExtension)
		})
	}
}

func TestTooManyActionsStopOnlyTheRecording(t *testing.T) {
	t.Parallel()
	j := faulty(t, "unmaps", "fickle")
	j.requireGoesOn("too many actions for SIGBUS")
	assert.NotZero(t, j.log().Stopped)
}

func TestTheMessageRaisesNoSIGPIPE(t *testing.T) {
	t.Parallel()
	in, out, err := os.Pipe()
	require.NoError(t, err)
	defer out.Close()
	require.NoError(t, in.Close())
	j := faulty(t, "truncates", "plain", "0")
	j.Stderr = out
	require.NoError(t, j.Run())
}

func TestAClosedOutputIsNotTakenForTheLog(t *testing.T) {
	t.Parallel()
	faulty(t, "mute", "plain").run().requireDelivered(t, 2)
}

func TestAReceiveBufferThatIsGoneIsNotRead(t *testing.T) {
	t.Parallel()
	for _, habit := range habits {
		r := faulty(t, "unmaps", habit).run()
		require.Len(t, r.receives(), 402, habit)
		assert.Equal(t, Taken, r.entry(t, r.receives()[1]).Digest.State, habit)
		for _, recv := range r.receives()[2:] {
			require.Zero(t, r.entry(t, recv).Digest, habit)
		}
	}
}

func TestAProgramsOwnFaultsAreAsWithoutTheHook(t *testing.T) {
	t.Parallel()
	for habit, survives := range map[string]bool{
		"plain": false, "raises": false, "ignores": false, "ignores raises": true, "recovers": true, "recovers raises": true,
		"once": false, "recovers chains": true, "restores": false,
	} {
		for _, signal := range []string{"segv", "bus"} {
			t.Run(habit+" "+signal, func(t *testing.T) {
				t.Parallel()
				outcome := func(j *job) []string {
					out, err := j.Output()
					assert.Equal(t, survives, err == nil, "%v: %s", err, &j.stderr)
					return []string{j.ProcessState.String(), string(out)}
				}
				plain, hooked := faulty(t, "own", habit, signal), faulty(t, "own", habit, signal)
				plain.Env = slices.DeleteFunc(plain.Env, func(v string) bool { return strings.HasPrefix(v, "FI_HOOK=") })
				plain.Dir, hooked.Dir = plain.dir, hooked.dir // for core files
				assert.Equal(t, outcome(plain), outcome(hooked))
				assert.Empty(t, plain.paths())
				assert.Zero(t, hooked.log().Stopped)
			})
		}
	}
}

func TestAForkAmongThreadsLeavesNoLockHeld(t *testing.T) {
	t.Parallel()
	assert.Greater(t, len(faulty(t, "forks", "plain").run().sends()), 2)
}
