package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"golang.org/x/sys/unix"
)

type store struct {
	mapping
	journal       mapping
	directory     directory
	root, file    fd
	dirName, name string
}

func (h *home) Keep(number uint64, preamble []byte, size int) (Store, error) {
	root, err := h.root.openDir(".")
	if err != nil {
		return nil, err
	}
	s := &store{directory: h.directory, root: root, dirName: h.name + storesSuffix, name: storeName(h.id, number)}
	draft := h.draftName()
	if s.file, s.mapping, err = h.dir.createMapped(draft, size); err != nil {
		root.close()
		return nil, err
	}
	copy(s.mapping, preamble)
	s.file.tryLock(unix.LOCK_EX) // no one else knows the file yet
	// Freeing or discarding another store may remove the directory meanwhile.
	for range raceAttempts {
		if err = s.publish(h.dir, draft); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		h.dir.unlink(draft)
		s.Free()
		return nil, err
	}
	return s, nil
}

func storeName(owner ID, number uint64) string { return hex(owner) + "." + hex(number) }

func (s *store) publish(from fd, draft string) error {
	if err := s.root.mkdir(s.dirName); err != nil {
		return err
	}
	dir, err := s.root.openDir(s.dirName)
	if err != nil {
		return err
	}
	defer dir.close()
	return os.NewSyscallError("rename", unix.Renameat(int(from), draft, int(dir), s.name))
}

func (s *store) MapJournal(span shm.Span) ([]byte, error) {
	journal, err := s.file.reserveAndMap(span)
	if err != nil {
		return nil, err
	}
	s.journal.Unmap()
	s.journal = journal
	return journal, nil
}

// Lend has nothing to do: a store's file is writable from the start.
func (*store) Lend() error { return nil }

func (s *store) Withdraw(pages shm.Span) error { return s.makePrivate(s.file, pages) }

func (s *store) Abandon() { s.file.unlock() }

func (s *store) Free() {
	if dir, err := s.root.openDir(s.dirName); err == nil {
		dir.unlink(s.name)
		dir.close()
		_ = s.root.rmdir(s.dirName) // it stays if it has other stores
	}
	// Peers may keep the file mapped. The preamble stays, for anyone who is recovering it.
	s.file.punch(shm.StoreBuffer(len(s.mapping)))
	s.Unmap()
	s.journal.Unmap()
	s.file.close()
	s.root.close()
	s.directory.tidy()
}

func (d directory) Stores(name string, visit func(file []byte) error) error {
	return d.eachAbandoned(name, func(_ fd, _ string, file fd, size int) error {
		// Read, not mapped, so that nothing can make it fault.
		data, err := file.read(size)
		if err != nil {
			return err
		}
		return visit(data)
	})
}

func (d directory) Discard(name string) error {
	return d.eachAbandoned(name, func(dir fd, store string, _ fd, _ int) error {
		if err := unix.Unlinkat(int(dir), store, 0); !errors.Is(err, unix.ENOENT) {
			return os.NewSyscallError("unlink", err)
		}
		return nil
	})
}

// eachAbandoned visits every store of a name that no open endpoint holds, even after one fails.
func (d directory) eachAbandoned(name string, visit func(dir fd, store string, file fd, size int) error) error {
	root, err := d.open()
	if err != nil {
		return err
	}
	defer d.tidy()
	defer root.close()
	reclaim(root, name+homeSuffix)
	dir, err := root.openDir(name + storesSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.close()
	stores, failures := dir.list()
	for _, store := range stores {
		file, size, err := dir.open(store, unix.O_RDONLY, unix.S_IFREG)
		if err == nil {
			if file.tryLock(unix.LOCK_SH) {
				err = visit(dir, store, file, size)
			}
			file.close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, fmt.Errorf("%s/%s%s/%s: %w", d, name, storesSuffix, store, err))
		}
	}
	_ = root.rmdir(name + storesSuffix) // it stays if it has stores
	return failures
}
