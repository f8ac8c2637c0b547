package proof

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/interleave"
	"github.com/ofispec/ofispec/impl/internal/shm"
)

// This file stands in for package host. A call that another process could
// notice is one step, on one of these parts of the kernel.
const (
	kernelObject = 0

	namesAt    = 0
	bellsAt    = 1
	inboxesAt  = bellsAt + interleave.MaxThreads
	kernelSize = inboxesAt + interleave.MaxThreads
)

func kernelCall(name string, at int, write bool) interleave.Access {
	return interleave.Access{Name: name, Object: kernelObject, From: at, To: at + 1, Write: write}
}

// leaving touches the whole kernel, since every peer can notice it.
func leaving(name string) interleave.Access {
	return interleave.Access{Name: name, Object: kernelObject, To: kernelSize, Write: true}
}

// home is a process's view of the kernel, as [host.Host] and then as [host.Home].
type home struct {
	*process
	card    []byte
	knock   *segment
	regions map[uint64]*segment
	stores  []*segment
	inbox   []host.Offer
	bell    []host.Notice
	watched []*remote
	news    interleave.Flag
	alert   func()

	claimed, gone, vouching bool
	ended                   interleave.Flag
}

func (h *home) id() host.ID { return host.ID(h.index + 1) }

func (w *world) owner(name string) *home {
	for _, p := range w.processes {
		if h := p.home; string(p.name) == name && h.claimed && !h.gone {
			return h
		}
	}
	return nil
}

func (h *home) Claim(name string, _ host.ID, card []byte) (host.Home, error) {
	h.step(kernelCall("claim a name", namesAt, true))
	if h.world.owner(name) != nil {
		return nil, host.ErrNameInUse
	}
	h.claimed, h.card, h.knock, h.regions = true, card, h.allocate(knockSegment, 8), map[uint64]*segment{}
	return h, nil
}

func (h *home) Stores(name string, visit func([]byte) error) error {
	h.step(kernelCall("read the stores", namesAt, false))
	for _, p := range h.world.processes {
		if string(p.name) != name || !p.home.gone {
			continue
		}
		for _, s := range p.home.stores {
			if err := visit(s.file()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *home) Discard(string) error { panic("no scenario discards") }

func (h *home) Knock() []byte      { return h.knock.mem }
func (h *home) Watch(alert func()) { h.alert = alert }

// Notices gives what was rung before the deaths, as the real one does.
func (h *home) Notices(to []host.Notice) []host.Notice {
	h.step(kernelCall("take notices", bellsAt+h.index, true))
	to, h.bell = append(to, h.bell...), nil
	h.watched = slices.DeleteFunc(h.watched, func(r *remote) bool {
		if r.to.gone && !r.closed {
			to = append(to, host.Notice{Kind: host.Died, From: r.to.id()})
		}
		return r.to.gone
	})
	h.news.Lower()
	return to
}

// Sleep plays the goroutine that watches the bell, until that wakes the caller.
func (h *home) Sleep(_ context.Context, wake <-chan struct{}, _ time.Duration) {
	for len(wake) == 0 {
		if !h.await(&h.news) {
			h.starve()
			return
		}
		if h.alert(); len(wake) == 0 && h.world.scenario.single {
			h.world.fail(hang, "%s sleeps through its alert, and no other comes before it has taken its notices", h.label)
			h.world.search.Exit()
		}
	}
}

// Pause is never due, since scenarios give no grace.
func (h *home) Pause(int) {
	h.world.fail(hang, "%s waits beyond its grace for an initiator", h.label)
	h.world.search.Exit()
}

func (h *home) Vouch(*shm.Word) (uint64, func()) {
	h.vouching = true
	return 1, func() { h.vouching = false }
}

func (h *home) Dial(name string) (host.Remote, error) {
	h.step(kernelCall("dial", namesAt, false))
	if to := h.world.owner(name); to != nil {
		return &remote{from: h, to: to}, nil
	}
	return nil, host.ErrAbsent
}

func (h *home) TakeLinks() (offers []host.Offer, _ error) {
	h.step(kernelCall("take links", inboxesAt+h.index, true))
	offers, h.inbox = h.inbox, nil
	return offers, nil
}

func (h *home) Share(region uint64, size int) (host.Shared, error) {
	kind := regionSegment
	if region == shm.TableBuffer {
		kind = tableSegment
	}
	h.regions[region] = h.allocate(kind, size)
	return h.regions[region], nil
}

func (h *home) Keep(number uint64, preamble []byte, size int) (host.Store, error) {
	const journalRoom = 4096
	s := h.allocate(storeSegment, size+journalRoom)
	copy(s.mem, preamble)
	h.stores, h.regions[number] = append(h.stores, s), s
	return s, nil
}

func (h *home) Close() (wait func()) {
	h.step(leaving("give up the name"))
	h.regions = nil
	h.leave()
	return func() {}
}

func (h *home) leave() {
	h.gone = true
	h.world.search.Raise(&h.ended)
	for _, p := range h.world.processes {
		if slices.ContainsFunc(p.home.watched, func(r *remote) bool { return r.to == h }) {
			h.world.search.Raise(&p.home.news)
		}
	}
}

type remote struct {
	from, to *home
	closed   bool
}

func (r *remote) Card() []byte  { return r.to.card }
func (r *remote) Knock() []byte { return r.to.knock.mem }
func (r *remote) Close()        { r.closed = true }

func (r *remote) Watch(host.ID) error {
	r.from.step(kernelCall("watch for death", bellsAt+r.from.index, true))
	if r.from.watched = append(r.from.watched, r); r.to.gone {
		r.from.world.search.Raise(&r.from.news)
	}
	return nil
}

func (r *remote) Alive() bool {
	r.from.step(kernelCall("ask if alive", namesAt, false))
	return !r.to.gone
}

func (r *remote) Ring(kind host.NoticeKind) {
	r.from.step(kernelCall("ring", bellsAt+r.to.index, true))
	r.to.bell = append(r.to.bell, host.Notice{Kind: kind, From: r.from.id()})
	r.from.world.search.Raise(&r.to.news)
}

func (r *remote) NewLink(size int) (host.Link, error) {
	s := r.from.allocate(linkSegment, size)
	s.receiver = r.to.process
	return &link{s, r}, nil
}

func (r *remote) MapShared(region uint64, _ bool) (host.Mapping, error) {
	r.from.step(kernelCall("map a region", namesAt, false))
	// Any process may sweep a dead one's files away, but for its stores.
	if s := r.to.regions[region]; s != nil && (!r.to.gone || s.kind == storeSegment || !r.from.world.sweeps()) {
		return s, nil
	}
	return nil, fmt.Errorf("no region %d", region)
}

func (w *world) sweeps() bool { return w.phase == scheduled && w.search.Choose(2) == 1 }

type link struct {
	*segment
	remote *remote
}

func (*link) Reserve(shm.Span) error { return nil }

func (l *link) Offer() error {
	from, to := l.remote.from, l.remote.to
	from.step(kernelCall("offer a link", inboxesAt+to.index, true))
	if to.gone {
		return host.ErrAbsent
	}
	// The file is named after its sender, so it replaces one that was not taken.
	to.inbox = slices.DeleteFunc(to.inbox, func(o host.Offer) bool { return o.From == from.id() })
	to.inbox = append(to.inbox, host.Offer{From: from.id(), Name: string(from.name), Memory: l.segment})
	return nil
}
