//go:build unix

package conform

import (
	"os/exec"

	"golang.org/x/sys/unix"
)

// runInGroup runs the command in a process group of its own, which ends with it.
func runInGroup(cmd *exec.Cmd) error {
	signal := func(sig unix.Signal) error { return unix.Kill(-cmd.Process.Pid, sig) }
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	// A provider removes its shared memory on SIGTERM. The command's WaitDelay bounds that.
	cmd.Cancel = func() error { return signal(unix.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return err
	}
	err := cmd.Wait()
	_ = signal(unix.SIGKILL) // fails only if all are dead
	return err
}
