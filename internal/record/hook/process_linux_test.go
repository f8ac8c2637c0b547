package hook

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProcess(t *testing.T) {
	t.Parallel()
	j := scenario(t, shm, "idle", 0)
	j.Env = append(j.Env, "SLURM_PROCID=0", "PMI_RANK=3", "PMI_SIZE=8")
	p := j.run().Process
	host, err := os.Hostname()
	require.NoError(t, err)
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	require.NoError(t, err)
	assert.Contains(t, p.Clock, strings.TrimSpace(string(boot)))
	assert.Less(t, p.Started, p.Exited)
	assert.Equal(t, Process{
		PID: j.Process.Pid, Parent: os.Getpid(), Rank: 3, Ranks: 8, Host: host, Command: "scenarios",
		Clock: p.Clock, Started: p.Started, Exited: p.Exited,
	}, p)
	assert.Empty(t, j.stderr.String())
}

// unshared returns the start of a command line that runs in new namespaces.
func unshared(t *testing.T, flags ...string) []string {
	t.Helper()
	flags = append([]string{"--map-root-user", "--fork", "--kill-child"}, flags...)
	if out, err := exec.Command("unshare", append(flags, "true")...).CombinedOutput(); err != nil {
		t.Skipf("needs unshare %s: %v %s", flags, err, out)
	}
	return flags
}

func TestTimeNamespaceIsAnotherClock(t *testing.T) {
	t.Parallel()
	here := scenario(t, shm, "idle", 0).run()
	there := newJob(t, Sampled, "unshare", append(unshared(t, "--time", "--monotonic=3600"), built(t, scenarios), shm, "idle")...).run()
	assert.NotEqual(t, here.Clock, there.Clock)
	assert.Equal(t, here.Clock, scenario(t, shm, "idle", 0).run().Clock)
}

func TestAClockWithAnUnknownOffsetIsSharedWithNobody(t *testing.T) {
	t.Parallel()
	if *sanitize != "" {
		t.Skip("the sanitizers need /proc")
	}
	// As after nsenter --mount, /proc is that of other pids.
	const script = `unshare --pid --fork mount -t proc none /proc && exec "$@"`
	flags := unshared(t, "--time", "--monotonic=3600", "--pid", "--mount-proc")
	there := newJob(t, Sampled, "unshare", append(flags, "sh", "-c", script, "sh", built(t, scenarios), rxm, "idle")...).run()
	assert.NotEqual(t, scenario(t, rxm, "idle", 0).run().Clock, there.Clock)
}

func TestThreads(t *testing.T) {
	t.Parallel()
	r := scenario(t, rxm, "threads", 4).run()
	sent, threads := map[uint64]Digest{}, map[int]bool{}
	for _, send := range r.sends() {
		sent[send.Tag], threads[send.Thread] = send.Digest, true
		assert.Equal(t, send.Digest, r.entry(t, send).Digest)
	}
	assert.Len(t, threads, 5)
	require.Len(t, r.receives(), 401)
	for _, recv := range r.receives() {
		assert.Equal(t, sent[recv.Tag], r.entry(t, recv).Digest)
	}
}

func TestMoreThreadsThanSlots(t *testing.T) {
	t.Parallel()
	threads := map[int]bool{}
	for _, read := range calls[*Read](scenario(t, rxm, "crowd", 300).run()) {
		threads[read.Thread] = true
	}
	assert.Len(t, threads, 301)
}

func TestForkAndKill(t *testing.T) {
	t.Parallel()
	j := scenario(t, rxm, "forks", 0)
	j.requireKilled(j.Run())
	require.Len(t, j.paths(), 2)
	parent, child := load(t, j.paths()[0]), load(t, j.paths()[1])
	if parent.PID != j.Process.Pid {
		parent, child = child, parent
	}
	parent.requireDelivered(t, 2)
	child.requireDelivered(t, 1)
	assert.Equal(t, parent.PID, child.Parent)
	assert.Equal(t, child.PID, child.sends()[0].Thread)
	assert.NotEmpty(t, new(Symbols).Caller(child.sends()[0].Stack))
	assert.Zero(t, parent.Exited)
	assert.NotZero(t, child.Exited)
}

func TestWatchAndKill(t *testing.T) {
	t.Parallel()
	j := scenario(t, rxm, "phases", 2000)
	in, err := j.StdinPipe()
	require.NoError(t, err)
	out, err := j.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, j.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	until := func(done func(Activity) bool) Activity {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
			a, err := Watch(j.paths()[0])
			require.NoError(t, err)
			if done(a) {
				return a
			}
			require.True(t, time.Now().Before(deadline), "%+v", a)
		}
	}

	computing := until(func(a Activity) bool { return a.Alive })
	assert.Empty(t, computing.Inside)
	assert.Equal(t, 2, computing.Endpoints)
	live := j.log()
	live.requireDelivered(t, 2000)
	assert.Equal(t, live.records[len(live.records)-1].Base().End, computing.LastMove)

	fmt.Fprintln(in)
	polling := until(func(a Activity) bool { return a.Polls > computing.Polls+1000 })
	assert.Equal(t, computing.Moves, polling.Moves)
	assert.Greater(t, polling.LastPoll, polling.LastMove)

	fmt.Fprintln(in)
	until(func(a Activity) bool { return len(a.Inside) == 1 && a.Inside[0].Function.Blocks() })
	require.NoError(t, j.Process.Kill())
	j.requireKilled(j.Wait())
	until(func(a Activity) bool { return !a.Alive })
	r := j.log()
	r.requireDelivered(t, 2000)
	last := r.records[len(r.records)-1].Base()
	assert.Equal(t, FiCQSRead, last.Function)
	assert.False(t, last.Returned())
}

