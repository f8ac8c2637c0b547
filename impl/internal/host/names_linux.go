package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// The files under a host's directory:
//
//	NAME.ep/              a live endpoint, locked by its owner
//	    card              its identity
//	    bell              a FIFO that only it reads: peers write notices, and see its death as a broken pipe
//	    knock             its knock word
//	    ID.NAME.link      a link that a peer has offered; unlinked when taken
//	    N.mem             a shared buffer; 0 is its table of regions
//	    N.draft           a link or store that it is still preparing
//	ID.new/               an endpoint that has no name yet
//	NAME.keep/ID.N        a store, locked while its endpoint is open; peers map it as buffer N
const (
	homeSuffix   = ".ep"
	unnamedTail  = ".new"
	storesSuffix = ".keep"
	linkSuffix   = ".link"
	sharedSuffix = ".mem"
	draftSuffix  = ".draft"
	cardFile     = "card"
	bellFile     = "bell"
	knockFile    = "knock"
)

// raceAttempts bounds the repeats of a step that another process can undo by making or removing a file.
const raceAttempts = 16

// names is a Host. It holds nothing open, so it needs no closing.
type names struct {
	directory
	// sweepIn is how many files the last sweep left, less the share of each claim and close since.
	sweepIn atomic.Int64
}

type directory string

// Open returns the host whose names live in a directory, which it creates if need be.
// The default is one for each user under /dev/shm.
func Open(path string) (Host, error) {
	if path == "" {
		path = string(defaultDirectory())
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	root, err := directory(path).open()
	if err != nil {
		return nil, err
	}
	root.close()
	directory(path).tidy()
	return &names{directory: directory(path)}, nil
}

func defaultDirectory() directory { return directory(fmt.Sprintf("/dev/shm/ofispec-%d", os.Geteuid())) }

// tidy removes the default directory if it is empty. Whoever needs it next makes it again.
func (d directory) tidy() {
	if d == defaultDirectory() {
		_ = unix.Rmdir(string(d))
	}
}

func (d directory) open() (fd, error) {
	for attempt := 1; ; attempt++ {
		if err := fd(unix.AT_FDCWD).mkdir(string(d)); err != nil {
			return -1, err
		}
		root, err := fd(unix.AT_FDCWD).openDir(string(d))
		if !errors.Is(err, fs.ErrNotExist) || attempt == raceAttempts {
			return root, err
		}
	}
}

// Claim builds the endpoint's directory under a private name and renames it into
// place, so that a peer never finds one half made.
func (n *names) Claim(name string, id ID, card []byte) (Home, error) {
	// Another process may be reclaiming this name, or may take the unnamed
	// directory for a dead one's in the instant before it is locked.
	const attempts, pause = 600, 5 * time.Millisecond
	for attempt := 1; ; attempt++ {
		h, err := n.claim(name, id, card)
		switch {
		case err == nil:
			return h, nil
		case attempt == 1 && errors.Is(err, unix.ENOSPC):
			n.sweepIn.Store(0) // the dead may hold the room
		case attempt == attempts || !errors.Is(err, errContended) && !errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("in %s: %w", n.directory, err)
		}
		time.Sleep(pause)
	}
}

var errContended = errors.New("another process is holding the name, or something else has it")

func (n *names) claim(name string, id ID, card []byte) (*home, error) {
	root, err := n.open()
	if err != nil {
		return nil, err
	}
	n.sweep(root)
	reclaim(root, name+homeSuffix)
	h := &home{names: n, root: root, dir: -1, bell: -1, id: id, name: name, dirName: hex(id) + unnamedTail}
	if err := h.furnish(card); err != nil {
		h.Close()
		return nil, err
	}
	err = unix.Renameat2(int(root), h.dirName, int(root), name+homeSuffix, unix.RENAME_NOREPLACE)
	if err == nil {
		h.dirName = name + homeSuffix
		return h, nil
	}
	defer h.Close()
	if !errors.Is(err, unix.EEXIST) {
		return nil, os.NewSyscallError("rename", err)
	}
	holder, err := root.openDir(name + homeSuffix)
	if err != nil {
		return nil, err
	}
	defer holder.close()
	if answers(holder) {
		return nil, ErrNameInUse
	}
	return nil, errContended
}

// answers reports whether an endpoint's bell has its reader.
func answers(dir fd) bool {
	bell, _, err := dir.open(bellFile, unix.O_WRONLY, unix.S_IFIFO)
	if err == nil {
		bell.close()
	}
	return err == nil
}

// sweepShare is how many files of the next sweep each claim and close pays for.
const sweepShare = 8

// sweep reclaims the directories of all dead endpoints, if that is due. The first always is.
func (n *names) sweep(root fd) {
	if n.sweepIn.Add(-sweepShare) > 0 {
		return
	}
	files, _ := root.list()
	var left int64
	for _, file := range files {
		if isHome := strings.HasSuffix(file, homeSuffix) || strings.HasSuffix(file, unnamedTail); !isHome || !reclaim(root, file) {
			left++
		}
	}
	n.sweepIn.Store(left)
}

// reclaim removes an endpoint's directory if its owner is dead, and reports whether
// it did. The lock passes from the owner to one cleaner at a time.
func reclaim(root fd, name string) bool {
	dir, err := root.openDir(name)
	if err != nil {
		return false
	}
	defer dir.close()
	if !dir.tryLock(unix.LOCK_EX) {
		return false
	}
	defer dir.unlock()
	return root.holds(name, dir) && !answers(dir) && demolish(root, name, dir)
}

// demolish removes a directory whose lock the caller holds, unless it has files of others in it.
// It reports whether it did.
func demolish(root fd, name string, dir fd) bool {
	for range raceAttempts { // a peer may offer a link meanwhile
		files, _ := dir.list()
		for _, file := range files {
			switch filepath.Ext(file) {
			case linkSuffix, sharedSuffix, draftSuffix:
				dir.unlink(file)
			}
		}
		for _, file := range [...]string{bellFile, cardFile, knockFile} {
			dir.unlink(file)
		}
		if err := root.rmdir(name); !errors.Is(err, unix.ENOTEMPTY) {
			return err == nil
		}
	}
	return false
}
