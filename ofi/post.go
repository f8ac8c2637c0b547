package ofi

// Context is the application's name for a post, returned in its entries.
// Zero means none, and may repeat.
type Context uint64

// Level is the earliest moment at which a send may report success.
type Level uint8

// The levels, weakest first.
const (
	LevelInject     Level = iota // the source buffer will not be read again
	LevelTransmit                // the message no longer needs its sender
	LevelDelivery                // strict: as LevelMatch; libfabric: the peer has taken it in
	LevelMatch                   // it is tied to a posted receive
	LevelPersistent              // its bytes are in the receive buffer
	LevelCommit                  // the receiving application has committed it
)

// Send describes one outgoing message.
type Send struct {
	// To is the peer. A connected endpoint may leave it empty.
	To      Addr
	Context Context
	Tag     Optional[uint64]
	Level   Level
	// Inject has the source copied before the call returns.
	Inject bool
	// Quiet asks for no entry on success. The send then holds no context.
	Quiet bool
	// Fence keeps it, and all that follow, behind the earlier transfers to this peer. It needs [CapFence].
	Fence bool
	// Data is shown on the receive's entry. It needs [CapData].
	Data Optional[uint64]
}

// Recv describes one receive buffer.
type Recv struct {
	Context Context
	Filter  Filter
	// Multi lets the buffer take messages, each in its own slice, until it is released.
	Multi bool
	// Persistent says that the buffer lies in [PersistentMemory].
	Persistent bool
}

// Filter selects messages. The zero Filter takes untagged messages from anyone.
type Filter struct {
	From Addr
	// Tag, if present, takes tagged messages that agree with it outside Ignore.
	Tag    Optional[uint64]
	Ignore uint64
}

// Envelope describes a waiting message.
type Envelope struct {
	Source Addr
	Len    int
	Tag    Optional[uint64]
	Data   Optional[uint64]
}
