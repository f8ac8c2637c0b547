package impl_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

func TestASleeperHearsOfADeathButNotOfAStop(t *testing.T) {
	w := newWorld(t, impl.Options{})
	b := w.start("idle", "B").awaitReady().proceed()
	a, ctx, entries := w.endpoint("A", ofi.Config{}), w.context(), make([]ofi.Entry, 1)
	read := func() error { return second(a.Read(ctx, entries)) }

	require.NoError(t, b.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	require.NoError(t, second(syscall.Wait4(b.Process.Pid, &status, syscall.WUNTRACED, nil)))
	a.send(nil, ofi.Send{To: "B", Context: 1, Level: ofi.LevelMatch})
	time.Sleep(250 * time.Millisecond)
	a.expectSilence()
	require.ErrorContains(t, second(w.Open("B", ofi.Config{})), "a live endpoint has that name")
	require.NoError(t, b.Process.Signal(syscall.SIGCONT))
	require.NoError(t, read())
	require.Equal(t, sent(1, ofi.OK), entries[0])

	a.send(nil, ofi.Send{To: "B", Context: 2, Level: ofi.LevelMatch})
	reading := inBackground(read)
	doze()
	b.kill()
	require.NoError(t, reading())
	require.Equal(t, sent(2, ofi.ErrPeerGone), entries[0])
}

func TestWhatArrivedSurvivesItsSender(t *testing.T) {
	w := newWorld(t, impl.Options{})
	b := w.endpoint("B", ofi.Config{})
	w.start("sender", "A").awaitReady().kill()
	b.recv(streamed, ofi.Recv{})
	b.expect(received(0, inline))
	w.until("the streamed message to be lost", func() bool { return must(b.Peek(ofi.Filter{})).Len == eager })
	got := b.recv(eager, ofi.Recv{})
	b.expect(received(0, eager))
	require.Equal(t, payload(eager, 1), got)
}

func TestANameIsReusedWithoutItsMessages(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a := w.endpoint("A", ofi.Config{})
	old := w.start("idle", "B").awaitReady()
	a.send([]byte("old"), quiet)
	old.kill()
	b := w.endpoint("B", ofi.Config{})
	a.expectEvent(ofi.EventError, "B")
	got := b.recv(3, ofi.Recv{})
	b.expectSilence()
	a.send([]byte("new"), quiet)
	b.expect(received(0, 3))
	require.Equal(t, "new", string(got))
}

func TestOnlyPersistentDataOutlastsTheDead(t *testing.T) {
	w := newWorld(t, impl.Options{})
	unknown, b := w.start("idle", "C").awaitReady(), w.start("keeper", "B").awaitReady().proceed()
	a := w.endpoint("A", ofi.Config{})
	var want []ofi.Recovered
	for _, size := range []int{inline, eager, streamed} {
		a.send(payload(size, 1), ofi.Send{To: "B", Level: ofi.LevelPersistent})
		a.expect(sent(0, ofi.OK))
		want = append(want, kept(1, string(payload(size, 1))))
	}
	a.send(payload(streamed, 2), ofi.Send{To: "B", Level: ofi.LevelPersistent})
	doze()
	_, _ = a.Poll(nil) // which may stream a part of it, or all
	b.kill()
	unknown.kill()
	result := a.entry().Err
	got := must(w.Recover("B"))
	if result == ofi.OK || len(got) > len(want) {
		want = append(want, kept(1, string(payload(streamed, 2))))
	}
	require.Equal(t, want, got)
	require.NoError(t, a.Close())
	require.Equal(t, []string{"B.keep"}, w.files())
}

func TestACrowdTalksAllToAll(t *testing.T) {
	w := newWorld(t, impl.Options{})
	var children []*child
	for i := range crowd {
		children = append(children, w.start("everyone", ofi.Addr(strconv.Itoa(i))))
	}
	for _, c := range children {
		c.awaitReady()
	}
	for _, c := range children {
		c.proceed()
	}
	for _, c := range children {
		require.NoError(t, c.Wait())
	}
	require.Empty(t, w.files())
}

func TestAWaitingProcessIsNeverScheduled(t *testing.T) {
	w := newWorld(t, impl.Options{})
	b := w.start("idle", "B").awaitReady().proceed()
	a := w.endpoint("A", ofi.Config{})
	a.send(nil, ofi.Send{To: "B", Level: ofi.LevelMatch})
	a.entry()
	// A thread that ran would be runnable now, or have more context switches than before.
	activity := func() string {
		var all bytes.Buffer
		for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", b.Process.Pid))) {
			for line := range strings.Lines(string(must(os.ReadFile(path)))) {
				if strings.Contains(line, "ctxt_switches") || strings.HasPrefix(line, "State") {
					all.WriteString(line)
				}
			}
		}
		return all.String()
	}
	for start := time.Now(); ; {
		before := activity()
		time.Sleep(300 * time.Millisecond)
		if activity() == before && strings.Contains(before, "sleeping") && !strings.Contains(before, "running") {
			return
		}
		require.Less(t, time.Since(start), patience/2, "it keeps running")
	}
}

