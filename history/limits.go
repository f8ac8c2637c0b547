package history

// Limits that hold for every history, in a file or in memory.
const (
	// MaxEndpoints is the most endpoints that one history may open.
	MaxEndpoints = 256
	// MaxLen bounds every length, offset, queue size and credit count.
	MaxLen = 1 << 40

	maxNameBytes = 256
	// maxTime leaves a checker room above the last time, for "never".
	maxTime = 1<<62 - 1
)

// Limits on a file.
const (
	formatVersion = 1

	maxObjectBytes = 4 << 20
	maxDepth       = 32
	maxCalls       = 1 << 24
	maxEntries     = 1 << 24
	maxWarnings    = 50

	// A repetitive history shrinks a thousandfold, so the ratio counts only
	// once the text is large.
	gzipFreeBytes = 64 << 20
	maxGzipRatio  = 100
)
