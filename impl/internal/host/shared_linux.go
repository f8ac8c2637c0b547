package host

import (
	"os"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"golang.org/x/sys/unix"
)

func (h *home) Share(number uint64, size int) (Shared, error) {
	name := hex(number) + sharedSuffix
	file, mem, err := h.dir.createMapped(name, size)
	if err != nil {
		return nil, err
	}
	defer file.close()
	// The application touches this memory unguarded, so until it is lent no peer gets to open it for writing.
	b := &sharedBuffer{mapping: mem, home: h, name: name}
	if err := unix.Fchmod(int(file), 0o400); err != nil {
		b.Free()
		return nil, os.NewSyscallError("chmod", err)
	}
	return b, nil
}

type sharedBuffer struct {
	mapping
	home *home
	name string
}

func (b *sharedBuffer) Free() {
	// Peers may keep the file mapped. A hole frees its pages, where shrinking it would make them fault.
	if unix.Madvise(b.mapping, unix.MADV_REMOVE) != nil && b.home.dir >= 0 {
		// That stops at a page that has been withdrawn.
		if file, _, err := b.home.dir.open(b.name, unix.O_WRONLY, unix.S_IFREG); err == nil {
			file.punch(shm.Span{Len: len(b.mapping)})
			file.close()
		}
	}
	b.Unmap()
	if b.home.dir >= 0 {
		b.home.dir.unlink(b.name)
	}
}

func (b *sharedBuffer) Lend() error {
	file, _, err := b.home.dir.open(b.name, unix.O_RDONLY, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer file.close()
	return os.NewSyscallError("chmod", unix.Fchmod(int(file), 0o600))
}

func (b *sharedBuffer) Withdraw(pages shm.Span) error {
	file, _, err := b.home.dir.open(b.name, unix.O_RDONLY, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer file.close()
	return b.makePrivate(file, pages)
}

// makePrivate maps pages of a file privately over themselves, which is one step for this
// process's threads, and then writes to each, which makes the kernel copy it.
func (m mapping) makePrivate(file fd, pages shm.Span) error {
	at := unsafe.Pointer(&m[pages.Offset])
	_, err := unix.MmapPtr(int(file), int64(pages.Offset), at, uintptr(pages.Len), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	for offset := 0; err == nil && offset < pages.Len; offset += os.Getpagesize() {
		atomic.AddUint32((*uint32)(unsafe.Add(at, offset)), 0)
	}
	return os.NewSyscallError("mmap", err)
}

func (*home) Pause(round int) { time.Sleep(10 * time.Microsecond << min(round, 13)) }

// robustList is the kernel's list of the futexes that a thread holds, with one entry: see get_robust_list(2).
type robustList struct {
	first, offset, pending uintptr
	entry                  uintptr
}

// Vouch has a thread of its own hold the word as a robust futex. Where that is
// forbidden the word never changes, and peers hear of a death only by the bell.
func (*home) Vouch(word *shm.Word) (value uint64, stop func()) {
	thread, done := make(chan int), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer close(thread)
		defer runtime.UnlockOSThread()
		var pinner runtime.Pinner
		defer pinner.Unpin()
		list := new(robustList)
		pinner.Pin(list)
		head, entry := uintptr(unsafe.Pointer(list)), uintptr(unsafe.Pointer(&list.entry))
		*list = robustList{first: entry, offset: uintptr(unsafe.Pointer(word)) - entry, entry: head}
		var before, size uintptr // a C library has a list of its own
		if _, _, errno := unix.RawSyscall(unix.SYS_GET_ROBUST_LIST, 0, uintptr(unsafe.Pointer(&before)), uintptr(unsafe.Pointer(&size))); errno == 0 {
			_, _, _ = unix.RawSyscall(unix.SYS_SET_ROBUST_LIST, head, size, 0)
			defer func() { _, _, _ = unix.RawSyscall(unix.SYS_SET_ROBUST_LIST, before, size, 0) }()
		}
		thread <- unix.Gettid()
		<-done
	}()
	return uint64(<-thread), func() {
		close(done)
		<-thread
	}
}
