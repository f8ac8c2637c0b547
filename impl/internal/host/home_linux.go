package host

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const knockSize = 8

type home struct {
	*names
	root, dir     fd
	id            ID
	name, dirName string
	locked        bool
	knock         mapping
	drafts        uint64

	bell    fd
	epoll   *os.File // the bell, and the bells of peers for their deaths
	epollFD int
	watcher sync.WaitGroup
	heard   chan struct{}
}

func (h *home) furnish(card []byte) (err error) {
	if err := h.root.mkdir(h.dirName); err != nil {
		return err
	}
	if h.dir, err = h.root.openDir(h.dirName); err != nil {
		return err
	}
	if h.locked = h.dir.tryLock(unix.LOCK_EX); !h.locked {
		return errContended
	}
	file, err := h.dir.create(cardFile, 0)
	if err != nil {
		return err
	}
	defer file.close()
	if _, err := unix.Write(int(file), card); err != nil {
		return &fs.PathError{Op: "write", Path: cardFile, Err: err}
	}
	knock, mem, err := h.dir.createMapped(knockFile, knockSize)
	if err != nil {
		return err
	}
	knock.close()
	h.knock = mem
	return h.installBell()
}

func (h *home) Knock() []byte { return h.knock }

func (h *home) TakeLinks() ([]Offer, error) {
	files, err := h.dir.list()
	var offers []Offer
	for _, file := range files {
		stem, isLink := strings.CutSuffix(file, linkSuffix)
		digits, name, _ := strings.Cut(stem, ".")
		id, err := strconv.ParseUint(digits, 16, IDBits)
		if !isLink || err != nil {
			continue
		}
		// Renaming first means that a second offer from this peer cannot be unlinked unseen.
		taken := h.draftName()
		if unix.Renameat(int(h.dir), file, int(h.dir), taken) != nil {
			continue
		}
		offer := Offer{From: ID(id), Name: name}
		if mem, err := h.dir.mapFile(taken, unix.O_RDWR, unix.PROT_READ|unix.PROT_WRITE); err != nil {
			offer.Err = err
		} else {
			offer.Memory = mem
		}
		h.dir.unlink(taken)
		offers = append(offers, offer)
	}
	return offers, err
}

func (h *home) draftName() string {
	h.drafts++
	return hex(h.drafts) + draftSuffix
}

func (h *home) Close() (wait func()) {
	if h.epoll != nil {
		_ = h.epoll.Close()
		h.rearm()
	}
	if h.bell >= 0 {
		h.bell.close()
	}
	if h.knock != nil {
		h.knock.Unmap()
	}
	if h.locked {
		if h.root.holds(h.dirName, h.dir) {
			demolish(h.root, h.dirName, h.dir)
		}
		h.dir.unlock()
	} else {
		_ = h.root.rmdir(h.dirName)
	}
	if h.dir >= 0 {
		h.dir.close()
	}
	h.sweep(h.root)
	h.root.close()
	h.tidy()
	h.root, h.dir, h.bell = -1, -1, -1
	return h.watcher.Wait
}
