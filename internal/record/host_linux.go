package record

import (
	"errors"
	"os"
	"syscall"
	"unsafe"
)

// clockName is the same in all processes whose readings of now can be compared.
const clockName = "monotonic"

// now reads CLOCK_MONOTONIC. Package time would count from the start of the process.
func now() int64 {
	const clockMonotonic = 1
	var t syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&t)), 0) //nolint:errcheck // fails only on a bad argument
	return t.Nano()
}

// hold marks a journal as in use until it is closed, or its process dies.
func hold(journal *os.File) error {
	return os.NewSyscallError("flock", syscall.Flock(int(journal.Fd()), syscall.LOCK_EX))
}

func isHeld(journal *os.File) (bool, error) {
	err := syscall.Flock(int(journal.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, os.NewSyscallError("flock", err)
}
