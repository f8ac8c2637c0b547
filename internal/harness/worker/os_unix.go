//go:build unix

package worker

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

func mapMemory(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func dropPages(chunk []byte) { _ = unix.Madvise(chunk, unix.MADV_DONTNEED) } // only advice

// isolate gives the child a process group, so that killTree reaches what a
// wrapper script starts, and Ctrl-C does not pass for a crash.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true} }

func killTree(p *os.Process) { _ = unix.Kill(-p.Pid, unix.SIGKILL) } // fails only if all are dead
