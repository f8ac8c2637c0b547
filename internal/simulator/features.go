package simulator

import (
	"strconv"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

const allCaps = ofi.CapRMA | ofi.CapAtomics | ofi.CapData | ofi.CapFence | ofi.CapRegionCounters

// offers reports whether the endpoint was opened with all these features.
func (e *endpoint) offers(caps ofi.Caps) bool { return e.config.Caps&caps == caps }

func capIf(on bool, feature ofi.Caps) ofi.Caps {
	if on {
		return feature
	}
	return 0
}

// grantOrder leaves an endpoint some of the bits that it wants, and gives them limits. Messages always keep their order.
func (e *endpoint) grantOrder() {
	cfg := &e.config
	if cfg.Caps&ofi.CapRMA == 0 {
		return
	}
	cfg.Order, cfg.Limits = cfg.Order&ofi.AllOrders|ofi.OrderSAS, ofi.OrderLimits{RAW: ofi.NoLimit, WAR: ofi.NoLimit, WAW: ofi.NoLimit}
	if e.profile.AlwaysInOrder {
		cfg.Order = ofi.AllOrders
		return
	}
	for bit := ofi.OrderSAS << 1; bit < ofi.AllOrders; bit <<= 1 {
		if e.takesIf(cfg.Order&bit != 0, Unordered, e.habits.stint) {
			cfg.Order &^= bit
		}
	}
	for _, limit := range [...]*int{&cfg.Limits.RAW, &cfg.Limits.WAR, &cfg.Limits.WAW} {
		if e.takesIf(cfg.Order != ofi.OrderSAS, OrderLimit, e.habits.stint) {
			*limit = [...]int{0, calls.WordSize, 16, 4096}[e.anyBelow(4)]
		}
	}
}

// boundOf returns what the contract must know of an endpoint's features, or nil if it has none.
func boundOf(cfg *ofi.Config) *calls.Bound {
	var b calls.Bound
	if cfg.Caps&ofi.CapRMA != 0 {
		b.TxOrder, b.RxOrder, b.Limits = ofi.Some(cfg.Order), ofi.Some(cfg.Order), cfg.Limits
	}
	for kind, wanted := range cfg.Counters {
		if wanted {
			b.Counters[kind] = "kind " + strconv.Itoa(kind)
		}
	}
	if b == (calls.Bound{}) {
		return nil
	}
	return &b
}
