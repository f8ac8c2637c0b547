//go:build unix

package rerun

import (
	"os"
	"syscall"
)

// onCrash puts off a command until a trace begins on its input, of which it loses the first line.
// So the init functions of a test that does not crash run only once. SIGQUIT asks only for the stacks.
func onCrash(argv ...string) []string {
	return append([]string{"/bin/sh", "-c", `read -r line && [ "$line" != "SIGQUIT: quit" ] && exec "$@"`, "apptest-watcher"}, argv...)
}

// narrowPipe holds as little as the system allows, so that the writer cannot get far ahead.
func narrowPipe() (r, w *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, fd := range fds {
		syscall.CloseOnExec(fd)
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1)
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_RCVBUF, 1)
	}
	return os.NewFile(uintptr(fds[0]), "trace"), os.NewFile(uintptr(fds[1]), "trace"), nil
}