func requireStopped(t *testing.T, j *job, r *recording, why syscall.Errno) {
	t.Helper()
	assert.Equal(t, why, r.Failure)
	assert.Equal(t, 1, strings.Count(j.stderr.String(), "has stopped, and the program goes on"), j.stderr.String())
	assert.Contains(t, strings.ToLower(j.stderr.String()), why.Error())
	require.True(t, len(r.sends()) > 100 && len(r.sends()) < 4000, "%d sends", len(r.sends()))
	assert.Less(t, r.records[len(r.records)-1].Base().End, r.Stopped)
}

// onTmpfs records to a disk of that size. The mount ends with its namespace, so the log is copied out.
func onTmpfs(t *testing.T, size string, command ...string) *job {
	t.Helper()
	const script = `set -e; out=$OFISPEC_RECORD_DIR disk=$2; mount -t tmpfs -o size="$1" none "$disk"; shift 2; OFISPEC_RECORD_DIR=$disk "$@"; cp "$disk"/* "$out"`
	return newJob(t, Sampled, "unshare", slices.Concat(unshared(t, "--mount"), []string{"sh", "-c", script, "sh", size, t.TempDir()}, command)...)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	t.Run("later", func(t *testing.T) {
		j := onTmpfs(t, "200k", built(t, scenarios), rxm, "many")
		requireStopped(t, j, j.run(), syscall.ENOSPC)
	})
	t.Run("at once", func(t *testing.T) {
		j := onTmpfs(t, "8k", built(t, scenarios), rxm, "many")
		require.NoError(t, j.Run())
		assert.Contains(t, j.stderr.String(), "No space left on device")
		_, err := Watch(j.paths()[0])
		assert.ErrorIs(t, err, ErrNotBegun)
	})
	t.Run("limit", func(t *testing.T) {
		j := scenario(t, rxm, "many", 200<<10)
		requireStopped(t, j, j.run(), syscall.EFBIG)
	})
	t.Run("no directory", func(t *testing.T) {
		j := scenario(t, rxm, "messages", 0)
		require.NoError(t, os.Remove(j.dir))
		require.NoError(t, j.Run())
		assert.Contains(t, j.stderr.String(), "No such file or directory")
	})
}

func TestTheProgramsFileIsNotWritten(t *testing.T) {
	t.Parallel()
	j := scenario(t, rxm, "stolen", 0)
	requireStopped(t, j, j.run(), syscall.EBADF)
}

func TestCallers(t *testing.T) {
	t.Parallel()
	r := scenario(t, rxm, "callers", 0).run()
	var symbols Symbols
	stacks := map[*Stack]bool{}
	require.Len(t, r.sends(), 100)
	for _, send := range r.sends() {
		assert.Equal(t, []string{1: "solve", 2: "report"}[send.Tag], symbols.Caller(send.Stack))
		assert.False(t, send.Stack.InMPI())
		stacks[send.Stack] = true
	}
	assert.Len(t, stacks, 2, "each chain is unwound once")

	stack := r.sends()[0].Stack
	for _, f := range stack.Frames {
		f.Module.Modified = 1
	}
	assert.Empty(t, new(Symbols).Caller(stack), "a program that was rebuilt")
}

func TestStaticLibfabric(t *testing.T) {
	t.Parallel()
	needTools(t)
	// The libraries that it needs in turn are those of the shared one, which are there without their -dev packages.
	libraries := []string{"-l:libfabric.a", "-ldl"}
	out, err := exec.Command("ldd", built(t, scenarios)).Output()
	require.NoError(t, err)
	for _, word := range strings.Fields(string(out)) {
		if strings.HasPrefix(word, "/") && !strings.Contains(word, "libfabric") && !strings.Contains(word, "san.so") {
			libraries = append(libraries, word)
		}
	}
	program, err := link("static", "scenarios.c", libraries...)
	if err != nil && regexp.MustCompile(`(cannot find|unable to find library) -l:libfabric\.a`).MatchString(err.Error()) {
		t.Skip("needs libfabric.a")
	}
	require.NoError(t, err)
	out, err = exec.Command("ldd", program).Output()
	require.NoError(t, err)
	require.NotContains(t, string(out), "libfabric.so")
	r := newJob(t, Sampled, program, rxm, "callers").run()
	r.requireDelivered(t, 100)
	assert.Equal(t, "solve", new(Symbols).Caller(r.sends()[0].Stack))
}

func TestHiddenProvidersAreNamed(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("ldd", built(t, scenarios)).Output()
	require.NoError(t, err)
	found := regexp.MustCompile(`(libfabric\.so\S*) => (\S+)`).FindStringSubmatch(string(out))
	require.NotNil(t, found)
	lib := t.TempDir()
	plugins := filepath.Join(lib, "libfabric")
	require.NoError(t, os.Symlink(found[2], filepath.Join(lib, found[1])))
	require.NoError(t, os.Mkdir(plugins, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(plugins, "libother-fi.so"), nil, 0o644))

	j := scenario(t, shm, "idle", 0)
	j.Env = append(j.Env, "LD_LIBRARY_PATH="+lib+":"+os.Getenv("LD_LIBRARY_PATH"))
	j.run()
	assert.Contains(t, j.stderr.String(), "the providers in "+plugins+" are not loaded")
}
