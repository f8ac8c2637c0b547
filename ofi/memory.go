package ofi

// Memory is a class of buffer that a provider can allocate.
type Memory uint8

// The classes of memory.
const (
	// SharedMemory is visible to peers, which can spare a large send one copy.
	SharedMemory Memory = iota
	// PersistentMemory outlives its process. See [Recoverer].
	PersistentMemory
)

// Allocator is an [Endpoint] that offers special memory.
type Allocator interface {
	// Alloc returns a buffer that stays valid until Free, even after the endpoint closes.
	Alloc(size int, class Memory) ([]byte, error)
	// Free gives back a buffer from Alloc that no outstanding post uses.
	Free(buf []byte) error
}

// Recoverer is a [Provider] whose persistent buffers can be read after their
// endpoint is gone.
type Recoverer interface {
	// Recover returns copies of the whole messages in that endpoint's persistent buffers.
	Recover(name Addr) ([]Recovered, error)
	// Discard deletes those buffers for good.
	Discard(name Addr) error
}

// Recovered is a message found whole in a persistent buffer.
type Recovered struct {
	// Context is that of the receive which took it.
	Context Context
	Source  Addr
	Tag     Optional[uint64]
	Data    []byte
}