func TestAnOrdinaryUser(t *testing.T) {
	const nobody = 65534
	if os.Geteuid() == 0 && !confined(t, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}) {
		return
	}
	require.NotZero(t, os.Geteuid())
	w := newWorld(t, impl.Options{})
	b := w.start("keeper", "B").awaitReady().proceed()
	a := w.endpoint("A", ofi.Config{})
	a.send(fill(a.alloc(streamed, ofi.SharedMemory), 1), ofi.Send{To: "B", Level: ofi.LevelPersistent})
	a.expect(sent(0, ofi.OK))
	b.kill()
	w.expectRecovered(kept(1, string(payload(streamed, 1))))
	require.ErrorContains(t, second(impl.New(impl.Options{Dir: "/"})), "belongs to user")
}

// confinedWithTmpfs is confined, with a small /dev/shm of the child's own.
func confinedWithTmpfs(t *testing.T) bool {
	t.Helper()
	if !confined(t, &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}) {
		return false
	}
	if err := syscall.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=2m"); err != nil {
		t.Skip(err)
	}
	return true
}

func TestTheDefaultDirectoryComesAndGoes(t *testing.T) {
	if !confinedWithTmpfs(t) {
		return
	}
	w := &world{Provider: must(impl.New(impl.Options{})), t: t, dir: "/dev/shm"}
	for range 2 {
		require.Empty(t, w.files())
		a := w.endpoint("A", ofi.Config{})
		require.Equal(t, []string{"ofispec-0"}, w.files())
		require.NoError(t, a.Close())
	}
}

func TestAFullFileSystemIsAClearError(t *testing.T) {
	if !confinedWithTmpfs(t) {
		return
	}
	w := newWorld(t, impl.Options{})
	used := func() int {
		var stat syscall.Statfs_t
		require.NoError(t, syscall.Statfs(w.dir, &stat))
		return int(stat.Blocks - stat.Bfree)
	}
	a, b := w.pair(ofi.Config{})
	w.endpoint("C", ofi.Config{})
	require.Equal(t, 3*2, used(), "an endpoint that has not talked takes two pages")
	a.send(nil, quiet)
	require.LessOrEqual(t, used(), 3*2+6, "a link for short messages takes at most six")

	filler := filepath.Join(w.dir, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 4<<20), 0o600), syscall.ENOSPC)
	for i, err := range []error{
		second(w.Open("D", ofi.Config{})), a.Send(nil, ofi.Send{To: "C"}),
		a.Send(make([]byte, eager), ofi.Send{To: "B"}), a.Send(make([]byte, streamed), ofi.Send{To: "B"}),
		second(a.Alloc(1, ofi.SharedMemory)), second(a.Alloc(1, ofi.PersistentMemory)),
	} {
		require.ErrorIs(t, err, syscall.ENOSPC, "call %d", i)
		require.ErrorIs(t, err, ofi.ErrIO, "call %d", i)
	}
	b.recv(0, ofi.Recv{})
	b.expect(received(0, 0))
	require.NoError(t, os.Remove(filler))
	require.Equal(t, []string{"A.ep", "B.ep", "C.ep"}, w.files())
	a.send(make([]byte, eager), ofi.Send{To: "C"})
	a.expect(sent(0, ofi.OK))
}
