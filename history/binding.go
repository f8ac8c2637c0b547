package history

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Binding says what an endpoint is bound to, and on what terms.
type Binding struct {
	// AV names its address vector. With none, every peer is always present.
	AV string
	// TxQueue and RxQueue name the queues that get its entries. Endpoints may share them.
	TxQueue, RxQueue string
	Terms
}

// Terms are the attributes that say what an endpoint is promised.
type Terms struct {
	// TxOrder and RxOrder are [OrderSAS] if absent. A pair has the bits that are in the sender's first and the target's second.
	TxOrder, RxOrder ofi.Optional[Order]
	// DataSize is how many bytes of CQ data it carries, and 8 if absent.
	DataSize ofi.Optional[int]
	Format   Format
	// Source says that its entries name the sender.
	Source bool
}

// Order is a set of ordering bits.
type Order uint32

// OrderSAS has the messages to one peer match in the order sent.
const OrderSAS Order = 1

// Format says what the entries of a queue hold. The zero Format promises no
// more than a kind, a length, and any offset and data.
type Format uint8

// The formats. Each holds all that the one before does.
const (
	FormatContext Format = 1 + iota // a context
	FormatMsg                       // a kind and a length
	FormatData                      // an offset and CQ data
	FormatTagged                    // a tag
)

func (f Format) String() string { return calls.Format(f).String() }
