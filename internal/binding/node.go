//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"net/netip"

	"github.com/ofispec/ofispec/ofi"
)

// NoNode is the [Options.Node] that leaves the address to the provider.
const NoNode = "none"

const loopback = "127.0.0.1"

// pickNode goes by the provider's address format, unless the options name a node:
//
//   - IP addresses: loopback, so that nothing listens on a network unasked.
//   - Strings: a name that no other process has. The default holds a pid, which one in another
//     container may share. An IP address in the options is not such a name, and is ignored.
//   - Any other: none, since hardware may reject an IP address or take it for a device's number.
//
// If the provider refuses the pick, the caller goes back to what the options say.
func (p *Provider) pickNode() string {
	typ := p.anyType()
	info, err := p.info(ofi.Config{Type: typ}, p.offers[typ].caps, 0)
	defer C.fi_freeinfo(info)
	if err != nil || p.opts.Node == NoNode {
		return p.node
	}
	_, notIP := netip.ParseAddr(p.node)
	switch info.addr_format {
	case C.FI_ADDR_STR:
		if p.node == "" || notIP == nil {
			return p.lease.name
		}
	case C.FI_SOCKADDR, C.FI_SOCKADDR_IN, C.FI_SOCKADDR_IN6:
		if p.node == "" {
			return loopback
		}
	}
	return p.node
}
