package soak

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// child is a process that a soak has started.
type child struct {
	t         *testing.T
	cmd       *exec.Cmd
	dots      io.Reader
	complaint *bytes.Buffer
	o         orders
}

func startChild(t *testing.T, o orders) *child {
	c := &child{t: t, o: o}
	c.cmd, c.complaint, c.dots = start(t, o)
	return c
}

// kill also fails the test if the child has complained.
func (c *child) kill() {
	if c.cmd.ProcessState == nil {
		_ = c.cmd.Process.Kill()
		_ = c.cmd.Wait()
		require.Empty(c.t, c.complaint.String(), "round %d", c.o.Round)
	}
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
	file, err := os.ReadFile(filepath.Join(c.o.Dir, survivorName+".ep", "0.mem"))
	require.NoError(c.t, err)
	table, _ := shm.AttachTable(file)
	for i := range table.Gates {
		if table.Gates[i].State.Load() == r.Remote().Key|shm.Inside {
			return true
		}
	}
	return false
}
