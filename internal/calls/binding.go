package calls

import (
	"cmp"
	"strconv"

	"github.com/ofispec/ofispec/ofi"
)

// Binding is history.Binding, field for field.
type Binding struct {
	AV, TxQueue, RxQueue, Domain string
	Terms
}

// Terms is history.Terms, field for field.
type Terms struct {
	TxOrder, RxOrder ofi.Optional[ofi.Order]
	DataSize         ofi.Optional[int]
	Format           Format
	Source           bool

	RxCQData, RxSelective, MRCache bool
	Limits                         ofi.OrderLimits
	Counters                       [len(ofi.CountKinds{})]string
}

// Bound is a [Binding] with its names numbered.
type Bound struct {
	AV, TxQueue, RxQueue, Domain Name
	Terms
}

// Queue returns the queue that gets entries of this kind, or Nobody if it has no name.
func (b *Bound) Queue(kind ofi.EntryKind) Name {
	if Transmits(kind) {
		return b.TxQueue
	}
	return b.RxQueue
}

// Transmits reports whether an entry of this kind ends a transfer at its initiator.
func Transmits(kind ofi.EntryKind) bool {
	return kind != ofi.EntryRecv && kind != ofi.EntryRelease && kind != ofi.EntryNotice
}

// SendsInOrder reports whether one side's order has [ofi.OrderSAS], as an absent one does.
func SendsInOrder(order ofi.Optional[ofi.Order]) bool {
	return !order.Present || order.Value&ofi.OrderSAS != 0
}

// MaxDataSize is the most bytes of CQ data, and the number where an open gives none.
const MaxDataSize = 8

// DataBytes returns how many bytes of CQ data an endpoint carries.
func (t *Terms) DataBytes() int {
	if t.DataSize.Present {
		return t.DataSize.Value
	}
	return MaxDataSize
}

// Carries reports whether a message that is sent with some CQ data may be shown to its receiver with the other.
func (t *Terms) Carries(to *Terms, sent, shown ofi.Optional[uint64]) bool {
	bits := 8 * min(t.DataBytes(), to.DataBytes())
	return bits == 0 || !to.Format.Holds(FormatData) || shown.Present == sent.Present && (shown.Value^sent.Value)<<(64-bits) == 0
}

// Format says what the entries of a queue hold. Each holds all that the one before does.
type Format uint8

// The formats.
const (
	FormatUnstated Format = iota
	FormatContext
	FormatMsg
	FormatData
	FormatTagged
)

func (f Format) String() string {
	if f > FormatTagged {
		return "invalid(" + strconv.Itoa(int(f)) + ")"
	}
	return [...]string{"", "context", "msg", "data", "tagged"}[f]
}

// Holds reports whether an entry has room for all that one of the other format has.
func (f Format) Holds(other Format) bool { return cmp.Or(f, FormatTagged) >= other }
