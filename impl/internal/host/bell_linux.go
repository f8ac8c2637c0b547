package host

import (
	"context"
	"encoding/binary"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A notice in a bell is one word: the sender's ID, with the kind above it.
const noticeSize = 8

// smallestPipe is the least that a pipe holds. If this much is waiting, a write may have failed.
const smallestPipe = 4096

func (h *home) installBell() (err error) {
	if err := unix.Mkfifoat(int(h.dir), bellFile, 0o600); err != nil {
		return &fs.PathError{Op: "mkfifo", Path: bellFile, Err: err}
	}
	// Opened for writing too, so that it never reads as ended.
	if h.bell, _, err = h.dir.open(bellFile, unix.O_RDWR, unix.S_IFIFO); err != nil {
		return err
	}
	if h.epollFD, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return os.NewSyscallError("epoll_create", err)
	}
	// Non-blocking, it is watched by the runtime's own poller, and needs no thread.
	err = unix.SetNonblock(h.epollFD, true)
	h.epoll = os.NewFile(uintptr(h.epollFD), "epoll")
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	return h.subscribe(h.bell, unix.EPOLLIN, Notice{Kind: Wrote})
}

func (h *home) subscribe(file fd, events uint32, n Notice) error {
	word := n.encode()
	event := unix.EpollEvent{Events: events, Fd: int32(word), Pad: int32(word >> 32)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(h.epollFD, unix.EPOLL_CTL_ADD, int(file), &event))
}

func (n Notice) encode() uint64 { return uint64(n.Kind)<<IDBits | uint64(n.From) }

func decodeNotice(word uint64) Notice {
	return Notice{Kind: NoticeKind(word >> IDBits), From: ID(word & (1<<IDBits - 1))}
}

func (h *home) Watch(alert func()) {
	conn, _ := h.epoll.SyscallConn() // it fails only for a nil file
	h.heard = make(chan struct{}, 1)
	h.watcher.Go(func() {
		ready := func(epoll uintptr) bool { return poll(fd(epoll), unix.POLLIN) != 0 }
		for conn.Read(ready) == nil {
			alert()
			<-h.heard
		}
	})
}

func poll(file fd, events int16) int16 {
	fds := [1]unix.PollFd{{Fd: int32(file), Events: events}}
	_, _ = retry(func() (int, error) { return unix.Poll(fds[:], 0) })
	return fds[0].Revents
}

func (h *home) Notices(to []Notice) []Notice {
	// What a peer rang precedes its death, so the bell is read last and told first.
	deaths := h.deaths()
	to = append(h.readBell(to), deaths...)
	h.rearm()
	return to
}

// deaths returns all that the kernel has yet to tell of. It tells of each once.
func (h *home) deaths() (deaths []Notice) {
	var events [64]unix.EpollEvent
	for n := len(events); n == len(events); {
		n, _ = retry(func() (int, error) { return unix.EpollWait(h.epollFD, events[:], 0) })
		for _, event := range events[:max(n, 0)] {
			if notice := decodeNotice(uint64(uint32(event.Pad))<<32 | uint64(uint32(event.Fd))); notice.Kind == Died {
				deaths = append(deaths, notice)
			}
		}
	}
	return deaths
}

// rearm lets the watcher go on after its alert.
func (h *home) rearm() {
	select {
	case h.heard <- struct{}{}:
	default:
	}
}

func (h *home) readBell(to []Notice) []Notice {
	var buf [smallestPipe]byte
	n, _ := retry(func() (int, error) { return unix.Read(int(h.bell), buf[:]) })
	suspect := n == len(buf) || n > 0 && n%noticeSize != 0
	for at := 0; at+noticeSize <= n; at += noticeSize {
		if notice := decodeNotice(binary.LittleEndian.Uint64(buf[at:])); notice.Kind <= Refused {
			to = append(to, notice)
		} else {
			suspect = true
		}
	}
	if suspect {
		to = append(to, Notice{Kind: Overflow})
	}
	return to
}

func (*home) Sleep(ctx context.Context, wake <-chan struct{}, limit time.Duration) {
	var expired <-chan time.Time
	if limit > 0 {
		expired = time.After(limit)
	}
	select {
	case <-wake:
	case <-expired:
	case <-ctx.Done():
	}
}

// Watch relies on the write end of a FIFO reporting an error once it has no reader.
func (r *remote) Watch(id ID) error {
	return r.home.subscribe(r.bell, unix.EPOLLONESHOT, Notice{Kind: Died, From: id})
}

func (r *remote) Alive() bool { return poll(r.bell, 0)&unix.POLLERR == 0 }

// Ring ignores errors: a full bell reads as an Overflow, and a death has its own notice.
func (r *remote) Ring(kind NoticeKind) {
	var buf [noticeSize]byte
	binary.LittleEndian.PutUint64(buf[:], Notice{Kind: kind, From: r.home.id}.encode())
	_, _ = retry(func() (int, error) { return unix.Write(int(r.bell), buf[:]) })
}
