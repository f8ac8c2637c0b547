package history

import "github.com/ofispec/ofispec/ofi"

// OneSided holds the fields of the calls on regions and counters, and of the posts that name memory.
type OneSided struct {
	// Region is the name that a register gives. That of a post is the region that holds its own buffer.
	// Names of regions and counters belong to their domain.
	Region string
	// At is a register's place in its domain's memory, or the address of a post's buffer in its Region.
	At ofi.Optional[uint64]
	// Remote is the first byte, as an initiator names it. A look and a store have no Key.
	Remote ofi.Remote
	// Parts, if any, are the ranges of a put or get that has several. Remote is then zero, and Len their sum.
	Parts []Part

	Access    ofi.Access   // register
	Unwatched bool         // register: the application's stores may be missing
	Fn        ofi.AtomicFn // atomic

	Operand, Compare uint64 // atomic

	// Counter is that of a counter's call or of a region.
	Counter string
	// Value and Errors are what was read, added or set. Value is also the threshold of a wait.
	Value, Errors ofi.Optional[uint64]

	Content Content // register, put, look, store
}

// Part is one range of a peer's memory.
type Part struct {
	ofi.Remote
	Len int
}

// Content is what is known of some bytes. A byte that is not given matches anything.
type Content struct {
	// Bytes are repeated to fill the range, as is Word, with its lowest byte first.
	Bytes []byte
	Word  ofi.Optional[uint64]
	// Samples are in order of offset, and do not overlap. Only one of the three is given.
	Samples []Sample
	// Hash stands for the whole range, and is only compared with others.
	Hash string
}

// Sample is some bytes at an offset in a range.
type Sample struct {
	Offset int
	Bytes  []byte
}
