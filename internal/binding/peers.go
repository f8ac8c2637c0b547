//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"encoding/hex"
	"fmt"
	"sync"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// anyPeer is both FI_ADDR_UNSPEC and FI_ADDR_NOTAVAIL.
const anyPeer = ^C.fi_addr_t(0)

// maxAddressLen leaves room for an address that links those of many devices.
const maxAddressLen = 4096

// ErrNoSuchPeer refuses a name that AddPeer has not been given. It matches [ofi.ErrInvalid].
var ErrNoSuchPeer = fmt.Errorf("no address is known: %w", ofi.ErrInvalid)

type peer struct {
	address []byte      // of a listener
	handle  C.fi_addr_t // in the address vector
}

type peers struct {
	mu       sync.RWMutex
	byName   map[ofi.Addr]peer
	byHandle map[C.fi_addr_t]ofi.Addr
}

func (ps *peers) named(name ofi.Addr) (peer, error) {
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	p, ok := ps.byName[name]
	if !ok {
		return p, fmt.Errorf("%q: %w", name, ErrNoSuchPeer)
	}
	return p, nil
}

// Address returns what a peer needs in order to reach this endpoint, as text.
func (e *Endpoint) Address() (string, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	var named *C.struct_fid
	switch {
	case e.closed:
		return "", ofi.ErrClosed
	case e.pep != nil:
		named = &e.pep.fid
	case e.av != nil:
		named = &e.ep.fid
	default:
		return "", nil // nobody can reach a connected endpoint until it listens
	}
	address, err := e.addressOf(named)
	return hex.EncodeToString(address), err
}

func (e *Endpoint) addressOf(object *C.struct_fid) ([]byte, error) {
	address := make([]byte, maxAddressLen)
	size := C.size_t(len(address))
	if err := e.provider.call("fi_getname", func() C.int { return C.fi_getname(object, unsafe.Pointer(&address[0]), &size) }); err != nil {
		return nil, err
	}
	return address[:min(size, maxAddressLen)], nil
}

// AddPeer gives a name to the endpoint with that Address, which may be this one. A name keeps its first address.
func (e *Endpoint) AddPeer(name ofi.Addr, address string) error {
	_, err := e.Insert(name, address)
	return err
}

// Insert is AddPeer, and returns the peer's index in the address vector.
func (e *Endpoint) Insert(name ofi.Addr, address string) (index uint64, err error) {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.closed {
		return 0, ofi.ErrClosed
	}
	raw, err := hex.DecodeString(address)
	if err != nil || len(raw) == 0 || len(raw) > maxAddressLen {
		return 0, fmt.Errorf("%q is not an address of this provider: %w", address, ofi.ErrInvalid)
	}
	// libfabric takes no length with an address, so pad a short one.
	raw = append(raw, make([]byte, maxAddressLen+1-len(raw))...)

	ps := &e.peers
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p, known := ps.byName[name]; known {
		return uint64(p.handle), nil
	}
	if ps.byName == nil {
		ps.byName, ps.byHandle = map[ofi.Addr]peer{}, map[C.fi_addr_t]ofi.Addr{}
	}
	if e.av == nil {
		ps.byName[name] = peer{address: raw}
		return 0, nil
	}
	var handle C.fi_addr_t
	e.provider.calling("fi_av_insert")
	if n := C.fi_av_insert(e.av, unsafe.Pointer(&raw[0]), 1, &handle, 0, nil); n != 1 {
		return 0, fmt.Errorf("fi_av_insert refused the address of %s (%d): %w", name, n, ofi.ErrInvalid)
	}
	ps.byName[name], ps.byHandle[handle] = peer{handle: handle}, name
	return uint64(handle), nil
}

// Remove takes a peer out of the address vector. Entries give its index its name until another peer has that.
func (e *Endpoint) Remove(name ofi.Addr) error {
	e.life.RLock()
	defer e.life.RUnlock()
	ps := &e.peers
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p, known := ps.byName[name]
	switch {
	case e.closed:
		return ofi.ErrClosed
	case !known || e.av == nil:
		return fmt.Errorf("%q: %w", name, ErrNoSuchPeer)
	}
	handle := p.handle
	err := e.provider.call("fi_av_remove", func() C.int { return C.fi_av_remove(e.av, &handle, 1, 0) })
	if err == nil {
		delete(ps.byName, name)
	}
	return err
}

// source names the sender in a completion, or gives "" if the provider did not.
func (e *Endpoint) source(handle C.fi_addr_t) ofi.Addr {
	if !e.offer.Has(Source) || handle == anyPeer {
		return ""
	}
	e.peers.mu.RLock()
	defer e.peers.mu.RUnlock()
	if name, ok := e.peers.byHandle[handle]; ok {
		return name
	}
	return ofi.Addr(fmt.Sprintf("fi_addr-%#x", uint64(handle)))
}
