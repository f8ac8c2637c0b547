//go:build libfabric

package libfabric

// #include "shim.h"
import "C"

import (
	"encoding/hex"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// anyPeer is both FI_ADDR_UNSPEC and FI_ADDR_NOTAVAIL.
const anyPeer = ^C.fi_addr_t(0)

// maxAddressLen is the longest address of any provider: shm's are paths.
const maxAddressLen = 256

type peer struct {
	name    ofi.Addr
	address []byte
	handle  C.fi_addr_t // in the address vector
}

// Address returns what a peer needs in order to reach this endpoint, as text.
func (e *endpoint) Address() (string, error) {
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
	address := make([]byte, maxAddressLen)
	size := C.size_t(len(address))
	if err := check("fi_getname", C.fi_getname(named, unsafe.Pointer(&address[0]), &size)); err != nil {
		return "", err
	}
	return hex.EncodeToString(address[:size]), nil
}

// AddPeer gives a name to the endpoint with that Address.
func (e *endpoint) AddPeer(name ofi.Addr, address string) error {
	e.life.Lock()
	defer e.life.Unlock()
	if e.closed {
		return ofi.ErrClosed
	}
	raw, err := hex.DecodeString(address)
	if err != nil || len(raw) == 0 || len(raw) > maxAddressLen {
		return fmt.Errorf("%q is not an address of this worker: %w", address, ofi.ErrInvalid)
	}
	// libfabric takes no length with an address, so pad a short one.
	p := peer{name: name, address: append(raw, make([]byte, maxAddressLen+1-len(raw))...)}
	if e.av != nil {
		var handle C.fi_addr_t
		if n := C.fi_av_insert(e.av, unsafe.Pointer(&p.address[0]), 1, &handle, 0, nil); n != 1 {
			return fmt.Errorf("fi_av_insert refused the address of %s (%d): %w", name, n, ofi.ErrInvalid)
		}
		p.handle = handle
	}
	e.peers = append(e.peers, p)
	return nil
}

func (e *endpoint) peerNamed(name ofi.Addr) (peer, error) {
	i := slices.IndexFunc(e.peers, func(p peer) bool { return p.name == name })
	if i < 0 {
		return peer{}, fmt.Errorf("no address is known for %q: %w", name, ofi.ErrInvalid)
	}
	return e.peers[i], nil
}

// source names the sender in a completion, or gives "" if the provider did not.
func (e *endpoint) source(handle C.fi_addr_t) ofi.Addr {
	if e.offer.caps&C.FI_SOURCE == 0 || handle == anyPeer {
		return ""
	}
	for _, p := range e.peers {
		if p.handle == handle {
			return p.name
		}
	}
	return ofi.Addr(fmt.Sprintf("fi_addr-%#x", uint64(handle)))
}
