package soak

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// child is a process of the one-sided soak.
type child struct {
	t    *testing.T
	cmd  *exec.Cmd
	dots io.Reader
	dir  string
	// kill also fails the test if the child has complained.
	kill func()
}

func startChild(t *testing.T, o orders) *child {
	cmd, complaint, dots := start(t, o)
	return &child{t, cmd, dots, o.Dir, sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		require.Empty(t, complaint.String(), "round %d", o.Round)
	})}
}

func (c *child) stop() {
	require.NoError(c.t, c.cmd.Process.Signal(syscall.SIGSTOP))
	for errors.Is(unix.Waitid(unix.P_PID, c.cmd.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil), unix.EINTR) {
		continue
	}
}

func (c *child) resume() { require.NoError(c.t, c.cmd.Process.Signal(syscall.SIGCONT)) }

// stopInside stops it, if a few tries will do, at a moment when it is inside one of the survivor's regions.
func (c *child) stopInside(r ofi.Region, letRun func()) {
	const tries = 30
	c.stop()
	for i := 0; i < tries && shm.SlotOf(r.Remote().Key) >= 0 && !c.occupied(r); i++ {
		c.resume()
		letRun()
		c.stop()
	}
}

func (c *child) occupied(r ofi.Region) bool {
	file, err := os.ReadFile(filepath.Join(c.dir, survivorName+".ep", "0.mem"))
	require.NoError(c.t, err)
	table, _ := shm.AttachTable(file)
	for i := range table.Gates {
		if table.Gates[i].State.Load() == r.Remote().Key|shm.Inside {
			return true
		}
	}
	return false
}
