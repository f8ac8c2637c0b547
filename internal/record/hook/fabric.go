package hook

import "fmt"

// Flags are libfabric's bits for capabilities, operations, bindings and entries.
type Flags uint64

// The flags, named as in rdma/fabric.h.
const (
	FlagRMA              Flags = 1 << 2
	FlagTagged           Flags = 1 << 3
	FlagAtomic           Flags = 1 << 4
	FlagMulticast        Flags = 1 << 5
	FlagCollective       Flags = 1 << 6
	FlagRead             Flags = 1 << 8
	FlagWrite            Flags = 1 << 9
	FlagRecv             Flags = 1 << 10
	FlagSend             Flags = 1 << 11 // also FI_TRANSMIT
	FlagRemoteRead       Flags = 1 << 12
	FlagRemoteWrite      Flags = 1 << 13
	FlagMultiRecv        Flags = 1 << 16
	FlagRemoteCQData     Flags = 1 << 17
	FlagMore             Flags = 1 << 18
	FlagPeek             Flags = 1 << 19
	FlagTrigger          Flags = 1 << 20
	FlagFence            Flags = 1 << 21
	FlagCompletion       Flags = 1 << 24
	FlagInject           Flags = 1 << 25
	FlagTransmitComplete Flags = 1 << 27
	FlagDeliveryComplete Flags = 1 << 28
	FlagCommitComplete   Flags = 1 << 30
	FlagMatchComplete    Flags = 1 << 31
	FlagSource           Flags = 1 << 57 // a capability
	FlagDiscard          Flags = 1 << 58 // of a receive
	FlagClaim            Flags = 1 << 59 // of a receive
	FlagDirectedRecv     Flags = 1 << 59 // a capability
	FlagSelective        Flags = 1 << 59 // of a binding
)

// Has reports whether f has any of the bits.
func (f Flags) Has(bits Flags) bool { return f&bits != 0 }

// Order holds the bits of msg_order.
type Order uint64

// OrderSAS is FI_ORDER_SAS.
const OrderSAS Order = 1 << 8

// AtomicOp is enum fi_op.
type AtomicOp uint8

// The operations that a history can follow.
const (
	OpSum   AtomicOp = 2
	OpRead  AtomicOp = 10
	OpCSwap AtomicOp = 12
)

// Datatype is enum fi_datatype.
type Datatype uint8

// The types that a history can follow.
const (
	Int64  Datatype = 6
	Uint64 Datatype = 7
)

// An Addr is an fi_addr_t.
type Addr uint64

// AddrUnspec is FI_ADDR_UNSPEC, and also FI_ADDR_NOTAVAIL.
const AddrUnspec = ^Addr(0)

// An Errno is one of libfabric's error codes, without its sign.
type Errno int32

// The codes that have a meaning of their own to a reader of logs. Those below 256 are Linux's.
const (
	EAgain    Errno = 11
	ENoMsg    Errno = 42
	ECanceled Errno = 125
	ETrunc    Errno = 265
)

// EndpointType is enum fi_ep_type.
type EndpointType uint32

// The types of endpoint.
const (
	EndpointMsg EndpointType = iota + 1
	EndpointDgram
	EndpointRDM
)

// CQFormat is enum fi_cq_format.
type CQFormat uint32

// The formats. Each has the fields of the one before it.
const (
	FormatContext CQFormat = iota + 1
	FormatMsg
	FormatData
	FormatTagged
)

// AVType is enum fi_av_type.
type AVType uint32

// The types of address vector.
const (
	AVMap AVType = iota + 1
	AVTable
)

// EventKind is the event that fi_eq_read gives.
type EventKind uint32

// The events of connections.
const (
	EventConnReq EventKind = iota + 1
	EventConnected
	EventShutdown
)

// A Version is a major and a minor number, as FI_VERSION packs them.
type Version uint32

func (v Version) String() string { return fmt.Sprintf("%d.%d", v>>16, v&0xffff) }
