package hook

import (
	"os"

	"golang.org/x/sys/unix"
)

// locked reports whether a process holds the lock that the hook takes on its log.
// Unlike a pid, that is never reused, and means the same in every namespace.
func locked(file *os.File) bool {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}
