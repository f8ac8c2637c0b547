package ofi

// RMA is an [Endpoint] that reads and writes the memory of its peers, and lends
// them its own. Find it with [As], and ask for [CapRMA] at open.
//
// A put or a get is a post like a send: it never blocks, takes a transmit credit,
// and holds its buffer until its entry is read. One that no open region allows is denied.
type RMA interface {
	// Register lends buf to the peers that learn its key. For as long as it
	// uses the region, the application writes buf only through [Region.Store] and its posts.
	Register(buf []byte, opts Register) (Region, error)
	// Put writes buf into a peer's region.
	Put(buf []byte, opts Put) error
	// Get fills buf from a peer's region.
	Get(buf []byte, opts Get) error
}

// Access is a set of rights to a region. An atomic needs both.
type Access uint8

// The rights.
const (
	RemoteRead Access = 1 << iota
	RemoteWrite
)

// Register describes a region.
type Register struct {
	Access Access
	// Counted gives the region a counter of the puts and sums to it. It needs [CapRegionCounters].
	Counted bool
}

// Region is registered memory. Peers may use it until it or its endpoint is closed.
type Region interface {
	// Remote returns what a peer must be told to reach the first byte.
	Remote() Remote
	// Look fills dst from the region, at an offset. Unlike a plain read, it may
	// race with a transfer, and a recorder sees it. It still works after Close,
	// until the memory is posted or registered again.
	Look(dst []byte, offset int) error
	// Store is Look for writing.
	Store(src []byte, offset int) error
	// Counter returns the region's counter, or nil if it has none.
	Counter() Counter
	// Close deregisters the region. In the strict profile, once it has returned nil no transfer touches the region.
	Close() error
}

// Remote names a byte of a peer's memory.
type Remote struct{ Key, Addr uint64 }

// Plus returns the byte that lies so many further on.
func (r Remote) Plus(offset int) Remote { return Remote{r.Key, r.Addr + uint64(offset)} }

// Put describes one write to a peer's memory. The fields that it shares with [Send] mean the same.
type Put struct {
	To      Addr
	At      Remote
	Context Context
	// Level is [LevelDelivery] if success is to mean that the target can see the bytes.
	Level                Level
	Inject, Quiet, Fence bool
	// Data gives the target an [EntryNotice] once the bytes have landed.
	Data Optional[uint64]
}

// Get describes one read of a peer's memory. It succeeds only once the bytes are in its buffer.
type Get struct {
	To      Addr
	At      Remote
	Context Context
	Fence   bool
}

// Atomics is an [RMA] endpoint that can change a peer's word in one step. It needs [CapAtomics].
type Atomics interface {
	// Atomic posts one step. What it fetches is in its entry, as [Entry.Old].
	Atomic(opts Atomic) error
}

// Atomic describes one step on an aligned 64-bit word, in the target's byte order.
type Atomic struct {
	To               Addr
	At               Remote
	Context          Context
	Fn               AtomicFn
	Operand, Compare uint64
	// Level and Quiet are for a [Sum], and mean what they do for a put.
	Level        Level
	Quiet, Fence bool
}

// AtomicFn is what an atomic does to its word.
type AtomicFn uint8

// The functions.
const (
	Sum         AtomicFn = iota // adds Operand, and wraps
	FetchSum                    // does so, and fetches the value before
	CompareSwap                 // fetches the value, and stores Operand if it was Compare

	// OtherAtomic and OtherFetch stand in a history for any other function or type. No endpoint takes them.
	OtherAtomic
	OtherFetch
)

// Fetches reports whether the function gives its caller a result.
func (fn AtomicFn) Fetches() bool { return fn != Sum && fn != OtherAtomic }
