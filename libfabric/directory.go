//go:build libfabric

package libfabric

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ofispec/ofispec/ofi"
)

// A directory has an entry for each name that has been used.
type directory string

// An entry is a directory of the files below.
type entry string

const (
	lockFile     = "lock"     // its owner holds a lock on it until it closes or dies
	addressFile  = "address"  // of a connectionless endpoint
	listenerFile = "listener" // the address of a connected endpoint that listens
	peerFile     = "peer"     // the name of the one that connects to it
	callersDir   = "callers"  // an empty file for each endpoint that waits to be known
)

// namePrefix keeps a name from being "..", and other files from being names.
const namePrefix = "ep-"

func fileName(name ofi.Addr) string { return namePrefix + url.PathEscape(string(name)) }

// namesIn returns the names that the files of dir stand for.
func namesIn(dir string) (names []ofi.Addr, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		escaped, ours := strings.CutPrefix(file.Name(), namePrefix)
		if name, err := url.PathUnescape(escaped); ours && err == nil {
			names = append(names, ofi.Addr(name))
		}
	}
	return names, err
}

func (d directory) entry(name ofi.Addr) entry { return entry(filepath.Join(string(d), fileName(name))) }

func (e entry) path(elements ...string) string {
	return filepath.Join(string(e), filepath.Join(elements...))
}

// claim makes the entry. Its owner lives until the file that it returns is closed.
func (e entry) claim() (*os.File, error) {
	if err := os.Mkdir(string(e), 0o777); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("the name has been used (%s): %w", e, ofi.ErrInvalid)
	} else if err != nil {
		return nil, err
	}
	// It gets its name only once it is locked, or it would say that its owner is dead.
	lock, err := os.Create(e.path(lockFile + ".new"))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		unix.Flock(int(lock.Fd()), unix.LOCK_EX), os.Mkdir(e.path(callersDir), 0o777), os.Rename(lock.Name(), e.path(lockFile)),
	); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// gone reports whether the entry had an owner, which has closed or died.
func (e entry) gone() bool {
	lock, err := os.Open(e.path(lockFile))
	if err != nil {
		return false
	}
	defer lock.Close()
	return unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}

// write makes a file appear whole. If it is there already, the error matches [fs.ErrExist].
func (e entry) write(file, text string) error {
	draft, err := os.CreateTemp(string(e), file+".")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), e.path(file))
}

// read gives "" for a file that is not there yet.
func (e entry) read(file string) (string, error) {
	text, err := os.ReadFile(e.path(file))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}
