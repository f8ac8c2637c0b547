package ofi

import "math"

// Caps is a set of optional features.
type Caps uint8

// The features.
const (
	CapRMA            Caps = 1 << iota // [RMA]
	CapAtomics                         // [Atomics], which also needs CapRMA
	CapData                            // the Data of a send or a put, all 64 bits of it
	CapFence                           // the Fence of a transfer
	CapRegionCounters                  // [Register.Counted]
)

// Order is a set of ordering bits. Each says what stays behind what, among the
// transfers to one target: RAW is a read after a write.
type Order uint32

// The bits. S is a send, R a get or a fetching atomic, and W a put or a sum.
// The RMA forms hold only between puts and gets, and the Atomic forms only between atomics.
const (
	OrderSAS Order = 1 << iota
	OrderSAW
	OrderSAR
	OrderWAS
	OrderRAS
	OrderRAR
	OrderRAW
	OrderWAR
	OrderWAW
	OrderRMARAR
	OrderRMARAW
	OrderRMAWAR
	OrderRMAWAW
	OrderAtomicRAR
	OrderAtomicRAW
	OrderAtomicWAR
	OrderAtomicWAW

	// AllOrders holds every bit.
	AllOrders Order = 1<<iota - 1
)

// OrderLimits are the sizes below which a bit orders the bytes that two transfers share. At 0 it orders none.
type OrderLimits struct{ RAW, WAR, WAW int }

// NoLimit is the limit of a bit that holds at any size.
const NoLimit = math.MaxInt

// As finds an optional interface of ep, such as [RMA].
//
// A wrapper passes them all through with a method Unwrap() Endpoint, and may
// implement any of them itself. As returns the outermost that does, provided that the innermost does.
func As[T any](ep Endpoint) (T, bool) {
	outer, ok := ep.(T)
	if wrapper, wraps := ep.(interface{ Unwrap() Endpoint }); wraps {
		if inner, offered := As[T](wrapper.Unwrap()); !offered || !ok {
			return inner, offered
		}
	}
	return outer, ok
}
