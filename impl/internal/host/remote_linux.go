package host

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"golang.org/x/sys/unix"
)

func (h *home) Dial(name string) (Remote, error) {
	r := &remote{home: h, name: name, dir: -1, bell: -1}
	err := r.open()
	if err == nil {
		return r, nil
	}
	r.release()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENXIO) {
		return nil, ErrAbsent
	}
	return nil, err
}

type remote struct {
	home      *home
	name      string
	dir, bell fd
	card      []byte
	knock     mapping
}

func (r *remote) open() (err error) {
	if r.dir, err = r.home.root.openDir(r.name + homeSuffix); err != nil {
		return err
	}
	if r.bell, _, err = r.dir.open(bellFile, unix.O_WRONLY, unix.S_IFIFO); err != nil {
		return err
	}
	card, _, err := r.dir.open(cardFile, unix.O_RDONLY, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer card.close()
	if r.card, err = card.read(shm.CardSize); err != nil {
		return err
	}
	knock, _, err := r.dir.open(knockFile, unix.O_RDWR, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer knock.close()
	r.knock, err = knock.mmap(shm.Span{Len: knockSize}, unix.PROT_READ|unix.PROT_WRITE)
	return err
}

func (r *remote) Card() []byte  { return r.card }
func (r *remote) Knock() []byte { return r.knock }

func (r *remote) MapShared(number uint64, writable bool) (Mapping, error) {
	flags, protection := unix.O_RDONLY, unix.PROT_READ
	if writable {
		flags, protection = unix.O_RDWR, unix.PROT_READ|unix.PROT_WRITE
	}
	mem, err := r.dir.mapFile(hex(number)+sharedSuffix, flags, protection)
	if errors.Is(err, fs.ErrNotExist) && number != shm.TableBuffer {
		mem, err = r.mapStore(number, flags, protection)
	}
	if err != nil {
		return nil, err
	}
	return mem, nil
}

func (r *remote) mapStore(number uint64, flags, protection int) (mapping, error) {
	card, err := shm.DecodeCard(r.card)
	if err != nil {
		return nil, err
	}
	dir, err := r.home.root.openDir(r.name + storesSuffix)
	if err != nil {
		return nil, err
	}
	defer dir.close()
	return dir.mapFile(storeName(ID(card.ID), number), flags, protection)
}

func (r *remote) Close() {
	if !r.Alive() {
		reclaim(r.home.root, r.name+homeSuffix)
	}
	r.release()
}

func (r *remote) release() {
	if r.knock != nil {
		r.knock.Unmap()
	}
	if r.bell >= 0 {
		_ = unix.EpollCtl(r.home.epollFD, unix.EPOLL_CTL_DEL, int(r.bell), nil)
		r.bell.close()
	}
	if r.dir >= 0 {
		r.dir.close()
	}
}

// NewLink drafts the link in this endpoint's own directory, so that it goes with
// that if the process dies before the offer.
func (r *remote) NewLink(size int) (Link, error) {
	l := &link{to: r, draft: r.home.draftName()}
	var err error
	if l.file, err = r.home.dir.create(l.draft, size); err != nil {
		return nil, err
	}
	if l.mapping, err = l.file.mmap(shm.Span{Len: size}, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		l.Unmap()
		return nil, err
	}
	return l, nil
}

type link struct {
	mapping
	file  fd
	to    *remote
	draft string // its name until it is offered
}

func (l *link) Reserve(span shm.Span) error { return l.file.reserve(span) }

func (l *link) Offer() error {
	from := l.to.home
	err := unix.Renameat(int(from.dir), l.draft, int(l.to.dir), hex(from.id)+"."+from.name+linkSuffix)
	if errors.Is(err, unix.ENOENT) {
		return ErrAbsent
	}
	if err != nil {
		return fmt.Errorf("offer a link: %w", err)
	}
	l.draft = ""
	return nil
}

func (l *link) Unmap() {
	l.mapping.Unmap()
	l.file.close()
	if l.draft != "" {
		l.to.home.dir.unlink(l.draft)
	}
}
