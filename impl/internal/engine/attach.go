package engine

import (
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// openLink makes the link to a peer. It lies in the receiver's hands before any
// message is published, so what has arrived survives its sender.
func (e *Endpoint) openLink(p *peer, handshake shm.Handshake) error {
	t := &e.settings.Tuning
	g := shm.Geometry{TxSize: e.cfg.TxSize, EagerSize: t.CellGroups * t.eagerMax(), StreamSize: t.StreamSize, RelaySize: t.RelaySize, Start: t.Start}
	memory, err := p.remote.NewLink(g.Relay().End())
	if err != nil {
		return reachError(p.name, err)
	}
	out := &outbound{peer: p, memory: memory, cells: cellMap{used: make([]uint64, t.CellGroups)}, fencedAt: t.Start}
	if err = memory.Reserve(g.Rings()); err == nil {
		err = shm.Corrupt("its file has shrunk")
		regardless(func() { out.Sender, err = shm.Format(memory.Bytes(), g, handshake), nil })
	}
	if err == nil {
		err = memory.Offer()
	}
	if err != nil {
		memory.Unmap()
		return reachError(p.name, err)
	}
	p.out = out
	p.ring(host.Offered)
	return nil
}

// takeLinks attaches the links that peers have offered.
func (e *Endpoint) takeLinks() {
	offers, _ := e.home.TakeLinks() // what a failure leaves is taken with the next offer
	for _, offer := range offers {
		if !e.attach(offer) && offer.Memory != nil {
			offer.Memory.Unmap()
		}
	}
}

// attach reports whether it has kept the offer's memory.
func (e *Endpoint) attach(offer host.Offer) bool {
	in := &inbound{memory: offer.Memory}
	var handshake shm.Handshake
	err := offer.Err
	if err == nil {
		err = shm.Corrupt("its file has shrunk")
		regardless(func() {
			receiver, attachErr := shm.Attach(offer.Memory.Bytes())
			if attachErr == nil {
				handshake = receiver.Handshake()
			}
			in.Receiver, err = receiver, attachErr
		})
	}
	if handshake == shm.Withdrawn {
		return false
	}
	p := e.sourceOf(offer, handshake)
	if p == nil || p.failure != nil {
		return false
	}
	if err == nil && p.in != nil {
		err = shm.Corrupt("a second link from one peer")
	}
	if err != nil {
		e.fail(p, fmt.Errorf("attach its link: %w", err))
		return false
	}
	in.peer, in.inUse = p, make([]bool, in.Geometry.TxSize)
	p.in = in
	if e.phase == draining {
		e.stopReceiving(p)
	}
	e.heat(p)
	return true
}

// sourceOf returns the peer that an offer is from, or refuses it and returns nil.
func (e *Endpoint) sourceOf(offer host.Offer, handshake shm.Handshake) *peer {
	name := ofi.Addr(offer.Name)
	p := e.peers[offer.From]
	connected := e.cfg.Type == ofi.Connected
	switch {
	case p == nil:
	case !connected || handshake != shm.Offered && (p == e.partner || p == e.dialed):
		return p
	case p != e.partner && p != e.dialed:
		e.lose(p) // it has given up its last offer
	}

	remote, id, err := e.dial(name)
	if err == nil && id != offer.From {
		remote.Close()
		remote, err = nil, host.ErrAbsent
	}
	if err != nil && !errors.Is(err, host.ErrAbsent) {
		// With no handle, neither its death nor this side's acks could be told.
		if offer.Memory != nil {
			regardless(func() { shm.Refuse(offer.Memory.Bytes()) })
		}
		if !connected && checkName(name) == nil {
			e.reportLoss(name)
		}
		return nil
	}
	if connected && (remote == nil || !e.takesOffers()) {
		if remote != nil {
			ring(remote, host.Refused)
			remote.Close()
		}
		return nil
	}
	if p, err = e.admit(offer.From, name, remote); err == nil && connected {
		e.offers = append(e.offers, p)
	}
	return p
}
