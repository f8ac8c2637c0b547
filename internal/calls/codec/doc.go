// Package codec reads and writes the file format of docs/history-format.md.
//
// On the way in, a file is undone to plain text (input.go) and cut into blocks
// (read.go). A parser finds the objects of a block (parse.go), a decoder turns
// each into a call (decode.go, on scan.go), and the calls are packed into a spool.
package codec

const (
	firstVersion, lastVersion = 1, 2

	maxObjectBytes = 4 << 20
	maxDepth       = 32
	maxWarnings    = 50

	// A repetitive history shrinks a thousandfold, so the ratio counts only
	// once the text is large.
	gzipFreeBytes = 64 << 20
	maxGzipRatio  = 100
)
