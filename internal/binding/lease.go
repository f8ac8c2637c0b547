//go:build libfabric

package binding

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// The shm provider keeps a file for each endpoint here, which SIGKILL leaves behind.
const shmDir = "/dev/shm"

const leasePrefix, leaseSuffix = "ofispec-fi-", ".lease"

// regionInAddress finds the file that an address stands for, also where another provider wraps it.
var regionInAddress = regexp.MustCompile(`fi_shm://([^\x00/\s]+)`)

// A lease is a file that says which regions a process made. The process holds a
// lock on it, which the kernel drops at its death. Unlike a pid, that means the
// same in every container that shares the directory.
//
// It covers each file that is named after it, and each that it lists.
type lease struct {
	dir, name string

	mu   sync.Mutex
	file *os.File // nil until there is something to cover
}

func newLease(dir string) *lease {
	return &lease{dir: dir, name: leasePrefix + strings.ToLower(rand.Text()[:16])}
}

// hold takes the lease, and lists the regions in the address that do not bear its name.
func (l *lease) hold(address []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.file == nil {
		file, err := os.OpenFile(filepath.Join(l.dir, l.name+leaseSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		var stat unix.Stat_t
		if err := errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), unix.Fstat(int(file.Fd()), &stat)); err != nil {
			return errors.Join(err, file.Close())
		}
		if stat.Nlink > 0 {
			l.file = file
		} else {
			file.Close() // a sweep came before the lock
		}
	}
	for _, match := range regionInAddress.FindAllSubmatch(address, -1) {
		var stat unix.Stat_t
		if region := string(match[1]); !strings.HasPrefix(region, l.name) && unix.Lstat(filepath.Join(l.dir, region), &stat) == nil {
			if _, err := fmt.Fprintln(l.file, region, stat.Ino); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lease) held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file != nil
}

// end leaves the lease to the next sweep.
func (l *lease) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

// sweep deletes the leases that nobody holds, with what they cover. What it cannot delete waits for the next.
func sweep(dir string) {
	leases, _ := filepath.Glob(filepath.Join(dir, leasePrefix+"*"+leaseSuffix))
	for _, path := range leases {
		sweepLease(path)
	}
}

func sweepLease(path string) {
	file, _, ok := openOwn(path)
	if !ok {
		return
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return
	}
	named, _ := filepath.Glob(strings.TrimSuffix(path, leaseSuffix) + ":*")
	for _, region := range named {
		_ = os.Remove(region)
	}
	for done := true; ; {
		var (
			region string
			inode  uint64
		)
		if _, err := fmt.Fscanln(file, &region, &inode); err != nil {
			if done {
				_ = os.Remove(path)
			}
			return
		}
		done = removeListed(filepath.Join(filepath.Dir(path), filepath.Base(region)), inode) && done
	}
}

// removeListed deletes a region whose name another process may have come to
// use. It must be the same file, and open nowhere. It gives false if it is still in use.
func removeListed(path string, inode uint64) bool {
	file, stat, ok := openOwn(path)
	if !ok {
		return true
	}
	defer file.Close()
	if stat.Ino != inode {
		return true
	}
	// The kernel refuses a write lease on a file that anyone else has open or mapped.
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	return err == nil && os.Remove(path) == nil
}

// openOwn opens a regular file of this user. Anyone may put things in the directory.
func openOwn(path string) (file *os.File, stat unix.Stat_t, ok bool) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, stat, false
	}
	if unix.Fstat(int(file.Fd()), &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || int(stat.Uid) != os.Geteuid() {
		file.Close()
		return nil, stat, false
	}
	return file, stat, true
}
