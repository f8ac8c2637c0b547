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
	// Domain names the owner of the regions and counters that it serves. With none, it is its own.
	Domain string
	Terms
}

// Terms are the attributes that say what an endpoint is promised.
type Terms struct {
	// TxOrder and RxOrder are [ofi.OrderSAS] if absent. A pair has the bits that are in the sender's first and the target's second.
	TxOrder, RxOrder ofi.Optional[ofi.Order]
	// DataSize is how many bytes of CQ data it carries, and 8 if absent.
	DataSize ofi.Optional[int]
	Format   Format
	// Source says that its entries name the sender.
	Source bool
	// RxCQData says that a notice uses up an untagged receive, and RxSelective that it may give no entry.
	RxCQData, RxSelective bool
	// MRCache says that a region may outlive its deregister.
	MRCache bool
	// Limits are those of its ordering bits. A pair has the lower of its two.
	Limits ofi.OrderLimits
	// Counters names its counter of each [ofi.CountKind], if it has one.
	Counters [len(ofi.CountKinds{})]string
}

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
