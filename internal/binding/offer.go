//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"github.com/ofispec/ofispec/ofi"
)

// Offer is what a provider has for one type of endpoint.
type Offer struct {
	InjectSize, MaxLen int

	caps, mode C.uint64_t
	mrMode     C.int
	// levels holds the completion flags that it accepts.
	levels C.uint64_t
}

// Capability is a bit of fi_info.caps.
type Capability uint64

// The capabilities that are used where they are granted.
const (
	Untagged     Capability = C.FI_MSG
	Tagged       Capability = C.FI_TAGGED
	MultiRecv    Capability = C.FI_MULTI_RECV
	DirectedRecv Capability = C.FI_DIRECTED_RECV
	Source       Capability = C.FI_SOURCE
)

// Has reports whether the capability is granted.
func (o Offer) Has(c Capability) bool { return o.caps&C.uint64_t(c) != 0 }

// Reaches reports whether a send can ask for the level.
func (o Offer) Reaches(level ofi.Level) bool {
	return level == ofi.LevelInject || o.levels&levelFlags[level] != 0
}

var levelFlags = map[ofi.Level]C.uint64_t{
	ofi.LevelInject:   C.FI_INJECT_COMPLETE,
	ofi.LevelTransmit: C.FI_TRANSMIT_COMPLETE,
	ofi.LevelDelivery: C.FI_DELIVERY_COMPLETE,
	ofi.LevelMatch:    C.FI_MATCH_COMPLETE,
}

// probe finds the offers and the node, and returns the last refusal of a connectionless endpoint.
//
// It asks for the most first, and for less after each refusal, since a provider
// may build all its later answers on the first request that it grants.
func (p *Provider) probe() error {
	refusal := p.probeType(ofi.Connectionless, Untagged, Tagged, DirectedRecv, Source, MultiRecv)
	_ = p.probeType(ofi.Connected, Untagged, Tagged, MultiRecv)
	if len(p.offers) == 0 {
		return refusal
	}
	first := p.node
	if p.node = p.pickNode(); !p.refreshOffers() {
		p.node = first
		p.refreshOffers()
	}
	return refusal
}

// probeType takes the capabilities in order of worth.
func (p *Provider) probeType(typ ofi.EndpointType, wanted ...Capability) (refusal error) {
	for subset := 1<<len(wanted) - 1; subset > 0; subset-- {
		var o Offer
		for i, c := range wanted {
			if subset>>(len(wanted)-1-i)&1 != 0 {
				o.caps |= C.uint64_t(c)
			}
		}
		if !o.Has(Untagged) && (!o.Has(Tagged) || o.Has(MultiRecv)) {
			continue
		}
		grants := func(level C.uint64_t) bool {
			info, err := p.info(ofi.Config{Type: typ}, o.caps, level)
			C.fi_freeinfo(info)
			refusal = err
			return err == nil
		}
		if grants(C.FI_MATCH_COMPLETE) {
			o.levels = C.FI_MATCH_COMPLETE
		} else if !grants(0) {
			continue
		}
		for _, level := range []C.uint64_t{C.FI_DELIVERY_COMPLETE, C.FI_TRANSMIT_COMPLETE, C.FI_INJECT_COMPLETE} {
			if grants(level) {
				o.levels |= level
			}
		}
		p.offers[typ] = o
		return nil
	}
	return refusal
}

// under returns the offer with the sizes and demands of one answer.
func (o Offer) under(info *C.struct_fi_info) Offer {
	o.InjectSize, o.MaxLen = int(info.tx_attr.inject_size), maxLen(info)
	o.mode, o.mrMode = info.mode|info.tx_attr.mode|info.rx_attr.mode, info.domain_attr.mr_mode
	return o
}

// refreshOffers fills in what depends on the node, and reports whether all offers stand there.
func (p *Provider) refreshOffers() bool {
	for typ, o := range p.offers {
		info, err := p.info(ofi.Config{Type: typ}, o.caps, 0)
		if err != nil {
			return false
		}
		p.offers[typ] = o.under(info)
		C.fi_freeinfo(info)
	}
	return true
}
