//go:build unix

package rerun

import (
	"os"
	"syscall"
)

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
