package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"golang.org/x/sys/unix"
)

// fd is an open file or directory. Every name is resolved against one, a single
// component at a time and never through a symbolic link.
type fd int

const openFlags = unix.O_CLOEXEC | unix.O_NOFOLLOW | unix.O_NONBLOCK

func (f fd) close() { _ = unix.Close(int(f)) }

// open opens a file that has the given type and belongs to this user.
func (f fd) open(name string, flags int, kind uint32) (fd, int, error) {
	n, err := retry(func() (int, error) { return unix.Openat(int(f), name, flags|openFlags, 0o600) })
	if err != nil {
		return -1, 0, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	var stat unix.Stat_t
	err = unix.Fstat(n, &stat)
	switch {
	case err != nil:
	case stat.Mode&unix.S_IFMT != kind:
		err = errors.New("it is the wrong type of file")
	case int(stat.Uid) != os.Geteuid():
		err = fmt.Errorf("it belongs to user %d", stat.Uid)
	case kind != unix.S_IFDIR && stat.Nlink > 1:
		err = errors.New("it is a hard link")
	case kind == unix.S_IFDIR && stat.Mode&0o022 != 0:
		err = errors.New("other users can write to it")
	default:
		return fd(n), int(stat.Size), nil
	}
	fd(n).close()
	return -1, 0, &fs.PathError{Op: "open", Path: name, Err: err}
}

func (f fd) openDir(name string) (fd, error) {
	dir, _, err := f.open(name, unix.O_RDONLY|unix.O_DIRECTORY, unix.S_IFDIR)
	return dir, err
}

func (f fd) mkdir(name string) error {
	if err := unix.Mkdirat(int(f), name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return &fs.PathError{Op: "mkdir", Path: name, Err: err}
	}
	return nil
}

// create makes a new file of some size, with no memory behind it yet.
func (f fd) create(name string, size int) (fd, error) {
	file, _, err := f.open(name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, unix.S_IFREG)
	if err != nil {
		return -1, err
	}
	if err := unix.Ftruncate(int(file), int64(size)); err != nil {
		file.close()
		f.unlink(name)
		return -1, &fs.PathError{Op: "truncate", Path: name, Err: err}
	}
	return file, nil
}

// createMapped makes a new file, backs all of it with memory, and maps it.
func (f fd) createMapped(name string, size int) (fd, mapping, error) {
	file, err := f.create(name, size)
	if err != nil {
		return -1, nil, err
	}
	mem, err := file.reserveAndMap(shm.Span{Len: size})
	if err != nil {
		file.close()
		f.unlink(name)
		return -1, nil, err
	}
	return file, mem, nil
}

func (f fd) reserveAndMap(span shm.Span) (mapping, error) {
	if err := f.reserve(span); err != nil {
		return nil, err
	}
	return f.mmap(span, unix.PROT_READ|unix.PROT_WRITE)
}

func (f fd) reserve(span shm.Span) error {
	// In steps, because a signal makes tmpfs undo the whole of an unfinished call.
	const step = 2 << 20
	for at := span.Offset; at < span.End(); at += step {
		_, err := retry(func() (int, error) { return 0, unix.Fallocate(int(f), 0, int64(at), int64(min(step, span.End()-at))) })
		if err != nil {
			return fmt.Errorf("reserve %d bytes of shared memory: %w", span.Len, err)
		}
	}
	return nil
}

// punch frees the memory behind a span, which then reads as zeros.
func (f fd) punch(span shm.Span) {
	_ = unix.Fallocate(int(f), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(span.Offset), int64(span.Len))
}

// mapFile maps the whole of an existing file.
func (f fd) mapFile(name string, flags, protection int) (mapping, error) {
	file, size, err := f.open(name, flags, unix.S_IFREG)
	if err != nil {
		return nil, err
	}
	defer file.close()
	return file.mmap(shm.Span{Len: size}, protection)
}

func (f fd) mmap(span shm.Span, protection int) (mapping, error) {
	mem, err := unix.Mmap(int(f), int64(span.Offset), span.Len, protection, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes of shared memory: %w", span.Len, err)
	}
	return mem, nil
}

// read returns the first n bytes of a file, or all if it has fewer.
func (f fd) read(n int) ([]byte, error) {
	data := make([]byte, n)
	for at := 0; at < n; {
		got, err := retry(func() (int, error) { return unix.Pread(int(f), data[at:], int64(at)) })
		if err != nil || got == 0 {
			return data[:at], os.NewSyscallError("read", err)
		}
		at += got
	}
	return data, nil
}

func (f fd) list() ([]string, error) {
	if _, err := unix.Seek(int(f), 0, 0); err != nil {
		return nil, os.NewSyscallError("seek", err)
	}
	var names []string
	var buf [8192]byte
	for {
		n, err := retry(func() (int, error) { return unix.ReadDirent(int(f), buf[:]) })
		if err != nil || n == 0 {
			return names, os.NewSyscallError("getdents", err)
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// holds reports whether a name in this directory still refers to an open file.
func (f fd) holds(name string, file fd) bool {
	var named, opened unix.Stat_t
	return unix.Fstatat(int(f), name, &named, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		unix.Fstat(int(file), &opened) == nil && named.Ino == opened.Ino
}

func (f fd) unlink(name string)      { _ = unix.Unlinkat(int(f), name, 0) }
func (f fd) rmdir(name string) error { return unix.Unlinkat(int(f), name, unix.AT_REMOVEDIR) }

// tryLock takes a lock that the kernel drops when the process dies.
func (f fd) tryLock(how int) bool { return unix.Flock(int(f), how|unix.LOCK_NB) == nil }

// unlock drops the lock even if a child between fork and exec shares the file.
func (f fd) unlock() { _ = unix.Flock(int(f), unix.LOCK_UN) }

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func hex[T ~uint64](n T) string { return strconv.FormatUint(uint64(n), 16) }

type mapping []byte

func (m mapping) Bytes() []byte { return m }
func (m mapping) Unmap()        { _ = unix.Munmap(m) }
