package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// peer is one owner of a name, and the links with it. It is forgotten once it
// has died and none of its messages waits.
type peer struct {
	id     host.ID
	name   ofi.Addr
	remote host.Remote // nil once it is known to be dead
	in     *inbound
	out    *outbound

	// gone says that it will write no more. Progress takes what it left, and ends the links.
	gone bool
	// deaf says that the link to it has ended, and so cannot be made again.
	deaf bool
	// failure is why it is no longer trusted.
	failure error

	hot, parked, attention, owing bool
	vainPolls                     int
	pace
}

// allPeers returns the peers in an order that does not vary between runs.
func (e *Endpoint) allPeers() []*peer {
	return slices.SortedFunc(maps.Values(e.peers), func(a, b *peer) int { return cmp.Compare(a.id, b.id) })
}

func (p *peer) ring(kind host.NoticeKind) {
	if p.remote != nil {
		ring(p.remote, kind)
	}
}

func ring(remote host.Remote, kind host.NoticeKind) {
	remote.Ring(kind)
	regardless(func() { shm.WordAt(remote.Knock(), 0).Add(1) })
}

func (p *peer) unpark() {
	p.parked = false
	if p.in != nil && !p.in.ended {
		p.in.Unpark()
	}
	if p.out != nil {
		p.out.Unpark()
	}
}

// hangUp tells the peer that this side has done with both links.
func (p *peer) hangUp() {
	if p.out != nil {
		regardless(func() { p.out.Raise(shm.Closed) })
		shm.Fence() // before the application writes to a buffer that the peer is copying
	}
	if p.in != nil && !p.in.ended {
		regardless(func() { p.in.Raise(shm.Closed) })
	}
	p.ring(host.Wrote)
}

// refusal is the error for a send to a peer that can take none.
func (p *peer) refusal() error {
	if p.failure != nil {
		return fmt.Errorf("%w: %q: %w", ofi.ErrPeerGone, p.name, p.failure)
	}
	return fmt.Errorf("%w: %q has closed, died or refused", ofi.ErrPeerGone, p.name)
}

func (e *Endpoint) full() bool { return e.cfg.MaxPeers > 0 && len(e.peers) >= e.cfg.MaxPeers }

// advertise shows senders whether there is room for another, so that they are
// refused at their post. One that slips in all the same is served: its messages were accepted.
func (e *Endpoint) advertise() {
	if e.cfg.MaxPeers > 0 && e.cfg.Type == ofi.Connectionless {
		regardless(func() { shm.SetFull(e.knock, e.full()) })
	}
}

// turnsAway reports whether a peer has no room for this endpoint.
func (e *Endpoint) turnsAway(p *peer) (full bool) {
	regardless(func() { full = shm.Full(shm.WordAt(p.remote.Knock(), 0)) })
	if full {
		e.takeNotices() // a link from it shows that it has counted this endpoint already
	}
	return full && p.in == nil && p.id != e.settings.ID
}

// dial opens a handle on the live owner of a name.
func (e *Endpoint) dial(name ofi.Addr) (host.Remote, host.ID, error) {
	if err := checkName(name); err != nil {
		return nil, 0, err
	}
	remote, err := e.home.Dial(string(name))
	if err != nil {
		return nil, 0, reachError(name, err)
	}
	card, err := shm.DecodeCard(remote.Card())
	switch {
	case err != nil:
		err = reachError(name, err)
	case card.ID>>host.IDBits != 0:
		err = reachError(name, shm.Corrupt("impossible ID %#x", card.ID))
	case card.Type != uint64(e.cfg.Type):
		err = invalid("%q is not of type %v", name, e.cfg.Type)
	default:
		return remote, host.ID(card.ID), nil
	}
	remote.Close()
	return nil, 0, err
}

func reachError(name ofi.Addr, err error) error {
	errno := ofi.ErrIO
	if errors.Is(err, host.ErrAbsent) {
		errno = ofi.ErrPeerGone
	}
	return fmt.Errorf("%w: reach %q: %w", errno, name, err)
}

// find returns the live owner of a name.
func (e *Endpoint) find(name ofi.Addr) (*peer, error) {
	remote, id, err := e.dial(name)
	if err != nil {
		return nil, err
	}
	if p := e.peers[id]; p != nil {
		remote.Close()
		return p, nil
	}
	if old := e.named[name]; old != nil {
		e.bury(old)
	}
	if e.full() {
		e.takeNotices()
		e.progress() // which may forget dead peers, or meet this one
		if p := e.peers[id]; p != nil {
			remote.Close()
			return p, nil
		}
	}
	if e.full() {
		remote.Close()
		return nil, invalid("%q would be one peer more than MaxPeers, %d", name, e.cfg.MaxPeers)
	}
	return e.admit(id, name, remote)
}

// admit records a new peer, which is dead already if remote is nil.
func (e *Endpoint) admit(id host.ID, name ofi.Addr, remote host.Remote) (*peer, error) {
	p := &peer{id: id, name: name, remote: remote, gone: remote == nil}
	if remote != nil {
		if err := remote.Watch(id); err != nil {
			ring(remote, host.Refused)
			remote.Close()
			return nil, reachError(name, err)
		}
		e.named[name] = p
	}
	e.peers[id] = p
	e.advertise()
	return p, nil
}

// lose notes that a peer will write no more.
func (e *Endpoint) lose(p *peer) {
	p.gone, e.recent = true, nil
	e.moves++
	e.heat(p)
	if i := slices.Index(e.offers, p); i >= 0 {
		e.offers = slices.Delete(e.offers, i, i+1)
		e.forget(p)
	}
}

// bury notes that a peer is dead, which frees its name for a successor.
func (e *Endpoint) bury(p *peer) {
	e.disown(p)
	e.lose(p)
}

func (e *Endpoint) disown(p *peer) {
	if p.remote != nil {
		p.remote.Close()
		p.remote = nil
	}
	if e.named[p.name] == p {
		delete(e.named, p.name)
	}
}

// fail stops trusting a peer: nothing more is read from it, and all that involves it ends in an error.
func (e *Endpoint) fail(p *peer, cause error) {
	p.failure = cause
	p.hangUp()
	p.ring(host.Refused)
	if p.in != nil {
		e.abandonIn(p.in, ofi.ErrIO)
	}
	if p.out != nil {
		e.endOut(p.out, ofi.ErrIO)
	}
	if e.cfg.Type == ofi.Connectionless {
		e.reportLoss(p.name)
	}
	e.lose(p)
}

// part finishes with a gone peer whose links have ended.
func (e *Endpoint) part(p *peer) {
	if p == e.partner && !e.broken {
		e.breakConnection(ofi.ErrPeerGone)
		*e.events.push() = ofi.Event{Kind: ofi.EventShutdown, Peer: p.name}
	}
	if p.remote == nil && p.in == nil {
		e.freeGate(p.id)
		e.forget(p)
	}
}

// forget frees all that is held for a peer, with no word to it or to the application.
func (e *Endpoint) forget(p *peer) {
	if p.in != nil {
		p.in.release()
	}
	if p.out != nil {
		p.out.release()
	}
	e.disown(p)
	p.gone, e.recent = true, nil
	if len(e.owing) > 2*len(e.peers) { // not each time, so that many can go at once
		e.owing = slices.DeleteFunc(e.owing, func(q *peer) bool { return q.out == nil })
	}
	if e.peers[p.id] == p {
		delete(e.peers, p.id)
		e.advertise()
	}
}
