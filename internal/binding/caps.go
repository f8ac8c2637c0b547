//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/ofi"
)

// dataSize is how many bytes of CQ data [ofi.CapData] promises.
const dataSize = 8

var orderBits = [...]struct {
	ours   ofi.Order
	theirs C.uint64_t
}{
	{ofi.OrderSAS, C.FI_ORDER_SAS}, {ofi.OrderSAW, C.FI_ORDER_SAW}, {ofi.OrderSAR, C.FI_ORDER_SAR},
	{ofi.OrderWAS, C.FI_ORDER_WAS}, {ofi.OrderRAS, C.FI_ORDER_RAS},
	{ofi.OrderRAR, C.FI_ORDER_RAR}, {ofi.OrderRAW, C.FI_ORDER_RAW}, {ofi.OrderWAR, C.FI_ORDER_WAR}, {ofi.OrderWAW, C.FI_ORDER_WAW},
	{ofi.OrderRMARAR, C.FI_ORDER_RMA_RAR}, {ofi.OrderRMARAW, C.FI_ORDER_RMA_RAW},
	{ofi.OrderRMAWAR, C.FI_ORDER_RMA_WAR}, {ofi.OrderRMAWAW, C.FI_ORDER_RMA_WAW},
	{ofi.OrderAtomicRAR, C.FI_ORDER_ATOMIC_RAR}, {ofi.OrderAtomicRAW, C.FI_ORDER_ATOMIC_RAW},
	{ofi.OrderAtomicWAR, C.FI_ORDER_ATOMIC_WAR}, {ofi.OrderAtomicWAW, C.FI_ORDER_ATOMIC_WAW},
}

// orderFlags spells an order, with the one bit that every endpoint needs.
func orderFlags(order ofi.Order) (flags C.uint64_t) {
	for _, bit := range orderBits {
		if (order|ofi.OrderSAS)&bit.ours != 0 {
			flags |= bit.theirs
		}
	}
	return flags
}

// optionalCaps returns the capabilities behind the optional features that cfg asks for.
func optionalCaps(cfg ofi.Config) (caps C.uint64_t) {
	need := func(used bool, bits C.uint64_t) {
		if used {
			caps |= bits
		}
	}
	need(cfg.Caps&ofi.CapRMA != 0, C.FI_RMA)
	need(cfg.Caps&ofi.CapAtomics != 0, C.FI_ATOMIC)
	need(cfg.Caps&ofi.CapFence != 0, C.FI_FENCE)
	need(cfg.Caps&ofi.CapRegionCounters != 0 || cfg.Counters[ofi.CountRemoteWrite] || cfg.Counters[ofi.CountRemoteRead], C.FI_RMA|C.FI_RMA_EVENT)
	return caps
}

// negotiate is info with as many of the wanted order bits as the provider grants.
func (p *Provider) negotiate(cfg ofi.Config, caps C.uint64_t) (*C.struct_fi_info, error) {
	if cfg.Caps&ofi.CapRMA == 0 {
		cfg.Order = 0
	}
	wanted := cfg.Order
	info, err := p.info(cfg, caps, 0)
	if err == nil || wanted == 0 {
		return info, err
	}
	cfg.Order = 0
	for _, bit := range orderBits {
		if more := cfg; wanted&bit.ours != 0 {
			more.Order |= bit.ours
			if info, err := p.info(more, caps, 0); err == nil {
				C.fi_freeinfo(info)
				cfg = more
			}
		}
	}
	return p.info(cfg, caps, 0)
}

// grantedOrder returns the bits that both sides of an endpoint keep, and their limits.
func grantedOrder(info *C.struct_fi_info) (order ofi.Order, limits ofi.OrderLimits) {
	for _, bit := range orderBits {
		if info.tx_attr.msg_order&info.rx_attr.msg_order&bit.theirs != 0 {
			order |= bit.ours
		}
	}
	limit := func(size C.size_t) int {
		if size >= beyondAnyBuffer {
			return ofi.NoLimit
		}
		return int(size)
	}
	ep := info.ep_attr
	return order, ofi.OrderLimits{RAW: limit(ep.max_order_raw_size), WAR: limit(ep.max_order_war_size), WAW: limit(ep.max_order_waw_size)}
}

// Grants reports whether an endpoint can have the caps and counters of cfg. It opens at most a domain.
func (p *Provider) Grants(cfg ofi.Config) bool {
	e, err := p.newEndpoint(cfg)
	if err != nil {
		return false
	}
	if cfg.Caps&ofi.CapRegionCounters != 0 || cfg.Counters != (ofi.CountKinds{}) {
		err = e.openDomain(p.waitObject())
	}
	return errors.Join(err, e.Close()) == nil
}

// needs refuses the use of a feature that was not asked for at open.
func (e *Endpoint) needs(used bool, caps ofi.Caps, what string) error {
	if used && e.config.Caps&caps == 0 {
		return fmt.Errorf("the endpoint was not opened for %s: %w", what, ofi.ErrUnsupported)
	}
	return nil
}
